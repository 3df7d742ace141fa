//! `keepwell memory list`

use anyhow::Result;
use keepwell_core::model::text::one_line;
use keepwell_core::model::{DecisionStatus, Kind, Name, Origin, Scope, State, Time};
use keepwell_core::{Caller, Keepwell, MemoryFilter, Period};

use crate::context::Context;
use crate::filters::{PageArgs, ProjectArgs};
use crate::output::tsv::{self, ListFormat};
use crate::output::{DIM, ID, Styled, Table, more, when};

/// List current memories: the repository's, then the most recently changed
#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Args {
    #[command(flatten)]
    project: ProjectArgs,
    /// Only this kind
    #[arg(long, short)]
    kind: Option<Kind>,
    /// Only this scope
    #[arg(long, short)]
    scope: Option<Scope>,
    /// Only those with this tag
    #[arg(long, short)]
    tag: Option<String>,
    /// Only this subsystem
    #[arg(long, value_name = "NAME")]
    subsystem: Option<String>,
    /// Only those about this entity
    #[arg(long, value_name = "NAME")]
    entity: Option<Name>,
    /// Only those about this file, named from the top of the project
    #[arg(long, value_name = "PATH")]
    file: Option<String>,
    /// Only those from the user, an agent or the repository, or captured or imported ones
    #[arg(long)]
    origin: Option<Origin>,
    /// Only decisions with this status
    #[arg(long)]
    status: Option<DecisionStatus>,
    /// Only pinned ones
    #[arg(long)]
    pinned: bool,
    /// Only those changed from this time on: 2026-03-01, yesterday, 2w
    #[arg(long, value_name = "WHEN")]
    since: Option<String>,
    /// Replaced and expired ones too
    #[arg(long)]
    history: bool,
    /// Forgotten ones instead
    #[arg(long, conflicts_with = "history")]
    forgotten: bool,
    /// How to print the list
    #[arg(long, conflicts_with = "json")]
    format: Option<ListFormat>,
    #[command(flatten)]
    page: PageArgs,
}

pub(super) fn run(
    args: &Args,
    caller: &Caller,
    keepwell: &Keepwell,
    context: &Context,
) -> Result<()> {
    let (zone, now) = (keepwell.zone(), Time::now());
    let here = context.here(keepwell)?;
    let filter = MemoryFilter {
        project: args.project.or_at(&here, keepwell)?,
        agent: caller.agent.clone(),
        kind: args.kind,
        scope: args.scope,
        tag: args.tag.clone(),
        subsystem: args.subsystem.clone(),
        entity: args.entity.clone(),
        file: args.file.clone(),
        origin: args.origin,
        statuses: args.status.iter().map(|status| status.as_str()).collect(),
        pinned: args.pinned,
        since: args
            .since
            .as_deref()
            .map(|text| Period::parse(text, &zone, now))
            .transpose()?
            .map(|it| it.start),
        history: args.history || args.status == Some(DecisionStatus::Superseded),
        forgotten: args.forgotten,
        ..MemoryFilter::default()
    };
    keepwell.workspace().published(&here).skipped.iter().for_each(|file| context.warn(file));
    let page = keepwell.memories().list_at(&here, &filter, args.page.paging())?;
    context.print(&page, |out| {
        let is_tsv = args.format == Some(ListFormat::Tsv);
        if page.meta.total == 0 && !is_tsv {
            return Ok(writeln!(out, "No memories. `keepwell remember TEXT` saves one.")?);
        }
        let mut table = Table::headed(&["Memory", "Changed", "Kind", "Where", "Text"]);
        for memory in &page.results {
            let note = &memory.note;
            let place = match (&note.project, note.scope) {
                (Some(project), Scope::Project) => keepwell.projects().name(project)?,
                (_, scope) => scope.to_string(),
            };
            if is_tsv {
                let (id, at) = (memory.id.short(), when(Some(memory.revision.at), &zone));
                tsv::row(out, &[&id, &at, note.kind.as_str(), &place, &note.text])?;
                continue;
            }
            let state = match memory.revision.state {
                State::Current if !memory.holds(now) => " (expired)".into(),
                State::Current if memory.teammate => {
                    format!(" ({})", memory.author)
                }
                State::Current if note.origin == Origin::Repository => " (repository)".into(),
                State::Current if note.pinned => " (pinned)".into(),
                State::Current => String::new(),
                state => format!(" ({state})"),
            };
            table.row([
                memory.id.short().styled(ID),
                when(Some(memory.revision.at), &zone),
                note.kind.to_string(),
                one_line(&place.safe(), 24),
                one_line(&note.text.safe(), 80) + &state.styled(DIM),
            ]);
        }
        if is_tsv {
            return Ok(());
        }
        table.write(out)?;
        Ok(more(out, page.meta)?)
    })
}
