//! The rooms of transfer.

use keepwell_store::{Access, Store};
use keepwell_workspace::Home;

keepwell_workspace::room! {
    /// Imports, exports and vaults.
    Transfer { store: Store, access: Access }
}

keepwell_workspace::room! {
    /// Making backups.
    Backups { store: Store, home: Home }
}
