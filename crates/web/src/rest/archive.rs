//! Sessions, what they cost, and the store as a whole.

use keepwell_core::model::{Citation, Time};
use keepwell_core::{
    By, Event, EventFilter, Group, Ingested, Keepwell, Outline, Paging, PlanUse, ProjectSummary,
    Purge, QueryLimits, Resumption, Rows, Session, SessionFilter, Stats, StatsQuery, Status,
    ToolUsage, Turn, Window,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::api::{ASK, Api, GET, POST};
use super::input::{Body, Id, InProject, Query, Within};
use super::page::{self, Page};
use crate::problem::{Problem, Result};

pub(super) fn add(api: &mut Api) {
    api.add(GET, "/v1/sessions", sessions, "List sessions, most recently active first");
    api.add(GET, "/v1/sessions/{id}", session, "A session");
    api.add(GET, "/v1/sessions/{id}/turns", turns, "List its turns, or those around ID#TURN");
    api.add(GET, "/v1/sessions/{id}/subagents", subagents, "List the sessions that it started");
    api.add(GET, "/v1/sessions/{id}/cost", cost, "What it cost, by subagent and by prompt");
    api.add(GET, "/v1/sessions/{id}/resume", resume, "The command that reopens it");
    api.add(GET, "/v1/projects", projects, "List projects");
    api.add(GET, "/v1/stats", stats, "Tokens and their cost, in all");
    api.add(GET, "/v1/stats/groups", stats_by, "Tokens and their cost, in groups");
    api.add(GET, "/v1/stats/tools", tools, "How often each tool was called, and failed");
    api.add(
        GET,
        "/v1/stats/current",
        current,
        "Each editor's open five-hour window, and its limits",
    );
    api.add(ASK, "/v1/sql", sql, "Run one read-only SQL query");
    api.add(GET, "/v1/events", events, "List events, oldest first; `meta.next` is always given");
    api.add(GET, "/v1/status", status, "What is in the store, and what has failed");
    api.add(POST, "/v1/ingest", ingest, "Archive what is new on the server's machine");
    api.add(POST, "/v1/purge", purge, "Preview erasing a session or a memory for good, or do it");
}

fn sessions(
    keepwell: &Keepwell,
    (Query(within), paging): (Query<Within>, Paging),
) -> Result<Page<Session>> {
    let filter = SessionFilter { top_level: true, elsewhere: true, ..within.filter(keepwell)? };
    Ok(Page::of(keepwell.archive().sessions(&filter, paging)?, paging))
}

fn session(keepwell: &Keepwell, Id(id): Id) -> Result<Session> {
    Ok(outline(keepwell, &id)?.session)
}

fn subagents(keepwell: &Keepwell, (Id(id), paging): (Id, Paging)) -> Result<Page<Session>> {
    Ok(Page::within(outline(keepwell, &id)?.subagents, paging))
}

/// A session without its turns. Like any excerpt, it is refused in an excluded project.
fn outline(keepwell: &Keepwell, id: &str) -> Result<keepwell_core::Excerpt> {
    Ok(keepwell.excerpt(&keepwell.find_session(id)?, Window { turns: 0, ..Window::default() })?)
}

#[derive(Deserialize, JsonSchema)]
struct InEpoch {
    /// The epoch, if not the newest.
    epoch: Option<u32>,
}

/// A turn of a session.
#[derive(Serialize, JsonSchema)]
struct SessionTurn {
    #[serde(flatten)]
    turn: Turn,
    /// Whether its text was cut short, as it would not fit in a page.
    clipped: bool,
}

fn turns(
    keepwell: &Keepwell,
    (Id(id), Query(InEpoch { epoch }), paging): (Id, Query<InEpoch>, Paging),
) -> Result<Page<SessionTurn>> {
    let start = match Citation::split(&id) {
        (_, Some(cited)) if paging.offset == 0 => {
            Window::around(cited, (paging.limit.saturating_sub(1) / 2) as u32)
        }
        _ => Window { from: (paging.offset as u32).saturating_add(1), ..Window::default() },
    };
    // Escaped as JSON, text can grow sixfold.
    let window = Window { turns: paging.limit, bytes: page::BYTES / 6, epoch, ..start };
    let excerpt = keepwell.excerpt(&keepwell.find_session(&id)?, window)?;
    let told = |turn: Turn| SessionTurn { clipped: excerpt.clipped.contains(&turn.turn), turn };
    let turns = excerpt.turns.into_iter().map(told).collect();
    let last = |given: &[SessionTurn]| given.last().map_or(0, |last| last.turn.turn as usize);
    Ok(Page::new(turns, excerpt.next.is_some(), last))
}

fn resume(keepwell: &Keepwell, Id(id): Id) -> Result<Resumption> {
    Ok(keepwell.resume(&keepwell.find_session(&id)?, false)?)
}

fn projects(keepwell: &Keepwell, paging: Paging) -> Result<Page<ProjectSummary>> {
    Ok(Page::within(keepwell.projects().list()?, paging))
}

fn stats(keepwell: &Keepwell, Query(within): Query<Within>) -> Result<Stats> {
    add_up(keepwell, within, None)
}

#[derive(Deserialize, JsonSchema)]
struct Grouping {
    /// What to group by. Tools have an operation of their own.
    by: By,
}

fn stats_by(
    keepwell: &Keepwell,
    (Query(Grouping { by }), Query(within), paging): (Query<Grouping>, Query<Within>, Paging),
) -> Result<Page<Group>> {
    let groups = add_up(keepwell, within, Some(by))?.groups;
    Ok(Page::within(groups.ok_or_else(|| Problem::invalid("ask /v1/stats/tools"))?, paging))
}

fn tools(
    keepwell: &Keepwell,
    (Query(within), paging): (Query<Within>, Paging),
) -> Result<Page<ToolUsage>> {
    Ok(Page::within(add_up(keepwell, within, Some(By::Tool))?.tools.unwrap_or_default(), paging))
}

fn cost(keepwell: &Keepwell, Id(id): Id) -> Result<Outline> {
    let session = outline(keepwell, &id)?.session;
    Ok(keepwell.costs().outline(&session, session.epoch)?)
}

fn current(keepwell: &Keepwell, paging: Paging) -> Result<Page<PlanUse>> {
    Ok(Page::within(keepwell.costs().current(&[], Time::now())?, paging))
}

fn add_up(keepwell: &Keepwell, within: Within, by: Option<By>) -> Result<Stats> {
    let filter = within.filter(keepwell)?;
    Ok(keepwell.costs().stats(&StatsQuery { filter, by, ..StatsQuery::default() })?)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Sql {
    /// One `SELECT` over the views that `keepwell sql --schema` describes.
    #[schemars(example = &"SELECT count(*) FROM sessions")]
    query: String,
}

fn sql(keepwell: &Keepwell, Body(Sql { query }): Body<Sql>) -> Result<Rows> {
    Ok(keepwell.archive().sql(&query, QueryLimits::default())?)
}

#[derive(Deserialize, JsonSchema)]
struct OfTypes {
    /// Only these types or families, such as `task.completed` or `memory`, with commas between.
    r#type: Option<String>,
}

fn events(
    keepwell: &Keepwell,
    (Query(project), Query(of), paging): (Query<InProject>, Query<OfTypes>, Paging),
) -> Result<Page<Event>> {
    let types: Vec<_> = of.r#type.iter().flat_map(|types| types.split(',')).collect();
    let filter = EventFilter::named(&types, project.id(keepwell)?)?;
    let events = keepwell.events().list(&filter, Some(paging.offset as u64), paging.limit)?;
    let more = events.results.len() == paging.limit;
    let last = |given: &[Event]| given.last().map_or(0, |last| last.position as usize);
    let mut page = Page::new(events.results, more, last);
    // The list never ends, so a caller that follows it always needs to know where it stopped.
    page.meta.next.get_or_insert(events.position as usize);
    Ok(page)
}

fn status(keepwell: &Keepwell, (): ()) -> Result<Status> {
    Ok(keepwell.status()?)
}

fn ingest(keepwell: &Keepwell, (): ()) -> Result<Ingested> {
    Ok(keepwell.ingest(Default::default(), &|_| {})?)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Purging {
    /// The session or memory.
    id: String,
    /// Whether to do it. It cannot be undone.
    #[serde(default)]
    apply: bool,
}

fn purge(keepwell: &Keepwell, Body(Purging { id, apply }): Body<Purging>) -> Result<Purge> {
    let plan = keepwell.purger().plan(&id)?;
    if apply {
        keepwell.purger().purge(&plan, &|_| {})?;
    }
    Ok(plan)
}
