//! A conversation's database, whose cells are Protocol Buffers with no published schema.
//!
//! Bytes cannot be redacted, so the steps are kept as the transcript would have them.

use keepwell_model::{Header, Request, SkipKind, Time, Tokens};
use serde_json::{Value, json};

use super::transcript::Steps;
use crate::support::protobuf::Proto;
use crate::support::sqlite::Database;
use crate::support::{facts, file, json};
use crate::{Part, Result, Sink};

/// The paths of field numbers in a step.
mod step {
    pub(super) const STATUS: &[u32] = &[4];
    pub(super) const TIME: &[u32] = &[5, 1, 1];
    pub(super) const CALL_ID: &[u32] = &[5, 4, 1];
    pub(super) const PROMPT: &[u32] = &[19, 2];
    pub(super) const ANSWER: &[u32] = &[20];
    pub(super) const TITLE: &[u32] = &[30, 4];
    pub(super) const OUTPUT: &[u32] = &[140, 2, 1];
    pub(super) const FAILED: u64 = 7;
}

/// Hands over the usage and the title, and the turns too unless the conversation is `transcribed`.
pub(super) fn read(
    database: &Database,
    id: &str,
    workspace: Option<&String>,
    transcribed: bool,
    sink: &mut dyn Sink,
) -> Result<()> {
    database.require("steps", &["idx", "step_payload"])?;
    database.require("gen_metadata", &["idx", "data"])?;
    let mut header = about(database)?;
    header.cwd = header.cwd.or(workspace.cloned());

    let (mut steps, mut count) = (String::new(), 0);
    each_cell(database, "SELECT step_payload FROM steps ORDER BY idx", |payload| {
        count += 1;
        header.title = payload.text(step::TITLE).map(Into::into).or(header.title.take());
        header.started = header.started.or(seconds(payload, step::TIME));
        if let Some(line) = (!transcribed).then(|| transcribe(payload)).flatten() {
            steps.extend([line.to_string(), "\n".into()]);
        }
    })?;
    if !steps.is_empty() {
        let parser =
            Steps { cwd: header.cwd.clone(), parent: header.parent.clone(), encoded: false };
        sink.snapshot(Part::main(id, parser), None, &mut || Ok(steps.clone()))?;
    } else if !transcribed && count > 0 {
        sink.skip(SkipKind::SchemaChanged, "no step holds a prompt or an answer");
    }

    let mut requests = Vec::new();
    each_cell(database, "SELECT data FROM gen_metadata ORDER BY idx", |generation| {
        let place = format!("{id}/{}", requests.len());
        requests.extend(generation.at(&[1]).and_then(|call| request(call, place, header.started)));
    })?;
    facts::send(sink, id, "usage", header, requests)
}

/// The conversation's folder, branch, parent and start.
pub(super) fn about(database: &Database) -> Result<Header> {
    let mut header = Header::default();
    if database.columns("trajectory_metadata_blob")?.contains("data") {
        each_cell(database, "SELECT data FROM trajectory_metadata_blob", |about| {
            let mut uris = [&[1, 1][..], &[7]].into_iter().filter_map(|path| about.text(path));
            header.cwd = uris.find(|uri| uri.contains("://")).map(file::from_uri);
            header.saw_branch(about.text(&[1, 4]).unwrap_or_default());
            header.started = seconds(about, &[2, 1]);
            header.parent = about.text(&[5]).filter(|id| !id.is_empty()).map(Into::into);
        })?;
    }
    Ok(header)
}

fn each_cell(database: &Database, query: &str, mut visit: impl FnMut(Proto<'_>)) -> Result<()> {
    let mut statement = database.connection.prepare(query)?;
    let mut rows = statement.query([])?;
    while let Some(row) = rows.next()? {
        visit(Proto(row.get_ref(0)?.as_bytes().unwrap_or_default()));
    }
    Ok(())
}

pub(super) fn seconds(message: Proto<'_>, path: &[u32]) -> Option<Time> {
    Time::from_seconds(message.varint(path)?.try_into().ok()?)
}

/// A step as a line of the transcript, unless it is scaffolding.
fn transcribe(payload: Proto<'_>) -> Option<Value> {
    let mut line = if let Some(prompt) = payload.text(step::PROMPT) {
        json!({"type": "USER_INPUT", "content": prompt})
    } else if let Some(answer) = payload.at(step::ANSWER) {
        let call = |call: Proto<'_>| {
            let arguments = call.text(&[3]).and_then(|text| json::parse::<Value>(text).ok());
            json!({"call_id": call.text(&[1]), "name": call.text(&[2]), "args": arguments})
        };
        let calls: Vec<_> = answer.repeated(7).map(call).collect();
        let (content, thinking) = (answer.text(&[1]), answer.text(&[3]));
        json!({"type": "PLANNER_RESPONSE", "content": content, "thinking": thinking, "tool_calls": calls})
    } else {
        let (call, output) = (payload.text(step::CALL_ID)?, payload.text(step::OUTPUT));
        let status =
            if payload.varint(step::STATUS) == Some(step::FAILED) { "ERROR" } else { "DONE" };
        json!({"source": "MODEL", "type": "GENERIC", "status": status, "call_id": call, "content": output})
    };
    line["created_at"] = json!(seconds(payload, step::TIME));
    Some(line)
}

/// The request in the record of a model call. `place` names it if it has no id of its own.
fn request(call: Proto<'_>, place: String, started: Option<Time>) -> Option<Request> {
    let usage = call.at(&[4])?;
    let count = |field| usage.varint(&[field]).unwrap_or(0);
    let tokens = Tokens {
        input: count(2),
        output: count(3),
        cache_read: count(5),
        reasoning: count(9),
        ..Tokens::default()
    };
    // A slug such as `gemini-pro-default` names no model, whereas `Gemini 3.1 Pro (High)` does.
    let slug = call.text(&[19]).filter(|slug| !slug.is_empty());
    let shown = call.text(&[21]).and_then(|name| name.split(" (").next());
    let shown = shown.map(|name| name.to_lowercase().replace(' ', "-"));
    let is_alias = |slug: &&str| slug.ends_with("-default") || slug.ends_with("-agent");
    let model = slug.filter(|slug| !is_alias(slug)).or(shown.as_deref()).or(slug);

    let key = usage.text(&[11]).map_or(place, Into::into);
    let at = seconds(call, &[9, 4, 1]).or(started);
    let claim = at.max(started).map_or(0, Time::millis);
    (tokens.total() > 0).then(|| Request { claim, ..Request::new(key, at, model, tokens) })
}

#[cfg(test)]
mod tests {
    use keepwell_model::Role;
    use rusqlite::Connection;

    use super::*;
    use crate::antigravity::Antigravity;
    use crate::support::protobuf::write::{delimited, varint};
    use crate::testing::Home;

    fn database(home: &Home, steps: &[Vec<u8>]) -> Connection {
        let database =
            Connection::open(home.path(".gemini/antigravity/conversations/a.db")).unwrap();
        let schema =
            "CREATE TABLE steps (idx, step_payload); CREATE TABLE gen_metadata (idx, data)";
        database.execute_batch(schema).unwrap();
        for step in steps.iter().enumerate() {
            database.execute("INSERT INTO steps VALUES (?, ?)", step).unwrap();
        }
        database
    }

    #[test]
    fn a_database_alone_gives_the_turns_the_title_and_the_usage() {
        let home = Home::new();
        let call =
            [delimited(1, "c"), delimited(2, "ls"), delimited(3, r#"{"Cwd": "/shop"}"#)].concat();
        let output = delimited(140, delimited(2, delimited(1, "a.rs")));
        let database = database(
            &home,
            &[
                delimited(19, delimited(2, "look")),
                delimited(20, [delimited(1, "Looking."), delimited(7, &call)].concat()),
                [delimited(5, delimited(4, &call)), output].concat(),
                delimited(30, delimited(4, "A look")),
            ],
        );
        let usage =
            delimited(4, [varint(2, 10), varint(3, 5), varint(5, 90), varint(9, 4)].concat());
        let names = [delimited(19, "gemini-pro-default"), delimited(21, "Gemini 3.1 Pro (High)")];
        let generation = delimited(1, [usage, names.concat()].concat());
        database.execute("INSERT INTO gen_metadata VALUES (0, ?)", [generation]).unwrap();

        let found = home.read(&Antigravity);
        assert_eq!(
            found.turns("a"),
            [
                (Role::User, "look"),
                (Role::Assistant, "Looking."),
                (Role::ToolCall, r#"{"Cwd":"/shop"}"#),
                (Role::ToolResult, "a.rs"),
            ]
        );
        let usage = &found.strands[&("a".into(), "usage".into())];
        assert_eq!(usage.header.title.as_deref(), Some("A look"));
        assert_eq!(usage.requests[0].model.as_deref(), Some("gemini-3.1-pro"));
        assert_eq!(found.tokens("a").total(), 105);
    }

    #[test]
    fn steps_of_another_shape_are_reported() {
        let home = Home::new();
        database(&home, &[delimited(77, "look")]);
        assert_eq!(home.read(&Antigravity).problems[0].0, SkipKind::SchemaChanged);
    }
}
