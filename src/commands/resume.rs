//! `keepwell resume`

use std::path::Path;

use anyhow::Result;
use keepwell_core::TranscriptState;

use crate::context::Context;
use crate::output::{Styled, count, short_id};

/// Print the command that reopens a session in its editor
#[derive(clap::Args)]
#[command(after_help = "Example: keepwell resume 5f2c91ab --restore")]
pub(crate) struct Args {
    /// The session's id, or the start of it
    id: String,
    /// First put its transcript back, if the editor has deleted it; nothing is overwritten
    #[arg(long)]
    restore: bool,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let keepwell = context.open()?;
    let session = keepwell.find_session(&args.id)?;
    let way = keepwell.resume(&session, args.restore)?;
    let id = short_id(&way.session);

    if way.session != session.id {
        context.note(format!("That is a subagent; this reopens {id}, which started it."));
    }
    for file in &way.restored {
        context.note(format!("Restored {}", file.display()));
    }
    if way.thinking_left_out > 0 {
        let blocks = count(way.thinking_left_out, "signed thinking block");
        context.note(format!("Left out {blocks} that redaction had changed."));
    }
    match way.transcript {
        TranscriptState::Missing => {
            context.warn(format!(
                "its transcript is gone; `keepwell resume {id} --restore` puts it back"
            ));
        }
        TranscriptState::Lost => context.warn("its transcript is gone, and was never archived"),
        TranscriptState::Present if args.restore => {
            context.note("Its transcript is still there, so nothing was written.");
        }
        _ => {}
    }
    if !way.verified {
        context.warn("this command is unverified: it is known only at second hand");
    }
    match &way.cwd {
        None => context.warn("its folder is not known; run this in the one that it began in"),
        Some(cwd) if !Path::new(cwd).is_dir() => context.warn(format!("its folder {cwd} is gone")),
        Some(_) => {}
    }
    context.print(&way, |out| Ok(writeln!(out, "{}", way.command.safe())?))
}
