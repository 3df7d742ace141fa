//! `keepwell memory publish`

use anyhow::Result;
use keepwell_core::{Caller, Keepwell};

use crate::context::Context;
use crate::output::{DIM, Styled};

/// Move a memory into its repository, as a Markdown file for you to commit
///
/// Every clone's agents then get it. From then on, editing or deleting the file is the change.
#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Args {
    id: String,
}

pub(super) fn run(
    args: &Args,
    caller: &Caller,
    keepwell: &Keepwell,
    context: &Context,
) -> Result<()> {
    let published = keepwell.memories().publish(&context.here(keepwell)?, caller, &args.id)?;
    if published.ignored {
        context.warn("git ignores this file; take .keepwell out of .gitignore to commit it");
    }
    context.print(&published, |out| {
        writeln!(
            out,
            "Wrote {}:\n\n{}",
            published.path.to_string_lossy().safe(),
            published.content.safe()
        )?;
        let note = format!(
            "Commit it. It takes the place of {0}, which `keepwell memory undo {0}` brings back.",
            published.replaces.short()
        );
        Ok(writeln!(out, "{}", note.styled(DIM))?)
    })
}
