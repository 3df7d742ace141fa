//! The steps of a conversation, one on each line.

use keepwell_model::{Message, Role, SkipKind, Transcript};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::parser::Parser;
use crate::support::{json, sqlite, tags};

const REQUEST: &str = "USER_REQUEST";

#[derive(Serialize, Deserialize)]
pub(super) struct Steps {
    pub(super) cwd: Option<String>,
    pub(super) parent: Option<String>,
    /// Whether each argument of a tool is JSON within a string, as in the shortened transcript.
    pub(super) encoded: bool,
}

impl Parser for Steps {
    const FORMAT: &'static str = "antigravity/steps";

    fn parse(&mut self, text: &str, out: &mut Transcript) {
        json::lines(text, out, |step: Value, out| {
            let content = json::string(&step["content"]);
            let turns = match (json::string(&step["source"]), json::string(&step["type"])) {
                (_, "") => return out.skip(SkipKind::SchemaChanged, "a step has no type"),
                (_, "USER_INPUT") => match tags::inside(content, REQUEST) {
                    Some(typed) => {
                        let [around, _] = tags::split_prompt(content, &[REQUEST]);
                        vec![
                            Message::new(Role::User, typed),
                            Message::new(Role::Injected, around.text),
                        ]
                    }
                    None => vec![Message::new(Role::User, content)],
                },
                (_, "PLANNER_RESPONSE") => self.answer(&step),
                ("MODEL", _) => {
                    vec![Message::tool_result(
                        step["call_id"].as_str(),
                        content,
                        step["status"] == "ERROR",
                    )]
                }
                (_, kind) => {
                    // A subagent's conversation opens with a message from its parent.
                    if kind == "SYSTEM_MESSAGE" && step["step_index"] == 0 && self.parent.is_none()
                    {
                        self.parent = sender(content).map(Into::into);
                    }
                    vec![Message::new(Role::Injected, content)]
                }
            };
            let at = json::time(&step["created_at"]);
            turns.into_iter().for_each(|turn| out.push(turn.at(at)));
        });
        out.header.cwd.clone_from(&self.cwd);
        out.header.parent.clone_from(&self.parent);
    }
}

impl Steps {
    fn answer(&mut self, step: &Value) -> Vec<Message> {
        let mut turns = vec![
            Message::new(Role::Thinking, json::string(&step["thinking"])),
            Message::new(Role::Assistant, json::string(&step["content"])),
        ];
        for call in json::items(&step["tool_calls"]) {
            let mut arguments = call["args"].clone();
            if let (true, Value::Object(arguments)) = (self.encoded, &mut arguments) {
                arguments.values_mut().for_each(sqlite::unpack);
            }
            // Where nothing else names the folder, the first command's is the best guess.
            self.cwd = self.cwd.take().or_else(|| json::filled(&arguments["Cwd"]));
            let (name, id) = (json::string(&call["name"]), call["call_id"].as_str());
            turns.push(Message::tool_call(name, id, json::plain(&arguments)));
        }
        turns
    }
}

fn sender(message: &str) -> Option<&str> {
    const ID_LENGTH: usize = 36;
    let id = message.split_once("sender=")?.1.get(..ID_LENGTH)?;
    id.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-').then_some(id)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::antigravity::Antigravity;
    use crate::testing::Home;

    const ROOT: &str = ".gemini/antigravity-cli";

    fn write(home: &Home, id: &str, name: &str, steps: &[Value]) {
        home.write_lines(&format!("{ROOT}/brain/{id}/.system_generated/logs/{name}.jsonl"), steps);
    }

    #[test]
    fn both_transcripts_give_the_same_turns() {
        let home = Home::new();
        let steps = |path| {
            [
                json!({"type": "USER_INPUT", "content": "<USER_REQUEST>\nlook\n</USER_REQUEST>\n<TIME>9</TIME>"}),
                json!({"source": "MODEL", "type": "PLANNER_RESPONSE", "thinking": "hm",
                    "tool_calls": [{"name": "view_file", "args": {"AbsolutePath": path}}]}),
                json!({"source": "MODEL", "type": "VIEW_FILE", "content": "fn"}),
            ]
        };
        write(&home, "short", "transcript", &steps("\"/a.rs\""));
        write(&home, "full", "transcript", &[]);
        write(&home, "full", "transcript_full", &steps("/a.rs"));
        home.write_lines(
            &format!("{ROOT}/history.jsonl"),
            &[json!({"conversationId": "full", "workspace": "/shop"})],
        );
        let found = home.read(&Antigravity);
        let expected = [
            (Role::User, "look"),
            (Role::Injected, "<TIME>9</TIME>"),
            (Role::Thinking, "hm"),
            (Role::ToolCall, r#"{"AbsolutePath":"/a.rs"}"#),
            (Role::ToolResult, "fn"),
        ];
        assert_eq!(found.turns("short"), expected);
        assert_eq!(found.turns("full"), expected);
        assert_eq!(found.session("full").header.cwd.as_deref(), Some("/shop"));
    }

    #[test]
    fn a_subagent_names_its_parent() {
        let (home, parent) = (Home::new(), "11111111-2222-4333-8444-555555555555");
        let task = format!("[Message] sender={parent} content=look");
        write(
            &home,
            "a",
            "transcript",
            &[json!({"step_index": 0, "type": "SYSTEM_MESSAGE", "content": task})],
        );
        assert_eq!(home.read(&Antigravity).session("a").header.parent.as_deref(), Some(parent));
    }

    #[test]
    fn only_an_encrypted_conversation_without_a_transcript_is_reported() {
        let home = Home::new();
        write(&home, "a", "transcript", &[]);
        home.write(&format!("{ROOT}/conversations/a.pb"), "?");
        home.write(&format!("{ROOT}/conversations/b.pb"), "?");
        let kinds: Vec<_> =
            home.read(&Antigravity).problems.into_iter().map(|(kind, _)| kind).collect();
        assert_eq!(kinds, [SkipKind::Unsupported]);
    }
}
