//! `recall`, `read` and `context`.

use std::fmt::Write;

use keepwell_core::model::Memory;
use keepwell_core::model::text::{clip, one_line};
use keepwell_core::{Hit, Item, Query, Session, Target, Turn, Window, quote};
use schemars::JsonSchema;
use serde::Deserialize;

use super::LISTED_BYTES;
use crate::mcp::error::Result;
use crate::mcp::tool::{Call, Tool};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Recall {
    /// Words or a question; "quotes" for an exact phrase
    query: String,
    /// Search other projects too
    #[serde(default)]
    all_projects: bool,
    /// Like 2026-03-01 or 2w
    since: Option<String>,
    /// Slower, ranks better
    #[serde(default)]
    deep: bool,
    limit: Option<usize>,
    #[serde(default)]
    cursor: usize,
}

impl Tool for Recall {
    const NAME: &str = "recall";
    const ABOUT: &str = "Search saved memories and all past agent sessions. Use before asking the user, or redoing work, about earlier decisions, fixes, errors or preferences.";

    fn call(self, call: &Call<'_>) -> Result<String> {
        const DEEPEST: usize = 200;
        let end = self.cursor.saturating_add(self.limit.unwrap_or(6).max(1)).min(DEEPEST);
        let found = call.keepwell.catch_up_and_search(
            &Query {
                filter: super::sessions(call, self.all_projects, self.since.as_deref())?,
                agent: call.memories().agent,
                place: Some(call.listener.place.clone()),
                limit: end,
                deep: self.deep,
                ..Query::new(&self.query)
            },
            &|_| {},
        )?;
        let items = found.results.iter().enumerate().skip(self.cursor);
        let mut text = if items.len() == 0 {
            call.keepwell.usage_log().note_miss(&self.query);
            "Nothing matches.".to_owned()
        } else {
            let items = items.map(|(at, hit)| Ok((at, hit_item(call, hit, self.all_projects)?)));
            call.list("recall", items, (found.meta.more && end < DEEPEST).then_some(end))?
        };
        if found.meta.elsewhere > 0 {
            let _ = write!(
                text,
                "\nMatches in other projects: {} (all_projects).",
                found.meta.elsewhere
            );
        }
        if let Some(suggestion) = &found.meta.suggestion {
            let _ = write!(text, "\nDid you mean: {}", one_line(suggestion, 120));
        }
        for warning in &found.meta.warnings {
            let _ = write!(text, "\nWarning: {}", one_line(warning, 200));
        }
        Ok(text)
    }
}

fn hit_item(call: &Call<'_>, hit: &Hit, with_project: bool) -> Result<String> {
    let (mut item, project) = match &hit.item {
        Item::Memory(memory) | Item::Task(memory) => {
            (call.memory_item(memory, LISTED_BYTES)?, &memory.note.project)
        }
        Item::Session(found) => {
            let whose = found.teammate.iter().map(|name| format!(" (teammate {name}'s session)"));
            let text = format!(
                "{}{}\n{}: {}",
                one_line(&found.title, 80),
                whose.collect::<String>(),
                found.speaker(),
                hit.snippet.text
            );
            (quote::turn_item(&found.cite, found.at, &text, &call.keepwell.zone()), &found.project)
        }
    };
    if let Some(project) = project.as_ref().filter(|_| with_project) {
        let _ =
            writeln!(item, "  Project: {}", one_line(&call.keepwell.projects().name(project)?, 60));
    }
    if hit.weak {
        item.push_str("  (a weak match)\n");
    }
    Ok(item)
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Read {
    /// A memory, a session, or SESSION#TURN
    id: String,
    #[serde(default)]
    cursor: usize,
}

impl Tool for Read {
    const NAME: &str = "read";
    const ABOUT: &str = "Read a result of recall whole: a memory with its evidence, a session, or a turn with those around it.";

    fn call(self, call: &Call<'_>) -> Result<String> {
        match call.keepwell.workspace().find_at(&call.listener.place, &self.id)? {
            Target::Memory(memory) => {
                Ok(call.page("memory", &describe_memory(call, *memory)?, self.cursor))
            }
            Target::Session(session, Some(turn)) => {
                Ok(call.page("session", &around(call, &session, turn)?, self.cursor))
            }
            Target::Session(session, None) => {
                let from = u32::try_from(self.cursor).unwrap_or(u32::MAX);
                let window = Window {
                    from,
                    bytes: call.room(),
                    turn_bytes: 2 * LISTED_BYTES,
                    ..Window::default()
                };
                let excerpt = call.keepwell.excerpt(&session, window)?;
                let items = excerpt.turns.iter().map(|turn| {
                    Ok((turn.turn as usize, turn_item(call, &session, turn, usize::MAX)))
                });
                call.list("session", items, excerpt.next.map(|turn| turn as usize))
            }
        }
    }
}

fn describe_memory(call: &Call<'_>, memory: Memory) -> Result<String> {
    let account = call.keepwell.memories().details(memory, Some(&call.listener.place))?;
    let (note, mut text) = (&account.memory.note, call.memory_item(&account.memory, usize::MAX)?);
    let mut line = |name: &str, value: &str| {
        if !value.is_empty() {
            let _ = writeln!(text, "  {name}: {}", one_line(value, 2_000));
        }
    };
    line("State", account.memory.revision.state.as_str());
    line("Source", note.source.as_deref().unwrap_or_default());
    line("Files", &note.files.join(", "));
    if let Some(decision) = &note.decision {
        line("Because", decision.rationale.as_deref().unwrap_or_default());
        line("Rather than", &decision.alternatives.join("; "));
    }
    for old in &account.replaces {
        line("Replaces", &old.line());
    }
    if let Some(cited) = &account.cited {
        line("Evidence", &format!("{} {}: {}", cited.cite, cited.role, cited.words));
    }
    Ok(text)
}

/// A turn whole, between the starts of its neighbours.
fn around(call: &Call<'_>, session: &Session, cited: u32) -> Result<String> {
    let excerpt = call.keepwell.excerpt(session, Window::around(cited, 2))?;
    let limit = |turn: &Turn| if turn.turn == cited { usize::MAX } else { LISTED_BYTES };
    Ok(excerpt.turns.iter().map(|turn| turn_item(call, session, turn, limit(turn))).collect())
}

fn turn_item(call: &Call<'_>, session: &Session, turn: &Turn, limit: usize) -> String {
    let message = &turn.message;
    let tool = message.tool_name().map(|name| format!(" {name}")).unwrap_or_default();
    let rewound = if turn.rewound { " (rewound)" } else { "" };
    let text = format!("{}{tool}{rewound}: {}", message.role, clip(&message.readable(), limit));
    quote::turn_item(&session.id.cite(turn.turn), message.at, &text, &call.keepwell.zone())
}

#[derive(Default, Deserialize, JsonSchema)]
pub(in crate::mcp) struct Context {}

impl Tool for Context {
    const NAME: &str = "context";
    const ABOUT: &str = "This project's briefing: standing rules, where work stopped, open tasks, decisions. Call once if the session began without it.";

    fn call(self, call: &Call<'_>) -> Result<String> {
        // A token is never more than four bytes.
        let tokens = call.keepwell.config().briefing.tokens.clamp(200, call.room() / 4);
        let briefing = call.keepwell.briefing(&call.listener, Some(tokens))?;
        Ok(if briefing.text.is_empty() {
            "Nothing is known of this project yet.".into()
        } else {
            briefing.text
        })
    }
}
