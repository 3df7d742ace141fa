//! The rooms of sync.

use keepwell_store::{Access, Store};
use keepwell_workspace::{Config, Home};

keepwell_workspace::room! {
    /// The remote in use: choosing it, and exchanging rows with it.
    Syncer { store: Store, access: Access, home: Home, config: Config }
}

keepwell_workspace::room! {
    /// The members of the remote, and what is shared with them.
    Teammates { store: Store, home: Home, config: Config }
}

keepwell_workspace::home_room! {
    /// What a home knows of each remote: its password, and what may be sent there.
    SavedRemotes
}

keepwell_workspace::home_room! {
    /// What a server keeps in its home.
    Hosting
}

keepwell_workspace::home_room! {
    /// Database servers of the user's own, in containers.
    Deployer
}
