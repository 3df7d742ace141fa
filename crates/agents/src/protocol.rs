//! The terms that clients and hooks share: when a hook runs, and in what shape it answers.

use keepwell_model::named_enum;

/// The field with which `doctor` calls a hook, and that it gets back if the store opens. Nothing else is done.
pub(crate) const PROBE: &str = "keepwell_probe";

named_enum! {
    /// A moment at which a client runs a hook.
    pub enum Event as "hook event" {
        /// A session begins, is resumed, or goes on after a compaction.
        SessionStart = "session-start",
        /// A subagent begins.
        SubagentStart = "subagent-start",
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

/// The shape of a client's answers.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    /// `hookSpecificOutput` and `systemMessage`, as Claude Code defined them.
    Claude,
    /// The same, but for a stop.
    VsCode,
    /// `additionalContext` alone.
    Flat,
    /// `additional_context`. Even silence must be JSON.
    Cursor,
    /// `injectSteps`. Even silence must be JSON.
    Antigravity,
    /// The text for the model, and no JSON.
    Text,
}
