//! `keepwell sessions`

use anyhow::Result;
use keepwell_core::SessionFilter;
use keepwell_core::model::text::one_line;

use crate::context::Context;
use crate::filters::{PageArgs, ProjectArgs, SessionArgs};
use crate::output::tsv::{self, ListFormat};
use crate::output::{DIM, ID, Styled, Table, count, more, short_id, when};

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
    /// How to print the list
    #[arg(long, conflicts_with = "json")]
    format: Option<ListFormat>,
    #[command(flatten)]
    page: PageArgs,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let keepwell = context.open()?;
    let filter = args.sessions.filter(&keepwell, args.project.or_here(context, &keepwell)?)?;
    let filter = SessionFilter { top_level: !args.subagents, elsewhere: true, ..filter };
    let page = keepwell.archive().sessions(&filter, args.page.paging())?;
    context.print(&page, |out| {
        let zone = keepwell.zone();
        if args.format == Some(ListFormat::Tsv) {
            for it in &page.results {
                let project = it.project.as_ref().map(|id| keepwell.projects().name(id));
                let (project, at) =
                    (project.transpose()?.unwrap_or_default(), when(it.updated, &zone));
                tsv::row(out, &[it.id.as_str(), &at, &project, &it.turns.to_string(), &it.title])?;
            }
            return Ok(());
        }
        if page.meta.total == 0 {
            let next = match filter.project {
                Some(_) => " in this project. --all-projects lists the others.",
                None => ". `keepwell ingest` archives them.",
            };
            return Ok(writeln!(out, "No sessions{next}")?);
        }
        let mut table =
            Table::headed(&["Session", "Last active", "Project", "Turns", "Cost", "Title"])
                .numbers([3, 4])
                .fitted();
        for (session, spend) in
            page.results.iter().zip(keepwell.costs().of_sessions(&page.results)?)
        {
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
                if spend.requests > 0 { spend.price_tag() } else { String::new() },
                one_line(&session.title.safe(), 60) + &partial + &whose.unwrap_or_default(),
            ]);
        }
        table.write(out)?;
        let subagents = if args.subagents { "included" } else { "aside" };
        let total = format!("{}, subagents {subagents}", count(page.meta.total, "session"));
        writeln!(out, "{}", total.styled(DIM))?;
        Ok(more(out, page.meta)?)
    })
}
