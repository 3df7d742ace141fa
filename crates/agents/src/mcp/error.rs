//! Why a call of a tool failed. The agent is given only the message.

/// The result of a call, which may fail in any room or for one of the reasons below.
pub(super) type Result<T> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

#[derive(Debug, thiserror::Error)]
pub(super) enum Error {
    #[error("Keepwell is switched off in this project")]
    Excluded,
    #[error("bad arguments for {tool}: {cause}")]
    BadArguments { tool: &'static str, cause: serde_path_to_error::Error<serde_json::Error> },
    #[error("give one of {0}")]
    OneOf(&'static str),
    #[error("{0} is a file of another project")]
    OtherProject(String),
    #[error("{0} is a memory, not a task")]
    NotATask(String),
    /// Told only that it failed, an agent would make the change again.
    #[error("any change is kept on this server, and will be sent: {0}")]
    NotSent(keepwell_core::Error),
}
