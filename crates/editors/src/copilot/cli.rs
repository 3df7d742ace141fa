//! Where Copilot CLI keeps its sessions, and the files that are not logs of events.

use std::path::{Path, PathBuf};

use keepwell_model::{Fidelity, Header, Message, Role, SkipKind, Transcript};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::events::Events;
use crate::parser::Parser;
use crate::support::facts::{self, Facts};
use crate::support::{chat, file, json};
use crate::{
    Attachment, Checked, Editor, Format, Machine, Part, Result, Resume, Scan, Sink, Source,
    attachment,
};

const WORKSPACE: &str = "workspace.yaml";

pub(crate) struct CopilotCli;

impl Editor for CopilotCli {
    fn id(&self) -> &'static str {
        "copilot-cli"
    }

    fn name(&self) -> &'static str {
        "Copilot CLI"
    }

    fn checked(&self) -> Checked {
        Checked::RealFiles
    }

    fn moved_by(&self) -> &'static [&'static str] {
        &["COPILOT_HOME"]
    }

    fn roots(&self, machine: &Machine) -> Vec<PathBuf> {
        vec![machine.dir("COPILOT_HOME", ".copilot")]
    }

    fn scan(&self, root: &Path, scan: &mut Scan<'_>) {
        let state = root.join("session-state");
        for path in scan.expect(&state, 2, |name| name.ends_with(".jsonl") || name == WORKSPACE) {
            let name = file::name(&path);
            if path.parent() == Some(&state) {
                let Some(id) = name.strip_suffix(".jsonl").map(String::from) else { continue };
                // A later version moves the session into a folder, and may leave this behind.
                let source = Source::new(path, move |path, _, sink| {
                    sink.log(path, Part::main(&id, Events::default()))
                });
                scan.add(source.holding(Fidelity::Secondary));
            } else if name == "events.jsonl" {
                scan.add(Source::new(path, read_events));
            } else if name == WORKSPACE {
                scan.add(Source::new(path, read_workspace).holding(Fidelity::Annotation));
            }
        }
        for path in scan.files(&root.join("history-session-state"), 1) {
            if file::name(&path).ends_with(".json") {
                scan.add(Source::new(path, read_history).holding(Fidelity::Secondary));
            }
        }
    }

    fn attachments(&self, turn: &Message, _: &Path) -> Vec<Attachment> {
        Vec::from_iter(attachment::temporary(turn, "Saved to:", "copilot-tool-output"))
    }

    fn formats(&self) -> Vec<Format> {
        vec![Format::of::<Events>(), Format::of::<Facts>(), Format::of::<History>()]
    }

    fn resume(&self, native: &str, _: &str) -> Resume {
        Resume::verified(&["copilot", &format!("--resume={native}")])
    }
}

fn read_events(path: &Path, _: &Machine, sink: &mut dyn Sink) -> Result<()> {
    // Early logs do not name their folder.
    let workspace = file::text(&path.with_file_name(WORKSPACE)).unwrap_or_default();
    sink.log(path, Part::main(file::ancestor_name(path, 1), Events::at(scalar(&workspace, "cwd"))))
}

fn read_workspace(path: &Path, _: &Machine, sink: &mut dyn Sink) -> Result<()> {
    let yaml = file::text(path)?;
    let title = scalar(&yaml, "name").or_else(|| scalar(&yaml, "summary"));
    let header = Header { cwd: scalar(&yaml, "cwd"), title, ..Header::default() };
    facts::send(sink, file::ancestor_name(path, 1), "workspace", header, Vec::new())
}

fn read_history(path: &Path, _: &Machine, sink: &mut dyn Sink) -> Result<()> {
    let text = file::text(path)?;
    let session: Value = json::parse(&text)?;
    let id = json::said(&session["sessionId"]);
    let id = id.unwrap_or(file::stem(path));
    sink.snapshot(Part::main(id, History), None, &mut || Ok(text.clone()))
}

/// The value of a key in a flat YAML mapping, on one line.
fn scalar(yaml: &str, key: &str) -> Option<String> {
    let mut lines = yaml.lines();
    let first = lines.find_map(|line| line.strip_prefix(key)?.strip_prefix(':'))?.trim();
    let rest = lines.take_while(|line| line.is_empty() || line.starts_with(' ')).map(str::trim);
    let opens_block = first.starts_with(['|', '>']);
    let pieces = [first].into_iter().filter(|_| !opens_block).chain(rest);
    let value = pieces.filter(|piece| !piece.is_empty()).collect::<Vec<_>>().join(" ");
    let value = match value.strip_prefix('\'').and_then(|value| value.strip_suffix('\'')) {
        Some(quoted) => quoted.replace("''", "'"),
        None => json::parse(&value).unwrap_or(value),
    };
    Some(value).filter(|value| !value.is_empty())
}

/// A session of the first versions: one document, with no usage.
#[derive(Serialize, Deserialize)]
struct History;

impl Parser for History {
    const FORMAT: &'static str = "copilot-cli/history";

    fn parse(&mut self, text: &str, out: &mut Transcript) {
        let Some(session) = json::document::<Value>(text, out) else { return };
        let Some(messages) = session["chatMessages"].as_array() else {
            return out.skip(SkipKind::SchemaChanged, "a session has no chatMessages");
        };
        out.header = Header { started: json::time(&session["startTime"]), ..Header::default() };
        let prompt = |text: &str| vec![Message::new(Role::User, text)];
        for turn in messages.iter().flat_map(|message| chat::turns(message, prompt)) {
            out.push(turn);
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::testing::Home;

    #[test]
    fn yaml_is_read_in_every_quoting() {
        for value in ["it's: here", "'it''s: here'", r#""it's: here""#, "|-\n  it's:\n\n  here"] {
            let yaml = format!("name_count: 1\r\nname: {value}\r\ncwd: /a\r\n");
            assert_eq!(scalar(&yaml, "name").as_deref(), Some("it's: here"), "{value}");
        }
    }

    #[test]
    fn every_generation_is_found() {
        let home = Home::new();
        let prompt = [json!({"type": "user.message", "data": {"content": "Why?"}})];
        home.write_lines(".copilot/session-state/new/events.jsonl", &prompt);
        home.write(".copilot/session-state/new/workspace.yaml", "cwd: /code/shop\nsummary: Cents");
        home.write(".copilot/session-state/unused/workspace.yaml", "cwd: /code/shop");
        home.write_lines(".copilot/session-state/flat.jsonl", &prompt);
        let call = json!({"id": "c", "function": {"name": "bash", "arguments": "{}"}});
        let messages = json!([
            {"role": "system", "content": "You are"},
            {"role": "assistant", "content": null, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "c", "content": "ok"},
        ]);
        let history = json!({"sessionId": "first", "chatMessages": messages});
        home.write(".copilot/history-session-state/session_first_1.json", history.to_string());

        let found = home.read(&CopilotCli);
        assert_eq!(found.ids(), ["first", "flat", "new"]);
        assert_eq!(found.turns("first"), [(Role::ToolCall, "{}"), (Role::ToolResult, "ok")]);
        assert_eq!(found.session("new").header.cwd.as_deref(), Some("/code/shop"));
        let workspace = &found.strands[&("new".into(), "workspace".into())];
        assert_eq!(workspace.header.title.as_deref(), Some("Cents"));
    }
}
