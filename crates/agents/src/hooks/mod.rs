//! The hooks: what clients send at each moment of a session, and what Keepwell answers.

mod input;
mod reply;
mod run;

use keepwell_model::named_enum;

pub use input::{Input, InputError};
pub use reply::Dialect;
pub use run::Call;

/// The field with which `doctor` calls a hook, and the answer if the store opens. Nothing else is done.
pub(crate) const PROBE: &str = "keepwell_probe";

named_enum! {
    /// A moment at which a client runs a hook.
    pub enum Event as "hook event" {
        /// A session begins, is resumed, or goes on after a compaction.
        SessionStart = "session-start",
        /// The user sends a prompt.
        Prompt = "prompt",
        /// A tool is about to run.
        PreTool = "pre-tool",
        /// A tool has run.
        PostTool = "post-tool",
        /// The conversation is about to be compacted.
        PreCompact = "pre-compact",
        /// The agent has finished its turn.
        Stop = "stop",
        /// The session is over.
        SessionEnd = "session-end",
    }
}
