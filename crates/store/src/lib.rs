//! The SQLite file that is Keepwell's truth: the archive of sessions, and the memories.
//!
//! [`Store`] is a connection. Each concern reaches its own tables through a view of it, such as
//! [`Store::sessions`] or [`Store::memories`]. The tables are described in `migrations/`.

mod agents;
mod archive;
mod backup;
mod batches;
mod captures;
mod connection;
mod copies;
mod current;
mod erasure;
mod error;
mod events;
mod evidence;
mod files;
mod graph;
mod imports;
mod ledger;
mod memories;
mod memory_filter;
mod messages;
mod packed;
pub mod private;
mod projects;
mod query;
mod revisions;
mod sessions;
mod sources;
mod touches;
mod usage;

pub use agents::{Agent, Agents};
pub use archive::{Appended, Archive, Batch, Start};
pub use backup::Snapshot;
pub use batches::{Batches, Reverted, RevisionBatch};
pub use captures::{Captures, Queued};
pub use connection::Store;
pub use copies::{Call, Charge, Contents, Copies, Heading, Holding, PlacedTurn};
pub use erasure::{Censor, Erasure};
pub use error::{Error, Result};
pub use events::{EventType, Events, Follower, Logged};
pub use files::{Files, Problem};
pub use graph::{Graph, Stored};
pub use imports::{ImportNum, Imports, Undone};
pub use ledger::{Host, Ledger, Line, Unsent, UnsentSession};
pub use memories::{Glance, Memories, MemoryNum};
pub use memory_filter::MemoryFilter;
pub use messages::{Marker, MessageNum, Messages, Numbered, Turn};
pub use packed::{Chunk, Packer, Prepared};
pub use projects::{Folder, Project, Projects};
pub use query::{Column, Cut, QueryLimits, Rows, VIEWS, View};
pub use revisions::{Absorbed, Revisions};
pub use sessions::{Outline, Session, SessionFilter, SessionNum, Sessions};
pub use sources::{Kept, Position, Provenance, SourceNum, Sources};
pub use touches::{Touched, Touches};
pub use usage::{Called, Summed, Usage, Used};

/// Declares the number of a row, which is local to one store and never used twice.
macro_rules! row_number {
    ($(#[$meta:meta])* $type:ident) => {
        $(#[$meta])*
        #[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
        pub struct $type(pub u64);

        impl rusqlite::ToSql for $type {
            fn to_sql(&self, slot: rusqlite::types::Assign) -> rusqlite::Result<()> {
                self.0.to_sql(slot)
            }
        }

        impl rusqlite::types::FromSql for $type {
            fn column_result(value: rusqlite::types::ValueRef<'_>) -> rusqlite::types::FromSqlResult<Self> {
                u64::column_result(value).map(Self)
            }
        }
    };
}
use row_number;

/// Declares a view of the store for one concern, and the method of [`Store`] that gives it.
macro_rules! view {
    ($(#[$meta:meta])* $type:ident, $method:ident) => {
        $(#[$meta])*
        #[derive(Clone, Copy)]
        pub struct $type<'a>(pub(crate) &'a crate::Store);

        impl crate::Store {
            $(#[$meta])*
            pub fn $method(&self) -> $type<'_> {
                $type(self)
            }
        }
    };
}
use view;
