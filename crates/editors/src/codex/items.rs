//! Response items: the conversation as the model sees it, which every generation has.

use keepwell_model::{Message, Role};
use serde::Deserialize;
use serde_json::Value;

use crate::support::{anthropic, json, tags};

/// How the blocks that Codex adds in the user's name begin.
const INJECTED: &[&str] = &[
    "# AGENTS.md instructions",
    "<app-context>",
    "<environment_context>",
    "<hook_prompt",
    "<recommended_plugins>",
    "<skill>",
    "<subagent_notification>",
    "<turn_aborted>",
    "<user_action>",
    "<user_instructions>",
    "<user_shell_command>",
];

/// What the IDE extension writes between its context and the prompt.
const REQUEST_HEADING: &str = "## My request for Codex:";

/// The fields that are read, of a line or of its payload: the oldest lines are bare payloads.
///
/// Each is a [`Value`] because its shape varies with the type of the record.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Record {
    #[serde(rename = "type")]
    pub(super) kind: String,
    pub(super) timestamp: Value,
    pub(super) ordinal: Option<u64>,
    pub(super) payload: Option<Box<Record>>,

    pub(super) id: Value,
    pub(super) cwd: Value,
    pub(super) git: Value,
    pub(super) source: Value,
    pub(super) forked_from_id: Value,
    pub(super) parent_thread_id: Value,
    pub(super) history_base: Value,
    pub(super) subagent_history_start_ordinal: Option<u64>,

    pub(super) turn_id: Value,
    pub(super) model: Value,
    pub(super) thread_settings: Value,
    pub(super) info: Value,
    pub(super) rate_limits: Value,
    pub(super) usage: Value,
    pub(super) thread_id: Value,
    pub(super) response_id: Value,
    pub(super) message: Value,
    pub(super) num_turns: Value,

    role: Value,
    content: Value,
    summary: Value,
    name: Value,
    call_id: Value,
    arguments: Value,
    input: Value,
    action: Value,
    revised_prompt: Value,
    output: Value,
    internal_chat_message_metadata_passthrough: Value,
}

impl Record {
    /// The turns of a response item; `None` if its type is unknown.
    pub(super) fn turns(&self) -> Option<Vec<Message>> {
        let call_id = self.call_id.as_str();
        let call =
            |name: &str, input: &Value| Message::tool_call(name, call_id, json::plain(input));
        let name = json::string(&self.name);
        let turn = match self.kind.as_str() {
            "message" => return Some(self.said()),
            "agent_message" => Message::new(Role::Injected, anthropic::text(&self.content)),
            "reasoning" => {
                let texts = [&self.summary, &self.content].map(anthropic::text);
                Message::new(Role::Thinking, texts.join("\n").trim())
            }
            "function_call" => call(name, &self.arguments),
            "custom_tool_call" => call(name, &self.input),
            "local_shell_call" => call("local_shell", &self.action),
            "web_search_call" => call("web_search", &self.action),
            "tool_search_call" => call("tool_search", &self.arguments),
            "image_generation_call" => call("image_generation", &self.revised_prompt),
            "function_call_output" | "custom_tool_call_output" | "local_shell_call_output" => {
                result(call_id, &self.output)
            }
            // Lists of tools, snapshots of the work tree and encrypted summaries.
            "additional_tools" | "tool_search_output" | "ghost_snapshot" | "compaction"
            | "compaction_summary" | "context_compaction" => return Some(Vec::new()),
            _ => return None,
        };
        Some(vec![turn])
    }

    /// Whether this is a prompt with an image, which may have no words at all.
    pub(super) fn shows_image(&self) -> bool {
        json::keyword(&self.role) == "user"
            && json::items(&self.content).iter().any(|block| block["type"] == "input_image")
    }

    fn said(&self) -> Vec<Message> {
        let blocks: Vec<&str> = match &self.content {
            Value::Array(all) => {
                all.iter().map(|block| block["text"].as_str().unwrap_or("")).collect()
            }
            other => other.as_str().into_iter().collect(),
        };
        // Newer versions say where each block came from, as `user.text` or `hooks.additional_context`.
        let origins = &self.internal_chat_message_metadata_passthrough["content_item_kinds"];
        let blocks = blocks.into_iter().enumerate().map(|(at, text)| (text, origins[at].as_str()));
        match json::keyword(&self.role).as_str() {
            "assistant" => {
                vec![Message::new(Role::Assistant, anthropic::text(&self.content))]
            }
            "user" => blocks.flat_map(|(text, origin)| prompt(text, origin)).collect(),
            // The vendor's own instructions are the same in every thread, and stay in the kept source.
            _ => blocks
                .filter(|(text, origin)| match origin {
                    Some(origin) => origin.starts_with("hooks."),
                    None => text.starts_with("<keepwell") || !text.starts_with('<'),
                })
                .map(|(text, _)| Message::new(Role::Injected, text))
                .collect(),
        }
    }
}

fn prompt(text: &str, origin: Option<&str>) -> Vec<Message> {
    let text = text.trim();
    let by_program =
        origin.is_some_and(|origin| origin != "unknown" && !origin.starts_with("user."));
    let marks_image = text == "</image>" || text.starts_with("<image") && text.ends_with('>');
    if by_program || marks_image || INJECTED.iter().any(|start| text.starts_with(start)) {
        return vec![Message::new(Role::Injected, text)];
    }
    let from_ide = text.split_once(REQUEST_HEADING).filter(|_| text.starts_with("# "));
    let (context, typed) = from_ide.unwrap_or(("", text));
    let mut turns = tags::split_prompt(typed, &[]).to_vec();
    turns.push(Message::new(Role::Injected, context.trim()));
    turns
}

/// An output has no flag for failure, but a command's tells its exit code.
fn result(call_id: Option<&str>, output: &Value) -> Message {
    let text = anthropic::text(output);
    if text.starts_with(r#"{"output":"#)
        && let Ok(wrapped) = json::parse::<Value>(&text)
        && let Some(code) = wrapped["metadata"]["exit_code"].as_i64()
    {
        return Message::tool_result(call_id, json::plain(&wrapped["output"]), code != 0);
    }
    let mut preamble = text.lines().take(4).take_while(|line| *line != "Output:");
    let code = preamble.find_map(|line| {
        line.strip_prefix("Process exited with code ").or(line.strip_prefix("Exit code: "))
    });
    let failed = code.is_some_and(|code| code != "0") || text.starts_with("Script failed");
    Message::tool_result(call_id, text, failed)
}
