//! What waits to be sent. It is worked out from the store alone, so it can be told offline.

use std::collections::BTreeSet;

use keepwell_model::{ProjectId, SessionId};
use keepwell_remotes::{RemoteUrl, Table};
use keepwell_store::{Access, Ledger, Unsent, UnsentSession};

use crate::{Limits, Result, SavedRemotes, Syncer, Traffic};

/// What a remote lacks and may have.
pub(crate) struct Due {
    pub(crate) tombstones: usize,
    pub(crate) revisions: Vec<Unsent>,
    pub(crate) sessions: Vec<UnsentSession>,
    /// The sessions that have lost words, and may not be sent again without them.
    pub(crate) retracted: Vec<SessionId>,
    /// The projects of what it lacks and may not have.
    pub(crate) held_back: BTreeSet<ProjectId>,
}

impl Due {
    pub(crate) fn traffic(&self) -> Traffic {
        let (revisions, sessions) = (self.revisions.len(), self.sessions.len());
        Traffic { revisions, sessions, tombstones: self.tombstones }
    }

    pub(crate) fn projects(&self) -> BTreeSet<&ProjectId> {
        let of_sessions = self.sessions.iter().map(|session| &session.project);
        self.revisions
            .iter()
            .map(|revision| &revision.project)
            .chain(of_sessions)
            .flatten()
            .collect()
    }
}

impl Syncer<'_> {
    pub(crate) fn due(
        &self,
        ledger: Ledger<'_>,
        limits: &Limits,
        every_project: bool,
    ) -> Result<Due> {
        let picked = self.picked(ledger, limits)?.filter(|_| !every_project);
        let (access, mut held_back) = (self.workspace.users_access(), BTreeSet::new());
        let mut travels = |project: &ProjectId| {
            let is_picked = picked.as_ref().is_none_or(|picked| picked.contains(project));
            held_back.extend((!is_picked).then(|| project.clone()));
            is_picked
        };
        let mut revisions = ledger.unsent_revisions(&access)?;
        revisions.retain(|revision| revision.project.as_ref().is_none_or(&mut travels));
        // A record of no project is global. A session of none could be about anything.
        let mut sessions = ledger.unsent_sessions(&access)?;
        sessions.retain(|it| {
            !limits.memories_only && it.project.as_ref().map_or(picked.is_none(), &mut travels)
        });
        let mut staying = ledger.unsent_sessions(Access::ALL)?;
        staying.retain(|it| it.censored && sessions.iter().all(|sent| sent.num != it.num));
        let retracted = staying.into_iter().map(|it| it.id).collect();
        let tombstones = ledger.unsent_tombstones()?.len();
        Ok(Due { tombstones, revisions, sessions, retracted, held_back })
    }

    /// The only projects that may be sent, as they are called today, if there is such a limit.
    ///
    /// Once others have joined a remote that had none, those that were going there keep going.
    pub(crate) fn picked(
        &self,
        ledger: Ledger<'_>,
        limits: &Limits,
    ) -> Result<Option<BTreeSet<ProjectId>>> {
        let picked = match &limits.projects {
            Some(projects) => projects.clone(),
            None if ledger.has_others()? => sent_projects(ledger)?,
            None => return Ok(None),
        };
        let today = |id| Ok(self.store.projects().get(&id)?.map_or(id, |project| project.id));
        picked.into_iter().map(today).collect::<Result<_>>().map(Some)
    }

    /// Changes which projects go to a team's remote. With none picked yet, it starts from those sent.
    pub(crate) fn change_picks(
        &self,
        url: &RemoteUrl,
        change: impl FnOnce(&mut BTreeSet<ProjectId>),
    ) -> Result<()> {
        let (saved, ledger) = (SavedRemotes::new(self.home), self.store.ledger(&url.to_string())?);
        let picked = self.picked(ledger, &saved.limits(url)?)?;
        let mut picked = picked.map_or_else(|| sent_projects(ledger), Ok)?;
        change(&mut picked);
        saved.change_saved(url, |saved| saved.limits.projects = Some(picked))
    }
}

fn sent_projects(ledger: Ledger<'_>) -> Result<BTreeSet<ProjectId>> {
    let sent = ledger.lines(Table::Projects.as_str())?.into_iter();
    Ok(sent.filter(|line| line.mine).flat_map(|line| line.subject.parse()).collect())
}
