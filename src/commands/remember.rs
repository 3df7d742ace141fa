//! `keepwell remember`

use anyhow::Result;
use keepwell_core::Draft;

use super::memory::fields::{CallerArgs, FieldArgs, read_text};
use super::memory::render;
use crate::context::Context;
use crate::output::{DIM, Styled};

/// Save a memory
#[derive(clap::Args)]
#[command(after_help = "Example: keepwell remember \"Use pnpm, never npm\" --kind convention")]
pub(crate) struct Args {
    /// What to remember, or - to read it from stdin
    #[arg(allow_hyphen_values = true)]
    text: String,
    /// More words of it
    #[arg(value_name = "WORD")]
    words: Vec<String>,
    /// The memory whose place it takes, which becomes history
    #[arg(long, value_name = "ID")]
    replaces: Option<String>,
    #[command(flatten)]
    fields: FieldArgs,
    #[command(flatten)]
    caller: CallerArgs,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let keepwell = context.open()?;
    let draft = Draft {
        text: read_text([vec![args.text], args.words].concat().join(" "))?,
        replaces: args.replaces,
        ..args.fields.draft(&keepwell)?
    };
    let here = context.here(&keepwell)?;
    let saved = keepwell.remember(&here, &args.caller.caller(context), draft)?;
    context.print(&saved, |out| {
        render::saved(out, &saved)?;
        if !here.in_repository && saved.memory.note.project.as_ref() == Some(&here.project) {
            let hint = format!(
                "It holds only in {}. For every project: keepwell memory promote {}",
                here.top.display(),
                saved.id.short()
            );
            writeln!(out, "{}", hint.styled(DIM))?;
        }
        Ok(())
    })
}
