//! The steps of a conversation, one on each line.
//!
//! The hook writes `{"type": "run_command", "run_command": {…}}`. The app answers with the same
//! step as `{"type": "CORTEX_STEP_TYPE_RUN_COMMAND", "runCommand": {…}}`.

use keepwell_model::{Message, Role, SkipKind, Time, Transcript};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::parser::Parser;
use crate::support::{anthropic, file, json};

/// The fields of a tool's step that hold its output rather than its input.
const OUTPUT: &[&str] =
    &["output", "content", "result", "results", "combinedOutput", "resultString", "rawOutput"];

/// The fields of a tool's step that name a file by its URI.
const URIS: &[&str] = &["path", "absolutePathUri"];

/// Steps in which the app keeps house.
const SCAFFOLDING: &[&str] = &[
    "checkpoint",
    "conversation_history",
    "ephemeral_message",
    "memory",
    "retrieve_memory",
    "suggested_responses",
];

#[derive(Serialize, Deserialize)]
pub(super) struct Steps {
    pub(super) cwd: Option<String>,
    /// When the file was written. The hook's steps have no time.
    pub(super) written: Option<Time>,
}

impl Parser for Steps {
    const FORMAT: &'static str = "devin/steps";

    fn parse(&mut self, text: &str, out: &mut Transcript) {
        out.header.cwd.clone_from(&self.cwd);
        out.header.updated = self.written;
        json::lines(text, out, |step: Value, out| {
            let kind =
                json::string(&step["type"]).trim_start_matches("CORTEX_STEP_TYPE_").to_lowercase();
            let payload = field(&step, &kind);
            let about = &step["metadata"];
            let turns = match &*kind {
                "" => return out.skip(SkipKind::SchemaChanged, "a step has no type"),
                "user_input" => {
                    let typed = json::filled(field(payload, "user_response"));
                    let typed = typed.unwrap_or_else(|| anthropic::text(&payload["items"]));
                    vec![Message::new(Role::User, typed)]
                }
                // Its calls are left out, since each has a step of its own.
                "planner_response" => {
                    let answers = [field(payload, "modified_response"), &payload["response"]];
                    let answer = answers.into_iter().find_map(json::filled).unwrap_or_default();
                    let model =
                        about["generatorModelUid"].as_str().or(about["generatorModel"].as_str());
                    vec![
                        Message::new(Role::Thinking, json::string(&payload["thinking"])).by(model),
                        Message::new(Role::Assistant, answer).by(model),
                    ]
                }
                kind if SCAFFOLDING.contains(&kind) => return,
                kind => {
                    // The hook names no folder, so the first command's is the best guess.
                    out.header.saw_cwd(json::string(&payload["cwd"]));
                    let failed = json::string(&step["status"]).to_lowercase().ends_with("error");
                    tool(kind, payload, failed)
                }
            };
            let at = json::time(&about["createdAt"]);
            turns.into_iter().for_each(|turn| out.push(turn.at(at)));
        });
    }
}

/// The field whose name is `snake_case` in that spelling or in camel case.
fn field<'a>(object: &'a Value, snake_case: &str) -> &'a Value {
    let letters = |name: &str| name.replace('_', "").to_lowercase();
    let mut fields = object.as_object().into_iter().flatten();
    fields
        .find(|(name, _)| letters(name) == letters(snake_case))
        .map_or(&Value::Null, |(_, value)| value)
}

/// A tool's step, parted into its input and its output.
fn tool(kind: &str, payload: &Value, failed: bool) -> Vec<Message> {
    let (mut input, mut output) = (Map::new(), Vec::new());
    for (name, value) in payload.as_object().into_iter().flatten() {
        match value.as_str() {
            _ if OUTPUT.contains(&&**name) => {
                output.push(json::plain(value.get("full").unwrap_or(value)))
            }
            Some(uri) if URIS.contains(&&**name) => {
                drop(input.insert("path".into(), file::from_uri(uri).into()))
            }
            _ => drop(input.insert(name.clone(), value.clone())),
        }
    }
    if let Some(uri) = payload["actionResult"]["edit"]["absoluteUri"].as_str() {
        input.insert("path".into(), file::from_uri(uri).into());
    }
    let failed = failed || json::count(field(payload, "exit_code")) != 0;
    // Whether a tool changes its file is told from its name.
    let name = if kind == "code_action" { "edit" } else { kind };
    vec![
        Message::tool_call(name, None, Value::Object(input).to_string()),
        Message::tool_result(None, output.join("\n"), failed),
    ]
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::devin::Devin;
    use crate::testing::Home;

    #[test]
    fn the_hooks_transcript_is_read_and_what_it_leaves_out_is_reported() {
        let home = Home::new();
        let step = |kind: &str, payload| json!({"type": kind, "status": "done", kind: payload});
        home.write_lines(
            ".windsurf/transcripts/a.jsonl",
            &[
                step("user_input", json!({"user_response": "build"})),
                step(
                    "run_command",
                    json!({"command": "make", "cwd": "/shop", "exit_code": 2, "output": "no"}),
                ),
                step("code_action", json!({"path": "file:///shop/a%20b.c", "new_content": "int"})),
                step("planner_response", json!({"response": "Built."})),
            ],
        );
        home.write(".codeium/windsurf/cascade/a.pb", "?");
        home.write(".codeium/windsurf/cascade/b.pb", "?");
        let found = home.read(&Devin::Stable);
        let session = found.session("a");
        let [prompt, _, ran, edit, _, answer] = &session.messages[..] else {
            panic!("{session:#?}")
        };
        assert_eq!((&*prompt.text, &*ran.text, &*answer.text), ("build", "no", "Built."));
        assert!(ran.tool.as_ref().unwrap().failed);
        assert_eq!((&*edit.touches()[0].path, edit.touches()[0].changed), ("/shop/a b.c", true));
        assert_eq!(session.header.cwd.as_deref(), Some("/shop"));
        assert_eq!(
            found.problems.iter().map(|(kind, _)| *kind).collect::<Vec<_>>(),
            [SkipKind::Unsupported]
        );
        assert!(home.read(&Devin::Next).strands.is_empty());
    }
}
