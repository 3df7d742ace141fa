//! opencode's database. Its other tables hold credentials, and are never read.
//!
//! 1.x has `session`, `message` and `part`; 2.x has `session_v2` and `session_message`. An upgraded
//! database has both with sessions in common, and late 1.x already writes some `session_message`s.

use std::collections::{BTreeMap, HashMap};

use serde_json::{Value, json};

use super::session::{self, Session};
use crate::support::json;
use crate::support::sqlite::{self, Database};
use crate::{Machine, Part, Result, Sink};

const SESSION_COLUMNS: &[&str] = &[
    "id",
    "parent_id",
    "fork_session_id",
    "directory",
    "title",
    "agent",
    "version",
    "revert",
    "time_created",
    "time_updated",
];

type BySession = BTreeMap<String, Value>;

pub(super) fn read(db: &Database, _: &Machine, sink: &mut dyn Sink) -> Result<()> {
    let has = |table| db.columns(table).map(|columns| !columns.is_empty());
    let (has_v2, has_events) = (has("session_v2")?, has("session_message")?);

    let upgraded = if has_v2 { sessions(db, "session_v2")? } else { BySession::new() };
    let mut all =
        if has("session")? || !has_v2 { sessions(db, "session")? } else { BySession::new() };
    all.extend(upgraded.clone());

    let [mut messages, mut parts, mut events] = [const { BySession::new() }; 3];
    if has_events || has_v2 {
        db.require("session_message", &["session_id", "type", "seq", "time_updated", "data"])?;
        events = activity(db, "session_message", ", sum(type IN ('user', 'assistant')) AS spoken")?;
    }
    if has("message")? || !has_events {
        db.require("message", &["id", "session_id", "time_created", "time_updated", "data"])?;
        db.require("part", &["id", "message_id", "session_id", "time_updated", "data"])?;
        messages = activity(db, "message", ", min(time_created) AS opened")?;
        parts = activity(db, "part", "")?;
        link_forks(&mut all, &messages);
    }

    for (id, session) in &all {
        let spoke_in_v2 = events.get(id).is_some_and(|events| events["spoken"] != 0);
        let in_v2 = spoke_in_v2 && (upgraded.contains_key(id) || !messages.contains_key(id));
        let state = json!([session, messages.get(id), parts.get(id), events.get(id)]);
        sink.snapshot(Part::main(id, Session), Some(sqlite::stamp(&state)), &mut || {
            let messages = match (in_v2, messages.contains_key(id)) {
                (true, _) => messages_v2(db, id)?,
                (false, true) => messages_v1(db, id)?,
                (false, false) => Vec::new(),
            };
            Ok(session::document(session, messages))
        })?;
    }
    Ok(())
}

fn sessions(db: &Database, table: &str) -> Result<BySession> {
    db.require(table, &["id"])?;
    db.by_id(&format!("SELECT {} FROM {table}", db.selection(table, SESSION_COLUMNS)?))
}

/// What tells that a session's rows have changed. The session's own time lags behind them.
fn activity(db: &Database, table: &str, more: &str) -> Result<BySession> {
    db.by_id(&format!(
        "SELECT session_id AS id, count(*), max(time_updated) {more} FROM {table} GROUP BY session_id"
    ))
}

/// Names the origin of each 1.x fork: it opens with a copy of a message that is older than itself.
fn link_forks(sessions: &mut BySession, messages: &BySession) {
    let (mut originals, mut forks) = (HashMap::new(), Vec::new());
    for (id, session) in sessions {
        let Some(opened) = messages.get(id).and_then(|all| all["opened"].as_u64()) else {
            continue;
        };
        if json::count(&session["time_created"]) <= opened {
            originals.insert(opened, id);
        } else if session["fork_session_id"].is_null() {
            forks.push((opened, session));
        }
    }
    for (opened, fork) in forks {
        if let Some(&original) = originals.get(&opened) {
            fork["fork_session_id"] = original.as_str().into();
        }
    }
}

fn messages_v1(db: &Database, session: &str) -> Result<Vec<Value>> {
    let mut parts: HashMap<String, Vec<Value>> = HashMap::new();
    let query = "SELECT message_id, data FROM part WHERE session_id = ? ORDER BY id";
    for mut row in db.rows(query, [session])? {
        let part = data(&mut row);
        parts.entry(json::string(&row["message_id"]).into()).or_default().push(part);
    }
    let query =
        "SELECT id, time_created, data FROM message WHERE session_id = ? ORDER BY time_created, id";
    let rows = db.rows(query, [session])?.into_iter();
    Ok(rows
        .map(|mut row| {
            row["parts"] = parts.remove(json::string(&row["id"])).unwrap_or_default().into();
            flattened(row)
        })
        .collect())
}

fn messages_v2(db: &Database, session: &str) -> Result<Vec<Value>> {
    let query = "SELECT * FROM session_message WHERE session_id = ? ORDER BY seq";
    Ok(db.rows(query, [session])?.into_iter().map(flattened).collect())
}

/// A row with the fields of its `data` among its columns. Damaged data stays as it is.
fn flattened(mut row: Value) -> Value {
    match (data(&mut row), row.as_object_mut()) {
        (Value::Object(fields), Some(columns)) => {
            columns.shift_remove("data");
            columns.extend(fields);
        }
        (damaged, _) => row["data"] = damaged,
    }
    row
}

fn data(row: &mut Value) -> Value {
    let mut data = row["data"].take();
    sqlite::unpack(&mut data);
    data
}
