//! `keepwell ingest`

use std::io::Write;

use anyhow::Result;
use keepwell_core::{IngestOptions, Ingested};

use crate::context::Context;
use crate::output::{count, problems, with_progress};

/// Archive what is new in every editor's sessions
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Read everything again and rebuild the index; nothing is lost
    #[arg(long)]
    full: bool,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let keepwell = context.open()?;
    let options = IngestOptions { full: args.full };
    let ingested = with_progress(|progress| keepwell.ingest(options, progress))?;
    context.print(&ingested, |out| summary(out, &ingested))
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
