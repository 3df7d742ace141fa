//! Zed's agent threads: one row each in SQLite, holding a JSON document that is usually compressed.
//!
//! A row keeps its old form until it is saved again, so one database mixes versions.

use std::io::Read;
use std::path::{Path, PathBuf};

use keepwell_model::{Header, Message, Request, Role, SkipKind, Tokens, Transcript, limits};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::parser::Parser;
use crate::support::json;
use crate::support::sqlite::{self, Database};
use crate::{Checked, Editor, Error, Format, Machine, Os, Part, Result, Scan, Sink};

const COLUMNS: &[&str] = &[
    "id",
    "data_type",
    "created_at",
    "updated_at",
    "parent_id",
    "folder_paths",
    "worktree_branch",
];

pub(crate) struct Zed;

impl Editor for Zed {
    fn id(&self) -> &'static str {
        "zed"
    }

    fn name(&self) -> &'static str {
        "Zed"
    }

    fn checked(&self) -> Checked {
        Checked::MadeUpFiles
    }

    fn moved_by(&self) -> &'static [&'static str] {
        &["XDG_DATA_HOME", "FLATPAK_XDG_DATA_HOME"]
    }

    fn roots(&self, machine: &Machine) -> Vec<PathBuf> {
        match machine.os {
            Os::Linux => {
                let data = machine.path_var("FLATPAK_XDG_DATA_HOME");
                let mut roots = vec![
                    data.unwrap_or_else(|| machine.data_dir()).join("zed"),
                    machine.home.join(".var/app/dev.zed.Zed/data/zed"),
                ];
                roots.dedup();
                roots
            }
            Os::Mac => vec![machine.app_dir().join("Zed")],
            Os::Windows => vec![machine.dir("LOCALAPPDATA", "AppData/Local").join("Zed")],
        }
    }

    fn scan(&self, root: &Path, scan: &mut Scan<'_>) {
        let folder = root.join("threads");
        let lmdb = folder.join("threads-db.1.mdb");
        match scan.file(&folder, "threads.db") {
            Some(path) => scan.add(sqlite::source(path, read)),
            None if lmdb.exists() => {
                scan.skip(&lmdb, SkipKind::Unsupported, "threads in LMDB, from before SQLite");
            }
            None => {}
        }
    }

    fn formats(&self) -> Vec<Format> {
        vec![Format::of::<Thread>()]
    }
}

fn read(db: &Database, _: &Machine, sink: &mut dyn Sink) -> Result<()> {
    db.require("threads", &["id", "data_type", "data"])?;
    let columns = db.selection("threads", COLUMNS)?;
    for (id, row) in db.by_id(&format!("SELECT {columns}, octet_length(data) FROM threads"))? {
        let part = Part::main(&id, Thread { id: id.clone(), header: header(&row) });
        sink.snapshot(part, Some(sqlite::stamp(&row)), &mut || {
            let data = db.bytes("SELECT data FROM threads WHERE id = ?", [&id])?;
            unpack(json::string(&row["data_type"]), data.unwrap_or_default())
        })?;
    }
    Ok(())
}

/// What a thread's columns say of it. Its title is read from its text, which is redacted.
fn header(row: &Value) -> Header {
    let mut header = Header {
        parent: json::filled(&row["parent_id"]),
        started: json::time(&row["created_at"]),
        updated: json::time(&row["updated_at"]),
        ..Header::default()
    };
    header.saw_cwd(json::string(&row["folder_paths"]).lines().next().unwrap_or_default());
    header.saw_branch(json::string(&row["worktree_branch"]));
    header
}

fn unpack(data_type: &str, data: Vec<u8>) -> Result<String> {
    let bytes = match data_type {
        "json" => data,
        "zstd" => {
            // The frame need not state its size.
            let (limit, mut bytes) = (limits::RECORD_BYTES as u64, Vec::new());
            let read = zstd::Decoder::new(&data[..])?.take(limit + 1).read_to_end(&mut bytes)?;
            if read as u64 > limit {
                return Err(Error::Oversized { bytes: read as u64 });
            }
            bytes
        }
        other => return Err(Error::SchemaChanged(format!("threads are stored as {other:?}"))),
    };
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

#[derive(Serialize, Deserialize)]
struct Thread {
    id: String,
    header: Header,
}

impl Parser for Thread {
    const FORMAT: &'static str = "zed/thread";

    fn parse(&mut self, text: &str, out: &mut Transcript) {
        let Some(thread) = json::document::<Value>(text, out) else { return };
        let Some(messages) = thread["messages"].as_array() else {
            return out.skip(SkipKind::SchemaChanged, "a thread has no list of messages");
        };
        let title = json::said(&thread["title"]).or(json::said(&thread["summary"]));
        out.header = Header { title: title.map(Into::into), ..self.header.clone() };
        let worktree = &thread["initial_project_snapshot"]["worktree_snapshots"][0];
        out.header.saw_cwd(json::string(&worktree["worktree_path"]));
        if out.header.branches.is_empty() {
            out.header.saw_branch(json::string(&worktree["git_state"]["current_branch"]));
        }

        let asker = if out.header.parent.is_some() { Role::Injected } else { Role::User };
        for message in messages {
            match variant(message) {
                _ if message["role"].is_string() => read_old_message(message, asker, out),
                ("User", user) => read_prompt(user, asker, out),
                ("Agent", agent) => read_answer(agent, out),
                ("Compaction", compaction) => {
                    out.push(Message::new(Role::Summary, json::string(&compaction["Summary"])));
                }
                ("Resume", _) => {}
                (other, _) => out.skip(SkipKind::Unknown, other),
            }
        }

        // Zed keeps only the latest model.
        let model = json::said(&thread["model"]["model"]);
        for answer in out.messages.iter_mut().filter(|turn| turn.role == Role::Assistant) {
            answer.model = model.map(Into::into);
        }
        let tokens = thread_tokens(&thread);
        if tokens.total() > 0 {
            let mut request = Request::new(&self.id, out.header.updated, model, tokens);
            request.billing.summed = true;
            out.requests.push(request);
        }
    }
}

/// The name and content of a variant of a Rust enum, as serde writes it.
fn variant(value: &Value) -> (&str, &Value) {
    let tagged = value.as_object().and_then(|object| object.iter().next());
    tagged.map_or((json::string(value), &Value::Null), |(name, content)| (name, content))
}

fn read_prompt(user: &Value, asker: Role, out: &mut Transcript) {
    let (mut typed, mut attached) = (String::new(), Vec::new());
    for item in json::items(&user["content"]) {
        match variant(item) {
            ("Text", text) => typed.push_str(json::string(text)),
            // A mention stands within the sentence, and brings the text of what it names.
            ("Mention", mention) => {
                let target = variant(&mention["uri"]).1;
                let names = [&target["abs_path"], &target["name"], &target["url"], &mention["uri"]];
                typed.extend(names.into_iter().find_map(Value::as_str));
                attached.push(json::string(&mention["content"]));
            }
            _ => {}
        }
    }
    out.push(Message::new(asker, typed));
    out.push(Message::new(Role::Injected, attached.join("\n")));
}

fn read_answer(agent: &Value, out: &mut Transcript) {
    for item in json::items(&agent["content"]) {
        match variant(item) {
            ("Text", text) => out.push(Message::new(Role::Assistant, json::string(text))),
            ("Thinking", thought) => {
                out.push(Message::new(Role::Thinking, json::string(&thought["text"])));
            }
            ("ToolUse", call) => out.push(tool_call(call)),
            ("RedactedThinking" | "Image", _) => {}
            (other, _) => out.skip(SkipKind::Unknown, format!("content {other}")),
        }
    }
    for (id, result) in agent["tool_results"].as_object().into_iter().flatten() {
        out.push(tool_result(Some(id), result));
    }
}

/// A message of version 0.2.0 or earlier.
fn read_old_message(message: &Value, asker: Role, out: &mut Transcript) {
    let role = match json::keyword(&message["role"]).as_str() {
        "assistant" => Role::Assistant,
        "user" if message["is_hidden"] != true => asker,
        _ => Role::Injected,
    };
    out.push(Message::new(role, json::string(&message["text"])));
    for segment in json::items(&message["segments"]) {
        let role = if segment["type"] == "thinking" { Role::Thinking } else { role };
        out.push(Message::new(role, json::string(&segment["text"])));
    }
    out.push(Message::new(Role::Injected, json::string(&message["context"])));
    out.messages.extend(json::items(&message["tool_uses"]).iter().map(tool_call));
    for result in json::items(&message["tool_results"]) {
        out.push(tool_result(result["tool_use_id"].as_str(), result));
    }
}

fn tool_call(call: &Value) -> Message {
    // The form of `input` differs by version, whereas `raw_input` is always the JSON text.
    let mut input = json::said(&call["raw_input"]).map_or(call["input"].clone(), Value::from);
    sqlite::unpack(&mut input);
    Message::tool_call(json::string(&call["name"]), call["id"].as_str(), json::plain(&input))
}

fn tool_result(id: Option<&str>, result: &Value) -> Message {
    let content = &result["content"];
    let pieces = content.as_array().map_or(std::slice::from_ref(content), Vec::as_slice);
    let texts: Vec<_> =
        pieces.iter().filter_map(|piece| piece.as_str().or(piece["Text"].as_str())).collect();
    Message::tool_result(id, texts.join("\n"), result["is_error"] == true)
}

/// The thread's total. The figures for single requests miss most of them, and serve as a floor.
fn thread_tokens(thread: &Value) -> Tokens {
    let tokens = |usage: &Value| Tokens {
        input: json::count(&usage["input_tokens"]),
        output: json::count(&usage["output_tokens"]),
        cache_read: json::count(&usage["cache_read_input_tokens"]),
        cache_write: json::count(&usage["cache_creation_input_tokens"]),
        ..Tokens::default()
    };
    match (tokens(&thread["cumulative_token_usage"]), &thread["request_token_usage"]) {
        (total, _) if total.total() > 0 => total,
        (_, Value::Object(by_prompt)) => by_prompt.values().map(tokens).sum(),
        (_, list) => json::items(list).iter().map(tokens).sum(),
    }
}

#[cfg(test)]
mod tests {
    use keepwell_model::Role::{
        Assistant, Injected, Summary, Thinking, ToolCall, ToolResult, User,
    };
    use serde_json::json;

    use super::*;
    use crate::testing::{Found, Home};

    fn read(data_type: &str, data: &[u8]) -> Found {
        let home = Home::new();
        let schema =
            "CREATE TABLE threads (id, summary, updated_at, data_type, data, folder_paths)";
        let db = home.database(".local/share/zed/threads/threads.db", schema);
        let insert = "INSERT INTO threads VALUES ('t', '', '2026-03-01T09:00:00+00:00', ?, ?, ?)";
        db.execute(insert, (data_type, data, "/code/shop\n/code/docs")).unwrap();
        home.read(&Zed)
    }

    #[test]
    fn a_compressed_thread_is_read_with_its_total() {
        let mention = json!({"uri": {"File": {"abs_path": "/a.rs"}}, "content": "fn a() {}"});
        let call = json!({"id": "c", "name": "read_file", "raw_input": "{\"path\": \"a.rs\"}"});
        let thread = json!({
            "title": "Rounding",
            "messages": [
                {"User": {"content": [{"Text": "Fix "}, {"Mention": mention}]}},
                {"Agent": {
                    "content": [{"Thinking": {"text": "Hm."}}, {"Text": "Looking."}, {"ToolUse": call}],
                    "tool_results": {"c": {"is_error": true, "content": [{"Text": "gone"}]}},
                }},
                "Resume",
                {"Compaction": {"Summary": "It is gone."}},
            ],
            "cumulative_token_usage": {"input_tokens": 10, "cache_read_input_tokens": 90},
            "request_token_usage": {"m": {"input_tokens": 4}},
        });
        let found = read("zstd", &zstd::encode_all(thread.to_string().as_bytes(), 0).unwrap());
        assert_eq!(
            found.turns("t"),
            [
                (User, "Fix /a.rs"),
                (Injected, "fn a() {}"),
                (Thinking, "Hm."),
                (Assistant, "Looking."),
                (ToolCall, r#"{"path":"a.rs"}"#),
                (ToolResult, "gone"),
                (Summary, "It is gone."),
            ]
        );
        assert_eq!((found.tokens("t").input, found.tokens("t").cache_read), (10, 90));
        let header = &found.session("t").header;
        assert_eq!(header.cwd.as_deref(), Some("/code/shop"));
        assert_eq!(header.title.as_deref(), Some("Rounding"));
    }

    #[test]
    fn old_threads_are_read_with_a_floor_for_their_usage() {
        let thread = json!({
            "messages": [
                {"id": 0, "role": "user", "text": "Why?"},
                {"id": 1, "role": "assistant", "segments": [{"type": "text", "text": "Floats."}],
                 "tool_uses": [{"id": "c", "name": "now", "input": {}}],
                 "tool_results": [{"tool_use_id": "c", "content": "noon"}]},
            ],
            "request_token_usage": [{"output_tokens": 4}, {"output_tokens": 5}],
        });
        let found = read("json", thread.to_string().as_bytes());
        assert_eq!(
            found.turns("t"),
            [(User, "Why?"), (Assistant, "Floats."), (ToolCall, "{}"), (ToolResult, "noon")]
        );
        assert_eq!(found.tokens("t").output, 9);
    }

    #[test]
    fn a_thread_that_cannot_be_read_is_reported() {
        assert_eq!(read("brotli", b"").problems[0].0, SkipKind::SchemaChanged);
        assert_eq!(read("zstd", b"not zstd").problems[0].0, SkipKind::Unreadable);
        assert_eq!(read("json", b"{}").session("t").skipped[0].kind, SkipKind::SchemaChanged);
    }

    #[test]
    fn each_system_has_its_own_folder() {
        let mut machine = Machine::at("/h");
        for (os, root) in [
            (Os::Linux, "/h/.local/share/zed"),
            (Os::Mac, "/h/Library/Application Support/Zed"),
            (Os::Windows, "/h/AppData/Local/Zed"),
        ] {
            machine.os = os;
            assert_eq!(Zed.roots(&machine)[0], Path::new(root));
        }
    }
}
