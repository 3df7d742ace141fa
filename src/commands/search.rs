//! `keepwell search`

use std::io::Write;

use anstyle::Style;
use anyhow::Result;
use keepwell_core::model::text::one_line;
use keepwell_core::model::{Kind, ProjectId, Role};
use keepwell_core::{Hit, Item, Keepwell, Layer, Query, Score, SearchResults, Snippet};

use crate::context::Context;
use crate::filters::{ProjectArgs, SessionArgs};
use crate::output::{BOLD, DIM, ID, Styled, WARN, count, short_id, when, with_progress};

const MATCH: Style = WARN;

/// Search sessions and memories
///
/// Any text is a query. Words match in any form and order; identifiers and paths match whole and
/// by their parts; a phrase in double quotes must occur as it is. Once `keepwell models fetch` has
/// run, texts are also found by their meaning.
#[derive(clap::Args)]
#[command(after_help = "Example: keepwell search why was the card charged twice")]
pub(crate) struct Args {
    /// What to look for
    #[arg(allow_hyphen_values = true)]
    query: String,
    /// More words of the query
    #[arg(value_name = "WORD")]
    words: Vec<String>,
    #[command(flatten)]
    project: ProjectArgs,
    #[command(flatten)]
    sessions: SessionArgs,
    /// Only `sessions` or only `memories`
    #[arg(long, value_name = "WHAT")]
    only: Option<Layer>,
    /// Only turns of this role, such as user, assistant or tool-result; may be repeated
    #[arg(long, short, value_delimiter = ',')]
    role: Vec<Role>,
    /// Only the input and output of this tool
    #[arg(long, value_name = "NAME")]
    tool: Option<String>,
    /// Only memories of this kind
    #[arg(long)]
    kind: Option<Kind>,
    /// Replaced and expired memories too
    #[arg(long)]
    history: bool,
    /// The most results to give
    #[arg(long, short = 'n', value_name = "N", default_value_t = 10)]
    limit: usize,
    /// List every matching turn, not only the best of each session
    #[arg(long)]
    turns: bool,
    /// Have the reranker read the best results again; it takes about a second
    #[arg(long)]
    deep: bool,
    /// Search all that you may read on the remote, instead of this machine
    #[arg(long)]
    remote: bool,
    /// Have the decision model reorder the results; see `keepwell assist`
    #[arg(long)]
    assist: bool,
    /// Show the parts of each score
    #[arg(long)]
    explain: bool,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let keepwell = context.open()?;
    let here = context.here(&keepwell)?;
    let query = Query {
        filter: args.sessions.filter(&keepwell, args.project.or_at(&here, &keepwell)?)?,
        place: Some(here),
        history: args.history,
        only: args.only,
        roles: args.role,
        tool: args.tool,
        kind: args.kind,
        limit: args.limit,
        each_turn: args.turns,
        deep: args.deep,
        ..Query::new([vec![args.query], args.words].concat().join(" "))
    };
    let mut found = if args.remote {
        keepwell.search_remote(&query)?
    } else {
        with_progress(|progress| keepwell.ingest_and_search(&query, progress))?
    };
    found.meta.warnings.iter().for_each(|warning| context.warn(warning));
    if found.results.is_empty() && !found.meta.more {
        keepwell.usage_log().note_miss(&query.text);
    } else if args.assist {
        let provider = keepwell.assist().provider();
        if let Err(error) =
            provider.and_then(|it| keepwell.assist().rerank(&it, &query.text, &mut found.results))
        {
            context.warn(format!("keeping the usual order: {error}"));
        }
    }
    context.print(&found, |out| {
        for hit in &found.results {
            writeln!(out, "{}\n    {}", heading(hit, &keepwell)?, highlighted(&hit.snippet))?;
            for caution in hit.cautions.lines() {
                writeln!(out, "    {}", caution.styled(WARN))?;
            }
            if args.explain {
                writeln!(out, "    {}", explanation(&hit.score).styled(DIM))?;
            }
            writeln!(out)?;
        }
        footer(out, &found, &query)?;
        if !args.remote && found.results.iter().all(|hit| hit.weak) {
            super::sync::left_out(out, &keepwell, &query.filter)?;
        }
        Ok(())
    })
}

fn heading(hit: &Hit, keepwell: &Keepwell) -> Result<String> {
    let project =
        |id: &Option<ProjectId>| id.as_ref().map(|id| keepwell.projects().name(id)).transpose();
    let (id, at, project, what, title) = match &hit.item {
        Item::Session(it) => {
            let id = format!("{}#{}", short_id(&it.id), it.cite.turn);
            let what =
                it.tool.as_ref().map_or(it.speaker(), |tool| format!("{} {tool}", it.speaker()));
            (id, it.at, project(&it.project)?, what, it.title.as_str())
        }
        Item::Memory(it) | Item::Task(it) => {
            let project = project(&it.note.project)?.or(Some("global".into()));
            (it.id.short(), Some(it.revision.at), project, it.note.kind.to_string(), "")
        }
    };
    let teammate = match &hit.item {
        Item::Session(it) => it.teammate.clone(),
        Item::Memory(it) | Item::Task(it) => {
            it.revision.teammate.then(|| it.revision.author.clone())
        }
    };
    let facts = [
        Some(when(at, &keepwell.zone())),
        project,
        Some(what),
        teammate,
        hit.weak.then(|| "weak".into()),
    ];
    let facts = facts.into_iter().flatten().collect::<Vec<_>>().join(" · ");
    let title = if title.is_empty() {
        String::new()
    } else {
        format!("  {}", one_line(title, 60).styled(BOLD))
    };
    Ok(format!("{}  {}{title}", id.styled(ID), facts.styled(DIM)))
}

fn highlighted(Snippet { text, highlights }: &Snippet) -> String {
    let (mut line, mut done) = (String::new(), 0);
    for range in highlights {
        line += &text[done..range.start].safe();
        line += &text[range.clone()].styled(MATCH);
        done = range.end;
    }
    line + &text[done..].safe()
}

fn explanation(score: &Score) -> String {
    let parts = [
        ("turn", score.turn),
        ("nearby", score.nearby),
        ("session", score.session),
        ("phrasing", score.phrasing),
        ("meaning", score.meaning),
        ("time", score.time),
        ("deep", score.deep),
    ];
    let parts = parts
        .iter()
        .filter(|(_, part)| *part > 0.0)
        .map(|(name, part)| format!("{name} {part:.2}"));
    let Score { exact, total, coverage, similarity, .. } = score;
    let parts = parts.collect::<Vec<_>>().join(" + ");
    format!(
        "{total:.2} = {parts}; coverage {coverage:.2}, similarity {similarity:.2}, exact {exact}"
    )
}

fn footer(
    out: &mut dyn Write,
    SearchResults { results, meta, .. }: &SearchResults,
    query: &Query,
) -> Result<()> {
    if results.is_empty() && !meta.more {
        let place = if query.filter.project.is_some() { " in this project" } else { "" };
        writeln!(out, "Nothing found{place}.")?;
    }
    if let Some(suggestion) = &meta.suggestion {
        writeln!(out, "Did you mean: {}", suggestion.styled(BOLD))?;
    }
    let notes = [
        meta.more
            .then(|| format!("There is more: --limit {}", query.limit.saturating_mul(3).max(10))),
        (meta.elsewhere > 0)
            .then(|| format!("{} in other projects: --all-projects", count(meta.elsewhere, "hit"))),
    ];
    for note in notes.into_iter().flatten() {
        writeln!(out, "{}", note.styled(DIM))?;
    }
    Ok(())
}
