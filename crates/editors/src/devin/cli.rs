//! The CLI's database, and the transcripts that it exports beside it.

use std::collections::HashSet;
use std::path::Path;

use keepwell_model::{Fidelity, Message, Request, Role, SkipKind, Time, Tokens, Transcript};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::parser::Parser;
use crate::support::sqlite::{self, Database};
use crate::support::{anthropic, file, json};
use crate::{Machine, Part, Result, Scan, Sink, Source};

/// Lists the CLI's sources, and says whether `root` is its folder.
pub(super) fn scan(root: &Path, scan: &mut Scan<'_>) -> bool {
    let known = scan.sources.len();
    if let Some(path) = scan.file(root, "sessions.db") {
        scan.add(sqlite::source(path, read));
    }
    for path in scan.expect(&root.join("transcripts"), 1, |name| name.ends_with(".json")) {
        let source = Source::new(path, |path, _, sink| {
            let id = file::stem(path);
            sink.snapshot(Part::main(id, Trajectory { id: id.into() }), None, &mut || {
                file::text(path)
            })
        });
        scan.add(source.holding(Fidelity::Secondary));
    }
    scan.sources.len() > known
}

fn read(database: &Database, _: &Machine, sink: &mut dyn Sink) -> Result<()> {
    const ABOUT: &[&str] =
        &["id", "title", "working_directory", "model", "created_at", "last_activity_at"];
    database.require("sessions", ABOUT)?;
    database.require("message_nodes", &["session_id", "node_id", "chat_message", "created_at"])?;
    let last_node = "SELECT max(node_id) FROM message_nodes WHERE session_id = sessions.id";
    let sessions = format!("SELECT {}, ({last_node}) AS last_node FROM sessions", ABOUT.join(", "));
    for session in database.rows(&sessions, [])?.iter().filter(|row| !row["last_node"].is_null()) {
        let id = json::plain(&session["id"]);
        sink.snapshot(Part::main(&id, Nodes), Some(sqlite::stamp(session)), &mut || {
            let select = "SELECT node_id, chat_message, created_at FROM message_nodes
                          WHERE session_id = ? ORDER BY node_id";
            let (mut nodes, mut seen) = (database.rows(select, [&id])?, HashSet::new());
            // The nodes are a forest in which most messages stand several times. Following only the
            // live branch would lose what was said before a revert.
            nodes.retain_mut(|node| {
                sqlite::unpack(&mut node["chat_message"]);
                json::filled(&node["chat_message"]["message_id"]).is_none_or(|id| seen.insert(id))
            });
            Ok(json!({"session": session, "nodes": nodes}).to_string())
        })?;
    }
    Ok(())
}

#[derive(Serialize, Deserialize)]
pub(super) struct Nodes;

impl Parser for Nodes {
    const FORMAT: &'static str = "devin/nodes";

    fn parse(&mut self, text: &str, out: &mut Transcript) {
        let Some(kept) = json::document::<Value>(text, out) else { return };
        let session = &kept["session"];
        let started = json::time(&session["created_at"]);
        out.header.saw_cwd(json::string(&session["working_directory"]));
        out.header.title = json::filled(&session["title"]);
        (out.header.started, out.header.updated) =
            (started, json::time(&session["last_activity_at"]));
        for node in json::items(&kept["nodes"]) {
            let (message, about) = (&node["chat_message"], &node["chat_message"]["metadata"]);
            let at = json::time(&about["created_at"]).or(json::time(&node["created_at"]));
            let content = anthropic::text(&message["content"]);
            let model = about["generation_model"].as_str().or(session["model"].as_str());
            let turns = match json::keyword(&message["role"]).as_str() {
                "user" if about["is_user_input"] != false => {
                    vec![Message::new(Role::User, content)]
                }
                "user" | "system" => vec![Message::new(Role::Injected, content)],
                "tool" => {
                    vec![Message::tool_result(message["tool_call_id"].as_str(), content, false)]
                }
                "assistant" => {
                    let thinking =
                        message["thinking"].get("thinking").unwrap_or(&message["thinking"]);
                    answer(thinking, content, &message["tool_calls"], model)
                }
                other => {
                    out.skip(SkipKind::Unknown, format!("message of {other}"));
                    continue;
                }
            };
            turns.into_iter().for_each(|turn| out.push(turn.at(at)));

            let tokens = Tokens {
                input: json::count(&about["metrics"]["input_tokens"]),
                output: json::count(&about["metrics"]["output_tokens"]),
                cache_read: json::count(&about["metrics"]["cache_read_tokens"]),
                cache_write: json::count(&about["metrics"]["cache_creation_tokens"]),
                ..Tokens::default()
            };
            if tokens.total() > 0 {
                let place = || format!("{}/{}", session["id"], node["node_id"]);
                let key = json::filled(&message["message_id"]).unwrap_or_else(place);
                let claim = at.max(started).map_or(0, Time::millis);
                out.charge([Request { claim, ..Request::new(key, at, model, tokens) }]);
            }
        }
    }
}

/// A transcript in the Agent Trajectory Interchange Format.
#[derive(Serialize, Deserialize)]
pub(super) struct Trajectory {
    id: String,
}

impl Parser for Trajectory {
    const FORMAT: &'static str = "devin/trajectory";

    fn parse(&mut self, text: &str, out: &mut Transcript) {
        let Some(trajectory) = json::document::<Value>(text, out) else { return };
        let Some(steps) = trajectory["steps"].as_array() else {
            return out.skip(SkipKind::SchemaChanged, "a transcript has no steps");
        };
        for (position, step) in steps.iter().enumerate() {
            let (at, content) = (json::time(&step["timestamp"]), anthropic::text(&step["message"]));
            let model = step["model_name"].as_str().or(trajectory["agent"]["model_name"].as_str());
            let mut turns = match json::keyword(&step["source"]).as_str() {
                "user" => vec![Message::new(Role::User, content)],
                "agent" => answer(&step["reasoning_content"], content, &step["tool_calls"], model),
                _ => vec![Message::new(Role::Injected, content)],
            };
            turns.extend(json::items(&step["observation"]["results"]).iter().map(|result| {
                let output = anthropic::text(&result["content"]);
                Message::tool_result(result["source_call_id"].as_str(), output, false)
            }));
            turns.into_iter().for_each(|turn| out.push(turn.at(at)));

            let tokens = Tokens {
                input: json::count(&step["metrics"]["prompt_tokens"]),
                output: json::count(&step["metrics"]["completion_tokens"]),
                cache_read: json::count(&step["metrics"]["cached_tokens"]),
                ..Tokens::default()
            };
            if tokens.total() > 0 {
                let key = format!("{}/step {position}", self.id);
                out.charge([Request::new(key, at, model, tokens.with_cache_taken_from_input())]);
            }
        }
    }
}

/// The turns of an answer. The two stores spell a call in ways of their own.
fn answer(thinking: &Value, text: String, calls: &Value, model: Option<&str>) -> Vec<Message> {
    let calls = json::items(calls).iter().map(|call| {
        let function = call.get("function").unwrap_or(call);
        let name = function.get("name").unwrap_or(&call["function_name"]);
        let id = call["id"].as_str().or(call["tool_call_id"].as_str());
        Message::tool_call(json::string(name), id, json::plain(&function["arguments"]))
    });
    let said =
        [Message::new(Role::Thinking, json::string(thinking)), Message::new(Role::Assistant, text)];
    said.into_iter().chain(calls).map(|turn| turn.by(model)).collect()
}

#[cfg(test)]
mod tests {
    use rusqlite::Connection;

    use super::*;
    use crate::devin::Devin;
    use crate::testing::Home;

    #[test]
    fn a_message_counts_once_and_a_transcript_serves_only_where_the_database_has_nothing() {
        let home = Home::new();
        let database = Connection::open(home.path(".local/share/devin/cli/sessions.db")).unwrap();
        let schema = "CREATE TABLE sessions (id, title, working_directory, model, created_at, last_activity_at);
            CREATE TABLE message_nodes (session_id, node_id, chat_message, created_at);
            INSERT INTO sessions (id, working_directory) VALUES ('a', '/shop'), ('b', '/shop')";
        database.execute_batch(schema).unwrap();
        let prompt = json!({"message_id": "1", "role": "user", "content": "look"});
        let answer = json!({"message_id": "2", "role": "assistant", "metadata": {"metrics": {"input_tokens": 7}},
            "tool_calls": [{"id": "c", "name": "ls", "arguments": {"path": "."}}]});
        for (node, message) in [&prompt, &answer, &prompt, &answer].iter().enumerate() {
            let insert = "INSERT INTO message_nodes VALUES ('a', ?, ?, 1780000000)";
            database.execute(insert, (node, message.to_string())).unwrap();
        }
        let steps = json!({"steps": [{"source": "user", "message": "hi"},
            {"source": "agent", "message": "Hello.", "metrics": {"prompt_tokens": 100, "cached_tokens": 90}}]});
        for id in ["a", "b"] {
            home.write(&format!(".local/share/devin/cli/transcripts/{id}.json"), steps.to_string());
        }
        let found = home.read(&Devin::Stable);
        assert_eq!(found.turns("a"), [(Role::User, "look"), (Role::ToolCall, r#"{"path":"."}"#)]);
        assert_eq!(found.turns("b"), [(Role::User, "hi"), (Role::Assistant, "Hello.")]);
        assert_eq!((found.tokens("a").input, found.tokens("b").input), (7, 10));

        database.execute_batch("ALTER TABLE message_nodes RENAME TO nodes").unwrap();
        assert_eq!(home.read(&Devin::Stable).problems[0].0, SkipKind::SchemaChanged);
    }
}
