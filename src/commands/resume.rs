//! `keepwell resume`

use std::path::Path;

use anyhow::Result;
use keepwell_core::model::SessionId;
use keepwell_core::{
    IngestOptions, Keepwell, Launch, Session, SessionFilter, Successor, TranscriptState,
    editor_name,
};

use super::picking;
use crate::context::Context;
use crate::output::{Styled, count, short_id, with_progress};

/// Reopen a session in its editor, or continue its work in another agent
///
/// It prints the command, and with --run starts it. With no id it takes the latest session of this
/// branch; on a terminal and without --in, it lets you pick one, and Enter resumes that.
#[derive(clap::Args)]
#[command(after_help = "Example: keepwell resume --in codex --run")]
pub(crate) struct Args {
    /// The session's id, or the start of it
    id: Option<String>,
    /// Start this agent with a brief: claude-code, codex, gemini-cli, opencode or copilot-cli
    #[arg(long = "in", value_name = "EDITOR", conflicts_with = "restore")]
    editor: Option<String>,
    /// First put its transcript back, if the editor has deleted it; nothing is overwritten
    #[arg(long)]
    restore: bool,
    /// Start the editor, restoring the transcript if need be
    #[arg(long, conflicts_with = "json")]
    run: bool,
}

pub(crate) fn run(mut args: Args, context: &Context) -> Result<()> {
    let successor = args.editor.as_deref().map(str::parse::<Successor>).transpose()?;
    let keepwell = context.open()?;
    if successor.is_some() || args.id.is_none() {
        // An agent that has hit its limit runs no hook, so its last turns are not archived yet.
        with_progress(|progress| keepwell.ingest(IngestOptions::default(), progress))?;
    }
    let session = match &args.id {
        Some(id) => keepwell.find_session(id)?,
        None if successor.is_none() && context.can_pick() => {
            let here = context.here(&keepwell)?;
            let project = here.in_repository.then_some(here.project);
            let filter = SessionFilter { project, ..SessionFilter::default() };
            let Some(picked) = picking::session(&keepwell, filter)? else { return Ok(()) };
            args.run = true;
            picked
        }
        None => {
            let latest = keepwell.recall().latest_session(&context.here(&keepwell)?)?;
            context.note(format!("The latest here is {}: {}", short_id(&latest.id), latest.title));
            latest
        }
    };
    let launch = match successor {
        Some(successor) => hand_over(&keepwell, &session, successor, args.run, context)?,
        None => reopen(&keepwell, &session, &args, context)?,
    };
    if !args.run {
        return Ok(());
    }
    drop(keepwell);
    context.dispatch_events();
    Ok(launch.start(context.home.machine())?)
}

fn hand_over(
    keepwell: &Keepwell,
    session: &Session,
    successor: Successor,
    runs: bool,
    context: &Context,
) -> Result<Launch> {
    let handoff = keepwell.handoff(session, successor, &context.binary()?)?;
    explain_place(keepwell, session, &handoff.session, handoff.cwd.as_deref(), context)?;
    if !runs {
        if !handoff.installed {
            let (name, program) = (successor.name, &handoff.argv[0]);
            context.warn(format!("{name} is not installed: there is no `{program}` on the PATH"));
        }
        context.print(&handoff, |out| Ok(writeln!(out, "{}", handoff.command.safe())?))?;
    }
    Ok(Launch { argv: handoff.argv, cwd: handoff.cwd, env: None })
}

fn reopen(
    keepwell: &Keepwell,
    session: &Session,
    args: &Args,
    context: &Context,
) -> Result<Launch> {
    let is_foreign = session.host != keepwell.workspace().store().host();
    let mut way = keepwell.resume(session, args.restore)?;
    if way.transcript == TranscriptState::Missing && (is_foreign || args.run) {
        way = keepwell.resume(session, true)?;
    }
    let id = short_id(&way.session);

    explain_place(keepwell, session, &way.session, way.cwd.as_deref(), context)?;
    for file in &way.restored {
        context.note(format!("Restored {}", file.display()));
    }
    if way.thinking_left_out > 0 {
        let blocks = count(way.thinking_left_out, "signed thinking block");
        context.note(format!("Left out {blocks} that redaction had changed."));
    }
    let instead = format!("`keepwell resume {id} --in EDITOR` continues its work");
    match way.transcript {
        TranscriptState::Missing => {
            context.warn(format!(
                "its transcript is gone; `keepwell resume {id} --restore` puts it back"
            ));
        }
        TranscriptState::Lost => {
            context.warn(format!("its transcript is gone, and was never archived; {instead}"));
        }
        TranscriptState::Unchecked if is_foreign => {
            let editor = editor_name(&session.editor);
            context.warn(format!("it is another machine's, and {editor} may lack it; {instead}"));
        }
        TranscriptState::Present if args.restore => {
            context.note("Its transcript is still there, so nothing was written.");
        }
        _ => {}
    }
    if !way.verified {
        context.warn("this command is unverified: it is known only at second hand");
    }
    if !args.run {
        context.print(&way, |out| Ok(writeln!(out, "{}", way.command.safe())?))?;
    }
    Ok(Launch { argv: way.argv, cwd: way.cwd, env: way.env })
}

/// Says so if another session goes on than the one `asked` for, or in another folder than its own.
fn explain_place(
    keepwell: &Keepwell,
    asked: &Session,
    id: &SessionId,
    folder: Option<&str>,
    context: &Context,
) -> Result<()> {
    if *id != asked.id {
        let id = short_id(id);
        context.note(format!("That is a subagent; this reopens {id}, which started it."));
    }
    match (folder, keepwell.find_session(id.as_str())?.cwd) {
        (None, _) => context.warn("its folder is not known; run this in the one that it began in"),
        (Some(folder), _) if !Path::new(folder).is_dir() => context.warn(format!(
            "its folder {folder} is gone; resume it from within a checkout of its project"
        )),
        (Some(folder), Some(own)) if folder != own => {
            context.note(format!("It began in {own}, and goes on in {folder}."));
        }
        _ => {}
    }
    Ok(())
}
