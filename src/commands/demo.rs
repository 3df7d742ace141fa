//! `keepwell demo`

use std::fs;

use anyhow::{Result, ensure};
use clap::Parser;
use keepwell_core::{Home, Machine};

use super::Cli;
use crate::context::Context;

/// A made-up history: where each file lies in a home folder, and what it holds.
const HISTORY: &[(&str, &str)] = &[
    (
        ".claude/projects/-home-dev-shop/5f2c91ab-7d04-4e6b-9a31-0c8be2f41d77.jsonl",
        include_str!("../../example/double-charge.jsonl"),
    ),
    (
        ".claude/projects/-home-dev-handbook/b81e07c4-52aa-4f19-8c6d-3e9a7710f2b5.jsonl",
        include_str!("../../example/slow-build.jsonl"),
    ),
    (
        ".codex/sessions/2026/03/16/rollout-2026-03-16T11-05-00-019cf651-3a20-7b41-9d0e-6f2a8c5e1b93.jsonl",
        include_str!("../../example/stuck-migration.jsonl"),
    ),
];

/// The commands that reach nothing outside the home that they are given.
const HARMLESS: &[&str] = &[
    "search", "show", "sessions", "stats", "blame", "timeline", "resume", "sql", "context",
    "findings",
];

/// Try Keepwell on a made-up history, touching nothing of yours
#[derive(clap::Args)]
#[command(after_help = "Example: keepwell demo search idempotency key")]
pub(crate) struct Args {
    /// A command that reads the archive, with its arguments
    #[arg(trailing_var_arg = true, allow_hyphen_values = true, default_values = ["search", "charged twice"])]
    command: Vec<String>,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let harmless = args.command.first().is_some_and(|name| HARMLESS.contains(&name.as_str()));
    ensure!(harmless, "the demo runs one of {}", HARMLESS.join(", "));
    ensure!(!args.command.iter().any(|word| word == "--run"), "the demo starts no editor");
    let cli = Cli::parse_from(["keepwell demo".to_owned()].into_iter().chain(args.command.clone()));

    let folder = tempfile::tempdir()?;
    for (path, text) in HISTORY {
        let path = folder.path().join(path);
        fs::create_dir_all(path.parent().unwrap_or(folder.path()))?;
        fs::write(path, text)?;
    }
    let programs = context.home.machine().var("PATH").unwrap_or_default();
    let demo = Context {
        printed: context.printed.clone(),
        home: Home::of(Machine::at(folder.path()).with_var("PATH", programs)),
        folder: "/home/dev/shop".into(),
        json: context.json || cli.json,
        paged: false,
        is_demo: true,
    };
    demo.open()?.ingest(Default::default(), &|_| {})?;
    demo.note(format!(
        "On a made-up history, in a temporary folder: keepwell {}\n",
        args.command.join(" ")
    ));
    cli.command.run(&demo)
}
