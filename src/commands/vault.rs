//! `keepwell vault`

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use keepwell_core::{Mirrored, VaultOptions, watch_vault};

use crate::context::Context;
use crate::output::{Styled, count};

/// Mirror the memories into a folder of linked notes for Obsidian
#[derive(clap::Args)]
#[command(after_help = "Example: keepwell vault ~/Notes/Keepwell --watch")]
pub(crate) struct Args {
    /// A folder that is new, empty or was written by this command
    folder: PathBuf,
    /// Only this project's memories, and the global ones [default: all]
    #[arg(long, short)]
    project: Option<String>,
    /// Keep it up to date, until stopped
    #[arg(long)]
    watch: bool,
    /// Only say what would be written and removed
    #[arg(long, conflicts_with = "watch")]
    dry_run: bool,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let keepwell = context.open()?;
    let project = args.project.map(|name| keepwell.projects().find(&name)).transpose()?;
    let project = project.as_ref().map(|project| &project.id);
    let options = VaultOptions { folder: &args.folder, project, preview: args.dry_run };
    let print = |done: Mirrored| context.print(&done, |out| summary(out, &done, args.dry_run));
    if !args.watch {
        return print(keepwell.transfer().write_vault(options)?);
    }
    drop(keepwell);
    let mut last_failure = None;
    Ok(watch_vault(&context.home, options, &mut |outcome| {
        // The mirroring goes on though nobody reads of it.
        let failure = outcome.map(|done| drop(print(done))).err().map(|error| error.to_string());
        if let Some(new) = failure.as_ref().filter(|_| failure != last_failure) {
            context.warn(new);
        }
        last_failure = failure;
    })?)
}

fn summary(out: &mut dyn Write, done: &Mirrored, preview: bool) -> Result<()> {
    let (write, remove) = if preview { ("Would write", "remove") } else { ("Wrote", "removed") };
    writeln!(
        out,
        "{write} {} and {remove} {} in {}; {} up to date.",
        count(done.written, "note"),
        done.removed,
        done.folder.to_string_lossy().safe(),
        done.unchanged
    )?;
    if !done.left.is_empty() {
        writeln!(out, "Left alone, as someone else changed them; delete one to renew it:")?;
    }
    Ok(done.left.iter().try_for_each(|it| writeln!(out, "  {}", it.to_string_lossy().safe()))?)
}
