//! The operations that take a remote and another room.

mod ssh;

use keepwell_remotes::{Remote, RemoteUrl};

pub(crate) use self::ssh::has_ssh_callers;
use crate::{
    Excerpt, Exclusion, Keepwell, Memories, Moved, Progress, Projects, Purge, Query, RemotePlan,
    Result, Resumption, Search, SearchResults, Session, SessionFilter, Stats, StatsQuery,
    SyncOptions, Synced, Syncer, Window,
};

impl Keepwell {
    /// Merges both ways with the remote at `url`, else the one in use, after any sync that is running.
    pub fn sync(
        &self,
        url: Option<&RemoteUrl>,
        archive: bool,
        progress: &dyn Fn(Progress),
    ) -> Result<Synced> {
        let before = self.cleanup().last_change()?;
        let synced =
            self.follow_up(before, self.remote().sync(url, archive, progress)?, progress)?;
        self.remote()
            .check_one_key(&url.map_or_else(|| self.remote().url(), |it| Ok(it.clone()))?)?;
        Ok(synced)
    }

    /// Merges both ways with any remote. The store knows it again by its `name`.
    pub fn sync_with(
        &self,
        remote: &mut dyn Remote,
        name: &str,
        options: &SyncOptions,
        progress: &dyn Fn(Progress),
    ) -> Result<Synced> {
        let before = self.cleanup().last_change()?;
        self.follow_up(before, self.remote().sync_with(remote, name, options, progress)?, progress)
    }

    /// Takes in what the user's other machines have sent, so that a purge can list it. Gives the
    /// reason if that fails: a purge does not wait for a remote.
    fn hear_from_other_machines(&self, progress: &dyn Fn(Progress)) -> Result<Option<String>> {
        if self.config().remote.is_none() {
            return Ok(None);
        }
        let before = self.cleanup().last_change()?;
        match self.remote().receive(progress) {
            Ok(synced) => self.follow_up(before, synced, progress).map(|_| None),
            Err(error) => Ok(Some(error.to_string())),
        }
    }

    /// What purging the project called `name` would do, with what other machines have sent of it.
    ///
    /// [`Purger::plan_project_purge`](crate::Purger::plan_project_purge) asks no remote.
    pub fn plan_project_purge(
        &self,
        name: &str,
        guessed: bool,
        progress: &dyn Fn(Progress),
    ) -> Result<Purge> {
        let unheard = self.hear_from_other_machines(progress)?;
        let mut plan =
            self.purger().plan_project_purge(&self.projects().find_now(name)?.id, guessed)?;
        plan.unheard = unheard;
        Ok(plan)
    }

    /// Excludes a project or a folder, and says what purging it would do, likewise.
    pub fn exclude_and_plan_purge(
        &mut self,
        name: &str,
        progress: &dyn Fn(Progress),
    ) -> Result<(Exclusion, Purge)> {
        // Once it is excluded, nothing of it is let in.
        let unheard = self.hear_from_other_machines(progress)?;
        let exclusion = Projects::exclude(&mut self.workspace, name)?;
        let mut plan = self.purger().plan_exclusion_purge(&exclusion)?;
        plan.unheard = unheard;
        Ok((exclusion, plan))
    }

    /// Copies all that the login has written to the remote in use to another, and then uses that.
    pub fn move_remote(&mut self, plan: &RemotePlan, progress: &dyn Fn(Progress)) -> Result<Moved> {
        self.sync(None, false, progress)?;
        let moved = self.remote().copy_to(plan, progress)?;
        Syncer::save(&mut self.workspace, &plan.url, &plan.limits)?;
        self.sync(None, false, progress)?;
        Ok(moved)
    }

    /// Reads turns of a session. What is missing of them is fetched first.
    ///
    /// Where that fails a conversation is still read, and the excerpt says how many outputs it lacks.
    pub fn excerpt(&self, session: &Session, window: Window) -> Result<Excerpt> {
        self.reader().excerpt(session, window, window.span())
    }

    /// How to reopen a session, which is fetched likewise. With `restore`, its deleted files are put back.
    pub fn resume(&self, session: &Session, restore: bool) -> Result<Resumption> {
        if session.teammate.is_none() {
            self.remote().fetch_bodies(&self.archive().family(session)?)?;
        }
        Ok(self.archive().resume(session, restore)?)
    }

    /// Finds what matches a query best among all that the user may read on the remote in use.
    pub fn search_remote(&self, query: &Query) -> Result<SearchResults> {
        let candidates = self.remote().gather(query)?;
        Search::new(&candidates.workspace).update(&|_| {})?;
        let filter = SessionFilter { elsewhere: true, ..query.filter.clone() };
        let mut found =
            Memories::new(&candidates.workspace).search(&Query { filter, ..query.clone() })?;
        found.meta.warnings.extend(candidates.skipped.iter().map(|row| format!("skipped {row}")));
        Ok(found)
    }

    /// Adds up all that the user may read where their team is, and the totals that are shared with them.
    pub fn remote_stats(&self, query: &StatsQuery) -> Result<Stats> {
        // A server keeps its stores current. On the owner's command line, none may be running.
        if self.home().database().is_none()
            && let Some(database) = self.team().hosted()?
        {
            self.sync_hosted(&database)?;
        }
        self.team().connected(|remote| {
            let stats = self.costs().stats_on(remote, query)?;
            match remote.left_out().join(", and ") {
                missing if missing.is_empty() => Ok(stats),
                missing => Err(keepwell_sync::Error::TotalIncomplete { missing }.into()),
            }
        })
    }

    /// Finishes the purges that a sync brought, or else indexes what it did. Then flags the
    /// conflicts of the memories that have changed since `before`.
    pub(crate) fn follow_up(
        &self,
        before: u64,
        synced: Synced,
        progress: &dyn Fn(Progress),
    ) -> Result<Synced> {
        if self.workspace.store().erasure().is_pending()? {
            let _no_ingest = self.workspace.lock_ingest(progress)?;
            self.purger().sweep(progress)?;
        } else if synced.received.revisions + synced.fetched > 0 {
            self.index().update(progress)?;
            self.archive().update_clues()?;
            self.findings().update()?;
        }
        if synced.received.revisions > 0 {
            self.flag_conflicts_since(before)?;
        }
        Ok(synced)
    }
}

#[cfg(test)]
mod tests;
