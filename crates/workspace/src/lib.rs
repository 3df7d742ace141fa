//! What every room of Keepwell stands on: the home, the settings, the open store and the projects.
//!
//! A [`Workspace`] is opened for someone, and from the settings makes the two values that guard the
//! store: the [`Admission`](keepwell_store::Admission) that every write passes, and the
//! [`Access`](keepwell_store::Access) that every read needs. A [`room!`] borrows from it.

mod background;
mod backups;
mod check;
mod config;
mod copies;
pub mod csv;
mod database;
mod editors;
mod endpoint;
mod error;
mod exclusions;
mod failures;
mod files;
mod git;
mod home;
mod hosts;
mod layouts;
mod locate;
mod log;
mod lookup;
mod opening;
mod page;
mod period;
mod progress;
mod projects;
mod published;
mod remote_filter;
mod ssh;
mod text;
mod usage_log;
mod workspace;
mod worktrees;

pub use background::{INGEST_MARK, WORKER_LOCK, WORKER_MARK};
pub use backups::{BackupFolder, BackupKind, Rotation, TOMBSTONES};
pub use check::{Check, Verdict};
pub use config::{
    AssistConfig, BackupConfig, BriefingConfig, CaptureConfig, Config, DailyTokens, DevinConfig,
    EmbeddingProvider, EmbeddingsConfig, HabitsConfig, HooksConfig, ImportConfig, LlmBackend,
    LlmConfig, McpConfig, ProjectConfig, RedactConfig, ServerConfig, SyncConfig, UpdateConfig,
    variable,
};
pub use copies::CopyKind;
pub use database::{Database, Membership};
pub use editors::{editor, editor_name};
pub use endpoint::{Endpoint, Usual};
pub use error::{Error, NotFound, Result};
pub use exclusions::Excluded;
pub use failures::Failure;
pub use files::{put_in_place, read_text, remove, write_transient, write_whole};
pub use git::Repository;
pub use home::{BRIEFS, CONTENTS, Home};
pub use hosts::{HOST_NAME_BYTES, Hosts};
pub use locate::{Place, real};
pub use lookup::Target;
pub use opening::{BACKUP_TASK, DAMAGED_STORE};
pub use page::{Meta, Page, Paging};
pub use period::Period;
pub use progress::{Progress, Stage};
pub use projects::{Exclusion, Filer, ProjectSummary, Projects};
pub use published::{PUBLISHED_FOLDER, Published, markdown, published_files, published_id};
pub use remote_filter::narrowed;
pub use text::printable;
pub use usage_log::{Reads, Served, UsageLog};
pub use workspace::{Asker, BUSY_TIMEOUT, Workspace};
pub use worktrees::Traces;
