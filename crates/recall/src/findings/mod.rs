//! The findings of the archive: keeping them current, listing them and dismissing them.

mod served;
pub(crate) mod wording;

use std::collections::HashMap;
use std::time::{Duration, Instant};

use keepwell_findings::{Derived, Finding, FindingKind, Highlight, VERSION, derive};
use keepwell_inference::{Embedder, Table};
use keepwell_model::{Citation, ProjectId, SessionId, Time};
use keepwell_search::Models;
use keepwell_store::{Admitted, FindingFilter, NewFinding, StoredFinding, Underived};
use keepwell_workspace::{Page, Paging, Workspace};
use schemars::JsonSchema;
use serde::Serialize;

pub use self::served::ServedFindings;
use crate::{Error, Findings, Result};

/// How much deriving is stored in one transaction.
const BATCH_TIME: Duration = Duration::from_millis(200);

/// How much of an outcome is listed.
const LISTED_BYTES: usize = 2_000;

/// A finding, as it is listed.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct ListedFinding {
    /// A hash of its words.
    pub id: String,
    /// What kind it is.
    pub kind: FindingKind,
    /// The turn that shows it.
    pub cite: Citation,
    /// When it came about.
    pub at: Option<Time>,
    /// What an agent would be told.
    pub text: String,
    /// The part of that which says what it comes to.
    #[serde(skip)]
    pub conclusion: String,
}

/// How findings are derived here: the version of the rules, and the model that gives vectors.
pub(crate) struct Method<'a> {
    pub(crate) name: String,
    embedder: Option<Box<dyn Embedder + 'a>>,
}

impl<'a> Method<'a> {
    /// Only a table will do, since hooks must embed prompts alike. If it is damaged, words are
    /// still compared, and the index reports the damage.
    pub(crate) fn of(workspace: &'a Workspace) -> Self {
        let embedder = Models::new(workspace).embedder(true).ok().flatten();
        let name = format!("{VERSION} {}", embedder.as_ref().map_or("", |it| it.name()));
        Self { name, embedder }
    }

    pub(crate) fn table(&self) -> Option<&Table> {
        self.embedder.as_ref()?.table()
    }
}

impl Findings<'_> {
    /// Derives the findings of every session that has changed, from its last piece of work on.
    pub fn update(&self) -> Result<()> {
        let (method, derivations) = (Method::of(self.workspace), self.store.derivations());
        let behind = derivations.claim(&method.name)?;
        if behind.is_empty() {
            return Ok(());
        }
        let (highlights, mut waiting) = (derivations.highlights()?, behind.iter().peekable());
        while waiting.peek().is_some() {
            let (start, mut batch) = (Instant::now(), Vec::new());
            while let Some(session) =
                waiting.next_if(|_| batch.is_empty() || start.elapsed() < BATCH_TIME)
            {
                batch.push((session, self.derive(session, &method, &highlights)?));
            }
            self.store.write(|| {
                batch.iter().try_for_each(|(session, (findings, resume_at))| {
                    derivations.replace(session, &method.name, findings, *resume_at)
                })
            })?;
        }
        tracing::debug!(sessions = behind.len(), "derived findings");
        Ok(())
    }

    /// Derives all findings anew. Those that were dismissed stay so.
    pub fn rebuild(&self) -> Result<()> {
        self.store.derivations().clear()?;
        self.update()
    }

    /// The findings of a project, or of all, latest first.
    pub fn list(
        &self,
        project: Option<&ProjectId>,
        kind: Option<FindingKind>,
        paging: Paging,
    ) -> Result<Page<ListedFinding>> {
        let filter = FindingFilter { project, kind, ..FindingFilter::default() };
        let all = self.store.findings(self.access).list(filter, usize::MAX)?;
        Ok(paging.of(all.iter().map(ListedFinding::of).collect()))
    }

    /// The findings of a session, in the order of their turns.
    pub fn of_session(&self, session: &SessionId) -> Result<Vec<ListedFinding>> {
        let filter = FindingFilter { session: Some(session), ..FindingFilter::default() };
        let mut all = self.store.findings(self.access).list(filter, usize::MAX)?;
        all.sort_by_key(|finding| finding.cite.turn);
        Ok(all.iter().map(ListedFinding::of).collect())
    }

    /// Dismisses for good the finding of a project, or of any, whose id begins so.
    pub fn dismiss(&self, project: Option<&ProjectId>, id: &str) -> Result<ListedFinding> {
        let findings = self.store.findings(self.access);
        let filter = FindingFilter { project, id: Some(id), ..FindingFilter::default() };
        let found = findings.list(filter, usize::MAX)?;
        let Some(first) = found.first().filter(|_| !id.is_empty()) else {
            return Err(Error::NoSuchFinding { id: id.into() });
        };
        if found.iter().any(|other| other.id != first.id) {
            return Err(Error::AmbiguousFinding { id: id.into() });
        }
        self.store.write(|| found.iter().try_for_each(|finding| findings.dismiss(finding)))?;
        Ok(ListedFinding::of(first))
    }

    fn derive(
        &self,
        session: &Underived,
        method: &Method<'_>,
        highlights: &HashMap<Citation, Vec<Highlight>>,
    ) -> Result<(Vec<Admitted<NewFinding>>, u32)> {
        let mut turns = self.store.derivations().turns(session)?;
        for turn in turns.iter_mut().filter(|_| !highlights.is_empty()) {
            turn.highlights =
                highlights.get(&session.id.cite(turn.number)).cloned().unwrap_or_default();
        }
        let Derived { findings, resume_at } =
            derive(&turns, session.cwd.as_deref().unwrap_or_default());
        let admit = |Finding { at, body, keys }| {
            let cited = turns.iter().find(|turn| turn.number == body.turn());
            let id = format!("{:010x}", body.digest(cited.and_then(|it| it.message.at)) >> 24);
            let table = method.table().filter(|_| !keys.is_empty());
            let vector = table.map(|table| table.embed(&body.gist()).as_bytes().to_vec());
            self.workspace.admission().finding(NewFinding { id, at, body, keys, vector })
        };
        Ok((findings.into_iter().filter_map(admit).collect(), resume_at))
    }
}

impl ListedFinding {
    fn of(StoredFinding { id, cite, at, body, .. }: &StoredFinding) -> Self {
        let text = body.describe(LISTED_BYTES);
        Self {
            id: id.clone(),
            kind: body.kind(),
            cite: cite.clone(),
            at: *at,
            text,
            conclusion: body.conclusion(),
        }
    }
}
