//! Pi and its fork Oh My Pi: an append-only log for each session.

use std::io::{BufRead, Read};
use std::path::{Path, PathBuf};

use keepwell_model::{Message, Request, Tokens, Transcript};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::parser::Parser;
use crate::support::entries::{self, Entries};
use crate::support::{file, json};
use crate::{
    Attachment, Checked, Editor, Format, IdScope, Machine, Part, Resume, Scan, Source, attachment,
    open_log,
};

pub(crate) struct Pi;

impl Editor for Pi {
    fn id(&self) -> &'static str {
        "pi"
    }

    fn name(&self) -> &'static str {
        "Pi"
    }

    fn checked(&self) -> Checked {
        Checked::RealFiles
    }

    fn moved_by(&self) -> &'static [&'static str] {
        &["PI_CODING_AGENT_DIR", "PI_CODING_AGENT_SESSION_DIR"]
    }

    fn roots(&self, machine: &Machine) -> Vec<PathBuf> {
        let usual = || machine.dir("PI_CODING_AGENT_DIR", ".pi/agent").join("sessions");
        let sessions = machine.path_var("PI_CODING_AGENT_SESSION_DIR").unwrap_or_else(usual);
        vec![sessions, machine.home.join(".omp/agent/sessions")]
    }

    fn scan(&self, root: &Path, scan: &mut Scan<'_>) {
        for path in scan.expect(root, 3, |name| name.ends_with(".jsonl")) {
            scan.add(Source::new(path, |path, _, sink| {
                // A subagent's log is in a folder that is named like its parent's file.
                let folder = file::ancestor_name(path, 1);
                let nested = folder.contains("Z_") && !folder.starts_with('-');
                let parent = nested.then(|| entries::session_in(folder));
                let native =
                    header_id(path).unwrap_or_else(|| entries::session_in(file::name(path)));
                sink.log(path, Part::main(native, Log { parent, entries: Entries::default() }))
            }));
        }
    }

    fn id_scope(&self, native: &str, _: &str) -> IdScope {
        IdScope::Parent.unless_random(native)
    }

    fn attachments(&self, turn: &Message, _: &Path) -> Vec<Attachment> {
        Vec::from_iter(attachment::temporary(turn, "Full output:", "pi-bash-"))
    }

    fn formats(&self) -> Vec<Format> {
        vec![Format::of::<Log>()]
    }

    fn resume(&self, native: &str, _: &str) -> Resume {
        Resume::unverified(&["pi", "--session", native])
    }
}

/// The id in a log's header. Its name will not do, since the user may have chosen that.
fn header_id(path: &Path) -> Option<String> {
    let lines = open_log(path).ok()?.take(64 * 1024).lines().map_while(Result::ok);
    let mut entries = lines.filter_map(|line| json::parse::<Value>(&line).ok()).take(2);
    json::filled(&entries.find(|entry| entry["type"] == "session")?["id"])
}

#[derive(Serialize, Deserialize)]
struct Log {
    parent: Option<String>,
    entries: Entries,
}

impl Parser for Log {
    const FORMAT: &'static str = "pi/log";
    const KNOWS_SPEAKERS: bool = true;

    fn parse(&mut self, text: &str, out: &mut Transcript) {
        out.header.parent.clone_from(&self.parent);
        json::lines(text, out, |entry: Value, out| {
            let (model, usage) = (entry["message"]["model"].as_str(), &entry["message"]["usage"]);
            self.entries.read(&entry, model, out);
            let tokens = Tokens {
                input: json::count(&usage["input"]),
                output: json::count(&usage["output"]),
                cache_read: json::count(&usage["cacheRead"]),
                cache_write: json::count(&usage["cacheWrite"]),
                ..Tokens::default()
            };
            if tokens.total() > 0 {
                let reported_usd = usage["cost"]["total"].as_f64();
                let request = self.entries.request(&entry, model, tokens);
                out.charge([Request { reported_usd, ..request }]);
            }
        });
    }
}

#[cfg(test)]
mod tests {
    use keepwell_model::{Role, SkipKind};
    use serde_json::json;

    use super::*;
    use crate::testing::Home;

    fn header(id: &str, hour: u8) -> Value {
        let time = format!("2026-03-01T{hour:02}:00:00Z");
        json!({"type": "session", "version": 3, "id": id, "timestamp": time, "cwd": "/shop"})
    }

    fn answer(id: &str, hour: u8, input: u64) -> Value {
        json!({"type": "message", "id": id, "timestamp": format!("2026-03-01T{hour:02}:30:00Z"),
            "message": {"role": "assistant", "model": "gpt-5", "content": [{"type": "text", "text": id}],
                "usage": {"input": input, "output": 1, "cacheRead": 7, "cost": {"total": 0.5}}}})
    }

    #[test]
    fn every_kind_of_entry_is_read() {
        let home = Home::new();
        let said = |message| json!({"type": "message", "message": message});
        home.write_lines(
            ".pi/agent/sessions/--shop--/mine.jsonl",
            &[
                header("a", 1),
                json!({"type": "model_change", "modelId": "gpt-5"}),
                said(json!({"role": "user", "content": "why?"})),
                said(json!({"role": "assistant", "content": [{"type": "thinking", "thinking": "hm"},
                    {"type": "toolCall", "id": "c", "name": "read", "arguments": {"path": "a.rs"}}]})),
                said(json!({"role": "toolResult", "toolCallId": "c", "isError": true,
                    "content": [{"type": "text", "text": "gone"}]})),
                said(json!({"role": "bashExecution", "command": "ls", "output": "b.rs"})),
                json!({"type": "compaction", "summary": "a.rs is gone"}),
                json!({"type": "session_info", "name": "Lost file"}),
                json!({"type": "hologram"}),
            ],
        );
        let found = home.read(&Pi);
        assert_eq!(
            found.turns("a"),
            [
                (Role::User, "why?"),
                (Role::Thinking, "hm"),
                (Role::ToolCall, r#"{"path":"a.rs"}"#),
                (Role::ToolResult, "gone"),
                (Role::ToolCall, r#"{"command":"ls"}"#),
                (Role::ToolResult, "b.rs"),
                (Role::Summary, "a.rs is gone"),
            ]
        );
        let session = found.session("a");
        assert_eq!(session.header.title.as_deref(), Some("Lost file"));
        assert_eq!(session.header.cwd.as_deref(), Some("/shop"));
        assert_eq!(
            session.skipped.iter().map(|skip| &skip.detail).collect::<Vec<_>>(),
            ["hologram"]
        );
    }

    #[test]
    fn a_fork_that_is_read_first_pays_only_for_what_it_added() {
        let home = Home::new();
        let mut fork = header("fork", 2);
        fork["parentSession"] = "/x/2026-03-01T01-00-00-000Z_a.jsonl".into();
        let copied = answer("1", 1, 1000);
        home.write_lines(
            ".pi/agent/sessions/-/1.jsonl",
            &[fork, copied.clone(), answer("2", 2, 200)],
        );
        home.write_lines(".pi/agent/sessions/-/2.jsonl", &[header("a", 1), copied]);
        let found = home.read(&Pi);
        assert_eq!((found.tokens("a").input, found.tokens("fork").input), (1000, 200));
        assert_eq!(found.session("fork").header.forked_from.as_deref(), Some("a"));
        assert_eq!(found.session("a").requests[0].reported_usd, Some(0.5));
    }

    #[test]
    fn a_store_of_another_kind_is_reported() {
        let home = Home::new();
        home.write(".pi/agent/sessions/sessions.db", "");
        assert_eq!(home.read(&Pi).problems[0].0, SkipKind::SchemaChanged);
    }
}
