//! Picking a session, and the previews that `search` and `resume` show.

use std::io::Write;

use anyhow::{Result, ensure};
use keepwell_core::model::Role;
use keepwell_core::model::text::one_line;
use keepwell_core::{Keepwell, Paging, Session, SessionFilter, Window, editor_name};

use super::show;
use crate::output::{picker, when};

/// How many of the latest sessions there are to pick from.
const MAX_SESSIONS: usize = 5_000;

/// Among how many of a session's last turns a preview looks for what was said, and how many it shows.
const LAST_TURNS: u32 = 60;
const SHOWN_TURNS: usize = 3;

const TURN_BYTES: usize = 1_000;

/// Lets the user pick one of their sessions that pass a filter.
pub(super) fn session(keepwell: &Keepwell, filter: SessionFilter) -> Result<Option<Session>> {
    let filter = SessionFilter { top_level: true, elsewhere: true, ..filter };
    let page = keepwell.archive().sessions(&filter, Paging { offset: 0, limit: MAX_SESSIONS })?;
    let (zone, mut choices) = (keepwell.zone(), Vec::new());
    for session in page.results.into_iter().filter(|session| session.teammate.is_none()) {
        let project =
            session.project.as_ref().map(|id| keepwell.projects().name(id)).transpose()?;
        let parts = [
            Some(when(session.updated, &zone)),
            Some(one_line(&session.title, 100)),
            project,
            session.branch.clone(),
            Some(editor_name(&session.editor).into()),
        ];
        choices.push((Vec::from_iter(parts.into_iter().flatten()).join("  "), session));
    }
    let place = if filter.project.is_some() { " in this project" } else { "" };
    ensure!(!choices.is_empty(), "there are no sessions{place} to pick from");
    picker::pick(choices, |session, out| ending(out, keepwell, session))
}

/// Writes the last things that were said in a session.
fn ending(out: &mut dyn Write, keepwell: &Keepwell, session: &Session) -> Result<()> {
    let (from, turn_bytes) = (session.turns.max(1), TURN_BYTES);
    let window = Window { from, before: LAST_TURNS, turn_bytes, ..Window::default() };
    let mut excerpt = keepwell.archive().excerpt(session, window)?;
    excerpt.turns.retain(|turn| matches!(turn.message.role, Role::User | Role::Assistant));
    excerpt.turns.drain(..excerpt.turns.len().saturating_sub(SHOWN_TURNS));
    show::transcript(out, keepwell, &excerpt, |_| false)
}

/// Writes a turn of a session, and the few after it.
pub(super) fn turns(out: &mut dyn Write, keepwell: &Keepwell, id: &str, from: u32) -> Result<()> {
    let window = Window { from, turns: SHOWN_TURNS, turn_bytes: TURN_BYTES, ..Window::default() };
    let excerpt = keepwell.archive().excerpt(&keepwell.find_session(id)?, window)?;
    show::transcript(out, keepwell, &excerpt, |_| false)
}
