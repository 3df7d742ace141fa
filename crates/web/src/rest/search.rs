//! Finding things, and briefing an agent.

use keepwell_core::model::{Kind, Role};
use keepwell_core::{Briefing, Hit, Keepwell, Layer, Listener, Paging};
use schemars::JsonSchema;
use serde::Deserialize;

use super::api::{Api, GET};
use super::input::{AsAgent, InProject, Query, Within};
use super::page::Page;
use crate::problem::{Problem, Result};

/// How far down a ranking one can page.
const DEEPEST: usize = 1000;

/// The largest budget of a briefing.
const MAX_TOKENS: u32 = 100_000;

pub(super) fn add(api: &mut Api) {
    api.add(GET, "/v1/search", search, "Search sessions, memories and tasks, best first");
    api.add(GET, "/v1/context", context, "The briefing that a session would start with");
}

#[derive(Deserialize, JsonSchema)]
struct Wanted {
    /// Any text. What stands in double quotes must occur as it is.
    #[schemars(example = &"charged twice")]
    q: String,
    /// Only sessions, or only memories.
    only: Option<Layer>,
    /// Only turns of this role.
    role: Option<Role>,
    /// Only the input and output of this tool.
    tool: Option<String>,
    /// Only memories of this kind.
    kind: Option<Kind>,
    /// Whether each turn is a result, rather than only the best of each session.
    #[serde(default)]
    turns: bool,
    /// Whether memories that were replaced or have expired are found too.
    #[serde(default)]
    history: bool,
    /// Whether the reranker reads the best results again, which takes about a second.
    #[serde(default)]
    deep: bool,
}

type Searching = (Query<Wanted>, Query<Within>, Query<AsAgent>, Paging);

fn search(
    keepwell: &Keepwell,
    (Query(wanted), Query(within), Query(AsAgent { agent }), paging): Searching,
) -> Result<Page<Hit>> {
    let limit = paging.offset.saturating_add(paging.limit);
    if limit > DEEPEST {
        return Err(Problem::invalid(format!("offset and limit may add up to {DEEPEST}")));
    }
    let found = keepwell.catch_up_and_search(
        &keepwell_core::Query {
            filter: within.filter(keepwell)?,
            only: wanted.only,
            roles: wanted.role.into_iter().collect(),
            tool: wanted.tool,
            kind: wanted.kind,
            each_turn: wanted.turns,
            history: wanted.history,
            deep: wanted.deep,
            agent,
            limit,
            ..keepwell_core::Query::new(wanted.q)
        },
        &|_| {},
    )?;
    let hits = found.results.into_iter().skip(paging.offset).collect();
    let mut page = Page::new(hits, found.meta.more, |given| paging.offset + given.len());
    page.meta.elsewhere = Some(found.meta.elsewhere);
    page.meta.unread = Some(found.meta.unread);
    page.meta.unembedded = Some(found.meta.unembedded);
    (page.meta.suggestion, page.meta.warnings) = (found.meta.suggestion, found.meta.warnings);
    Ok(page)
}

#[derive(Deserialize, JsonSchema)]
struct Budget {
    /// The most tokens to spend, if not what the settings say.
    #[schemars(range(max = MAX_TOKENS))]
    tokens: Option<u32>,
}

fn context(
    keepwell: &Keepwell,
    (Query(project), Query(caller), Query(budget)): (
        Query<InProject>,
        Query<AsAgent>,
        Query<Budget>,
    ),
) -> Result<Briefing> {
    if budget.tokens.is_some_and(|tokens| tokens > MAX_TOKENS) {
        return Err(Problem::invalid(format!("tokens is at most {MAX_TOKENS}")));
    }
    let listener = Listener {
        place: project.place(keepwell)?,
        agent: caller.agent,
        session: None,
        subagent: None,
    };
    Ok(keepwell.briefing(&listener, budget.tokens.map(|tokens| tokens as usize))?)
}
