//! `keepwell timeline`

use anyhow::Result;
use keepwell_core::Happening;
use keepwell_core::model::State;
use keepwell_core::model::text::one_line;

use crate::context::Context;
use crate::filters::{PageArgs, ProjectArgs, SessionArgs};
use crate::output::{DIM, ID, Styled, Table, short_id, when};

/// List the latest memories, decisions and sessions in the order in which they happened
#[derive(clap::Args)]
#[command(after_help = "Example: keepwell timeline --since 2w")]
pub(crate) struct Args {
    #[command(flatten)]
    project: ProjectArgs,
    #[command(flatten)]
    sessions: SessionArgs,
    #[command(flatten)]
    page: PageArgs,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let keepwell = context.open()?;
    let filter = args.sessions.filter(&keepwell, args.project.or_here(context, &keepwell)?)?;
    let page = keepwell.memories().timeline(&filter, args.page.paging())?;
    context.print(&page, |out| {
        if page.meta.total == 0 {
            writeln!(out, "Nothing has happened here.")?;
        }
        if let Some(next) = page.meta.next {
            let cut =
                format!("Cut short; {} earlier: --offset {next}, or --all", page.meta.total - next);
            writeln!(out, "{}", cut.styled(DIM))?;
        }
        let (mut table, zone) = (Table::default(), keepwell.zone());
        for moment in &page.results {
            let (id, what, text, state) = match &moment.what {
                Happening::Session(it) => {
                    (short_id(&it.id).to_owned(), "session", &it.title, State::Current)
                }
                Happening::Memory(it) | Happening::Decision(it) | Happening::Task(it) => {
                    (it.id.short(), it.note.kind.as_str(), &it.note.text, it.revision.state)
                }
            };
            let state = if state == State::Current {
                String::new()
            } else {
                format!(" ({state})").styled(DIM)
            };
            table.row([
                when(moment.at, &zone),
                what.into(),
                id.styled(ID),
                one_line(&text.safe(), 80) + &state,
            ]);
        }
        Ok(table.write(out)?)
    })
}
