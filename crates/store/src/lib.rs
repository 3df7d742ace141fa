//! The SQLite file that is Keepwell's truth: the archive of sessions, and the memories.
//!
//! [`Store`] is a connection. Each concern reaches its own tables through a view of it, such as
//! [`Store::sessions`] or [`Store::records`]. The tables are described in `migrations/`.
//!
//! A view that reads takes an [`Access`], and a method that writes someone's words takes only what
//! an [`Admission`] has passed. Neither of these compiles:
//!
//! ```compile_fail,E0061
//! fn read(store: &keepwell_store::Store) {
//!     store.memories(Access::ALL);
//! }
//! ```
//!
//! ```compile_fail,E0308
//! fn write(store: &keepwell_store::Store, version: keepwell_model::Version) {
//!     store.records().absorb(vec![version]);
//! }
//! ```

mod access;
mod admission;
mod agents;
mod aliases;
mod archive;
mod backup;
mod batches;
mod captures;
mod checkouts;
mod checksums;
mod clues;
mod comparison;
mod connection;
mod copies;
mod current;
mod derivations;
mod doubts;
mod effects;
mod erased_values;
mod erasure;
mod error;
mod events;
mod evidence;
mod files;
mod findings;
mod folding;
mod frontier;
mod graph;
mod growth;
mod imports;
mod incoming;
mod integrity;
mod ledger;
mod macros;
mod membership;
mod memories;
mod memory_filter;
mod messages;
mod muted;
mod own_copies;
mod packed;
mod placing;
pub mod private;
mod problem;
mod projects;
mod proposals;
mod purge;
mod query;
mod records;
mod recovery;
mod redacting;
mod repeats;
mod rereading;
mod revisions;
mod schema;
mod sessions;
mod sources;
mod summaries;
mod teammates;
mod tombstones;
mod tool_calls;
mod touches;
mod usage;
mod withdrawal;
mod withholding;

pub use access::Access;
pub use admission::{
    Admission, Admitted, Exclusions, NewFinding, NewRevision, Refusal, SessionGate, Stretch,
    Verdict,
};
pub use agents::{Agent, Agents};
pub use aliases::Aliases;
pub use archive::{Appended, Archive, Batch, Start};
pub use backup::{Identity, Snapshot};
pub use batches::{BatchNum, Batches, Reverted, Revised, RevisionBatch};
pub use captures::{Captures, Queued};
pub use checkouts::{Checkout, CheckoutNum, Checkouts, Filing, Reason};
pub use checksums::register as register_checksum;
pub use clues::{Clues, Scanned, Unscanned};
pub use comparison::{Standing, Uncompared};
pub use connection::{Store, WriteQueue};
pub use copies::{Call, Charge, Contents, Copies, Heading, PlacedTurn};
pub use derivations::{Derivations, Underived};
pub use doubts::Doubts;
pub use effects::{Effect, EffectKind};
pub use erasure::Erasure;
pub use error::{Error, Result};
pub use events::{EventType, Events, Follower, Logged};
pub use files::Files;
pub use findings::{
    FindingFilter, FindingNum, Findings, KeyedFinding, StandingCorrection, StoredFinding,
};
pub use frontier::Frontier;
pub use graph::{Graph, Stored};
pub use imports::{ImportNum, Imports, Undone};
pub use incoming::{Conversation, Extent, Incoming};
pub use integrity::{Damage, Integrity};
pub use ledger::{Host, Ledger, Line, Unsent, UnsentSession};
pub use membership::{Members, Membership, Remapping};
pub use memories::{Memories, MemoryNum, ResolvedFilter};
pub use memory_filter::MemoryFilter;
pub use messages::{Marker, MessageNum, Messages, Numbered, Retired, Turn};
pub use muted::Muted;
pub use packed::{DAMAGED, EXCLUDED, Packer};
pub use problem::Problem;
pub use projects::{Project, Projects};
pub use proposals::{Proposals, Proposed};
pub use purge::Words;
pub use query::{Column, Cut, QueryLimits, Rows, VIEWS, View};
pub use records::{Absorbed, Records};
pub use recovery::{Merged, Recovery, Salvaged};
pub use redacting::{Redacting, Rewrite, Rules};
pub use repeats::Repeats;
pub use rereading::Rereading;
pub use revisions::Revisions;
pub use sessions::{Holding, Outline, Session, SessionFilter, SessionNum, Sessions};
pub use sources::{Position, Provenance, SourceNum, SourceText, Sources, StoredSource};
pub use summaries::MemorySummary;
pub use tombstones::Tombstones;
pub use tool_calls::{ToolCall, ToolCalls};
pub use touches::{Touched, Touches};
pub use usage::{Called, Summed, ToolSum, Usage, Used};
pub use withholding::Withholding;
