//! Memories: saving, revising and listing them, and keeping them true.
//!
//! [`Memories`] is the centre. The other rooms work through it.

mod action;
mod agents;
mod alter;
mod aspect;
mod batch;
mod caller;
mod capture;
mod compare;
mod concern;
mod details;
mod draft;
mod edit;
mod error;
mod files;
mod graph;
mod history;
mod judge;
mod links;
mod list;
mod llm;
mod merge;
mod pairs;
mod prune;
mod publish;
mod receipt;
mod reflect;
mod review;
mod rooms;
mod rules;
mod save;
mod search;
mod stale_edit;
mod subsystem;
mod suggestions;
#[cfg(test)]
mod tests;
mod timeline;
mod undo;
mod usage;

pub use action::Action;
pub use alter::Alteration;
pub use aspect::{Aspect, Phrase};
pub use caller::Caller;
pub use capture::{Backfill, CAPTURE_TASK, CaptureOffer, CaptureStatus, Captured, Pause};
pub use compare::contradicts;
pub use concern::{Choice, Concern, ConcernKind, Rivals};
pub use details::{Evidence, MemoryDetails};
pub use draft::{Draft, Field};
pub use error::{Error, Result};
pub use graph::{Basis, Edge, End, Explored, Neighbours, Subject};
pub use history::{FieldChange, Step};
pub use prune::Pruning;
pub use publish::Publication;
pub use receipt::{Changed, Receipt};
pub use reflect::{Proposal, Reflection, Tier};
pub use review::{Inbox, Tray};
pub use rooms::{Agents, Capture, Cleanup, Graph, LanguageModel, Memories, Review};
pub use save::{Outcome, Saved};
pub use stale_edit::{Difference, StaleEdit};
pub use suggestions::Suggestion;
pub use timeline::{Happening, Milestone};
pub use undo::{ActionId, Operation};
pub use usage::MemoryUsage;
