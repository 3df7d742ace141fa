//! Where the user's team is, and which of their projects go there.

use std::collections::BTreeSet;

use keepwell_model::{Coded, ProjectId};
use keepwell_remotes::{Error as RemoteError, Remote, RemoteUrl};
use keepwell_workspace::{Database, Projects};

use crate::{Error, Hosting, Keys, Result, SavedRemotes, Syncer, Teammates};

impl Teammates<'_> {
    /// The database of this machine's own server, if that is where the user's team is.
    ///
    /// So it is for one with members: in its dashboard, and on the command line unless a remote is in use.
    pub fn hosted(&self) -> Result<Option<Database>> {
        let database = match self.home.database() {
            Some(database) if self.home.member().is_some() => return Ok(Some(database.clone())),
            Some(database) => database.clone(),
            None if self.config.remote.is_some() => return Ok(None),
            None => Hosting::new(self.home).database(&self.config.server)?,
        };
        Ok(Syncer::new(self.workspace).join_own_team(&database)?.then_some(database))
    }

    /// Whether the user has a remote or hosts members, and so may have a team.
    pub fn exists(&self) -> Result<bool> {
        Ok(self.config.remote.is_some() || self.hosted()?.is_some())
    }

    /// Runs `work` where the user's team is, as the user.
    pub fn connected<T, E>(
        &self,
        work: impl FnOnce(&mut dyn Remote) -> Result<T, E>,
    ) -> Result<T, E>
    where
        E: From<Error> + From<RemoteError> + Coded,
    {
        match self.hosted()? {
            Some(database) => database.acting_as(self.home.member(), work),
            None => work(&mut *Syncer::new(self.workspace).open()?),
        }
    }

    /// The only projects that go to the team, if there is such a limit.
    pub fn sent_projects(&self) -> Result<Option<BTreeSet<ProjectId>>> {
        if self.home.member().is_some() {
            return Ok(None);
        }
        let url = self.url()?;
        let limits = SavedRemotes::new(self.home).limits(&url)?;
        Syncer::new(self.workspace).picked(self.store.ledger(&url.to_string())?, &limits)
    }

    /// Has a project go to the team from the next sync on, or stop going. Nothing is erased.
    pub fn send_project(&self, project: &ProjectId, sends: bool) -> Result<()> {
        self.home.owner_only("pick the projects that a machine sends")?;
        Syncer::new(self.workspace).change_picks(&self.url()?, |picked| {
            picked.retain(|other| other != project);
            picked.extend(sends.then(|| project.clone()));
        })
    }

    /// Begins the team of this machine's server, when it has got its first member.
    ///
    /// As `use` does, it picks the project that the owner is in, `here`, and then gives that.
    pub fn begin(&self, database: &Database, here: Option<ProjectId>) -> Result<Option<ProjectId>> {
        let syncer = Syncer::new(self.workspace);
        let is_new = Keys(database).holders()?.len() == 1
            && SavedRemotes::new(self.home).limits(database.url())?.projects.is_none();
        syncer.join_own_team(database)?;
        let here = here.filter(|_| is_new);
        syncer.change_picks(database.url(), |picked| picked.extend(here.clone()))?;
        Ok(here)
    }

    /// Says that nothing of a project reaches the team from here, if that is so.
    pub fn why_unsent(&self, project: &ProjectId) -> Result<Option<String>> {
        let name = Projects::new(self.workspace).name(project)?;
        let is_sent = match self.sent_projects() {
            Err(Error::NoRemote) => return Ok(Some("you are in no team yet".into())),
            picked => picked?.is_none_or(|picked| picked.contains(project)),
        };
        Ok((!is_sent).then(|| {
            format!("{name} is never sent, so the team gets nothing of it; `keepwell team send {name}` sends it")
        }))
    }

    pub(super) fn url(&self) -> Result<RemoteUrl> {
        match self.hosted()? {
            Some(database) => Ok(database.url().clone()),
            None => Syncer::new(self.workspace).url(),
        }
    }
}
