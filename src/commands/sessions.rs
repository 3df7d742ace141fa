//! `keepwell sessions`

use anyhow::Result;
use keepwell_core::SessionFilter;
use keepwell_core::model::text::one_line;

use crate::context::Context;
use crate::filters::{PageArgs, ProjectArgs, SessionArgs};
use crate::output::{DIM, ID, Styled, Table, more, short_id, when};

/// List sessions, newest first
#[derive(clap::Args)]
#[command(after_help = "Example: keepwell sessions --since 2w")]
pub(crate) struct Args {
    #[command(flatten)]
    project: ProjectArgs,
    #[command(flatten)]
    sessions: SessionArgs,
    /// List subagents too
    #[arg(long)]
    subagents: bool,
    #[command(flatten)]
    page: PageArgs,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let keepwell = context.open()?;
    let filter = args.sessions.filter(&keepwell, args.project.or_here(context, &keepwell)?)?;
    let filter = SessionFilter { top_level: !args.subagents, elsewhere: true, ..filter };
    let page = keepwell.archive().sessions(&filter, args.page.paging())?;
    context.print(&page, |out| {
        if page.meta.total == 0 {
            let next = match filter.project {
                Some(_) => " in this project. --all-projects lists the others.",
                None => ". `keepwell ingest` archives them.",
            };
            return Ok(writeln!(out, "No sessions{next}")?);
        }
        let zone = keepwell.zone();
        let mut table =
            Table::headed(&["Session", "Last active", "Project", "Turns", "Title"]).numbers([3]);
        for session in &page.results {
            let project =
                session.project.as_ref().map(|id| keepwell.projects().name(id)).transpose()?;
            let partial =
                if session.partial { " (prompts only)".styled(DIM) } else { String::new() };
            let whose = session.teammate.as_ref().map(|name| format!(" ({name})").styled(DIM));
            table.row([
                short_id(&session.id).styled(ID),
                when(session.updated, &zone),
                one_line(&project.unwrap_or_default().safe(), 24),
                session.turns.to_string(),
                one_line(&session.title.safe(), 60) + &partial + &whose.unwrap_or_default(),
            ]);
        }
        table.write(out)?;
        Ok(more(out, page.meta)?)
    })
}
