//! Keepwell as a library: the operations that the command line, the hooks and MCP all call.
//!
//! Open a [`Keepwell`]. It has the everyday operations and those that span rooms, and hands out the
//! rooms for the rest, such as [`Keepwell::memories`]. Nothing here prints, exits or asks the process
//! for its environment: that comes in as a [`Machine`].
//!
//! A program that runs for a user passes [`Machine::current`]. These examples make one up, so that
//! they touch nothing of yours.
//!
//! # Saving and finding a memory
//!
//! A save happens at a [`Place`], which gives it its project, and is by a [`Caller`]: the user or an
//! agent. A second save under one key revises the first.
//!
//! ```
//! use keepwell_core::{Caller, Draft, Home, Keepwell, Machine, Outcome, Query};
//!
//! # let folder = tempfile::tempdir()?;
//! let keepwell = Keepwell::open(Home::of(Machine::at(folder.path())))?;
//! let shop = keepwell.place_named(Some("git@example.com:acme/shop.git"))?;
//! let key = Some("package-manager".parse()?);
//! let draft = |text| Draft { key: key.clone(), ..Draft::saying(text) };
//!
//! let first = keepwell.remember(&shop, &Caller::default(), draft("Install with npm"))?;
//! let second = keepwell.remember(&shop, &Caller::default(), draft("Install with pnpm"))?;
//! assert_eq!((second.id, second.outcome), (first.id, Outcome::Updated));
//!
//! let found = keepwell.search(&Query::new("installing"))?;
//! assert_eq!(found.results[0].memory().unwrap().note.text, "Install with pnpm");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Archiving sessions, and reading one at the turn that matches
//!
//! ```
//! use keepwell_core::{Home, IngestOptions, Item, Keepwell, Machine, Query, Window};
//!
//! # let folder = tempfile::tempdir()?;
//! # let project = folder.path().join(".claude/projects/shop");
//! # std::fs::create_dir_all(&project)?;
//! # let prompt = r#"{"type":"user","uuid":"u","sessionId":"s","cwd":"/shop","message":{"role":"user","content":"Why are we charging twice?"}}"#;
//! # std::fs::write(project.join("s.jsonl"), format!("{prompt}\n"))?;
//! // This machine has one session of Claude Code.
//! let keepwell = Keepwell::open(Home::of(Machine::at(folder.path())))?;
//! let ingested = keepwell.ingest(IngestOptions::default(), &|_progress| {})?;
//! assert_eq!(ingested.new_sessions, 1);
//!
//! let found = keepwell.search(&Query::new("charged twice"))?;
//! let Item::Session(hit) = &found.results[0].item else { panic!("there are no memories") };
//! let session = keepwell.find_session(&hit.id.to_string())?;
//! let excerpt = keepwell.excerpt(&session, Window::around(hit.cite.turn, 2))?;
//! assert_eq!(excerpt.turns[0].message.text, "Why are we charging twice?");
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Briefing an agent of your own
//!
//! ```
//! use keepwell_core::{Caller, Draft, Home, Keepwell, Listener, Machine};
//!
//! # let folder = tempfile::tempdir()?;
//! let keepwell = Keepwell::open(Home::of(Machine::at(folder.path())))?;
//! let place = keepwell.place(folder.path())?;
//! keepwell.remember(&place, &Caller::default(), Draft::saying("Never push to main"))?;
//!
//! let briefing = keepwell.briefing(&Listener { place, agent: None, session: None, subagent: None }, Some(500))?;
//! assert!(briefing.text.contains("Never push to main") && briefing.tokens <= 500);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod doctor;
mod document;
mod error;
mod events;
mod handoff;
mod hashes;
mod indexed;
mod installer;
mod keepwell;
mod launch;
mod overlap;
mod paused;
mod prices;
mod purge;
mod reader;
mod removal;
mod restore;
mod rooms;
mod staging;
mod status;
mod sync;
mod team;
mod update;
mod watch;
mod welcome;
mod worker;

pub use doctor::{Repaired, diagnose, repair};
pub use document::Document;
pub use error::{Error, Result};
pub use events::{Event, EventData, EventFilter, Events, Webhook, WebhookTarget};
pub use handoff::{Handoff, Successor};
pub use keepwell::Keepwell;
pub use keepwell_archive::Handoffs;
pub use keepwell_archive::{
    Archive, BlameStep, Blamed, Breakdown, By, Costs, Discovered, EarlierPrice, Excerpt, Exchange,
    Group, Ingest, IngestOptions, Ingested, MergedPrices, Outline, Price, PriceList, PriceRow,
    Quote, Rates, Resumption, Root, SQL_NOTES, Spend, Stats, StatsQuery, ToolUsage,
    TranscriptState, Unfinished, Unpriced, Window,
};
pub use keepwell_archive::{
    Authorship, ChangeBlame, GitCommit, LineBlame, LineRange, LineRun, MadeCommit,
    OpenedPullRequest, Revision, Shipped, SourceFile,
};
pub use keepwell_archive::{OpenWindow, PeriodBefore, PlanUse, SubagentCost, UsageWindow};
pub use keepwell_editors::{Machine, Os};
pub use keepwell_memory::{
    Action, Agents, Backfill, Caller, Capture, CaptureOffer, CaptureStatus, Captured, Choice,
    Cleanup, Concern, ConcernKind, Draft, Edge, End, Evidence, Field, FieldChange, Graph,
    Happening, LanguageModel, Memories, MemoryDetails, MemoryUsage, Milestone, Neighbours, Outcome,
    Pause, Proposal, Pruning, Publication, Reflection, Review, Rivals, RuleChange, Saved, Step,
    Subject, Suggestion, TeamProposal, Tier,
};
pub use keepwell_memory::{
    ActionId, Alteration, Aspect, Basis, Changed, Difference, Explored, Inbox, Phrase, Receipt,
    StaleEdit, Tray,
};
pub use keepwell_model::{self as model, Brief, Cautions, Class, Coded, FileChange, StaleFile};
pub use keepwell_providers::decisions::{DecisionProvider, Judgement, Relationship};
pub use keepwell_recall::{
    Briefed, Briefing, Delivery, FindingKind, Findings, Injection, Journals, ListedFinding,
    Listener, Moment, Recall, Recalled, Section, ServedFindings, StatusLine, quote,
};
pub use keepwell_recall::{Feedback, Quotation, Told, ToldSession};
pub use keepwell_remotes as remotes;
pub use keepwell_search::{
    Assist, AssistStatus, Encoder, Highlighter, Hit, Item, Layer, ModelState, ModelStatus, Models,
    Query, Score, Search, SearchMeta, SearchResults, SessionHit, Snippet,
};
pub use keepwell_store::{
    Agent, Checkout, Column, Cut, Damage, EventType, Holding, Host, MemoryFilter, Merged, Problem,
    Project, QueryLimits, Reason, Reverted, Rows, Salvaged, Session, SessionFilter, Turn, Undone,
    VIEWS, View,
};
pub use keepwell_sync::{
    ApiKey, Deployable, Deployer, Deployment, Handover, Hosting, Invited, Keys, Limits, Moved,
    NewKey, Permission, Picks, Received, RemotePlan, SavedRemotes, ShareLimit, Shared, SyncOptions,
    SyncStatus, Synced, Syncer, Teammates, Traffic, Whoami,
};
pub use keepwell_transfer::{
    Backup, Backups, Exported, ImportOptions, Importable, Imported, Mirrored, Tally, Transfer,
    VaultOptions, watch_vault,
};
pub use keepwell_workspace::{
    Asker, BUSY_TIMEOUT, BackupFolder, Check, Config, Database, EmbeddingProvider, Endpoint,
    Exclusion, Failure, Home, Hosts, LlmBackend, Meta, Page, Paging, Period, Place, Progress,
    ProjectSummary, Projects, Published, Reads, Served, ServerConfig, Stage, Target, UsageLog,
    Verdict, Workspace, csv, editor_name, printable, put_in_place,
};
pub use launch::Launch;
pub use paused::Paused;
pub use purge::{Holders, Purge};
pub use reader::{
    ChangedFile, Entry, Matches, Position, ShownTurn, Summary, Transcript, TranscriptQuery,
    WholeSession,
};
pub use removal::Loss;
pub use restore::Restored;
pub use rooms::{EventLog, Installation, Purger, Reader, Updater, Watching, Webhooks, Worker};
pub use status::Status;
pub use team::Uncounted;
pub use update::{Release, Updated};
pub use watch::{ServicePlan, WatchEnd, Watcher};
pub use welcome::{RepeatedCorrection, Welcome};

/// The errors of the rooms. [`Error`] wraps each, and all are [`Coded`].
pub mod errors {
    pub use keepwell_archive::Error as ArchiveError;
    pub use keepwell_memory::Error as MemoryError;
    pub use keepwell_recall::Error as RecallError;
    pub use keepwell_search::Error as SearchError;
    pub use keepwell_sync::Error as SyncError;
    pub use keepwell_transfer::Error as TransferError;
    pub use keepwell_workspace::Error as WorkspaceError;
}
