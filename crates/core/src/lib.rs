//! Keepwell as a library: the operations that the command line, the hooks and MCP all call.
//!
//! Open a [`Keepwell`] and call its methods. Each module adds those of one concern. Nothing here
//! prints, exits or asks the process for its environment: that comes in as a [`Machine`].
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
//! let briefing = keepwell.briefing(&Listener { place, agent: None, session: None }, Some(500))?;
//! assert!(briefing.text.contains("Never push to main") && briefing.tokens <= 500);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod assist;
mod backup;
mod blame;
mod briefing;
mod capture;
mod config;
mod deploy;
mod discover;
mod doctor;
mod document;
mod error;
mod events;
mod failures;
mod habits;
mod home;
mod hosting;
mod ingest;
mod journal;
mod llm;
mod lookup;
mod memory;
mod models;
mod page;
mod period;
mod prices;
mod project;
mod purge;
pub mod quote;
mod recall;
mod removal;
mod resume;
mod search;
mod services;
mod sessions;
mod sql;
mod stats;
mod status;
mod sync;
mod team;
mod transfer;
mod update;
mod watch;
mod worker;

use std::sync::OnceLock;
use std::time::Duration;

use jiff::tz::TimeZone;
use keepwell_model::Redactor;
use keepwell_store::Store;

pub use assist::AssistStatus;
pub use backup::{Backup, Restored};
pub use blame::{BlameStep, Blamed};
pub use briefing::{Briefed, Briefing, Gauge, Section};
pub use capture::{Backfill, CaptureStatus, Captured, Pause, Suggestion};
pub use config::Config;
pub use deploy::{Deployable, Deployment};
pub use discover::{Discovered, Root};
pub use doctor::{Check, Verdict, diagnose, repair};
pub use document::{Document, printable};
pub use error::{Error, Result};
pub use events::{Event, EventData, EventFilter, Events, Webhook, WebhookTarget};
pub use failures::Failure;
pub use habits::{Habits, Served};
pub use home::Home;
pub use hosting::{Access, ApiKey, Database, NewKey, ServerConfig};
pub use ingest::paused::Paused;
pub use ingest::{IngestOptions, Ingested, Progress, Stage};
pub use journal::{Delivery, Injection, Listener, Moment};
pub use keepwell_editors::{Machine, Os};
pub use keepwell_editors::{Quote, Rates};
pub use keepwell_model as model;
pub use keepwell_providers::Error as ProviderError;
pub use keepwell_providers::decisions::{DecisionProvider, Judgement, Relationship};
pub use keepwell_remotes as remotes;
pub use keepwell_store::EventType;
pub use keepwell_store::{Column, Cut, QueryLimits, Rows, VIEWS, View};
pub use keepwell_store::{Problem, Project, Session, SessionFilter, Turn};
pub use llm::LlmBackend;
pub use lookup::{Target, editor_name};
pub use memory::*;
pub use models::{EmbeddingProvider, ModelState, ModelStatus};
pub use page::{Meta, Page, Paging};
pub use period::Period;
pub use prices::{MergedPrices, PriceRow};
pub use project::{Place, ProjectSummary};
pub use purge::{Holders, Purge};
pub use recall::Recalled;
pub use removal::Loss;
pub use resume::{Resumption, TranscriptState};
pub use search::{Hit, Item, Layer, Query, Score, SearchMeta, SearchResults, SessionHit, Snippet};
pub use services::Endpoint;
pub use sessions::{Excerpt, Window};
pub use sql::SQL_NOTES;
pub use stats::{
    Breakdown, By, Exchange, Group, Outline, Spend, Stats, StatsQuery, ToolUsage, Unpriced,
};
pub use status::Status;
pub use sync::*;
pub use team::{Handover, Invited, ShareLimit, Whoami};
pub use transfer::{
    Exported, ImportOptions, Importable, Imported, Mirrored, Tally, Undone, VaultOptions,
};
pub use update::{Release, Updated, refuse_built_binary};
pub use watch::{ServicePlan, WatchEnd, Watcher};

/// An open store, with the settings that go with it. Any number of processes may have one.
pub struct Keepwell {
    home: Home,
    config: Config,
    store: Store,
    redactor: Redactor,
    author: OnceLock<String>,
}

impl Keepwell {
    /// How long a write waits its turn behind those of other processes, unless told otherwise.
    const PATIENCE: Duration = Duration::from_secs(60);

    /// Opens the store in `home`, making it on first use.
    pub fn open(home: Home) -> Result<Self> {
        Self::open_within(home, Self::PATIENCE)
    }

    /// Opens the store for a caller that would rather fail than wait longer than `patience`.
    pub fn open_within(home: Home, patience: Duration) -> Result<Self> {
        let config = home.config()?;
        let redactor = Redactor::new(&config.redact.patterns)?;
        home.create()?;
        let store = Store::open(&home.store(), patience)?;
        Ok(Self { home, config, store, redactor, author: OnceLock::new() })
    }

    /// Where the store is.
    pub fn home(&self) -> &Home {
        &self.home
    }

    /// The settings, as they were when the store was opened.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The time zone in which days begin and times are shown.
    pub fn zone(&self) -> TimeZone {
        self.config.zone()
    }

    /// The name on what is saved here: the setting, else the git email, else the login name.
    pub fn author(&self) -> &str {
        self.author.get_or_init(|| {
            let machine = self.machine();
            let login = || machine.var("USER").or(machine.var("USERNAME")).unwrap_or("me").into();
            self.config
                .author
                .clone()
                .or_else(|| project::git::email(machine))
                .unwrap_or_else(login)
        })
    }

    fn machine(&self) -> &Machine {
        self.home.machine()
    }
}
