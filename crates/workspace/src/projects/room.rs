//! The room of projects.

use keepwell_store::{Access, Store};

use crate::Home;

crate::room! {
    /// The projects, and the folders that belong to each.
    Projects { store: Store, access: Access, home: Home }
}
