//! `keepwell purge`

use std::io::Write;

use anyhow::Result;
use keepwell_core::{Caller, Keepwell, Purge};

use crate::context::Context;
use crate::output::{Styled, count, with_progress, with_subagents};

/// Erase a memory, a session or a project for good
#[derive(clap::Args)]
#[command(after_help = "Example: keepwell purge claude-code:5f2c91ab --dry-run")]
#[command(group = clap::ArgGroup::new("what").required(true))]
pub(crate) struct Args {
    /// The id of a memory or a session
    #[arg(group = "what")]
    id: Option<String>,
    /// All of this project: its name, remote or folder
    #[arg(long, short, group = "what")]
    project: Option<String>,
    /// Also what only a guess has put in that project
    #[arg(long, requires = "project")]
    guessed: bool,
    #[command(flatten)]
    consent: Consent,
}

#[derive(clap::Args)]
pub(super) struct Consent {
    /// Go ahead without asking
    #[arg(long, short)]
    pub(super) yes: bool,
    /// Only say what would be erased
    #[arg(long, conflicts_with = "yes")]
    pub(super) dry_run: bool,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let keepwell = context.open()?;
    let plan = match &args.project {
        Some(name) if args.consent.dry_run => {
            if keepwell.config().remote.is_some() {
                context.note(
                    "A dry run leaves out what your other machines have sent since the last sync.",
                );
            }
            keepwell
                .purger()
                .plan_project_purge(&keepwell.projects().find_now(name)?.id, args.guessed)
        }
        Some(name) => {
            with_progress(|progress| keepwell.plan_project_purge(name, args.guessed, progress))
        }
        None => keepwell.purger().plan(&args.id.unwrap_or_default()),
    }?;
    warn_if_unheard(context, &plan);
    confirm_and_apply(context, &keepwell, &plan, &args.consent)
}

pub(super) fn warn_if_unheard(context: &Context, plan: &Purge) {
    if let Some(why) = &plan.unheard {
        context.warn(format!(
            "what your other machines have sent since the last sync is not covered: {why}"
        ));
    }
}

/// Shows a plan, asks, and carries it out.
pub(super) fn confirm_and_apply(
    context: &Context,
    keepwell: &Keepwell,
    plan: &Purge,
    consent: &Consent,
) -> Result<()> {
    let goes_ahead = !consent.dry_run && !plan.is_empty();
    if goes_ahead {
        let caller = Caller::of(context.home.machine(), None);
        plan.records.iter().try_for_each(|id| keepwell.memories().refuse_rule(&caller, *id))?;
        if !consent.yes {
            describe(&mut anstream::stderr(), plan, "Would erase")?;
        }
        context.confirm(consent.yes, "This cannot be undone. Erase?")?;
        with_progress(|progress| keepwell.purger().purge(plan, progress))?;
    }
    context
        .print(plan, |out| describe(out, plan, if goes_ahead { "Erased" } else { "Would erase" }))
}

pub(super) fn describe(out: &mut dyn Write, plan: &Purge, verb: &str) -> Result<()> {
    let parts = [
        ("", plan.sessions.len(), "session"),
        ("", plan.records.len(), "memory"),
        ("words in ", plan.censored_sessions.len(), "session"),
        ("words in ", plan.censored_records.len(), "memory"),
    ];
    let parts = parts.iter().filter(|part| part.1 > 0);
    let parts: Vec<_> = parts.map(|(some, n, noun)| format!("{some}{}", count(*n, noun))).collect();
    match parts[..] {
        [] if plan.erases_value() => writeln!(out, "No session or memory here holds the value.")?,
        [] => writeln!(out, "There is nothing to erase.")?,
        _ => writeln!(out, "{verb} {}.", parts.join(", "))?,
    }
    with_subagents(out, plan.sessions.len())?;
    if plan.erases_value() {
        writeln!(
            out,
            "Once erased it stays out, and goes from the remote and your other machines as they sync."
        )?;
    }
    let guessed = &plan.still_held.guessed;
    if !guessed.is_empty() {
        writeln!(
            out,
            "In this project only by a guess, and left; `purge --project --guessed` erases them:"
        )?;
        guessed.iter().try_for_each(|id| writeln!(out, "  {}", id.safe()))?;
    }
    if parts.is_empty() {
        return Ok(());
    }

    let held = &plan.still_held;
    let mut places = Vec::new();
    places.extend(held.sessions.iter().map(|id| format!("the session {id}")));
    places.extend(held.memories.iter().map(|id| format!("the memory {}", id.short())));
    places.extend(held.files.iter().map(|path| format!("the editor's file {}", path.display())));
    places
        .extend(held.published.iter().map(|path| format!("the published file {}", path.display())));
    places.extend(held.backups.iter().map(|path| format!("the backup {}", path.display())));
    places.extend(held.exports.iter().map(|path| format!("the export {}", path.display())));
    places.extend(held.vaults.iter().map(|path| format!("the vault {}", path.display())));
    if !places.is_empty() {
        writeln!(out, "Left as they are, and may still hold the text:")?;
    }
    Ok(places.iter().try_for_each(|place| writeln!(out, "  {}", place.safe()))?)
}
