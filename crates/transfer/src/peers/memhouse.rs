//! memhouse: an archive of sessions, as rows of its three tables, from its server or in dumps.
//!
//! The dump of `messages` is the store. Those of `sessions` and `tool_calls` are looked for beside it.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use keepwell_editors::{Machine, Result, json};
use keepwell_model::{Fidelity, Message, Request, Role, SessionId, Tokens, Transcript};
use serde_json::Value;

use super::row::Row;
use super::{ImportedSession, Input, Owner, Peer, PeerData, entries};

pub(super) const PEER: Peer = Peer {
    id: "memhouse",
    name: "memhouse",
    // Its store is on a server.
    places: |_| Vec::new(),
    recognises: |input| input.has_record(&["session_id", "seq", "role", "text"]),
    read,
};

/// The rows of one epoch of a session, by their message's number and then a tool call's.
type Rows = BTreeMap<(u64, Option<u64>), Value>;

/// The epoch of rows that were not shipped from a transcript, and belong to whichever is newest.
const ALWAYS: u64 = u64::MAX;

/// Reads rows of the three tables that came from a server, among them all of each session's.
pub(crate) fn memhouse_rows(rows: &[Value]) -> PeerData {
    let (mut data, mut tables) = (PeerData::new(&PEER, Path::new("")), Tables::default());
    data.each("a row", rows, |_, row| tables.add(row));
    tables.retell(&mut data);
    data
}

fn read(input: &Input<'_>, _: &Machine, data: &mut PeerData) -> Result<()> {
    let mut tables = Tables::default();
    data.each_record("a message", input, |_, row| tables.add(row))?;
    for path in input.path.parent().map(entries).unwrap_or_default() {
        let Some(beside) = path.is_file().then(|| Input::open(&path).ok()).flatten() else {
            continue;
        };
        if beside.has_record(&["session_id", "seq", "tool_name"]) {
            data.each_record("a tool call", &beside, |_, row| tables.add(row))?;
        } else if beside.has_record(&["session_id", "folder", "message_count"]) {
            data.each_record("a session", &beside, |_, row| tables.add(row))?;
        }
    }
    tables.retell(data);
    Ok(())
}

#[derive(Default)]
struct Tables {
    /// The messages and tool calls of each epoch of each session.
    sessions: BTreeMap<SessionId, BTreeMap<u64, Rows>>,
    /// The rows of the table `sessions`.
    described: HashMap<String, Value>,
}

impl Tables {
    fn add(&mut self, row: &Value) -> Option<()> {
        if row.get("message_count").is_some() {
            self.described.insert(row.text("session_id")?, row.clone());
            return Some(());
        }
        let shipped = matches!(row.word("origin"), "ship" | "");
        let epoch = if shipped { json::count(&row["epoch"]) } else { ALWAYS };
        let call = row.get("tool_name").map(|_| json::count(&row["idx"]));
        let place = (json::count(row.get("seq")?), call);
        let epochs = self.sessions.entry(row.word("session_id").parse().ok()?).or_default();
        epochs.entry(epoch).or_default().insert(place, row.clone());
        Some(())
    }

    fn retell(self, data: &mut PeerData) {
        let Self { sessions, described } = self;
        for (session, mut epochs) in sessions {
            let always = epochs.remove(&ALWAYS).unwrap_or_default();
            let mut epochs: Vec<Vec<_>> =
                epochs.into_values().map(|rows| rows.into_values().collect()).collect();
            match epochs.last_mut() {
                Some(newest) => newest.extend(always.into_values()),
                None => epochs.push(always.into_values().collect()),
            }
            // A folder may hold several members' dumps, and these calls are then another's.
            epochs.retain(|rows| rows.iter().any(|row| row.get("role").is_some()));
            for (number, rows) in (1..).zip(&epochs) {
                let mut transcript = transcript(&session, rows);
                if let Some(row) =
                    described.get(session.as_str()).filter(|_| number == epochs.len())
                {
                    transcript.header.title = row.text("name");
                    transcript.header.saw_branch(row.word("git_branch"));
                }
                let owner = Owner::written(transcript.header.cwd.as_deref().unwrap_or_default());
                let (session, fidelity) = (session.clone(), Fidelity::Imported);
                data.sessions.push(ImportedSession { session, owner, fidelity, transcript });
            }
        }
    }
}

fn transcript(session: &SessionId, rows: &[Value]) -> Transcript {
    let mut out = Transcript::default();
    // Whether the last request could go on in the next row, and whether it has come to its calls.
    let (mut answering, mut calling) = (false, false);
    for (at, row) in rows.iter().enumerate() {
        out.header.saw_cwd(row.word("folder"));
        let time = row.time(&["ts"]);
        if let Some(tool) = json::said(&row["tool_name"]) {
            out.push(Message::tool_call(tool, None, row.word("args")).at(time));
            continue;
        }
        let has_calls = rows.get(at + 1).is_some_and(|next| next.get("tool_name").is_some());
        let is_call = |line: &&str| line.starts_with("[tool-call: ");
        let lines = row.word("text").lines();
        let text: Vec<_> = lines.clone().filter(|line| !(has_calls && is_call(line))).collect();
        let role = match row.word("role").to_ascii_lowercase().as_str() {
            "user" if !row.flag("is_subagent") => Role::User,
            "assistant" => Role::Assistant,
            "tool" => Role::ToolResult,
            _ => Role::Injected,
        };
        let model = json::said(&row["model"]);
        out.push(Message::new(role, text.join("\n")).at(time).by(model));

        // One response is a row for each block, all with its usage and none with its id. They are
        // told by having the same prompt; only another call can follow a call in one response.
        let tokens = tokens(row);
        let calls = has_calls || lines.clone().any(|line| is_call(&line));
        let prompt = |tokens: Tokens| Tokens { output: 0, ..tokens };
        match out.requests.last_mut() {
            Some(last)
                if answering && (calls || !calling) && prompt(last.tokens) == prompt(tokens) =>
            {
                last.tokens.output = last.tokens.output.max(tokens.output);
            }
            _ if tokens.total() == 0 => {}
            _ => {
                // Epochs number their rows anew, so a row's number serves only where it has no time.
                let when = time.map_or_else(|| row["seq"].to_string(), |time| time.to_string());
                let key = format!("memhouse:{session}:{when}:{}", tokens.prompt());
                out.requests.push(Request::new(key, time, model, tokens));
            }
        }
        (answering, calling) = (tokens.total() > 0, calls);
    }
    out
}

fn tokens(row: &Value) -> Tokens {
    Tokens {
        input: json::count(&row["input_tokens"]),
        output: json::count(&row["output_tokens"]),
        cache_read: json::count(&row["cache_read_tokens"]),
        cache_write: json::count(&row["cache_write_tokens"]),
        ..Tokens::default()
    }
}
