//! The commands. Each is a module with its `Args`, whose doc comment is its help, and a `run`.

mod assist;
mod backup;
mod blame;
mod config;
mod demo;
mod discover;
mod doctor;
mod exclude;
mod forget;
mod ingest;
mod memory;
mod models;
mod prices;
mod purge;
mod redact;
mod remember;
mod restore;
mod resume;
mod search;
mod service;
mod sessions;
mod show;
mod sql;
mod start;
mod stats;
mod status;
mod stop;
mod task;
mod worker;

use crate::context::Context;

macro_rules! commands {
    ($($(#[$meta:meta])* $name:ident: $module:ident,)+) => {
        #[derive(clap::Subcommand)]
        pub(crate) enum Command {
            $($(#[$meta])* $name(Box<$module::Args>),)+
        }

        impl Command {
            pub(crate) fn run(self, context: &Context) -> anyhow::Result<()> {
                match self {
                    $(Self::$name(args) => $module::run(*args, context),)+
                }
            }
        }
    };
}

// In the order of `--help`.
commands! {
    // Every day
    Search: search,
    Show: show,
    Resume: resume,
    Remember: remember,
    Forget: forget,

    // The archive
    Discover: discover,
    Ingest: ingest,
    Start: start,
    Stop: stop,
    Service: service,
    Sessions: sessions,
    Blame: blame,
    Sql: sql,
    Stats: stats,
    Prices: prices,

    // Memory
    Memory: memory,
    Task: task,

    // Agents

    // Upkeep
    Status: status,
    Doctor: doctor,
    Backup: backup,
    Restore: restore,
    Exclude: exclude,
    Purge: purge,
    Redact: redact,
    Models: models,
    Assist: assist,
    Config: config,
    Demo: demo,
    #[command(hide = true)]
    Worker: worker,
}
