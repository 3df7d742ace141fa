//! A session or a memory as a file to keep or pass on: Markdown, or one HTML page.
//!
//! What was said is untrusted. In both forms it is shown as written, and never acts as markup.

mod html;
mod markdown;

use jiff::tz::TimeZone;
use keepwell_model::{Role, Time};

use crate::{Excerpt, MemoryDetails, Turn, WholeSession};

/// A title, some facts, and sections of plain text.
#[derive(Debug, Clone)]
pub struct Document<'a> {
    title: &'a str,
    facts: Vec<(&'static str, String)>,
    sections: Vec<Section<'a>>,
    /// Those that follow it in the same file.
    appendices: Vec<Self>,
}

#[derive(Debug, Clone)]
struct Section<'a> {
    turn: Option<u32>,
    role: Role,
    heading: String,
    text: &'a str,
}

impl<'a> Document<'a> {
    /// A session and then its subagents, with times on the clocks of `zone`.
    pub fn of_session(whole: &'a WholeSession, zone: &TimeZone) -> Self {
        let subagents = whole.subagent_transcripts.iter().map(|it| Self::of_excerpt(it, zone));
        Self { appendices: subagents.collect(), ..Self::of_excerpt(&whole.excerpt, zone) }
    }

    fn of_excerpt(excerpt: &'a Excerpt, zone: &TimeZone) -> Self {
        let session = &excerpt.session;
        let mut facts = present([
            ("Session", Some(session.id.to_string())),
            ("Started", session.started.map(|at| when(at, zone))),
            ("Folder", session.cwd.clone()),
            ("Branch", session.branch.clone()),
            ("Subagent of", session.parent.as_ref().map(ToString::to_string)),
            ("Fork of", session.forked_from.as_ref().map(ToString::to_string)),
            (
                "Epoch",
                (session.epoch > 1).then(|| format!("{} of {}", excerpt.epoch, session.epoch)),
            ),
            ("Partial", session.partial.then(|| "only its prompts were recovered".into())),
            ("Later turns left out", excerpt.next.map(|_| excerpt.remaining.to_string())),
        ]);
        facts
            .extend(excerpt.subagents.iter().map(|subagent| ("Subagent", subagent.id.to_string())));
        let title = if session.title.is_empty() { session.id.as_str() } else { &session.title };
        let sections = excerpt.turns.iter().map(|turn| Section::of(turn, zone)).collect();
        Self { title, facts, sections, appendices: Vec::new() }
    }

    /// A memory.
    pub fn of_memory(account: &'a MemoryDetails) -> Self {
        let memory = &account.memory;
        let heading = memory.note.kind.to_string();
        let section = Section { turn: None, role: Role::User, heading, text: &memory.note.text };
        Self {
            title: "Memory",
            facts: vec![("Id", memory.id.to_string())],
            sections: vec![section],
            appendices: Vec::new(),
        }
    }
}

impl<'a> Section<'a> {
    fn of(turn: &'a Turn, zone: &TimeZone) -> Self {
        let message = &turn.message;
        let failed = message.tool.as_ref().is_some_and(|tool| tool.failed);
        let at = message.at.map(|at| when(at, zone));
        let parts = [
            Some(message.role.as_str()),
            message.tool_name().or(message.model.as_deref()),
            failed.then_some("failed"),
            at.as_deref(),
        ];
        let heading = parts.into_iter().flatten().collect::<Vec<_>>().join(" · ");
        Self { turn: Some(turn.turn), role: message.role, heading, text: &message.text }
    }
}

fn present<const N: usize>(
    facts: [(&'static str, Option<String>); N],
) -> Vec<(&'static str, String)> {
    facts.into_iter().filter_map(|(name, value)| Some((name, value?))).collect()
}

fn when(time: Time, zone: &TimeZone) -> String {
    time.local(zone).strftime("%F %R").to_string()
}
