//! `keepwell capture`

use anyhow::Result;
use indicatif::HumanCount;
use keepwell_core::{Capture, CaptureStatus, Captured, Keepwell, LlmBackend};

use crate::context::Context;
use crate::filters::{EndpointArgs, ProjectArgs, SessionArgs};
use crate::output::{Styled, WARN, count, with_progress};

/// Have a language model turn sessions into memories; off until enabled
///
/// With no action, reads every queued session now, those that have failed included.
#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
#[command(after_help = "Example: keepwell capture enable ollama --model qwen3:8b")]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// Learn from older sessions too, after showing an estimate; the filters choose which
    #[arg(long)]
    backfill: bool,
    /// Show the estimate and stop
    #[arg(long, requires = "backfill")]
    dry_run: bool,
    /// Go ahead without asking
    #[arg(long, short)]
    yes: bool,
    #[command(flatten)]
    project: ProjectArgs,
    #[command(flatten)]
    sessions: SessionArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Say what waits, what has failed and what was spent today
    Status,
    /// Send the redacted prompts and answers of new sessions to a language model
    #[command(group(clap::ArgGroup::new("endpoint").multiple(true).requires("backend").args(["model", "url", "key_variable"])))]
    Enable {
        /// claude (the default) or codex, with your own login; anthropic, ollama or openai
        backend: Option<LlmBackend>,
        #[command(flatten)]
        endpoint: EndpointArgs,
    },
    /// Stop sending them
    Disable,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let mut keepwell = context.open()?;
    match args.action {
        None => return learn(&args, &keepwell, context),
        Some(Action::Enable { backend, endpoint }) => {
            Capture::enable(keepwell.workspace_mut(), backend.zip(Some(&endpoint.into())))?
        }
        Some(Action::Disable) => Capture::disable(keepwell.workspace_mut())?,
        Some(Action::Status) => {}
    }
    let status = keepwell.capture().status()?;
    context.print(&status, |out| {
        writeln!(out, "Capture is {}.", summary(&status).safe())?;
        if let Some(error) = &status.error {
            writeln!(out, "{} {}", "last failure:".styled(WARN), error.safe())?;
        }
        Ok(())
    })
}

/// How capture stands, on one line.
pub(super) fn summary(status: &CaptureStatus) -> String {
    if !status.enabled {
        return "off".into();
    }
    let (spent, waiting) = (HumanCount(status.tokens_today), count(status.waiting, "session"));
    format!(
        "on, with {}; {spent} of {} spent today; {waiting} waiting",
        status.model,
        count(status.daily_tokens, "token")
    )
}

fn learn(args: &Args, keepwell: &Keepwell, context: &Context) -> Result<()> {
    if args.backfill {
        let filter = args.sessions.filter(keepwell, args.project.or_here(context, keepwell)?)?;
        let plan = keepwell.capture().plan_backfill(&filter)?;
        let estimate = format!(
            "{} to read: {} to {}, about {}, or {} at the daily cap.",
            count(plan.sessions, "session"),
            count(plan.requests, "request"),
            keepwell.capture().status()?.model,
            count(plan.tokens, "token"),
            count(plan.days, "day"),
        );
        if args.dry_run {
            return context.print(&plan, |out| Ok(writeln!(out, "{}", estimate.safe())?));
        }
        context.note(estimate);
        context.confirm(args.yes || plan.sessions == 0, "Send them?")?;
        keepwell.capture().queue_backfill(&plan)?;
    }
    let captured = with_progress(|progress| keepwell.capture().run(progress))?;
    keepwell.findings().update()?;
    context.print(&captured, |out| {
        let Captured { learned, repeated, replaced, dropped, capped, .. } = &captured;
        for memory in learned {
            writeln!(out, "{}", memory.line().safe())?;
        }
        let learned = count(learned.len(), "new memory");
        writeln!(
            out,
            "{learned}; {repeated} known already, {replaced} replaced, {dropped} dropped."
        )?;
        if *capped {
            writeln!(out, "The daily cap (llm.daily_tokens) is reached; the rest stays queued.")?;
        }
        Ok(())
    })
}
