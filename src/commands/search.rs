//! `keepwell search`

use std::io::Write;

use anstyle::Style;
use anyhow::Result;
use keepwell_core::model::text::one_line;
use keepwell_core::model::{Kind, Origin, ProjectId, Role};
use keepwell_core::{
    Hit, Item, Keepwell, Layer, Query, Score, SearchResults, SessionFilter, Snippet,
};

use super::{picking, show};
use crate::context::Context;
use crate::filters::{ProjectArgs, SessionArgs};
use crate::output::tsv::{self, ListFormat};
use crate::output::{BOLD, DIM, ID, Styled, WARN, count, picker, short_id, when, with_progress};

const MATCH: Style = WARN;

/// How many results are printed, and how many a picker lists, unless a limit is given.
const PRINTED: usize = 10;
const LISTED: usize = 50;

/// Search sessions and memories
///
/// Any text is a query. Words match in any form and order; identifiers and paths match whole and
/// by their parts; a phrase in double quotes must occur as it is. Once `keepwell models fetch` has
/// run, texts are also found by their meaning.
///
/// On a terminal the results are listed with a preview, and Enter opens one; with no words, the
/// latest sessions are. --format prints them instead.
#[derive(clap::Args)]
#[command(after_help = "Example: keepwell search why was the card charged twice")]
pub(crate) struct Args {
    /// What to look for
    #[arg(allow_hyphen_values = true)]
    query: Option<String>,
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
    /// The most results to give [default: 10, or 50 to pick from]
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
    /// How to print the list
    #[arg(long, conflicts_with = "json")]
    format: Option<ListFormat>,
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
    let picks = context.can_pick() && args.format.is_none() && !args.explain && !args.remote;
    let is_bare = args.query.is_none();
    let query = Query {
        filter: args.sessions.filter(&keepwell, args.project.or_at(&here, &keepwell)?)?,
        place: Some(here),
        history: args.history,
        only: args.only,
        roles: args.role,
        tool: args.tool,
        kind: args.kind,
        limit: args.limit.unwrap_or(if picks { LISTED } else { PRINTED }),
        each_turn: args.turns,
        deep: args.deep,
        ..Query::new([Vec::from_iter(args.query), args.words].concat().join(" "))
    };
    if picks && is_bare {
        let picked = picking::session(&keepwell, query.filter)?;
        return picked.map_or(Ok(()), |session| show::open(session.id.to_string(), context));
    }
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
    if picks && found.results.iter().any(|hit| !hit.weak) {
        return match pick(&found.results, &keepwell)? {
            Some(id) => show::open(id, context),
            None => context.print(&found, |out| footer(out, &found, &query)),
        };
    }
    context.print(&found, |out| {
        if args.format == Some(ListFormat::Tsv) {
            return found.results.iter().try_for_each(|hit| {
                let Label { id, at, project, title } = Label::of(hit, &keepwell)?;
                Ok(tsv::row(out, &[&id, &at, &project, &title, &hit.snippet.text])?)
            });
        }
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
            let searched = SessionFilter { shared: true, ..query.filter.clone() };
            super::sync::left_out(out, &keepwell, &searched)?;
        }
        Ok(())
    })
}

/// What a result is known by, unstyled.
struct Label {
    /// A citation, or a memory's id.
    id: String,
    at: String,
    project: String,
    /// A session's title, or a memory's kind.
    title: String,
}

impl Label {
    fn of(hit: &Hit, keepwell: &Keepwell) -> Result<Self> {
        let (id, at, project, title) = match &hit.item {
            Item::Session(it) => (it.cite.to_string(), it.at, &it.project, it.title.clone()),
            Item::Memory(it) | Item::Task(it) => {
                (it.id.short(), Some(it.revision.at), &it.note.project, it.note.kind.to_string())
            }
        };
        let project = project.as_ref().map(|id| keepwell.projects().name(id)).transpose()?;
        Ok(Self { id, at: when(at, &keepwell.zone()), project: project.unwrap_or_default(), title })
    }
}

/// Lets the user pick a result, and gives its citation or id.
fn pick(hits: &[Hit], keepwell: &Keepwell) -> Result<Option<String>> {
    let labels = hits.iter().map(|hit| Label::of(hit, keepwell)).collect::<Result<Vec<_>>>()?;
    let line = |(at, (Label { project, title, .. }, hit)): (usize, (&Label, &Hit))| {
        let (title, text) = (one_line(title, 60), one_line(&hit.snippet.text, 300));
        (format!("{title}  {text}  {project}"), at)
    };
    let choices = labels.iter().zip(hits).enumerate().map(line).collect();
    let picked = picker::pick(choices, |&at: &usize, out| {
        let hit = &hits[at];
        writeln!(out, "{}\n\n{}\n", heading(hit, keepwell)?, highlighted(&hit.snippet))?;
        for caution in hit.cautions.lines() {
            writeln!(out, "{}", caution.styled(WARN))?;
        }
        match &hit.item {
            Item::Session(it) => picking::turns(out, keepwell, it.id.as_str(), it.cite.turn),
            Item::Memory(_) | Item::Task(_) => Ok(()),
        }
    })?;
    Ok(picked.map(|at| labels[at].id.clone()))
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
    let source = match &hit.item {
        Item::Session(it) => it.teammate.clone(),
        Item::Memory(it) if it.note.origin == Origin::Repository => it.note.source.clone(),
        Item::Memory(it) | Item::Task(it) => it.teammate.then(|| it.author.clone()),
    };
    let facts = [
        Some(when(at, &keepwell.zone())),
        project,
        Some(what),
        source,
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
