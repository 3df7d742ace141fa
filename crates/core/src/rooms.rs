//! The rooms that span the others.

use keepwell_store::{Access, Store};

use crate::Home;

keepwell_workspace::room! {
    /// Purging: the only destruction.
    Purger { store: Store, access: Access, home: Home }
}

keepwell_workspace::room! {
    /// Sessions as people read them.
    Reader { store: Store, access: Access }
}

keepwell_workspace::room! {
    /// What has happened to memories, tasks and sessions.
    EventLog { store: Store, access: Access }
}

keepwell_workspace::room! {
    /// Where events are sent.
    Webhooks { store: Store, home: Home }
}

keepwell_workspace::home_room! {
    /// The work that is done in the background.
    Worker
}

keepwell_workspace::home_room! {
    /// The watcher, and the service that keeps it running.
    Watching
}

keepwell_workspace::home_room! {
    /// Replacing the binary by a newer release.
    Updater
}

keepwell_workspace::home_room! {
    /// A home as a whole: restoring it, and deleting it.
    Installation
}
