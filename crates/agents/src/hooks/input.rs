//! What a client sends a hook. Clients say much the same in different spellings, so one reader
//! takes them all.

use std::io::{self, Read};
use std::path::PathBuf;

use keepwell_model::{Message, SessionId, limits};
use serde_json::Value;

use crate::clients::{CLIENTS, Client};
use crate::protocol::PROBE;

/// Where clients put what a tool printed.
const OUTPUTS: &[&str] = &[
    "/error",
    "/error_message",
    "/tool_response",
    "/tool_response/stderr",
    "/tool_response/llmContent",
    "/tool_output",
    "/toolResult/textResultForLlm",
];

/// What a hook is told. Any of it may be missing.
#[derive(Debug)]
pub struct Input {
    /// The client that sent it, which need not be the one that the hook was wired into.
    pub client: &'static dyn Client,
    /// What that client calls the event.
    pub event_name: Option<String>,
    /// The session.
    pub session: Option<SessionId>,
    /// The subagent of that session, if it is one that acts.
    pub subagent: Option<String>,
    /// The folder that it works in.
    pub cwd: Option<PathBuf>,
    /// The file that it is written to, which may not exist.
    pub transcript: Option<PathBuf>,
    /// Why it starts: `startup`, `resume`, `compact` and so on.
    pub source: Option<String>,
    /// What the user typed.
    pub prompt: Option<String>,
    /// The tool that runs, with its input.
    pub call: Option<Message>,
    /// What the tool printed.
    pub output: Option<String>,
    /// Whether the turn that ends is one that a hook asked for.
    pub is_continued: bool,
    /// Whether it is only `doctor`, asking if the hook can be reached.
    pub(super) is_probe: bool,
}

/// Input that a hook can do nothing with.
#[derive(Debug, thiserror::Error)]
pub enum InputError {
    /// It could not be read.
    #[error("its input could not be read: {0}")]
    Unreadable(#[from] io::Error),
    /// It is past the limit.
    #[error("its input is over {} bytes", limits::HOOK_INPUT_BYTES)]
    Oversized,
    /// It is not JSON.
    #[error("its input is not JSON: {0}")]
    Malformed(#[from] serde_json::Error),
}

impl Input {
    /// Reads what was sent to a hook that was wired into `client`.
    pub fn read(client: &'static dyn Client, from: impl Read) -> Result<Self, InputError> {
        let mut bytes = Vec::new();
        from.take(limits::HOOK_INPUT_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        if bytes.len() > limits::HOOK_INPUT_BYTES {
            return Err(InputError::Oversized);
        }
        let input = match String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').trim() {
            "" => Value::Null,
            text => keepwell_editors::json::parse(text)?,
        };
        let sender = CLIENTS.iter().copied().find(|other| other.is_sender(&input));
        Ok(Self::of(sender.unwrap_or(client), &input))
    }

    fn of(client: &'static dyn Client, input: &Value) -> Self {
        let text = |places: &[&str]| {
            let mut texts = places.iter().filter_map(|place| input.pointer(place)?.as_str());
            texts.find(|text| !text.is_empty())
        };
        let arguments = match input.get("tool_input").or(input.get("toolArgs")) {
            Some(Value::String(encoded)) => encoded.clone(),
            other => other.map(Value::to_string).unwrap_or_default(),
        };
        Self {
            client,
            event_name: text(&["/hook_event_name", "/hookEventName"]).map(Into::into),
            session: text(&["/conversation_id", "/session_id", "/sessionId"])
                .map(|native| SessionId::new(client.id(), native)),
            subagent: text(&["/agent_id"]).map(Into::into),
            cwd: text(&["/cwd", "/workspace_roots/0"]).map(Into::into),
            transcript: text(&["/transcript_path", "/transcriptPath"]).map(Into::into),
            source: text(&["/source"]).map(Into::into),
            prompt: text(&["/prompt"]).map(typed),
            call: text(&["/tool_name", "/toolName"])
                .map(|tool| Message::tool_call(tool, None, arguments)),
            output: text(OUTPUTS).map(Into::into),
            is_probe: input[PROBE] == true,
            is_continued: input["stop_hook_active"] == true
                || input["loop_count"].as_u64() > Some(0),
        }
    }
}

/// What the user typed of a prompt. Gemini CLI puts the text of other hooks in front of it.
fn typed(prompt: &str) -> String {
    let after =
        prompt.strip_prefix("<hook_context>").and_then(|rest| rest.rsplit_once("</hook_context>"));
    keepwell_editors::typed_text(after.map_or(prompt, |(_, typed)| typed))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::clients::client;

    fn read(id: &str, input: &Value) -> Input {
        Input::read(client(id).unwrap(), format!("\u{feff}{input}\r\n").as_bytes()).unwrap()
    }

    #[test]
    fn every_spelling_of_a_failed_command_reads_alike() {
        let args = json!({"command": "make"});
        for (id, input) in [
            (
                "claude",
                json!({"session_id": "s", "cwd": "/shop", "tool_name": "Bash", "tool_input": args, "error": "no"}),
            ),
            (
                "codex",
                json!({"session_id": "s", "cwd": "/shop", "tool_name": "Bash", "tool_input": args, "tool_response": "no"}),
            ),
            (
                "gemini",
                json!({"session_id": "s", "cwd": "/shop", "tool_name": "run_shell_command", "tool_input": args, "tool_response": {"llmContent": "no"}}),
            ),
            (
                "copilot",
                json!({"sessionId": "s", "cwd": "/shop", "toolName": "bash", "toolArgs": args.to_string(), "toolResult": {"textResultForLlm": "no"}}),
            ),
            (
                "cursor",
                json!({"conversation_id": "s", "cwd": "", "workspace_roots": ["/shop"], "tool_name": "Shell", "tool_input": args, "tool_output": "no"}),
            ),
        ] {
            let input = read(id, &input);
            assert_eq!(input.session.unwrap().native(), "s");
            assert_eq!(input.cwd, Some("/shop".into()));
            assert_eq!(input.call.unwrap().arguments().unwrap(), args);
            assert_eq!(input.output.unwrap(), "no");
        }
    }

    #[test]
    fn a_client_that_runs_anothers_hook_is_recognised() {
        let input =
            read("claude-code", &json!({"sessionId": "s", "hookEventName": "SessionStart"}));
        assert_eq!(input.session.unwrap().as_str(), "vscode:s");
    }

    #[test]
    fn the_briefing_is_no_part_of_the_prompt() {
        let input =
            read("gemini", &json!({"prompt": "<hook_context>use pnpm</hook_context>\n\nhello"}));
        assert_eq!(input.prompt.unwrap(), "hello");
    }

    #[test]
    fn output_that_was_cut_within_an_emoji_is_read() {
        let input = Input::read(client("claude").unwrap(), &br#"{"error": "no \ud83d"}"#[..]);
        assert_eq!(input.unwrap().output.unwrap(), "no \u{fffd}");
    }

    #[test]
    fn endless_input_is_refused() {
        let endless = Input::read(client("codex").unwrap(), io::repeat(b' '));
        assert!(matches!(endless, Err(InputError::Oversized)));
    }
}
