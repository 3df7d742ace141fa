//! The way in from other tools, and the way out: `import`, `export`, the vault and backups.
//!
//! To add a tool, write its module in `peers` and list it in `PEERS`.

mod backup;
mod error;
mod export;
mod format;
mod import;
mod peers;
mod rooms;
#[cfg(test)]
mod tests;
mod vault;

pub use backup::Backup;
pub use error::{Error, Result};
pub use export::Exported;
pub use format::is_export;
pub use import::{ImportOptions, Importable, Imported, Tally};
pub use rooms::{Backups, Transfer};
pub use vault::{Mirrored, VaultOptions, watch_vault};
