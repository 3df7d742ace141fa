//! The IDE's present store: a folder for each session, with a log and a description.

use std::path::Path;

use keepwell_model::{Header, Message, Role, SkipKind, Transcript};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::parser::Parser;
use crate::support::{anthropic, facts, file, json};
use crate::{Machine, Part, Result, Scan, Sink, Source};

const DESCRIPTION: &str = "session.json";

/// Records that hold nothing anyone said.
const BOOKKEEPING: &[&str] = &[
    "session_event",
    "session_metadata",
    "session_start",
    "turn_end",
    "turn_start",
    "usage_summary",
];

pub(super) fn scan(workspace: &Path, scan: &mut Scan<'_>) {
    for folder in scan.subfolders(workspace) {
        if file::name(&folder).starts_with("sess_")
            && let Some(path) = scan.file(&folder, "messages.jsonl")
        {
            scan.add(Source::new(path, read).watching([folder.join(DESCRIPTION)]));
        }
    }
}

fn read(path: &Path, _: &Machine, sink: &mut dyn Sink) -> Result<()> {
    let native = file::ancestor_name(path, 1);
    let about = file::optional_json(&path.with_file_name(DESCRIPTION));
    let cwd = json::filled(&about["workspacePaths"][0]);
    sink.log(
        path,
        Part::main(native, Log { cwd: cwd.clone(), model: json::filled(&about["modelId"]) }),
    )?;
    let header = Header { cwd, title: json::filled(&about["title"]), ..Header::default() };
    facts::send(sink, native, "meta", header, Vec::new())
}

#[derive(Serialize, Deserialize)]
pub(super) struct Log {
    cwd: Option<String>,
    model: Option<String>,
}

impl Parser for Log {
    const FORMAT: &'static str = "kiro/ide";

    fn parse(&mut self, text: &str, out: &mut Transcript) {
        out.header.cwd.clone_from(&self.cwd);
        json::lines(text, out, |record: Value, out| {
            let payload = &record["payload"];
            let (content, call) =
                (anthropic::text(&payload["content"]), payload["toolCallId"].as_str());
            let turn = match json::keyword(&payload["type"]).as_str() {
                "user" => Message::new(Role::User, content),
                "assistant" => {
                    let thinking = payload["operationType"] == "Reasoning";
                    let role = if thinking { Role::Thinking } else { Role::Assistant };
                    Message::new(role, content).by(self.model.as_deref())
                }
                "tool_call" => {
                    let name = payload.get("toolName").unwrap_or(&payload["name"]);
                    let input = payload.get("args").unwrap_or(payload);
                    Message::tool_call(json::string(name), call, json::plain(input))
                }
                "tool_result" => Message::tool_result(call, content, payload["success"] == false),
                "" => return out.skip(SkipKind::SchemaChanged, "a record has no payload"),
                kind if BOOKKEEPING.contains(&kind) => return,
                kind => return out.skip(SkipKind::Unknown, kind),
            };
            out.push(turn.at(json::time(&record["timestamp"])));
        });
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::kiro::Kiro;
    use crate::testing::Home;

    #[test]
    fn a_session_is_read_with_its_folder() {
        let home = Home::new();
        home.write(".kiro/sessions/0af3/sess_a/session.json", r#"{"workspacePaths": ["/shop"]}"#);
        let records = [
            json!({"type": "user", "content": "look"}),
            json!({"type": "turn_start"}),
            json!({"type": "tool_call", "toolName": "ls", "args": {"path": "."}}),
            json!({"type": "tool_result", "content": "a.rs"}),
            json!({"type": "assistant", "content": "One file."}),
        ];
        home.write_lines(
            ".kiro/sessions/0af3/sess_a/messages.jsonl",
            &records.map(|it| json!({"payload": it})),
        );
        let found = home.read(&Kiro);
        let roles: Vec<_> = found.turns("sess_a").into_iter().map(|(role, _)| role).collect();
        assert_eq!(roles, [Role::User, Role::ToolCall, Role::ToolResult, Role::Assistant]);
        assert_eq!(found.session("sess_a").header.cwd.as_deref(), Some("/shop"));
        assert_eq!(found.session("sess_a").skipped, []);
    }
}
