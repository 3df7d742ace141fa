//! `keepwell blame`

use std::path::PathBuf;

use anyhow::Result;
use keepwell_core::Blamed;
use keepwell_core::model::text::one_line;

use crate::context::Context;
use crate::filters::{PageArgs, SessionArgs};
use crate::output::{BOLD, DIM, GOOD, ID, Styled, Table, more, short_id, when};

/// List the sessions that read or changed a file, with the prompts that led to it
#[derive(clap::Args)]
#[command(after_help = "Example: keepwell blame src/cart.py --changed")]
pub(crate) struct Args {
    /// A file, which may have been deleted
    path: PathBuf,
    /// Only changes, not reading
    #[arg(long)]
    changed: bool,
    #[command(flatten)]
    sessions: SessionArgs,
    #[command(flatten)]
    page: PageArgs,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let keepwell = context.open()?;
    let filter = args.sessions.filter(&keepwell, None)?;
    let page = keepwell.archive().blame(&args.path, args.changed, &filter, args.page.paging())?;
    context.print(&page, |out| {
        if page.meta.total == 0 {
            let path = args.path.to_string_lossy();
            let done = if args.changed { "changed" } else { "read or changed" };
            writeln!(
                out,
                "No archived session {done} {}, unless by a shell command.",
                path.safe()
            )?;
        }
        let zone = keepwell.zone();
        for Blamed { session, steps, .. } in &page.results {
            let title = one_line(&session.title, 80);
            writeln!(out, "{} {}", short_id(&session.id).styled(ID), title.styled(BOLD))?;
            let mut table = Table::default();
            for step in steps {
                table.row([
                    format!("  #{}", step.cite.turn).styled(ID),
                    when(step.at.or(session.updated), &zone).styled(DIM),
                    if step.changes > 0 { "changed".styled(GOOD) } else { "read   ".styled(DIM) },
                    one_line(&step.prompt.as_deref().unwrap_or_default().safe(), 100),
                ]);
            }
            table.write(out)?;
        }
        Ok(more(out, page.meta)?)
    })
}
