//! The rooms of recall.

use keepwell_model::Redactor;
use keepwell_store::{Access, Store};
use keepwell_workspace::{Config, Home};

keepwell_workspace::room! {
    /// What an agent is told without asking: the briefing, and what hooks recall.
    Recall { store: Store, access: Access, home: Home, config: Config, redactor: Redactor }
}

keepwell_workspace::room! {
    /// What past sessions show: outcomes, corrections and fixes.
    Findings { store: Store, access: Access, home: Home }
}

keepwell_workspace::home_room! {
    /// What each session has been told.
    Journals
}
