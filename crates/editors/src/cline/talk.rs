//! The conversation as Cline and Roo send it to the model.
//!
//! It is in Anthropic's shape, but the extension speaks in the user's name and wraps what the user
//! really typed in tags. For models without native tools, calls are XML within the answer.

use keepwell_model::{Message, Role};
use serde_json::{Map, Value};

use crate::support::{anthropic, json, tags};

/// The tags around what the user typed.
const TYPED: &[&str] = &["task", "user_message", "user_input", "feedback", "answer"];

/// How the extension begins a text that goes on to quote the user.
const QUOTING: &[&str] = &["The user ", "[TASK RESUMPTION]", "New instructions", "New message"];

/// The tools with which the model addresses the user, and the argument that holds its words.
const SPEAKING: &[(&str, &str)] = &[
    ("attempt_completion", "result"),
    ("ask_followup_question", "question"),
    ("plan_mode_respond", "response"),
    ("act_mode_respond", "response"),
];

/// The other tools that are called in XML.
const TOOLS: &[&str] = &[
    "access_mcp_resource",
    "apply_diff",
    "browser_action",
    "codebase_search",
    "execute_command",
    "insert_content",
    "list_code_definition_names",
    "list_files",
    "new_task",
    "read_file",
    "replace_in_file",
    "search_and_replace",
    "search_files",
    "switch_mode",
    "update_todo_list",
    "use_mcp_tool",
    "web_fetch",
    "write_to_file",
];

/// Reads one conversation's messages, in order.
#[derive(Default)]
pub(super) struct Talk {
    /// Whether prompts have been seen in tags, so that text outside them is the extension's.
    tagged: bool,
}

impl Talk {
    /// The turns of a message, unless its role is unknown.
    pub(super) fn turns(&mut self, message: &Value) -> Option<Vec<Message>> {
        let content = &message["content"];
        if message["isSummary"] == true {
            return Some(vec![Message::new(Role::Summary, anthropic::text(content))]);
        }
        match json::keyword(&message["role"]).as_str() {
            "user" => Some(self.sent(content)),
            "assistant" => {
                let turns = anthropic::turns(content, Role::Assistant, &[]);
                Some(turns.into_iter().flat_map(answered).collect())
            }
            _ => None,
        }
    }

    fn sent(&mut self, content: &Value) -> Vec<Message> {
        let mut turns: Vec<Message> = Vec::new();
        // Whether the last block only announced a result, which this one holds.
        let mut announced = false;
        for mut turn in anthropic::turns(content, Role::Injected, &[]) {
            if turn.role == Role::Injected {
                if let Some(result) = after_announcement(&turn.text) {
                    announced = result.is_empty();
                    if announced {
                        continue;
                    }
                    turn = Message::tool_result(None, result, false);
                } else if std::mem::take(&mut announced) {
                    turn = Message::tool_result(None, turn.text, false);
                }
            }
            let said = after_announcement(&turn.text).unwrap_or(turn.text.trim());
            if let Some((typed, rest)) = quoted(said) {
                self.tagged = true;
                turns.extend([Message { text: rest, ..turn }, typed]);
            } else if turn.role == Role::Injected && !self.tagged {
                turns.extend(tags::split_prompt(&turn.text, &["environment_details"]));
            } else {
                turns.push(turn);
            }
        }
        turns
    }
}

/// What follows a line such as `[read_file for 'a.rs'] Result:`.
fn after_announcement(text: &str) -> Option<&str> {
    let (tool, result) = text.strip_prefix('[')?.split_once("] Result:")?;
    let name = tool.split(' ').next()?;
    name.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_').then(|| result.trim())
}

/// What the user typed within a text, and the rest of it.
///
/// A file that a tool read may hold the same tags, so the text must begin as such quotations do.
fn quoted(text: &str) -> Option<(Message, String)> {
    let introduced = QUOTING.iter().any(|opening| text.starts_with(opening));
    let opens = |tag: &str| text.strip_prefix('<').is_some_and(|rest| rest.starts_with(tag));
    TYPED.iter().filter(|tag| introduced || opens(tag)).find_map(|tag| {
        let typed = Message::new(Role::User, tags::inside(text, tag)?);
        let [rest, _] = tags::split_prompt(text, &[tag]);
        Some((typed, rest.text))
    })
}

/// One block of an answer, with the calls that its text spells out.
fn answered(turn: Message) -> Vec<Message> {
    if let Some(name) = turn.tool_name() {
        let arguments = turn.arguments().unwrap_or_default();
        return call(name, turn.tool.as_ref().and_then(|tool| tool.call_id.as_deref()), arguments);
    }
    if turn.role != Role::Assistant {
        return vec![turn];
    }
    let is_known = |name: &str| {
        name == "thinking"
            || TOOLS.contains(&name)
            || SPEAKING.iter().any(|(tool, _)| *tool == name)
    };
    let (mut turns, mut rest) = (Vec::new(), turn.text.as_str());
    while let Some((before, name, content, after)) = next_element(rest, is_known) {
        turns.push(Message::new(Role::Assistant, before.trim()));
        match name {
            "thinking" => turns.push(Message::new(Role::Thinking, content.trim())),
            _ => turns.extend(call(name, None, parameters(content))),
        }
        rest = after;
    }
    turns.push(Message::new(Role::Assistant, rest.trim()));
    turns
}

/// A call, after the words that it addresses to the user.
fn call(name: &str, id: Option<&str>, mut arguments: Value) -> Vec<Message> {
    let field = SPEAKING.iter().find(|(tool, _)| *tool == name).map(|(_, field)| *field);
    let words = field.and_then(|field| arguments.as_object_mut()?.shift_remove(field));
    vec![
        Message::new(Role::Assistant, json::plain(&words.unwrap_or_default())),
        Message::tool_call(name, id, json::plain(&arguments)),
    ]
}

/// The parameters of a call in XML, as an object.
fn parameters(mut xml: &str) -> Value {
    let mut parameters = Map::new();
    while let Some((_, name, content, after)) = next_element(xml, |_| true) {
        // Roo nests the path of a file within `args`.
        if let Some(path) = tags::inside(content, "path").filter(|_| name == "args") {
            parameters.insert("path".into(), path.into());
        }
        parameters.insert(name.into(), content.trim().into());
        xml = after;
    }
    parameters.into()
}

/// The first `wanted` element: the text before it, its name, its content and the text after it.
fn next_element(text: &str, wanted: impl Fn(&str) -> bool) -> Option<(&str, &str, &str, &str)> {
    let (before, name, rest) = text.match_indices('<').find_map(|(at, _)| {
        let tag = &text[at + 1..];
        let (name, rest) = tag.split_at(tag.find(|c: char| !c.is_ascii_lowercase() && c != '_')?);
        (!name.is_empty() && wanted(name)).then_some((&text[..at], name, rest.strip_prefix('>')?))
    })?;
    let (content, after) = rest.split_once(&format!("</{name}>"))?;
    Some((before, name, content, after))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn read(messages: &[(&str, &[&str])]) -> Vec<(Role, String)> {
        let mut talk = Talk::default();
        let turns = messages.iter().flat_map(|(role, texts)| {
            let blocks: Vec<_> =
                texts.iter().map(|text| json!({"type": "text", "text": text})).collect();
            talk.turns(&json!({"role": role, "content": blocks})).unwrap()
        });
        turns.filter(|turn| !turn.text.is_empty()).map(|turn| (turn.role, turn.text)).collect()
    }

    #[test]
    fn calls_in_xml_and_the_users_words_are_found() {
        let turns = read(&[
            (
                "user",
                &["<task>\nfix it\n</task>", "<environment_details>tabs</environment_details>"],
            ),
            (
                "assistant",
                &["<thinking>hm</thinking>See <b>.\n<read_file><path>a.xml</path></read_file>"],
            ),
            ("user", &["[read_file for 'a.xml'] Result:", "1 | <task>build</task>"]),
            ("assistant", &["<attempt_completion><result>Fixed.</result></attempt_completion>"]),
            (
                "user",
                &[
                    "[attempt_completion] Result:\nThe user says:\n<feedback>no</feedback>",
                    "[ERROR]",
                ],
            ),
        ]);
        let expected = [
            (Role::User, "fix it"),
            (Role::Injected, "<environment_details>tabs</environment_details>"),
            (Role::Thinking, "hm"),
            (Role::Assistant, "See <b>."),
            (Role::ToolCall, r#"{"path":"a.xml"}"#),
            (Role::ToolResult, "1 | <task>build</task>"),
            (Role::Assistant, "Fixed."),
            (Role::ToolCall, "{}"),
            (Role::ToolResult, "The user says:"),
            (Role::User, "no"),
            (Role::Injected, "[ERROR]"),
        ];
        assert_eq!(turns, expected.map(|(role, text)| (role, text.to_owned())));
    }

    #[test]
    fn where_no_tags_are_used_the_text_is_the_users() {
        assert_eq!(read(&[("user", &["fix it"])]), [(Role::User, "fix it".into())]);
    }
}
