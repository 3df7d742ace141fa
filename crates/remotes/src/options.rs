//! What connecting to a remote may need to know of this machine.

use std::path::PathBuf;

/// What a URL does not say. The default will do for any database.
#[derive(Debug, Clone, Default)]
pub struct ConnectOptions {
    /// Where to keep the indexes of a folder's files. Without it, each connection reads them all.
    pub cache: Option<PathBuf>,
    /// Whether someone waits at the terminal, whom `ssh` may ask for a password.
    pub may_prompt: bool,
    /// The program to run in place of `ssh`.
    pub ssh: Option<PathBuf>,
    /// What the shell at the other end of `ssh` is to run in place of `keepwell`.
    pub keepwell_there: Option<String>,
}
