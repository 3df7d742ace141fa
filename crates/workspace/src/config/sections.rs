//! The sections of the settings, but for those of providers.

use std::net::{IpAddr, Ipv4Addr};
use std::num::NonZeroU32;

use keepwell_remotes::RemoteUrl;
use serde::{Deserialize, Serialize, Serializer};

use crate::Result;

/// How Devin is read.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct DevinConfig {
    /// Whether to ask the running app, with its own token, for the conversations that it encrypts.
    pub rpc: bool,
}

/// When the remote is synced with.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct SyncConfig {
    /// Whether that happens only on `keepwell sync`, and never in the background.
    pub manual: bool,
    /// Whether passwords are saved in `remotes.json` even where there is a keychain.
    pub password_in_file: bool,
    /// The program that is run in place of `ssh`.
    pub ssh: Option<String>,
    /// What the shell at the other end of `ssh` runs in place of `keepwell`.
    pub keepwell_there: Option<String>,
}

/// The backups that are made unasked.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct BackupConfig {
    /// Whether the worker makes any. One is made before a migration in any case.
    pub automatic: bool,
    /// The share of the disk that they may take together.
    pub disk_percent: f64,
}

impl Default for BackupConfig {
    fn default() -> Self {
        Self { automatic: true, disk_percent: 5.0 }
    }
}

/// How projects are told apart.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ProjectConfig {
    /// The git remote that names a project, where a repository has it, rather than `origin`.
    pub remote: Option<String>,
}

/// What is redacted besides the known kinds of secret.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct RedactConfig {
    /// Regular expressions.
    pub patterns: Vec<String>,
}

/// The MCP server.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct McpConfig {
    /// The most that one result holds, in bytes.
    pub bytes: usize,
    /// Whether a write says what it did, or only `ok`.
    pub confirm: bool,
}

impl Default for McpConfig {
    fn default() -> Self {
        Self { bytes: 8_000, confirm: true }
    }
}

/// The settings of the briefing.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct BriefingConfig {
    /// Its budget. With 0, sessions start without one.
    pub tokens: usize,
}

impl Default for BriefingConfig {
    fn default() -> Self {
        Self { tokens: 1_000 }
    }
}

/// What hooks do besides the briefing.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct HooksConfig {
    /// Whether to recall with each prompt.
    pub prompts: bool,
    /// Whether to recall as tools run and fail.
    pub actions: bool,
    /// Whether to ask the agent, once a session, to save what it has learned.
    pub nudge: bool,
    /// Whether to tell the user what was loaded. Failures are told in any case.
    pub banner: bool,
}

impl Default for HooksConfig {
    fn default() -> Self {
        Self { prompts: true, actions: true, nudge: false, banner: true }
    }
}

/// Whether reads are logged.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct HabitsConfig {
    /// Whether to log the size of what is served, and the searches that find nothing.
    pub record: bool,
}

impl Default for HabitsConfig {
    fn default() -> Self {
        Self { record: true }
    }
}

/// Capture.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct CaptureConfig {
    /// Whether sessions are sent to the language model.
    pub enabled: bool,
}

/// Importing.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ImportConfig {
    /// Whether Claude Code's own memory files are imported again as they change.
    pub follow: bool,
}

/// Where updates come from.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct UpdateConfig {
    /// The address under which releases are published.
    pub url: Option<String>,
    /// The minisign public key that they are signed with.
    pub key: Option<String>,
    /// The line of releases to follow.
    pub channel: String,
}

impl Default for UpdateConfig {
    fn default() -> Self {
        // The release workflow sets these, so a released binary knows where it came from.
        let [url, key] =
            [option_env!("RELEASES_URL"), option_env!("RELEASES_KEY")].map(|it| it.map(Into::into));
        Self { url, key, channel: "stable".into() }
    }
}

/// The server's settings.
#[derive(Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ServerConfig {
    /// The address to listen on.
    pub bind: IpAddr,
    /// The port to listen on; 0 is any that is free.
    pub port: u16,
    /// The names by which it may be called, besides `localhost` and any address.
    pub hosts: Vec<String>,
    /// The most requests that one credential may make in a second.
    pub rate: NonZeroU32,
    /// The URL of its database, if that is not a SQLite file in the home.
    #[serde(serialize_with = "without_password")]
    pub database: Option<String>,
}

impl Default for ServerConfig {
    fn default() -> Self {
        Self {
            bind: Ipv4Addr::LOCALHOST.into(),
            port: 7437,
            hosts: Vec::new(),
            rate: const { NonZeroU32::new(20_000).unwrap() },
            database: None,
        }
    }
}

impl std::fmt::Debug for ServerConfig {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "ServerConfig {}", serde_json::json!(self))
    }
}

fn without_password<S: Serializer>(url: &Option<String>, to: S) -> Result<S::Ok, S::Error> {
    let shown = |url: &str| url.parse::<RemoteUrl>().map_or("(no URL)".into(), |it| it.to_string());
    url.as_deref().map(shown).serialize(to)
}
