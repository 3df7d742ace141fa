//! `keepwell prune`

use anyhow::Result;
use keepwell_core::Period;
use keepwell_core::model::Time;

use super::memory::batch::{BatchArgs, Planned, undone};
use super::memory::render;
use crate::context::Context;
use crate::output::{BAD, Styled, count};

/// Forget old memories; a dry run unless told to apply it
///
/// Pinned memories, preferences and conventions stay, and so do the newest about each entity.
#[derive(clap::Args)]
#[command(after_help = "Example: keepwell prune --older-than 26w --apply")]
pub(crate) struct Args {
    /// Those that last changed before this: 2026-03-01, 90d, 26w
    #[arg(long, value_name = "WHEN", default_value = "180d")]
    older_than: String,
    /// How many of the newest about each entity stay
    #[arg(long, value_name = "N", default_value_t = 3)]
    keep: usize,
    #[command(flatten)]
    batch: BatchArgs,
}

pub(crate) fn run(Args { older_than, keep, batch }: Args, context: &Context) -> Result<()> {
    let keepwell = context.open()?;
    let project = batch.project(context, &keepwell)?;
    if batch.undo {
        return undone(&keepwell.cleanup().undo_pruning(project.as_ref())?, context);
    }
    let before = Period::parse(&older_than, &keepwell.zone(), Time::now())?.start;
    let plan = keepwell.cleanup().plan_pruning(project.as_ref(), before, keep)?;
    if batch.apply {
        keepwell.cleanup().prune(&plan)?;
    }
    context.print(&Planned { plan: &plan, applied: batch.apply }, |out| {
        if plan.results.is_empty() {
            return Ok(writeln!(out, "Nothing to prune.")?);
        }
        for memory in &plan.results {
            writeln!(out, "{} {}", "-".styled(BAD), render::line(memory.id, &memory.note.text))?;
        }
        let (verb, memories) = (
            if batch.apply { "Forgot" } else { "Would forget" },
            count(plan.results.len(), "memory"),
        );
        Ok(writeln!(
            out,
            "{verb} {memories}, sparing {} as old. {}",
            plan.spared,
            batch.next_step()
        )?)
    })
}
