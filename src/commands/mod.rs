//! The commands. Each is a module with its `Args`, whose doc comment is its help, and a `run`.

mod agents;
mod assist;
mod backup;
mod blame;
mod capture;
mod capture_offer;
mod clients;
mod completions;
mod config;
mod context;
mod demo;
mod discover;
mod doctor;
mod events;
mod exclude;
mod export;
mod findings;
mod forget;
mod graph;
pub(crate) mod hook;
mod hosts;
mod import;
mod ingest;
mod init;
mod keys;
mod man;
mod mcp;
mod memory;
mod memory_usage;
mod models;
mod picking;
mod prices;
mod projects;
mod prompt;
mod prune;
mod purge;
mod redact;
mod reflect;
mod remember;
mod remote;
mod restore;
mod resume;
mod search;
mod serve;
mod service;
mod sessions;
mod share;
mod show;
mod sql;
mod start;
mod stats;
mod status;
mod statusline;
mod stop;
mod sync;
mod task;
mod team;
mod timeline;
mod uninstall;
mod update;
mod r#use;
mod vault;
mod webhooks;
mod whoami;
mod worker;

use std::path::PathBuf;

use crate::context::Context;

/// One archive and one memory for every coding agent.
#[derive(clap::Parser)]
#[command(version, max_term_width = 100)]
pub(crate) struct Cli {
    #[command(subcommand)]
    pub(crate) command: Command,
    /// Print one JSON value
    #[arg(long, global = true, help_heading = "Global options")]
    pub(crate) json: bool,
    /// The folder that holds the store [default: $KEEPWELL_HOME, else ~/.keepwell]
    #[arg(long, global = true, value_name = "DIR", help_heading = "Global options")]
    pub(crate) home: Option<PathBuf>,
    /// Log to stderr what is being done; twice for more. $KEEPWELL_LOG takes a filter
    #[arg(long, short, global = true, action = clap::ArgAction::Count, help_heading = "Global options")]
    pub(crate) verbose: u8,
}

macro_rules! commands {
    ($($heading:literal $($(#[$meta:meta])* $name:ident: $module:ident,)+)+) => {
        /// Each heading of `help --all`, with its commands.
        pub(crate) const GROUPS: &[(&str, &[&str])] = &[$(($heading, &[$(stringify!($name)),+])),+];

        #[derive(clap::Subcommand)]
        pub(crate) enum Command {
            $($($(#[$meta])* $name(Box<$module::Args>),)+)+
        }

        impl Command {
            pub(crate) fn run(self, context: &Context) -> anyhow::Result<()> {
                let is_worker = matches!(self, Self::Worker(_));
                let context = &Context { paged: self.is_paged(), ..context.clone() };
                let result = match self {
                    $($(Self::$name(args) => $module::run(*args, context),)+)+
                };
                if !is_worker {
                    context.dispatch_events();
                }
                result
            }
        }
    };
}

impl Command {
    /// Whether it is run for what it prints, which may be long.
    fn is_paged(&self) -> bool {
        matches!(
            self,
            Self::Search(_)
                | Self::Sessions(_)
                | Self::Show(_)
                | Self::Blame(_)
                | Self::Sql(_)
                | Self::Stats(_)
                | Self::Prices(_)
                | Self::Memory(_)
                | Self::Findings(_)
                | Self::Task(_)
                | Self::Graph(_)
                | Self::Timeline(_)
                | Self::Discover(_)
                | Self::Context(_)
        )
    }
}

// In the order of `help --all`.
commands! {
    "First steps"
    Init: init,
    Search: search,
    Resume: resume,
    Remember: remember,
    Serve: serve,

    "The archive"
    Discover: discover,
    Ingest: ingest,
    Start: start,
    Stop: stop,
    Service: service,
    Sessions: sessions,
    Show: show,
    Blame: blame,
    Sql: sql,
    Stats: stats,
    Prices: prices,

    "Memory"
    Memory: memory,
    Forget: forget,
    Findings: findings,
    Task: task,
    Capture: capture,
    Graph: graph,
    Timeline: timeline,
    Reflect: reflect,
    Prune: prune,
    Projects: projects,
    Agents: agents,

    "Agents"
    Clients: clients,
    Context: context,
    Prompt: prompt,
    Statusline: statusline,
    Hook: hook,
    Mcp: mcp,

    "Moving in and out"
    Import: import,
    Export: export,
    Vault: vault,

    "Machines and teams"
    Use: r#use,
    Sync: sync,
    Hosts: hosts,
    Remote: remote,
    Team: team,
    Share: share,
    Whoami: whoami,
    Keys: keys,

    "Upkeep"
    Status: status,
    Doctor: doctor,
    Backup: backup,
    Restore: restore,
    Exclude: exclude,
    Purge: purge,
    Redact: redact,

    "Setting up"
    Models: models,
    Assist: assist,
    Events: events,
    Webhooks: webhooks,
    Config: config,
    Demo: demo,
    Completions: completions,
    Man: man,
    Update: update,
    Uninstall: uninstall,
    #[command(hide = true)]
    Worker: worker,
}
