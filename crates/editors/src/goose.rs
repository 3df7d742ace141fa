//! Goose: a JSON Lines file for each session before 1.10, and one SQLite database since.
//!
//! Both are kept in the older form: a line that describes the session, then a line for each message.

use std::path::{Path, PathBuf};

use keepwell_model::{Fidelity, Header, Message, Request, Role, SkipKind, Tokens, Transcript};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::parser::Parser;
use crate::support::sqlite::{self, Database};
use crate::support::{anthropic, file, json};
use crate::{
    Checked, Editor, Format, IdScope, Machine, Os, Part, Result, Resume, Scan, Sink, Source,
};

/// The columns worth keeping. Others hold the settings of extensions, with their credentials.
const SESSION_COLUMNS: &[&str] = &[
    "id",
    "name",
    "description",
    "working_dir",
    "created_at",
    "updated_at",
    "parent_session_id",
    "session_type",
    "model_config_json",
    "accumulated_input_tokens",
    "accumulated_output_tokens",
    "accumulated_cache_read_tokens",
    "accumulated_cache_write_tokens",
    "accumulated_cost",
];

pub(crate) struct Goose;

impl Editor for Goose {
    fn id(&self) -> &'static str {
        "goose"
    }

    fn name(&self) -> &'static str {
        "Goose"
    }

    fn checked(&self) -> Checked {
        Checked::MadeUpFiles
    }

    fn moved_by(&self) -> &'static [&'static str] {
        &["GOOSE_PATH_ROOT", "XDG_DATA_HOME"]
    }

    fn roots(&self, machine: &Machine) -> Vec<PathBuf> {
        let data = match (machine.path_var("GOOSE_PATH_ROOT"), machine.os) {
            (Some(root), _) => root.join("data"),
            (None, Os::Windows) => machine.app_dir().join("Block/goose/data"),
            (None, Os::Linux | Os::Mac) => machine.data_dir().join("goose"),
        };
        vec![data.join("sessions")]
    }

    fn scan(&self, root: &Path, scan: &mut Scan<'_>) {
        for path in scan.expect(root, 1, |name| name == "sessions.db" || name.ends_with(".jsonl")) {
            let name = file::name(&path);
            if name == "sessions.db" {
                scan.add(sqlite::source(path, read_database));
            } else if let Some(id) = name.strip_suffix(".jsonl").map(String::from) {
                // Goose rewrote these whole, and left them behind when it imported them.
                let source = Source::new(path, move |path, _, sink| {
                    let part = Part::main(&id, Session { id: id.clone() });
                    sink.snapshot(part, None, &mut || file::whole_lines(path))
                });
                scan.add(source.holding(Fidelity::Secondary));
            }
        }
    }

    fn id_scope(&self, _: &str, _: &str) -> IdScope {
        IdScope::Store
    }

    fn formats(&self) -> Vec<Format> {
        vec![Format::of::<Session>()]
    }

    fn resume(&self, native: &str, _: &str) -> Resume {
        Resume::unverified(&["goose", "session", "--resume", "--session-id", native])
    }
}

fn read_database(db: &Database, _: &Machine, sink: &mut dyn Sink) -> Result<()> {
    db.require("sessions", &["id"])?;
    db.require("messages", &["id", "session_id", "role", "content_json", "created_timestamp"])?;
    let has_ledger = !db.columns("usage_ledger")?.is_empty();
    if has_ledger {
        db.require("usage_ledger", &["session_id", "input_tokens", "output_tokens"])?;
    }
    let activity = |table| {
        db.by_id(&format!("SELECT session_id AS id, count(*), max(rowid) FROM {table} GROUP BY 1"))
    };
    let messages = activity("messages")?;
    let ledger = has_ledger.then(|| activity("usage_ledger")).transpose()?.unwrap_or_default();

    let columns = db.selection("sessions", SESSION_COLUMNS)?;
    for (id, session) in db.by_id(&format!("SELECT {columns} FROM sessions"))? {
        let stamp = sqlite::stamp(&json!([session, messages.get(&id), ledger.get(&id)]));
        sink.snapshot(Part::main(&id, Session { id: id.clone() }), Some(stamp), &mut || {
            let mut session = session.clone();
            sqlite::unpack(&mut session["model_config_json"]);
            if has_ledger {
                let query = "SELECT * FROM usage_ledger WHERE session_id = ? ORDER BY rowid";
                session["usage_ledger"] = db.rows(query, [&id])?.into();
            }
            let query =
                "SELECT * FROM messages WHERE session_id = ? ORDER BY created_timestamp, id";
            let messages = db.rows(query, [&id])?.into_iter().map(message_line);
            Ok([session].into_iter().chain(messages).map(|line| format!("{line}\n")).collect())
        })?;
    }
    Ok(())
}

fn message_line(mut row: Value) -> Value {
    sqlite::unpack(&mut row["content_json"]);
    sqlite::unpack(&mut row["metadata_json"]);
    json!({
        "id": row["message_id"],
        "role": row["role"],
        "created": row["created_timestamp"],
        "content": row["content_json"],
        "metadata": row["metadata_json"],
    })
}

#[derive(Serialize, Deserialize)]
struct Session {
    id: String,
}

impl Parser for Session {
    const FORMAT: &'static str = "goose/session";

    fn parse(&mut self, text: &str, out: &mut Transcript) {
        let mut session = Value::Null;
        json::lines(text, out, |line: Value, out| {
            if line["role"].is_string() {
                read_message(&line, &session, out);
            } else if session.is_null() {
                session = line;
            } else {
                out.skip(SkipKind::Malformed, "a message with no role");
            }
        });
        let field = |name: &str| json::filled(&session[name]);
        out.header = Header {
            cwd: field("working_dir"),
            title: field("name").or_else(|| field("description")),
            parent: field("parent_session_id"),
            started: json::time(&session["created_at"]),
            updated: json::time(&session["updated_at"]),
            ..Header::default()
        };
        self.read_usage(&session, out);
    }
}

impl Session {
    /// Counts each row of the ledger, and whatever the session had used before there was one.
    fn read_usage(&self, session: &Value, out: &mut Transcript) {
        let mut rest = tokens(session, "accumulated_");
        let mut rest_usd = session["accumulated_cost"].as_f64();
        for (number, row) in json::items(&session["usage_ledger"]).iter().enumerate() {
            let (used, usd) = (tokens(row, ""), row["cost"].as_f64());
            // This row stands for what came before the ledger, which `rest` covers.
            if row["cost_source"] == "carried_forward" {
                continue;
            }
            let model = json::said(&row["model"]).or(model(session));
            rest = rest.since(used);
            rest_usd = rest_usd.map(|rest| rest - usd.unwrap_or_default());
            let key = format!("{}/{}/{number}", self.id, row["created_timestamp"]);
            let at = json::time(&row["created_timestamp"]);
            let used = used.with_cache_taken_from_input();
            out.requests.push(Request { reported_usd: usd, ..Request::new(key, at, model, used) });
        }
        if rest.total() > 0 {
            let at = out.messages.iter().find_map(|turn| turn.at).or(out.header.started);
            let rest = rest.with_cache_taken_from_input();
            let mut request = Request::new(&self.id, at, model(session), rest);
            request.billing.summed = true;
            request.reported_usd = rest_usd.filter(|usd| *usd > 0.0);
            out.requests.push(request);
        }
    }
}

fn tokens(record: &Value, prefix: &str) -> Tokens {
    let count = |kind: &str| json::count(&record[format!("{prefix}{kind}_tokens")]);
    Tokens {
        input: count("input"),
        output: count("output"),
        cache_read: count("cache_read"),
        cache_write: count("cache_write"),
        ..Tokens::default()
    }
}

fn model(session: &Value) -> Option<&str> {
    json::said(&session["model_config_json"]["model_name"])
}

fn read_message(message: &Value, session: &Value, out: &mut Transcript) {
    let Some(blocks) = message["content"].as_array() else {
        return out.skip(SkipKind::Malformed, "a message whose content is no list");
    };
    let unseen = message["metadata"]["userVisible"] == false;
    let role = match json::keyword(&message["role"]).as_str() {
        "assistant" if !unseen => Role::Assistant,
        "user" if !unseen && session["session_type"] != "sub_agent" => Role::User,
        _ => Role::Injected,
    };
    let (at, model) = (json::time(&message["created"]), model(session));
    for block in blocks {
        let id = block["id"].as_str();
        let turn = match json::string(&block["type"]) {
            "text" => Message::new(role, json::string(&block["text"])),
            "thinking" | "reasoning" => {
                let thought = block.get("thinking").unwrap_or(&block["text"]);
                Message::new(Role::Thinking, json::string(thought))
            }
            "toolRequest" | "frontendToolRequest" => {
                let call = &block["toolCall"]["value"];
                Message::tool_call(json::string(&call["name"]), id, json::plain(&call["arguments"]))
            }
            "toolResponse" => tool_result(id, &block["toolResult"]),
            "redactedThinking"
            | "image"
            | "toolConfirmationRequest"
            | "actionRequired"
            | "systemNotification" => continue,
            other => {
                out.skip(SkipKind::Unknown, other);
                continue;
            }
        };
        out.push(turn.at(at).by(model.filter(|_| role == Role::Assistant)));
    }
}

fn tool_result(id: Option<&str>, result: &Value) -> Message {
    if result["status"] == "error" {
        return Message::tool_result(id, json::plain(&result["error"]), true);
    }
    let value = &result["value"];
    let pieces = json::items(value.get("content").unwrap_or(value));
    // A tool may give its output twice: once for the model, and once for the person.
    let for_model = |piece: &&Value| {
        let audience = json::items(&piece["annotations"]["audience"]);
        audience.is_empty() || audience.iter().any(|reader| reader == "assistant")
    };
    let pieces = pieces.iter().filter(for_model);
    let pieces = pieces.map(|piece| piece.get("resource").unwrap_or(piece).clone()).collect();
    Message::tool_result(id, anthropic::text(&pieces), value["isError"] == true)
}

#[cfg(test)]
mod tests {
    use keepwell_model::Role::{Assistant, Injected, ToolCall, ToolResult, User};

    use super::*;
    use crate::testing::Home;

    const DB: &str = ".local/share/goose/sessions/sessions.db";
    const SCHEMA: &str = r#"
        CREATE TABLE sessions (id, name, working_dir, created_at, model_config_json, input_tokens,
            accumulated_input_tokens, accumulated_output_tokens, accumulated_cache_read_tokens);
        CREATE TABLE messages (id INTEGER PRIMARY KEY, session_id, role, content_json, created_timestamp, metadata_json);
        INSERT INTO sessions VALUES
            ('s', 'Rounding', '/code/shop', '2026-03-01 09:00:00', '{"model_name": "gpt-5"}', 7, 1000, 50, 600);"#;

    fn text(text: &str) -> Value {
        json!({"type": "text", "text": text})
    }

    #[test]
    fn messages_are_read_in_order_of_time() {
        let home = Home::new();
        let db = home.database(DB, SCHEMA);
        let call = json!({"value": {"name": "shell", "arguments": {"command": "ls"}}});
        let shown = json!({"text": "a.rs", "annotations": {"audience": ["user"]}});
        let result = json!({"status": "success", "value": {"content": [text("a.rs"), shown]}});
        for (second, role, block, metadata) in [
            (2, "assistant", json!({"type": "toolRequest", "id": "c", "toolCall": call}), "{}"),
            (2, "user", json!({"type": "toolResponse", "id": "c", "toolResult": result}), "{}"),
            (3, "user", text("Go on."), r#"{"userVisible": false}"#),
            (1, "user", text("What is here?"), "{}"),
        ] {
            let row = (role, json!([block]).to_string(), 1_780_000_000 + second, metadata);
            db.execute("INSERT INTO messages VALUES (NULL, 's', ?, ?, ?, ?)", row).unwrap();
        }
        assert_eq!(
            home.read(&Goose).turns("s"),
            [
                (User, "What is here?"),
                (ToolCall, r#"{"command":"ls"}"#),
                (ToolResult, "a.rs"),
                (Injected, "Go on."),
            ]
        );
    }

    #[test]
    fn the_ledger_and_the_totals_are_not_added_up() {
        let home = Home::new();
        let db = home.database(DB, SCHEMA);
        let total = Tokens { input: 400, output: 50, cache_read: 600, ..Tokens::default() };
        assert_eq!(home.read(&Goose).tokens("s"), total);

        db.execute_batch(
            "CREATE TABLE usage_ledger (session_id, created_timestamp, model, input_tokens, output_tokens, cache_read_tokens);
             INSERT INTO usage_ledger VALUES ('s', 1780000000, 'gpt-5-mini', 300, 20, 200)",
        )
        .unwrap();
        let found = home.read(&Goose);
        assert_eq!(found.tokens("s"), total);
        assert_eq!(found.session("s").requests[0].model.as_deref(), Some("gpt-5-mini"));
    }

    #[test]
    fn an_old_file_is_read_under_the_chosen_root() {
        let mut home = Home::new();
        let lines = [
            json!({"description": "Greeting", "working_dir": "/code/shop", "accumulated_output_tokens": 3}),
            json!({"role": "assistant", "created": 1_750_000_000, "content": [text("Hello.")]}),
        ];
        home.write_lines("goose/data/sessions/20250615_1.jsonl", &lines);
        home.machine = home.machine.with_var("GOOSE_PATH_ROOT", "~/goose");
        let found = home.read(&Goose);
        assert_eq!(found.turns("20250615_1"), [(Assistant, "Hello.")]);
        assert_eq!(found.tokens("20250615_1").output, 3);
        assert_eq!(found.session("20250615_1").header.title.as_deref(), Some("Greeting"));
    }

    #[test]
    fn a_changed_schema_is_reported() {
        let home = Home::new();
        home.database(DB, &SCHEMA.replace("content_json", "blocks"));
        assert_eq!(home.read(&Goose).problems[0].0, SkipKind::SchemaChanged);
    }
}
