//! Copilot for JetBrains: a folder for each conversation, with its log in numbered partitions.

use std::path::{Path, PathBuf};

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use keepwell_model::{Message, Role, SkipKind, Time, Transcript};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Event, tool_call, tool_result};
use crate::parser::Parser;
use crate::support::{file, json};
use crate::{Checked, Editor, Format, Machine, Os, Part, Scan, Source};

/// The folder of the plugin's other store, which holds serialised Java objects.
const OBJECT_STORE: &str = "github-copilot";

pub(crate) struct CopilotJetBrains;

impl Editor for CopilotJetBrains {
    fn id(&self) -> &'static str {
        "copilot-jetbrains"
    }

    fn name(&self) -> &'static str {
        "Copilot for JetBrains"
    }

    fn checked(&self) -> Checked {
        Checked::Description
    }

    fn roots(&self, machine: &Machine) -> Vec<PathBuf> {
        let settings = match machine.os {
            Os::Windows => machine.dir("LOCALAPPDATA", "AppData/Local"),
            Os::Linux | Os::Mac => machine.dir("XDG_CONFIG_HOME", ".config"),
        };
        vec![machine.home.join(".copilot/jb"), settings.join(OBJECT_STORE)]
    }

    fn scan(&self, root: &Path, scan: &mut Scan<'_>) {
        if file::name(root) == OBJECT_STORE {
            if scan.files(root, 4).iter().any(|path| file::name(path).ends_with("-nitrite.db")) {
                scan.skip(root, SkipKind::Unsupported, "chats in Nitrite databases");
            }
            return;
        }
        let mut partitions = scan.expect(root, 2, |name| number(Path::new(name)).is_some());
        partitions.sort_by(|a, b| (a.parent(), number(a)).cmp(&(b.parent(), number(b))));
        for conversation in partitions.chunk_by(|a, b| a.parent() == b.parent()) {
            let all = conversation.to_vec();
            let source = Source::new(conversation[0].clone(), move |first, _, sink| {
                let part = Part::main(file::ancestor_name(first, 1), Partitions);
                sink.snapshot(part, None, &mut || {
                    all.iter().map(|path| Ok(file::whole_lines(path)? + "\n")).collect()
                })
            });
            scan.add(source.watching(conversation[1..].iter().cloned()));
        }
    }

    fn formats(&self) -> Vec<Format> {
        vec![Format::of::<Partitions>()]
    }
}

fn number(partition: &Path) -> Option<u64> {
    file::name(partition).strip_prefix("partition-")?.strip_suffix(".jsonl")?.parse().ok()
}

/// A conversation's partitions, joined in order.
#[derive(Serialize, Deserialize)]
struct Partitions;

impl Parser for Partitions {
    const FORMAT: &'static str = "copilot-jetbrains/partitions";

    fn parse(&mut self, text: &str, out: &mut Transcript) {
        let mut model = None;
        // The thought and the text last read in this turn, which later iterations may repeat.
        let mut latest = [String::new(), String::new()];
        json::lines(text, out, |event: Event, out| {
            let (data, at) = (&event.data, time(&event.timestamp));
            match event.kind.as_str() {
                "partition.created" => {
                    out.header.started = out.header.started.or(time(&data["createdAt"]));
                }
                "user.message" => {
                    latest = Default::default();
                    out.push(Message::new(Role::User, json::string(&data["content"])).at(at));
                }
                "assistant.turn_start" => {
                    model = json::filled(&data["model"]).or(model.take());
                }
                "assistant.message" => {
                    let thought = json::string(&data["thinking"]["text"]).to_owned();
                    let said = [(Role::Thinking, thought), (Role::Assistant, answer(data))];
                    for ((role, text), latest) in said.into_iter().zip(&mut latest) {
                        if !text.is_empty() && text != *latest {
                            out.push(Message::new(role, &text).at(at).by(model.as_deref()));
                            *latest = text;
                        }
                    }
                }
                "tool.execution_start" => out.push(tool_call(data).at(at)),
                "tool.execution_complete" => out.push(tool_result(data).at(at)),
                "user.message_rendered" | "assistant.turn_end" => {}
                other => out.skip(SkipKind::Unknown, other),
            }
        });
    }
}

/// The text of an answer. In old logs, `content` is the whole exchange as JSON.
fn answer(data: &Value) -> String {
    let text = json::said(&data["text"]).unwrap_or(json::string(&data["content"]));
    match json::parse::<Vec<Value>>(text) {
        Ok(exchange) if exchange.iter().any(|entry| entry["role"].is_string()) => {
            let mut answers =
                exchange.iter().filter(|entry| json::keyword(&entry["role"]) == "assistant").rev();
            answers.find_map(|entry| json::said(&entry["content"])).unwrap_or_default().into()
        }
        _ => text.into(),
    }
}

/// A time in any usual form, or in the American one, which names no zone and is taken as UTC.
fn time(value: &Value) -> Option<Time> {
    json::time(value).or_else(|| {
        let local = DateTime::strptime("%m/%d/%Y %H:%M:%S", value.as_str()?).ok()?;
        TimeZone::UTC.to_timestamp(local).ok().map(Time::from)
    })
}

#[cfg(test)]
mod tests {
    use keepwell_model::Role::{Assistant, Thinking, ToolCall, ToolResult, User};
    use serde_json::json;

    use super::*;
    use crate::testing::Home;

    fn event(kind: &str, data: Value) -> Value {
        json!({"type": kind, "data": data, "timestamp": "03/01/2026 09:30:00"})
    }

    #[test]
    fn partitions_are_read_in_numeric_order() {
        let home = Home::new();
        let thought = json!({"text": "Hm."});
        let result = json!({"result": [{"type": "text", "value": "fn a() {}"}]});
        let exchange = json!([{"role": "assistant", "content": "Cents."}, {"role": "assistant"}]);
        home.write(".copilot/jb/c/partition-1.jsonl", "");
        home.write_lines(
            ".copilot/jb/c/partition-2.jsonl",
            &[
                event("user.message", json!({"content": "Why?"})),
                event("user.message_rendered", json!({"renderedMessage": "<context/>Why?"})),
                event("assistant.message", json!({"content": "", "thinking": thought})),
                event("tool.execution_start", json!({"toolName": "read_file", "arguments": {}})),
                event("tool.execution_complete", json!({"success": true, "result": result})),
                event("assistant.message", json!({"text": "Floats.", "thinking": thought})),
            ],
        );
        let old = event("assistant.message", json!({"content": exchange.to_string()}));
        home.write_lines(".copilot/jb/c/partition-10.jsonl", &[old]);

        let found = home.read(&CopilotJetBrains);
        assert_eq!(
            found.turns("c"),
            [
                (User, "Why?"),
                (Thinking, "Hm."),
                (ToolCall, "{}"),
                (ToolResult, "fn a() {}"),
                (Assistant, "Floats."),
                (Assistant, "Cents."),
            ]
        );
        assert_eq!(found.session("c").messages[0].at, "2026-03-01T09:30:00Z".parse().ok());
    }

    #[test]
    fn the_store_of_java_objects_is_reported() {
        let home = Home::new();
        home.write(".config/github-copilot/iu/chat-sessions/1/copilot-chat-nitrite.db", "H:2");
        assert_eq!(home.read(&CopilotJetBrains).problems[0].0, SkipKind::Unsupported);
    }
}
