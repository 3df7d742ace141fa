//! `keepwell reflect`

use std::io::Write;

use anyhow::Result;
use keepwell_core::{Action, Brief, Proposal, Tier};

use super::memory::batch::{BatchArgs, Planned, undone};
use super::memory::render;
use crate::context::Context;
use crate::output::{BAD, BOLD, DIM, Styled, WARN, count};

/// Merge duplicates, retire noise and propose promotions; shows a diff unless told to apply it
///
/// A memory that you saved, confirmed or pinned is never dropped.
#[derive(clap::Args)]
#[command(after_help = "Example: keepwell reflect --apply")]
pub(crate) struct Args {
    /// Also send the memories to the language model of the `llm` settings, and take its advice
    #[arg(long, conflicts_with = "undo")]
    llm: bool,
    #[command(flatten)]
    batch: BatchArgs,
}

pub(crate) fn run(Args { llm, batch }: Args, context: &Context) -> Result<()> {
    let keepwell = context.open()?;
    let project = batch.project(context, &keepwell)?;
    if batch.undo {
        return undone(&keepwell.cleanup().undo_reflection(project.as_ref())?, context);
    }
    let tier = if llm { Tier::Llm } else { Tier::Offline };
    let plan = keepwell.cleanup().plan_reflection(project.as_ref(), None, tier)?;
    if let Some(why) = &plan.fallback {
        context.note(format!("Going on without the language model: {why}"));
    }
    if batch.apply {
        keepwell.cleanup().apply_reflection(&plan)?;
    }
    context.print(&Planned { plan: &plan, applied: batch.apply }, |out| {
        plan.changes.iter().try_for_each(|change| diff(out, change))?;
        for Brief { id, text, .. } in &plan.promotions {
            let step = format!("  keepwell memory promote {}", id.short());
            writeln!(
                out,
                "{}\n  {}\n{}\n",
                "May apply everywhere".styled(BOLD),
                render::line(*id, text),
                step.styled(DIM)
            )?;
        }
        if plan.more_promotions > 0 {
            writeln!(out, "{} more may apply everywhere.\n", plan.more_promotions)?;
        }
        if plan.partial {
            writeln!(out, "There is more to do than one run takes on; run it again afterwards.")?;
        }
        let before = count(plan.before, "memory");
        match &plan.refusal {
            Some(refusal) => {
                writeln!(out, "{} {refusal}.", "This cannot be applied:".styled(WARN))?
            }
            None if plan.changes.is_empty() => writeln!(out, "Nothing to tidy in {before}.")?,
            None => writeln!(out, "{before} before, {} after. {}", plan.after, batch.next_step())?,
        }
        Ok(())
    })
}

fn diff(out: &mut dyn Write, Proposal { action, memory, other, .. }: &Proposal) -> Result<()> {
    let (heading, sign) = match action {
        Action::Merge => ("Merge", "-".styled(BAD)),
        Action::Replace => ("Replace", "-".styled(BAD)),
        Action::Retire => ("Retire as noise", "-".styled(BAD)),
        Action::Conflict => ("Flag a conflict for review", "?".styled(WARN)),
        Action::Duplicate => ("Flag a likely duplicate for review", "?".styled(WARN)),
    };
    writeln!(out, "{}\n{sign} {}", heading.styled(BOLD), render::line(memory.id, &memory.text))?;
    if let Some(other) = other {
        writeln!(out, "  {}", render::line(other.id, &other.text))?;
    }
    Ok(writeln!(out)?)
}
