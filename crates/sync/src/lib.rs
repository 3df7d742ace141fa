//! Sharing a store with other machines and people, through a remote.
//!
//! Sync is set difference. The store keeps a ledger of the rows that the remote held; digests of
//! both say which buckets have changed, and only those are listed (`pull`). What the store has and
//! the ledger lacks is then sent (`push`). No clock or cursor takes part, and every step is noted
//! only once it is done, so a sync may be cut off anywhere and the next one finishes it.
//!
//! A session that has only grown is sent and fetched from where it ended (`bodies`, `conversations`).

mod bodies;
mod circumstances;
mod continuations;
mod conversations;
mod deploy;
mod due;
mod error;
mod exchange;
mod fetch;
mod folder;
mod hosting;
mod key;
mod keychain;
mod link;
mod privacy;
mod pull;
mod push;
mod refetch;
mod relocate;
mod report;
mod rooms;
mod saved;
mod search;
mod setup;
mod shapes;
mod shared;
mod status;
mod team;
#[cfg(test)]
mod tests;
mod vector_index;

pub use deploy::{Deployable, Deployment};
pub use error::{Error, Result};
pub use exchange::SyncOptions;
pub use hosting::{ApiKey, Keys, NewKey, Permission};
pub use relocate::Moved;
pub use report::{Synced, Traffic};
pub use rooms::{Deployer, Hosting, SavedRemotes, Syncer, Teammates};
pub use saved::Limits;
pub use search::Candidates;
pub use setup::{Picks, RemotePlan};
pub use status::{SYNC_TASK, SyncStatus};
pub use team::{Handover, Invited, Received, ShareLimit, Shared, Whoami};
