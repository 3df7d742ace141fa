//! `keepwell export`

use std::io;
use std::path::PathBuf;

use anyhow::{Result, bail};
use keepwell_core::Damage;
use keepwell_core::errors::{TransferError, WorkspaceError};

use crate::context::Context;
use crate::output::{Styled, count};

/// Write every memory, with its history, as JSON Lines that `import` reads back
#[derive(clap::Args)]
#[command(after_help = "Example: keepwell export --archive --output keepwell.jsonl")]
pub(crate) struct Args {
    /// Write to this file instead of standard output
    #[arg(long, short, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Include the archived sessions
    #[arg(long)]
    archive: bool,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let keepwell = context.open()?;
    let exported = match &args.output {
        Some(path) => keepwell.transfer().export_to(path, args.archive)?,
        None if context.json => bail!("an export is many JSON values, so --json needs --output"),
        None => match keepwell.transfer().export(&mut io::stdout().lock(), args.archive) {
            // Passed on bare, so that a reader such as `head` going away counts as success.
            Err(TransferError::Workspace(WorkspaceError::Io { cause, .. })) => {
                return Err(cause.into());
            }
            exported => exported?,
        },
    };
    if exported.excluded > 0 {
        context.warn(format!("left out {} of excluded projects", count(exported.excluded, "item")));
    }
    if !exported.damaged.is_empty() {
        let damage = Damage::summary(&exported.damaged);
        context.warn(format!(
            "left out what is damaged: {}; run `keepwell doctor --fix`",
            damage.safe()
        ));
    }
    let Some(path) = args.output else { return Ok(()) };
    context.print(&exported, |out| {
        let (records, sessions) =
            (count(exported.records, "record"), count(exported.sessions, "session"));
        Ok(writeln!(
            out,
            "Exported {records} and {sessions}, subagents included, to {}.",
            path.to_string_lossy().safe()
        )?)
    })
}
