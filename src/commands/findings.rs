//! `keepwell findings`

use anyhow::Result;
use keepwell_core::{FindingKind, ListedFinding};

use crate::context::Context;
use crate::filters::{PageArgs, ProjectArgs};
use crate::output::{DIM, ID, Styled, more, when};

/// List what past sessions show: outcomes, corrections and fixes
#[derive(clap::Args)]
#[group(skip)]
#[command(after_help = "Example: keepwell findings --kind correction")]
pub(crate) struct Args {
    /// Only these: outcome, correction or fix
    #[arg(long)]
    kind: Option<FindingKind>,
    /// Instead, stop serving this finding for good
    #[arg(long, value_name = "ID", conflicts_with = "kind")]
    dismiss: Option<String>,
    #[command(flatten)]
    project: ProjectArgs,
    #[command(flatten)]
    page: PageArgs,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let keepwell = context.open()?;
    let project = args.project.or_at(&context.here(&keepwell)?, &keepwell)?;
    if let Some(id) = &args.dismiss {
        let finding = keepwell.findings().dismiss(project.as_ref(), id)?;
        return context.print(&finding, |out| {
            Ok(writeln!(out, "Dismissed {} {}.", finding.kind, finding.id.styled(ID))?)
        });
    }
    let page = keepwell.findings().list(project.as_ref(), args.kind, args.page.paging())?;
    context.print(&page, |out| {
        if page.meta.total == 0 {
            writeln!(out, "No findings yet; `keepwell ingest` derives them.")?;
        }
        for ListedFinding { id, kind, cite, at, text, .. } in &page.results {
            let facts = format!("{kind} · {} · {cite}", when(*at, &keepwell.zone()));
            writeln!(out, "{} {}", id.styled(ID), facts.styled(DIM))?;
            text.safe().lines().try_for_each(|line| writeln!(out, "  {line}"))?;
        }
        Ok(more(out, page.meta)?)
    })
}
