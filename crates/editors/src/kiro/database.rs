//! The CLI's earlier store: a SQLite row of JSON for each conversation.
//!
//! The same file holds credentials, so only the two tables of conversations are ever named.

use std::collections::HashSet;
use std::path::Path;

use keepwell_model::{Fidelity, Message, Role, SkipKind, Transcript};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::parser::Parser;
use crate::support::json;
use crate::support::sqlite::{self, Database};
use crate::{Error, Machine, Part, Result, Scan, Sink};

/// The tables, newest first. The older keeps one conversation for each folder.
const TABLES: &[&str] = &["conversations_v2", "conversations"];

pub(super) fn scan(root: &Path, scan: &mut Scan<'_>) {
    if let Some(path) = scan.file(root, "data.sqlite3") {
        scan.add(sqlite::source(path, read).holding(Fidelity::Secondary));
    }
}

fn read(database: &Database, _: &Machine, sink: &mut dyn Sink) -> Result<()> {
    let (mut seen, mut known) = (HashSet::new(), false);
    for table in TABLES {
        if database.columns(table)?.is_empty() {
            continue;
        }
        database.require(table, &["key", "value"])?;
        known = true;
        for listed in database.rows(&format!("SELECT rowid FROM {table}"), [])? {
            let select = format!("SELECT * FROM {table} WHERE rowid = ?");
            let mut row =
                database.rows(&select, [listed["rowid"].as_i64()])?.pop().unwrap_or_default();
            let stamp = sqlite::stamp(&row);
            sqlite::unpack(&mut row["value"]);
            let ids = [&row["conversation_id"], &row["value"]["conversation_id"]];
            let Some(id) = ids.into_iter().find_map(json::filled) else {
                sink.skip(SkipKind::Malformed, "a conversation has no id");
                continue;
            };
            if seen.insert(id.clone()) {
                sink.snapshot(Part::main(id, Conversation), Some(stamp), &mut || {
                    Ok(trimmed_row(&row))
                })?;
            }
        }
    }
    if known {
        Ok(())
    } else {
        Err(Error::SchemaChanged("there is no table of conversations".into()))
    }
}

/// A row without the tools' definitions and the second copy of the talk that it also holds.
fn trimmed_row(row: &Value) -> String {
    let value = &row["value"];
    let kept = json!({
        "cwd": row["key"],
        "created_at": row["created_at"],
        "updated_at": row["updated_at"],
        "model": value["model_info"].get("model_id").unwrap_or(&value["model"]),
        "summary": value["latest_summary"][0],
        "history": value["history"],
    });
    kept.to_string()
}

#[derive(Serialize, Deserialize)]
pub(super) struct Conversation;

impl Parser for Conversation {
    const FORMAT: &'static str = "kiro/conversation";

    fn parse(&mut self, text: &str, out: &mut Transcript) {
        let Some(row) = json::document::<Value>(text, out) else { return };
        let Some(history) = row["history"].as_array() else {
            return out.skip(SkipKind::SchemaChanged, "a conversation has no history");
        };
        out.header.saw_cwd(json::string(&row["cwd"]));
        out.header.started = json::time(&row["created_at"]);
        out.header.updated = json::time(&row["updated_at"]);
        out.push(Message::new(Role::Summary, json::string(&row["summary"])));
        for exchange in history {
            // The oldest exchanges are pairs rather than objects.
            let user = exchange.get("user").unwrap_or(&exchange[0]);
            let assistant = exchange.get("assistant").unwrap_or(&exchange[1]);
            let at = json::time(&user["timestamp"]);
            for sent in variants(&user["content"]) {
                for result in json::items(&sent["tool_use_results"]) {
                    let parts = json::items(&result["content"]).iter().flat_map(variants);
                    let output = parts.map(json::plain).collect::<Vec<_>>().join("\n");
                    let (id, failed) =
                        (result["tool_use_id"].as_str(), result["status"] == "Error");
                    out.push(Message::tool_result(id, output, failed).at(at));
                }
                out.push(Message::new(Role::User, json::string(&sent["prompt"])).at(at));
            }
            let model = exchange["request_metadata"]["model_id"].as_str().or(row["model"].as_str());
            let at = json::time(&assistant["timestamp"]).or(at);
            for answer in variants(assistant) {
                out.push(
                    Message::new(Role::Assistant, json::string(&answer["content"]))
                        .at(at)
                        .by(model),
                );
                for call in json::items(&answer["tool_uses"]) {
                    let (name, input) = (json::string(&call["name"]), json::plain(&call["args"]));
                    out.push(Message::tool_call(name, call["id"].as_str(), input).at(at).by(model));
                }
            }
        }
        if out.messages.is_empty() && !history.is_empty() {
            out.skip(SkipKind::SchemaChanged, "a history holds no prompt or answer");
        }
    }
}

/// The content of a Rust enum as serde writes it: an object whose one field names the variant.
fn variants(value: &Value) -> impl Iterator<Item = &Value> {
    value.as_object().into_iter().flat_map(|fields| fields.values())
}

#[cfg(test)]
mod tests {
    use rusqlite::Connection;

    use super::*;
    use crate::kiro::Kiro;
    use crate::testing::Home;

    fn database(home: &Home, schema: &str) -> Connection {
        let database = Connection::open(home.path(".local/share/kiro-cli/data.sqlite3")).unwrap();
        database.execute_batch(schema).unwrap();
        database
    }

    #[test]
    fn both_tables_are_read_and_the_newer_wins() {
        let home = Home::new();
        let database = database(
            &home,
            "CREATE TABLE conversations (key, value); CREATE TABLE conversations_v2 (key, conversation_id, value)",
        );
        let prompt = |text| json!({"content": {"Prompt": {"prompt": text}}});
        let call = json!({"ToolUse": {"content": "Looking.", "tool_uses": [{"id": "c", "name": "ls", "args": "."}]}});
        let result =
            json!({"tool_use_id": "c", "content": [{"Text": "a.rs"}], "status": "Success"});
        let new = json!({"history": [{"user": prompt("new"), "assistant": call},
            {"user": {"content": {"ToolUseResults": {"tool_use_results": [result]}}}}]});
        database
            .execute("INSERT INTO conversations_v2 VALUES ('/shop', 'a', ?)", [new.to_string()])
            .unwrap();
        for id in ["a", "b"] {
            let old = json!({"conversation_id": id, "history": [[prompt("old"), {"Response": {"content": "Yes."}}]]});
            database
                .execute("INSERT INTO conversations VALUES ('/shop', ?)", [old.to_string()])
                .unwrap();
        }
        let found = home.read(&Kiro);
        assert_eq!(
            found.turns("a"),
            [
                (Role::User, "new"),
                (Role::Assistant, "Looking."),
                (Role::ToolCall, "."),
                (Role::ToolResult, "a.rs")
            ]
        );
        assert_eq!(found.turns("b"), [(Role::User, "old"), (Role::Assistant, "Yes.")]);
    }

    #[test]
    fn a_database_without_conversations_is_reported() {
        let home = Home::new();
        database(&home, "CREATE TABLE chats (id)");
        assert_eq!(home.read(&Kiro).problems[0].0, SkipKind::SchemaChanged);
    }
}
