//! Amp: a JSON file for each thread, rewritten whole.

use std::path::{Path, PathBuf};

use keepwell_model::{Message, Request, Role, SkipKind, Time, Tokens, Transcript};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::parser::Parser;
use crate::support::{anthropic, file, json};
use crate::{Checked, Editor, Format, Machine, Part, Resume, Scan, Source};

pub(crate) struct Amp;

impl Editor for Amp {
    fn id(&self) -> &'static str {
        "amp"
    }

    fn name(&self) -> &'static str {
        "Amp"
    }

    fn checked(&self) -> Checked {
        Checked::RealFiles
    }

    fn moved_by(&self) -> &'static [&'static str] {
        &["XDG_DATA_HOME"]
    }

    fn roots(&self, machine: &Machine) -> Vec<PathBuf> {
        vec![machine.data_dir().join("amp/threads")]
    }

    fn scan(&self, root: &Path, scan: &mut Scan<'_>) {
        for path in scan.expect(root, 1, |name| name.ends_with(".json")) {
            scan.add(Source::new(path, |path, _, sink| {
                sink.snapshot(Part::main(file::stem(path), Thread), None, &mut || file::text(path))
            }));
        }
    }

    fn formats(&self) -> Vec<Format> {
        vec![Format::of::<Thread>()]
    }

    fn resume(&self, native: &str, _: &str) -> Resume {
        Resume::unverified(&["amp", "threads", "continue", native])
    }
}

#[derive(Serialize, Deserialize)]
struct Thread;

impl Parser for Thread {
    const FORMAT: &'static str = "amp/thread";

    fn parse(&mut self, text: &str, out: &mut Transcript) {
        let Some(thread) = json::document::<Value>(text, out) else { return };
        let Some(messages) = thread["messages"].as_array() else {
            return out.skip(SkipKind::SchemaChanged, "a thread has no messages");
        };
        let tree = &thread["env"]["initial"]["trees"][0];
        let created = json::time(&thread["created"]);
        out.header.started = created;
        out.header.title = json::filled(&thread["title"]);
        out.header.parent = json::filled(&thread["mainThreadID"]);
        out.header.remote = json::filled(&tree["repository"]["url"]);
        out.header.saw_cwd(&file::from_uri(json::string(&tree["uri"])));
        let branch = json::string(&tree["repository"]["ref"]);
        out.header.saw_branch(branch.trim_start_matches("refs/heads/"));

        let mut at = created;
        for (position, message) in messages.iter().enumerate() {
            let usage = &message["usage"];
            let stamped = json::time(&usage["timestamp"]);
            at = stamped.or(json::time(&message["meta"]["sentAt"])).or(at);
            let (role, model) = match json::keyword(&message["role"]).as_str() {
                "user" => (Role::User, None),
                "assistant" => (Role::Assistant, usage["model"].as_str()),
                "info" => (Role::Injected, None),
                other => {
                    out.skip(SkipKind::Unknown, format!("message of {other}"));
                    continue;
                }
            };
            // Half an answer would be archived, and then replaced by the whole.
            if position + 1 == messages.len() && message["state"]["type"] == "streaming" {
                break;
            }
            for turn in json::items(&message["content"]).iter().flat_map(|block| turns(block, role))
            {
                out.push(turn.at(at).by(model));
            }
            let tokens = Tokens {
                input: json::count(&usage["inputTokens"]),
                output: json::count(&usage["outputTokens"]),
                cache_read: json::count(&usage["cacheReadInputTokens"]),
                cache_write: json::count(&usage["cacheCreationInputTokens"]),
                ..Tokens::default()
            };
            if tokens.total() > 0 {
                // A fork copies a request's time and place. Old threads record no time.
                let origin = if stamped.is_some() { &usage["timestamp"] } else { &thread["id"] };
                let key = format!("{}/{position}", json::plain(origin));
                let claim = at.max(created).map_or(0, Time::millis);
                out.charge([Request { claim, ..Request::new(key, at, model, tokens) }]);
            }
        }
    }
}

fn turns(block: &Value, role: Role) -> Vec<Message> {
    match json::string(&block["type"]) {
        "tool_result" => {
            let run = &block["run"];
            let status = json::string(&run["status"]);
            if matches!(status, "in-progress" | "queued" | "blocked-on-user") {
                return Vec::new();
            }
            let result = &run["result"];
            let texts =
                [&result["content"], &result["output"], &result["diff"], &run["error"]["message"]];
            let output = texts.into_iter().find(|text| text.is_string()).unwrap_or(result);
            let call = block["toolUseID"].as_str();
            vec![Message::tool_result(call, json::plain(output), status != "done")]
        }
        "summary" => {
            let summary = &block["summary"];
            vec![Message::new(
                Role::Summary,
                json::string(summary.get("summary").unwrap_or(summary)),
            )]
        }
        _ => anthropic::turns(&json!([block]), role, &[]),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::Home;

    fn thread(home: &Home, id: &str, created: &str, messages: &[Value]) {
        let tree = json!({"uri": "file:///my%20shop", "repository": {"ref": "refs/heads/fix"}});
        let thread = json!({"id": id, "created": created, "messages": messages,
            "env": {"initial": {"trees": [tree]}}});
        home.write(&format!(".local/share/amp/threads/{id}.json"), thread.to_string());
    }

    #[test]
    fn only_what_has_finished_is_read() {
        let home = Home::new();
        let messages = [
            json!({"role": "user", "content": [{"type": "text", "text": "look"}]}),
            json!({"role": "user", "content": [
                {"type": "tool_result", "toolUseID": "a", "run": {"status": "done", "result": {"content": "1: fn"}}},
                {"type": "tool_result", "toolUseID": "b", "run": {"status": "in-progress"}}]}),
            json!({"role": "assistant", "state": {"type": "streaming"}, "content": [{"type": "text", "text": "It"}]}),
        ];
        thread(&home, "T-1", "2026-03-01T01:00:00Z", &messages);
        let found = home.read(&Amp);
        assert_eq!(found.turns("T-1"), [(Role::User, "look"), (Role::ToolResult, "1: fn")]);
        assert_eq!(found.session("T-1").header.cwd.as_deref(), Some("/my shop"));
        assert_eq!(found.session("T-1").header.branches, ["fix"]);
    }

    #[test]
    fn a_copied_request_counts_for_the_older_thread() {
        let home = Home::new();
        let answer = [json!({"role": "assistant", "content": [],
            "usage": {"inputTokens": 3, "cacheReadInputTokens": 90, "timestamp": "2026-03-01T01:30:00Z"}})];
        thread(&home, "T-1", "2026-03-01T02:00:00Z", &answer);
        thread(&home, "T-2", "2026-03-01T01:00:00Z", &answer);
        let found = home.read(&Amp);
        assert_eq!((found.tokens("T-1").total(), found.tokens("T-2").total()), (0, 93));
    }

    #[test]
    fn a_thread_of_another_shape_is_reported() {
        let home = Home::new();
        home.write(".local/share/amp/threads/T-1.json", r#"{"turns": []}"#);
        assert_eq!(home.read(&Amp).session("T-1").skipped[0].kind, SkipKind::SchemaChanged);
    }
}
