//! The CLI's log of a session, and the description beside it.

use std::path::Path;

use keepwell_model::{Header, Message, Role, SkipKind, Time, Transcript};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::parser::Parser;
use crate::support::{facts, file, json};
use crate::{Machine, Part, Result, Scan, Sink, Source};

pub(super) fn scan(folder: &Path, scan: &mut Scan<'_>) {
    for path in scan.expect(folder, 1, |name| name.ends_with(".jsonl")) {
        let description = path.with_extension("json");
        scan.add(Source::new(path, read).watching([description]));
    }
}

fn read(path: &Path, _: &Machine, sink: &mut dyn Sink) -> Result<()> {
    let about = file::optional_json(&path.with_extension("json"));
    let model = json::filled(&about["session_state"]["rts_model_state"]["model_info"]["model_id"]);
    let cwd = json::filled(&about["cwd"]);
    sink.log(path, Part::main(file::stem(path), Log { cwd: cwd.clone(), model, at: None }))?;
    let header = Header {
        cwd,
        title: json::filled(&about["title"]),
        parent: json::filled(&about["parent_session_id"]),
        started: json::time(&about["created_at"]),
        updated: json::time(&about["updated_at"]),
        ..Header::default()
    };
    facts::send(sink, file::stem(path), "meta", header, Vec::new())
}

#[derive(Serialize, Deserialize)]
pub(super) struct Log {
    cwd: Option<String>,
    model: Option<String>,
    /// The time of the last prompt. Nothing else has one.
    at: Option<Time>,
}

impl Parser for Log {
    const FORMAT: &'static str = "kiro/cli";

    fn parse(&mut self, text: &str, out: &mut Transcript) {
        out.header.cwd.clone_from(&self.cwd);
        json::lines(text, out, |record: Value, out| {
            let data = &record["data"];
            self.at = json::time(&data["meta"]["timestamp"]).or(self.at);
            let (role, model) = match json::string(&record["kind"]) {
                "Prompt" => (Role::User, None),
                "AssistantMessage" => (Role::Assistant, self.model.as_deref()),
                "ToolResults" => (Role::Injected, None),
                "Compaction" => {
                    let summary = Message::new(Role::Summary, json::string(&data["summary"]));
                    return out.push(summary.at(self.at));
                }
                "" => return out.skip(SkipKind::SchemaChanged, "a record has no kind"),
                other => return out.skip(SkipKind::Unknown, other),
            };
            for item in json::items(&data["content"]) {
                let (data, id) = (&item["data"], item["data"]["toolUseId"].as_str());
                let turn = match json::string(&item["kind"]) {
                    "text" => Message::new(role, json::string(data)),
                    "thinking" => {
                        Message::new(Role::Thinking, json::string(data.get("text").unwrap_or(data)))
                    }
                    "toolUse" => Message::tool_call(
                        json::string(&data["name"]),
                        id,
                        json::plain(&data["input"]),
                    ),
                    "toolResult" => {
                        let parts = json::items(&data["content"]).iter();
                        let parts = parts.filter(|part| part["kind"] != "image");
                        let output: Vec<_> = parts.map(|part| json::plain(&part["data"])).collect();
                        Message::tool_result(id, output.join("\n"), data["status"] == "error")
                    }
                    "image" => continue,
                    other => {
                        out.skip(SkipKind::Unknown, format!("content of kind {other}"));
                        continue;
                    }
                };
                out.push(turn.at(self.at).by(model));
            }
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
    fn a_log_is_read_without_its_description_and_answers_take_the_prompts_time() {
        let mut home = Home::new();
        home.machine = home.machine.clone().with_var("KIRO_HOME", "~/k");
        let result = json!({"toolUseId": "c", "status": "error", "content": [{"kind": "json", "data": {"code": 1}}]});
        home.write_lines(
            "k/sessions/cli/a.jsonl",
            &[
                json!({"kind": "Prompt", "data": {"content": [{"kind": "text", "data": "run"}], "meta": {"timestamp": 1_780_000_000}}}),
                json!({"kind": "AssistantMessage", "data": {"content": [{"kind": "text", "data": ""},
                    {"kind": "toolUse", "data": {"toolUseId": "c", "name": "shell", "input": "false"}}]}}),
                json!({"kind": "ToolResults", "data": {"content": [{"kind": "toolResult", "data": result}]}}),
                json!({"role": "user"}),
            ],
        );
        let found = home.read(&Kiro);
        assert_eq!(
            found.turns("a"),
            [(Role::User, "run"), (Role::ToolCall, "false"), (Role::ToolResult, r#"{"code":1}"#)]
        );
        assert_eq!(found.session("a").messages[2].at, Time::from_seconds(1_780_000_000));
        assert_eq!(found.session("a").skipped[0].kind, SkipKind::SchemaChanged);
    }
}
