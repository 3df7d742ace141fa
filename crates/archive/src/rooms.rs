//! The rooms of the archive.

use keepwell_model::Redactor;
use keepwell_store::{Access, Store};
use keepwell_workspace::{Config, Home};

keepwell_workspace::room! {
    /// The way from editors' files into the archive.
    Ingest { store: Store, access: Access, home: Home, config: Config, redactor: Redactor }
}

keepwell_workspace::room! {
    /// The archived sessions: reading, blaming, resuming and querying them.
    Archive { store: Store, access: Access, home: Home }
}

keepwell_workspace::room! {
    /// What sessions used and cost.
    Costs { store: Store, access: Access }
}

keepwell_workspace::room! {
    /// The prices in force.
    PriceList { store: Store, access: Access, home: Home }
}
