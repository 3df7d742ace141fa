//! What each kind of thing has to pass.

use std::borrow::Cow;

use keepwell_findings::Keys;
use keepwell_model::{Body, Origin, ProjectId, RecordId, Redactor, SessionId, Time, Version};

use super::{Admitted, ExcludedCalls, Exclusions, OwnText, Refusal, SessionGate, Verdict};
use crate::{Filing, Heading, Problem, Result, SessionNum, Store};

/// The step that every write passes.
#[derive(Clone, Copy)]
pub struct Admission<'a> {
    redactor: &'a Redactor,
    exclusions: Option<&'a dyn Exclusions>,
}

/// What the next revision of a record is to say.
#[derive(Debug, Clone)]
pub struct NewRevision {
    pub(crate) record: RecordId,
    pub(crate) body: Body,
}

/// A finding to be stored.
#[derive(Debug, Clone)]
pub struct NewFinding {
    /// The hash of its words.
    pub id: String,
    /// When it came about.
    pub at: Option<Time>,
    /// What it says.
    pub body: keepwell_findings::Body,
    /// What it is about.
    pub keys: Keys,
    /// The vector of its meaning, as a row.
    pub vector: Option<Vec<u8>>,
}

impl<'a> Admission<'a> {
    /// An admission that removes what `redactor` finds, and refuses what `exclusions` cover.
    pub fn new(redactor: &'a Redactor, exclusions: &'a dyn Exclusions) -> Self {
        Self { redactor, exclusions: Some(exclusions).filter(|it| !it.is_empty()) }
    }

    /// The same with nothing excluded, for changing what is stored already.
    #[must_use]
    pub fn ignoring_exclusions(self) -> Self {
        Self { exclusions: None, ..self }
    }

    /// The same with other rules for what is a secret.
    #[must_use]
    pub fn redacting_by(self, redactor: &'a Redactor) -> Self {
        Self { redactor, ..self }
    }

    /// Whether anything is excluded.
    pub fn excludes_any(&self) -> bool {
        self.exclusions.is_some()
    }

    /// Admits a name, a role or an error message.
    pub fn text(&self, text: &str) -> Admitted<String> {
        Admitted(self.redactor.text(text).into_owned())
    }

    /// Admits the account of what could not be read.
    pub fn problem(&self, problem: Problem) -> Admitted<Problem> {
        Admitted(Problem { detail: self.text(&problem.detail).0, ..problem })
    }

    /// Admits a finding. Its turns have passed already, but perhaps before a pattern was added.
    pub fn finding(&self, finding: NewFinding) -> Option<Admitted<NewFinding>> {
        match self.redactor.json(&serde_json::json!(finding.body).to_string()) {
            Cow::Borrowed(_) => Some(Admitted(finding)),
            Cow::Owned(body) => {
                Some(Admitted(NewFinding { body: serde_json::from_str(&body).ok()?, ..finding }))
            }
        }
    }

    /// Admits what a session or a record is to be filed by.
    pub fn filing(&self, store: &Store, filing: Filing) -> Result<Verdict<Admitted<Filing>>> {
        if let Some((exclusions, folder)) = self.exclusions.zip(filing.folder.as_ref())
            && exclusions.covers_path("", &folder.to_string_lossy())?
        {
            return Ok(Err(Refusal::Excluded(format!("the folder {}", folder.display()))));
        }
        Ok(self.project(store, filing.project.as_ref())?.map(|()| Admitted(filing)))
    }

    /// Admits the next revision of a record.
    pub fn revision(
        &self,
        store: &Store,
        record: RecordId,
        body: Body,
    ) -> Result<Verdict<Admitted<NewRevision>>> {
        if store.tombstones().has(&record.to_string())? {
            return Ok(Err(Refusal::Purged(record.to_string())));
        }
        Ok(self.body(store, body)?.map(|body| Admitted(NewRevision { record, body })))
    }

    /// Admits a revision that was written elsewhere.
    pub fn version(&self, store: &Store, version: Version) -> Result<Verdict<Admitted<Version>>> {
        if store.tombstones().covers(&version)? {
            return Ok(Err(Refusal::Purged(version.record.to_string())));
        }
        let Version { record, revision, body } = version;
        Ok(self.body(store, body)?.map(|body| Admitted(Version { record, revision, body })))
    }

    /// The gate for more of a session, unless that is purged or known to be excluded.
    pub fn session(&self, store: &Store, id: &SessionId) -> Result<Verdict<SessionGate<'a>>> {
        if store.tombstones().has(id.origin().as_str())? {
            return Ok(Err(Refusal::Purged(id.to_string())));
        }
        let sql = "SELECT num, project, coalesce(folder, cwd), has_cuts FROM sessions WHERE id = ?";
        let known = store.row(sql, [id], |row| Ok(row.try_into()?))?;
        let (num, project, folder, has_cuts): (Option<SessionNum>, _, Option<String>, bool) =
            known.unwrap_or_default();
        let filing = Filing { project, checkout: None, folder: folder.clone().map(Into::into) };
        if self.excludes_any() && store.tombstones().excludes(id)? {
            return Ok(Err(Refusal::Excluded(id.to_string())));
        } else if let Err(refusal) = self.filing(store, filing)? {
            return Ok(Err(refusal));
        }
        // The editor's file still has the words that a purge in format 1 cut out, and may be read anew.
        let redactor = self.redactor(store)?;
        let redactor = match has_cuts {
            true => Cow::Owned(redactor.cutting(&Vec::from_iter(store.tombstones().cuts()?))),
            false => redactor,
        };
        let mut calls = self.excluded_calls(folder);
        if let Some((calls, num)) = calls.as_mut().zip(num) {
            calls.await_results(store, num)?;
        }
        let own_text =
            num.map(|num| OwnText::resuming(store, num)).transpose()?.unwrap_or_default();
        let seen = store.repeats().of_family(id)?;
        Ok(Ok(SessionGate { session: id.clone(), redactor, calls, own_text, seen }))
    }

    /// Admits the heading of a session from another store, and gives the gate for the rest of it.
    pub fn heading(
        &self,
        store: &Store,
        mut heading: Heading,
    ) -> Result<Verdict<(Admitted<Heading>, SessionGate<'a>)>> {
        let folder = heading.cwd.clone().map(Into::into);
        let filing = Filing { project: heading.project.clone(), checkout: None, folder };
        let gate = self.filing(store, filing)?.and(self.session(store, &heading.id)?);
        Ok(gate.map(|mut gate| {
            for words in heading.title.iter_mut().chain(&mut heading.opening) {
                *words = gate.redactor.text(words).into_owned();
            }
            gate.calls = self.excluded_calls(heading.cwd.clone());
            (Admitted(heading), gate)
        }))
    }

    /// What finds the tool calls of a session in `cwd` that are about excluded files, if any are.
    pub(crate) fn excluded_calls(&self, cwd: Option<String>) -> Option<ExcludedCalls<'a>> {
        self.exclusions.map(|exclusions| ExcludedCalls::new(exclusions, cwd))
    }

    /// The redactor, with any value that another process has erased since it was made.
    fn redactor(&self, store: &Store) -> Result<Cow<'a, Redactor>> {
        let erased = store.tombstones().erased_values()?;
        Ok(match erased == self.redactor.erased() {
            true => Cow::Borrowed(self.redactor),
            false => Cow::Owned(self.redactor.erasing(erased)),
        })
    }

    fn body(&self, store: &Store, mut body: Body) -> Result<Verdict<Body>> {
        // Only a file in the working tree speaks for the repository.
        if let Body::Memory(note) = &mut body
            && note.origin == Origin::Repository
        {
            note.origin = Origin::Imported;
        }
        let redactor = self.redactor(store)?;
        Ok(self.project(store, body.project())?.and_then(|()| {
            let checked = body.redact(&redactor).and_then(|()| body.checked_json());
            checked.map(|_| body).map_err(Refusal::Invalid)
        }))
    }

    fn project(&self, store: &Store, project: Option<&ProjectId>) -> Result<Verdict<()>> {
        let Some((exclusions, id)) = self.exclusions.zip(project) else { return Ok(Ok(())) };
        let is_excluded = exclusions.covers_project(id)
            || exclusions.covers_project(&store.projects().today(id)?);
        Ok(if is_excluded { Err(Refusal::Excluded(format!("the project {id}"))) } else { Ok(()) })
    }
}
