//! What reaches an agent unasked: the briefing as a session starts, and recall with a prompt or a tool.

mod briefing;
mod error;
mod findings;
mod handoff;
mod hooks;
mod journal;
mod listener;
pub mod quote;
mod rooms;
#[cfg(test)]
mod tests;
mod told;

pub use briefing::{Briefed, Briefing, Section, StatusLine};
pub use error::{Error, Result};
pub use findings::{ListedFinding, ServedFindings};
pub use hooks::Recalled;
pub use journal::{Delivery, Injection, Moment};
pub use keepwell_findings::FindingKind;
pub use listener::Listener;
pub use rooms::{Findings, Journals, Recall};
pub use told::{Feedback, Quotation, Told, ToldSession};
