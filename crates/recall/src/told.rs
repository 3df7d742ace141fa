//! What agents were told, session by session, and what the user thought of it.

use std::cmp::Reverse;

use keepwell_memory::{ActionId, Caller, Memories, Operation};
use keepwell_model::{Citation, MemoryId, ProjectId, SessionId, State, Time, named_enum};
use keepwell_store::{Access, Effect, EffectKind, FindingFilter, StoredFinding};
use keepwell_workspace::{Page, Paging};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Delivery, Error, Injection, Journals, Moment, Recall, Result};

/// How much of a finding is quoted.
const QUOTED_BYTES: usize = 900;

/// How many of the latest findings can be paged through.
const MAX_FINDINGS: usize = 500;

named_enum! {
    /// What the user thinks of something that an agent was told.
    pub enum Feedback as "feedback" {
        /// It is not true. A memory is forgotten, and a finding dismissed.
        Wrong = "wrong",
        /// It is no longer told unasked in the project. A search still finds it.
        NotUseful = "not-useful",
        /// It is told again.
        Useful = "useful",
    }
}

/// All that hooks gave one session, in figures.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct ToldSession {
    /// The session.
    pub session: SessionId,
    /// What it is called, once it is archived.
    pub title: Option<String>,
    /// Its project.
    pub project: ProjectId,
    /// When it was last told something.
    pub at: Time,
    /// How many things it was told.
    pub items: usize,
    /// About what those cost.
    pub tokens: usize,
}

/// One thing that a session was told.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Told {
    /// When.
    pub at: Time,
    /// On what occasion.
    pub moment: Moment,
    /// To which subagent, if to one.
    pub subagent: Option<String>,
    /// In which project.
    pub project: ProjectId,
    /// What, why, and at what cost.
    #[serde(flatten)]
    pub injection: Injection,
    /// What it said at the time, unless that is no longer known.
    pub text: Option<String>,
    /// The id to give feedback by. Only stored memories and findings have one.
    pub item: Option<String>,
    /// Whether it has since been forgotten, replaced or dismissed.
    pub gone: bool,
    /// Whether it has been found not useful here.
    pub muted: bool,
}

/// A finding in the words that an agent would get.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct Quotation {
    /// The finding.
    pub finding: StoredFinding,
    /// Its words.
    pub text: String,
}

impl From<StoredFinding> for Quotation {
    fn from(finding: StoredFinding) -> Self {
        Self { text: finding.body.describe(QUOTED_BYTES), finding }
    }
}

impl Recall<'_> {
    /// The sessions of a project, or of all, that hooks have lately told anything; the latest first.
    pub fn told_sessions(
        &self,
        project: Option<&ProjectId>,
        paging: Paging,
    ) -> Result<Page<ToldSession>> {
        let mut sessions: Vec<ToldSession> = Vec::new();
        for Delivery { at, session, project, items, .. } in Journals::new(self.home).deliveries() {
            let (count, tokens) = (items.len(), items.iter().map(|it| it.tokens).sum());
            match sessions.last_mut().filter(|last| last.session == session) {
                Some(last) => {
                    (last.at, last.items, last.tokens) =
                        (at, last.items + count, last.tokens + tokens);
                }
                None => {
                    sessions.push(ToldSession {
                        session,
                        title: None,
                        project,
                        at,
                        items: count,
                        tokens,
                    });
                }
            }
        }
        let mut shown = Vec::new();
        for mut told in sessions {
            told.project = self.store.projects().today(&told.project)?;
            if project.is_none_or(|it| *it == told.project)
                && self.may_show(&told.session, &told.project)?
            {
                shown.push(told);
            }
        }
        shown.sort_by_key(|it| Reverse(it.at));
        let mut page = paging.of(shown);
        for told in &mut page.results {
            let session = self.store.sessions(self.access).get(&told.session)?;
            told.title = session.map(|it| it.title).filter(|it| !it.is_empty());
        }
        Ok(page)
    }

    /// The session whose id begins so. One that has only just begun is not in the archive, and is
    /// known by its whole id.
    pub fn session_named(&self, id: &str) -> Result<SessionId> {
        let archived = self.workspace.find_session(id).map(|session| session.id);
        Ok(archived.or_else(|error| id.parse().map_err(|_| error))?)
    }

    /// What hooks told a session, in order.
    pub fn told(&self, session: &SessionId, paging: Paging) -> Result<Page<Told>> {
        let mut all = Vec::new();
        for Delivery { at, subagent, project, moment, items, .. } in
            Journals::new(self.home).of_session(session)
        {
            let project = self.store.projects().today(&project)?;
            if !self.may_show(session, &project)? {
                continue;
            }
            all.extend(items.into_iter().map(|injection| Told {
                at,
                moment,
                subagent: subagent.clone(),
                project: project.clone(),
                injection,
                text: None,
                item: None,
                gone: false,
                muted: false,
            }));
        }
        let mut page = paging.of(all);
        page.results.iter_mut().try_for_each(|told| self.look_up(told))?;
        Ok(page)
    }

    /// The latest findings of a project, or of all.
    pub fn quotations(
        &self,
        project: Option<&ProjectId>,
        paging: Paging,
    ) -> Result<Page<Quotation>> {
        let filter = FindingFilter { project, ..FindingFilter::default() };
        let Page { results, meta, .. } =
            paging.of(self.store.findings(self.access).list(filter, MAX_FINDINGS)?);
        Ok(paging.page(results.into_iter().map(Quotation::from).collect(), meta.total))
    }

    /// The finding of a project, or of any, whose id begins so.
    pub fn quotation(&self, project: Option<&ProjectId>, id: &str) -> Result<Quotation> {
        let found = self.findings_named(project, id)?.into_iter().next();
        found.map(Quotation::from).ok_or_else(|| Error::NoSuchFinding { id: id.into() })
    }

    /// The projects in which a memory has been found not useful.
    pub fn muted_in(&self, memory: MemoryId) -> Result<Vec<ProjectId>> {
        let mut projects = self.store.muted().projects(&memory.to_string())?;
        projects.retain(|it| !self.access.hidden_projects().contains(it));
        Ok(projects)
    }

    /// Takes the user's word on a memory or a finding, as an action that can be undone.
    pub fn give_feedback(
        &self,
        caller: &Caller,
        project: &ProjectId,
        item: &str,
        feedback: Feedback,
    ) -> Result<Option<ActionId>> {
        let memories = Memories::new(self.workspace);
        let findings = match item.parse::<MemoryId>() {
            Ok(_) => Vec::new(),
            Err(_) => self.findings_named(Some(project), item)?,
        };
        if let (Some(finding), Ok(memory)) = (findings.first(), memories.find(item)) {
            return Err(Error::ambiguous(item, [finding.id.clone(), memory.id.short()]));
        }
        let memory = findings.is_empty().then(|| memories.find(item)).transpose()?.map(|it| it.id);
        let name = memory.map_or_else(|| findings[0].id.clone(), |id| id.to_string());
        let act = |effects: &mut Vec<Effect>| {
            match (feedback, memory) {
                (Feedback::Wrong, Some(_)) => drop(memories.forget(caller, &name)?),
                (Feedback::Wrong, None) => {
                    for finding in &findings {
                        self.store.findings(self.access).dismiss(finding)?;
                        let project = finding.project.as_ref();
                        effects.push(Effect::new(EffectKind::Dismissed, &name, project));
                    }
                }
                (Feedback::NotUseful | Feedback::Useful, _) => {
                    memory.map_or(Ok(()), |id| memories.refuse_rule(caller, id))?;
                    let mutes = feedback == Feedback::NotUseful;
                    let kind = if mutes { EffectKind::Muted } else { EffectKind::Unmuted };
                    if self.store.muted().set(&name, project, mutes)? {
                        effects.push(Effect::new(kind, &name, Some(project)));
                    }
                }
            }
            Ok(())
        };
        Ok(memories.as_action(Operation::Feedback, act)?.1)
    }

    /// Each saying of the one finding whose id begins so, if there is one.
    fn findings_named(&self, project: Option<&ProjectId>, id: &str) -> Result<Vec<StoredFinding>> {
        let filter = FindingFilter { project, id: Some(id), ..FindingFilter::default() };
        let found = self.store.findings(self.access).list(filter, MAX_FINDINGS)?;
        match found.first() {
            _ if id.is_empty() => Ok(Vec::new()),
            Some(first) if found.iter().any(|it| it.id != first.id) => {
                Err(Error::AmbiguousFinding { id: id.into() })
            }
            _ => Ok(found),
        }
    }

    /// A journal lies outside the store, so what has been excluded since is left out here.
    fn may_show(&self, session: &SessionId, project: &ProjectId) -> Result<bool> {
        if self.access == Access::ALL {
            return Ok(true);
        }
        let has = |access| self.store.sessions(access).get(session).map(|it| it.is_some());
        let is_hidden = self.access.hidden_projects().contains(project);
        Ok(!is_hidden && (has(self.access)? || !has(Access::ALL)?))
    }

    /// Fills in what an item said, and what has become of it.
    fn look_up(&self, told: &mut Told) -> Result<()> {
        let Injection { id, finding, .. } = &told.injection;
        if let Some(finding) = finding {
            let cite = id.parse::<Citation>().ok();
            let session = cite.as_ref().map(|it| &it.session);
            let filter = FindingFilter { session, id: Some(finding), ..FindingFilter::default() };
            let found = self.store.findings(self.access).list(filter, 1)?.pop();
            told.text = found.map(|it| Quotation::from(it).text);
            (told.gone, told.item) = (told.text.is_none(), Some(finding.clone()));
        } else if let Ok(id) = id.parse::<MemoryId>() {
            let memories = self.store.memories(self.access);
            // One that a repository publishes is changed through its file, and is not in the store.
            let Some(now) = memories.get(id)? else { return Ok(()) };
            let then = memories.history(id)?.into_iter().rfind(|(it, _)| it.at <= told.at);
            told.text = Some(then.map_or(now.note.text, |(_, note)| note.text));
            (told.gone, told.item) = (now.revision.state != State::Current, Some(id.to_string()));
        }
        told.muted = self.store.muted().has(told.injection.name(), &told.project)?;
        Ok(())
    }
}
