//! The tools of the `archive` profile.

use std::time::Duration;

use keepwell_core::model::text::one_line;
use keepwell_core::{
    By, Happening, Paging, QueryLimits, SQL_NOTES, SessionFilter, StatsQuery, VIEWS, quote,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::mcp::error::Result;
use crate::mcp::tool::{Call, Tool};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Sql {
    /// One SELECT. Leave it out to learn the views
    query: Option<String>,
    #[serde(default)]
    cursor: usize,
}

impl Tool for Sql {
    const NAME: &str = "sql";
    const ABOUT: &str = "Query sessions, messages, tool calls, usage and memories of all projects in read-only SQLite.";

    fn call(self, call: &Call<'_>) -> Result<String> {
        let limits =
            QueryLimits { time: Duration::from_secs(10), rows: 1_000, bytes: 20 * call.room() };
        Ok(match self.query {
            Some(query) => {
                call.json("rows", &call.keepwell.archive().sql(&query, limits)?, self.cursor)
            }
            None => call.json("schema", &json!({"notes": SQL_NOTES, "views": VIEWS}), self.cursor),
        })
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Stats {
    by: Option<By>,
    #[serde(default)]
    all_projects: bool,
    /// Like 2026-03-01 or 2w
    since: Option<String>,
    #[serde(default)]
    cursor: usize,
}

impl Tool for Stats {
    const NAME: &str = "stats";
    const ABOUT: &str = "Tokens used and their cost at list prices.";

    fn call(self, call: &Call<'_>) -> Result<String> {
        let filter = super::sessions(call, self.all_projects, self.since.as_deref())?;
        let stats = call.keepwell.costs().stats(&StatsQuery {
            filter,
            by: self.by,
            ..StatsQuery::default()
        })?;
        Ok(call.json("stats", &stats, self.cursor))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Sessions {
    #[serde(default)]
    all_projects: bool,
    /// Like 2026-03-01 or 2w
    since: Option<String>,
    #[serde(default)]
    cursor: usize,
}

impl Tool for Sessions {
    const NAME: &str = "sessions";
    const ABOUT: &str = "List past sessions, newest first.";

    fn call(self, call: &Call<'_>) -> Result<String> {
        let filter = super::sessions(call, self.all_projects, self.since.as_deref())?;
        let paging = Paging { offset: self.cursor, limit: 30 };
        let page = call
            .keepwell
            .archive()
            .sessions(&SessionFilter { top_level: true, ..filter }, paging)?;
        let items = page.results.iter().map(|it| {
            format!("{}\n", json!({"id": it.id, "updated": it.updated, "turns": it.turns, "title": one_line(&it.title, 100)}))
        });
        call.list("sessions", (self.cursor..).zip(items).map(Ok), page.meta.next)
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Timeline {
    #[serde(default)]
    all_projects: bool,
    /// Like 2026-03-01 or 2w
    since: Option<String>,
    #[serde(default)]
    cursor: usize,
}

impl Tool for Timeline {
    const NAME: &str = "timeline";
    const ABOUT: &str = "Memories, decisions, tasks and sessions in order of time, newest first.";

    fn call(self, call: &Call<'_>) -> Result<String> {
        let filter = super::sessions(call, self.all_projects, self.since.as_deref())?;
        let page = call
            .keepwell
            .memories()
            .timeline(&filter, Paging { offset: self.cursor, limit: 30 })?;
        let zone = call.keepwell.zone();
        let mut items = Vec::new();
        for (at, milestone) in (self.cursor..).zip(page.results.iter().rev()) {
            let item = match &milestone.what {
                Happening::Session(it) => {
                    quote::turn_item(&it.id.cite(1), it.updated, &one_line(&it.title, 100), &zone)
                }
                Happening::Memory(it) | Happening::Decision(it) | Happening::Task(it) => {
                    call.memory_item(it, 200)?
                }
            };
            items.push(Ok((at, item)));
        }
        call.list("timeline", items, page.meta.next)
    }
}
