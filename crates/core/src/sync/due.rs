//! What waits to be sent. It is worked out from the store alone, so it can be told offline.

use std::collections::BTreeSet;

use keepwell_model::{ProjectId, SessionId};
use keepwell_remotes::Table;
use keepwell_store::{Ledger, Unsent, UnsentSession};

use super::{Limits, Traffic};
use crate::{Keepwell, Result};

/// What a remote lacks and may have.
pub(super) struct Due {
    pub(super) tombstones: usize,
    pub(super) revisions: Vec<Unsent>,
    pub(super) sessions: Vec<UnsentSession>,
    /// The sessions that have lost words, and may not be sent again without them.
    pub(super) retracted: Vec<SessionId>,
    /// The projects of what it lacks and may not have.
    pub(super) held_back: BTreeSet<ProjectId>,
}

impl Due {
    pub(super) fn traffic(&self) -> Traffic {
        let (revisions, sessions) = (self.revisions.len(), self.sessions.len());
        Traffic { revisions, sessions, tombstones: self.tombstones }
    }

    pub(super) fn projects(&self) -> BTreeSet<&ProjectId> {
        let of_sessions = self.sessions.iter().map(|session| &session.project);
        self.revisions
            .iter()
            .map(|revision| &revision.project)
            .chain(of_sessions)
            .flatten()
            .collect()
    }
}

impl Keepwell {
    pub(super) fn due(
        &self,
        ledger: Ledger<'_>,
        limits: &Limits,
        every_project: bool,
    ) -> Result<Due> {
        let (picked, hidden) =
            (self.picked(ledger, limits)?.filter(|_| !every_project), self.hidden_projects()?);
        let mut held_back = BTreeSet::new();
        let mut travels = |project: &ProjectId| {
            let is_picked = picked.as_ref().is_none_or(|picked| picked.contains(project));
            if !is_picked && !hidden.contains(project) {
                held_back.insert(project.clone());
            }
            is_picked && !hidden.contains(project)
        };
        let mut revisions = ledger.unsent_revisions()?;
        revisions.retain(|revision| revision.project.as_ref().is_none_or(&mut travels));
        // A record of no project is global. A session of none could be about anything.
        let (sessions, staying): (_, Vec<_>) =
            ledger.unsent_sessions()?.into_iter().partition(|it| {
                !limits.memories_only && it.project.as_ref().map_or(picked.is_none(), &mut travels)
            });
        let retracted = staying.into_iter().filter(|it| it.censored).map(|it| it.id).collect();
        let tombstones = ledger.unsent_tombstones()?.len();
        Ok(Due { tombstones, revisions, sessions, retracted, held_back })
    }

    /// The only projects that may be sent, as they are called today, if there is such a limit.
    ///
    /// Once others have joined a remote that had none, those that were going there keep going.
    pub(super) fn picked(
        &self,
        ledger: Ledger<'_>,
        limits: &Limits,
    ) -> Result<Option<BTreeSet<ProjectId>>> {
        let picked = match &limits.projects {
            Some(projects) => projects.clone(),
            None if ledger.has_others()? => {
                let sent = ledger.lines(Table::Projects.as_str())?.into_iter();
                sent.filter(|line| line.mine).flat_map(|line| line.subject.parse()).collect()
            }
            None => return Ok(None),
        };
        let today = |id| Ok(self.store.projects().get(&id)?.map_or(id, |project| project.id));
        picked.into_iter().map(today).collect::<Result<_>>().map(Some)
    }
}
