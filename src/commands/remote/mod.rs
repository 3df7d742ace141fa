//! `keepwell remote`

mod deploy;
mod vector_index;

use std::io;

use anyhow::Result;
use keepwell_core::Keepwell;
use serde_json::json;

use super::sync::{parse, skipped};
use super::r#use::{WithKey, with_key};
use crate::context::Context;
use crate::output::{Styled, count, with_progress};

/// Look after the remote
#[derive(clap::Args)]
#[command(after_help = "Example: keepwell remote move --to postgres://ana@db.example.com/keepwell")]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Make its tables, or bring them up to date; nothing is destroyed
    Migrate {
        /// Another remote, or the same with an administrator's login [default: the one in use]
        url: Option<String>,
        /// Only print the steps
        #[arg(long)]
        dry_run: bool,
    },
    /// Copy all your rows to another remote, verify them, then use that one
    Move {
        /// The new remote
        #[arg(long, value_name = "URL")]
        to: String,
        /// Go ahead without asking
        #[arg(long, short)]
        yes: bool,
    },
    /// Show the key of the folder in use, for another machine
    Key,
    Deploy(deploy::Args),
    VectorIndex(vector_index::Args),
    /// Be the other end of `use ssh://`
    #[command(hide = true)]
    Stdio,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let context = &context.attended();
    match args.action {
        Action::Migrate { url, dry_run } => migrate(url, dry_run, context),
        Action::Move { to, yes } => relocate(&to, yes, context),
        Action::Key => {
            let key = context.open()?.remote().folder_key()?;
            context.print(&json!({ "key": key }), |out| Ok(writeln!(out, "{key}")?))
        }
        Action::Stdio => Ok(Keepwell::answer_ssh(&context.home, io::stdin(), io::stdout())?),
        Action::Deploy(args) => deploy::run(args, context),
        Action::VectorIndex(args) => vector_index::run(args, context),
    }
}

fn migrate(url: Option<String>, dry_run: bool, context: &Context) -> Result<()> {
    let steps = context.open()?.remote().migrate(parse(url)?.as_ref(), dry_run)?;
    context.print(&json!({ "steps": steps, "applied": !dry_run }), |out| {
        match steps.len() {
            0 => writeln!(out, "The remote is up to date.")?,
            _ if dry_run => steps.iter().try_for_each(|step| writeln!(out, "{}", step.safe()))?,
            taken => writeln!(out, "The remote is up to date, after {}.", count(taken, "step"))?,
        }
        Ok(())
    })
}

fn relocate(to: &str, yes: bool, context: &Context) -> Result<()> {
    let mut keepwell = context.open()?;
    let to = with_key(context, &keepwell, to.parse()?)?;
    let (old, plan) = (keepwell.remote().url()?, keepwell.remote().plan_move(&to)?);
    let others = if plan.others { ", which has other members" } else { "" };
    let question = format!("Copy all that you have on {old} to {}{others}?", plan.url);
    context.confirm(yes, &question)?;
    let moved = with_progress(|progress| keepwell.move_remote(&plan, progress))?;
    skipped(context, &moved.skipped);
    let result = WithKey::of(&moved, &plan, &keepwell)?;
    context.print(&result, |out| {
        result.write_key(out)?;
        let said = format!(
            "Copied and verified {}. {} is now in use; {old} is left as it was.",
            count(moved.rows, "row"),
            plan.url
        );
        Ok(writeln!(out, "{}", said.safe())?)
    })
}
