//! `keepwell ingest`

use std::collections::HashSet;
use std::io::Write;
use std::mem;

use anyhow::Result;
use keepwell_core::{IngestOptions, Ingested, WatchEnd, Watching};

use crate::context::Context;
use crate::output::{count, problems, with_progress};

/// Archive what is new in every editor's sessions
#[derive(clap::Args)]
#[command(after_help = "Example: keepwell ingest --watch")]
pub(crate) struct Args {
    /// Read everything again and rebuild the index; nothing is lost
    #[arg(long)]
    full: bool,
    /// Go on archiving whatever changes, until stopped
    #[arg(long)]
    watch: bool,
    /// While watching, run the server too
    #[arg(long, requires = "watch")]
    serve: bool,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let options = IngestOptions { full: args.full };
    if args.watch {
        return watch(options, args.serve, context);
    }
    let keepwell = context.open()?;
    let ingested = with_progress(|progress| keepwell.ingest(options, progress))?;
    context.print(&ingested, |out| summary(out, &ingested))
}

/// Reports the first ingest and each that finds anything new. No problem is named twice.
fn watch(options: IngestOptions, serve: bool, context: &Context) -> Result<()> {
    let binary = context.binary()?;
    let url = serve.then(|| super::serve::in_background(context)).transpose()?;
    let (mut named, mut first) = (HashSet::new(), true);
    let ended =
        Watching::new(&context.home).watch(&binary, options, url.as_deref(), &mut |outcome| {
            match outcome {
                Ok(mut ingested) => {
                    ingested
                        .problems
                        .retain(|it| named.insert(format!("{} {}", it.path, it.detail)));
                    if mem::take(&mut first) || ingested.turns + ingested.problems.len() > 0 {
                        // Archiving goes on though nobody reads of it.
                        let _ = context.print(&ingested, |out| summary(out, &ingested));
                    }
                }
                Err(error) if named.insert(error.to_string()) => context.warn(error.to_string()),
                Err(_) => {}
            }
        })?;
    if ended == WatchEnd::Stopped {
        return Ok(());
    }
    let mut successor = keepwell_system::command(binary);
    successor.args(["ingest", "--watch", "--home"]).arg(context.home.path());
    successor.args(context.json.then_some("--json")).args(serve.then_some("--serve"));
    // In the same process, so that a service manager or a shell sees no change.
    Ok(keepwell_system::exec(&mut successor)?)
}

/// Says what an ingest did.
pub(super) fn summary(out: &mut dyn Write, ingested: &Ingested) -> Result<()> {
    let parts = [
        (ingested.new_sessions, "new session"),
        (ingested.new_subagents, "subagent"),
        (ingested.grown_sessions, "continued session"),
    ];
    let parts: Vec<_> =
        parts.iter().filter(|part| part.0 > 0).map(|(n, noun)| count(*n, noun)).collect();
    if parts.is_empty() {
        writeln!(out, "Nothing new to archive.")?;
    } else {
        writeln!(out, "Archived {}: {}.", count(ingested.turns, "turn"), parts.join(", "))?;
    }
    Ok(problems(out, &ingested.problems)?)
}
