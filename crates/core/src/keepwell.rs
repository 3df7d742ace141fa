//! The front door: it opens the workspace, and hands out the rooms.

use std::path::Path;
use std::time::Duration;

use jiff::tz::TimeZone;

use crate::{
    Agents, Archive, Asker, Assist, BUSY_TIMEOUT, Backups, Briefing, Caller, Capture, Cleanup,
    Config, Costs, Draft, EventLog, Findings, Graph, Home, Hosts, Ingest, Listener, Memories,
    Models, Place, PriceList, Projects, Purger, Query, Reader, Recall, Result, Review, Saved,
    Search, SearchResults, Session, Syncer, Teammates, Transfer, UsageLog, Webhooks, Workspace,
};

/// An open store, with the settings that go with it. Any number of processes may have one.
pub struct Keepwell {
    pub(crate) workspace: Workspace,
}

/// Declares the methods that hand out rooms.
macro_rules! rooms {
    ($($(#[$meta:meta])* $method:ident: $room:ident,)*) => {$(
        $(#[$meta])*
        pub fn $method(&self) -> $room<'_> {
            $room::new(&self.workspace)
        }
    )*};
}

impl Keepwell {
    /// Opens the store in `home` for the user, making it on first use.
    pub fn open(home: Home) -> Result<Self> {
        Self::open_for(home, Asker::User, BUSY_TIMEOUT)
    }

    /// Opens it for the user or an agent, who would rather fail than wait longer than `timeout`.
    pub fn open_for(home: Home, asker: Asker, timeout: Duration) -> Result<Self> {
        Ok(Self { workspace: Workspace::open(home, asker, timeout)? })
    }

    /// What the rooms borrow.
    pub fn workspace(&self) -> &Workspace {
        &self.workspace
    }

    /// The same, for the operations that change a setting, such as [`Projects::exclude`].
    pub fn workspace_mut(&mut self) -> &mut Workspace {
        &mut self.workspace
    }

    /// Where the store is.
    pub fn home(&self) -> &Home {
        self.workspace.home()
    }

    /// The settings, as they were when the store was opened.
    pub fn config(&self) -> &Config {
        self.workspace.config()
    }

    /// The time zone in which days begin and times are shown.
    pub fn zone(&self) -> TimeZone {
        self.workspace.zone()
    }

    /// The project of a folder.
    pub fn place(&self, folder: &Path) -> Result<Place> {
        Ok(self.projects().place(folder)?)
    }

    /// Where a caller stands who names a project, or none, instead of working in a folder.
    pub fn place_named(&self, project: Option<&str>) -> Result<Place> {
        Ok(self.projects().place_named(project)?)
    }

    /// The session that has this id or citation, or the only id that begins so.
    pub fn find_session(&self, id: &str) -> Result<Session> {
        Ok(self.workspace.find_session(id)?)
    }

    /// Saves a memory or a task, as [`Memories::remember`] does.
    pub fn remember(&self, place: &Place, caller: &Caller, draft: Draft) -> Result<Saved> {
        Ok(self.memories().remember(place, caller, draft)?)
    }

    /// Finds the sessions, memories and tasks that match a query best. It writes nothing.
    pub fn search(&self, query: &Query) -> Result<SearchResults> {
        self.completed(query, self.memories().search(query)?)
    }

    /// The briefing for an agent, in at most `tokens` or else what the settings allow.
    pub fn briefing(&self, listener: &Listener, tokens: Option<usize>) -> Result<Briefing> {
        Ok(self.recall().briefing(listener, tokens)?)
    }

    rooms! {
        /// The projects.
        projects: Projects,
        /// The machines that share this store.
        hosts: Hosts,
        /// The log of what was served.
        usage_log: UsageLog,
        /// The search index.
        index: Search,
        /// The models behind search by meaning.
        models: Models,
        /// Decision assistance.
        assist: Assist,
        /// The editors' files.
        editors: Ingest,
        /// The archived sessions.
        archive: Archive,
        /// Sessions as people read them.
        reader: Reader,
        /// What sessions used and cost.
        costs: Costs,
        /// The prices in force.
        prices: PriceList,
        /// The memories and tasks.
        memories: Memories,
        /// The entities and relations.
        graph: Graph,
        /// What waits for a person to decide.
        review: Review,
        /// Tidying and pruning.
        cleanup: Cleanup,
        /// The named agents.
        agents: Agents,
        /// Learning from sessions.
        capture: Capture,
        /// What past sessions show.
        findings: Findings,
        /// What agents are told unasked.
        recall: Recall,
        /// The remote in use.
        remote: Syncer,
        /// Its members.
        team: Teammates,
        /// Imports, exports and vaults.
        transfer: Transfer,
        /// Backups.
        backups: Backups,
        /// Purges.
        purger: Purger,
        /// What has happened.
        events: EventLog,
        /// Where events are sent.
        webhooks: Webhooks,
    }
}
