//! The rooms of search.

use keepwell_model::Redactor;
use keepwell_store::{Access, Store};
use keepwell_workspace::{Config, Home};

keepwell_workspace::room! {
    /// The index: finding things in it, and keeping it current.
    Search { store: Store, access: Access, home: Home }
}

keepwell_workspace::room! {
    /// The models behind search by meaning.
    Models { store: Store, home: Home, config: Config }
}

keepwell_workspace::room! {
    /// A hosted model's advice, where the user has allowed it.
    Assist { config: Config, redactor: Redactor }
}
