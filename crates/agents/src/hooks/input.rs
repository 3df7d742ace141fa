//! What a client sends a hook. Clients say much the same in different spellings, so one reader
//! takes them all.

use std::io::{self, Read};
use std::path::PathBuf;

use keepwell_core::Machine;
use keepwell_model::{Message, PlanLimit, SessionId, Time, limits};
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
    "/tool_response/error",
    "/tool_response/output",
    "/toolResult/textResultForLlm",
    "/tool_result/text_result_for_llm",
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
    /// The plan's limits, which Claude Code tells its status line.
    pub limits: Vec<PlanLimit>,
    /// Whether the turn that ends is one that a hook asked for.
    pub is_continued: bool,
    /// Whether the hook was wired into another client than the one that runs it.
    pub(super) is_borrowed: bool,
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
    pub fn read(
        client: &'static dyn Client,
        machine: &Machine,
        from: impl Read,
    ) -> Result<Self, InputError> {
        let mut bytes = Vec::new();
        from.take(limits::HOOK_INPUT_BYTES as u64 + 1).read_to_end(&mut bytes)?;
        if bytes.len() > limits::HOOK_INPUT_BYTES {
            return Err(InputError::Oversized);
        }
        let input = match String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').trim() {
            "" => Value::Null,
            text => keepwell_editors::json::parse(text)?,
        };
        // Where two could have sent it, the one that is listed first has the surer sign.
        let sender = CLIENTS.iter().copied().find(|it| {
            let runs_it = it.id() == client.id() || it.borrows_from().contains(&client.id());
            runs_it && it.is_sender(&input, machine)
        });
        let sender = sender.unwrap_or(client);
        Ok(Self { is_borrowed: sender.id() != client.id(), ..Self::of(sender, &input) })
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
            session: text(&[
                "/conversation_id",
                "/conversationId",
                "/session_id",
                "/sessionId",
                "/trajectory_id",
            ])
            .map(|native| SessionId::new(client.id(), native)),
            subagent: text(&["/agent_id"]).map(Into::into),
            cwd: text(&["/cwd", "/workspace_roots/0", "/workspacePaths/0"]).map(Into::into),
            transcript: text(&[
                "/transcript_path",
                "/transcriptPath",
                "/tool_info/transcript_path",
            ])
            .map(Into::into),
            source: text(&["/source"]).map(Into::into),
            // Antigravity repeats the prompt before each further request of the turn.
            prompt: text(&["/prompt", "/lastUserInput"])
                .filter(|_| input["invocationNum"].as_u64().unwrap_or(0) == 0)
                .map(typed),
            call: text(&["/tool_name", "/toolName"])
                .map(|tool| Message::tool_call(tool, None, arguments)),
            output: text(OUTPUTS).map(Into::into).or_else(|| text(&["/tool_output"]).map(printed)),
            limits: plan_limits(&input["rate_limits"]),
            is_borrowed: false,
            is_probe: input[PROBE] == true,
            is_continued: input["stop_hook_active"] == true
                || input["loop_count"].as_u64() > Some(0),
        }
    }
}

/// What a tool printed, of the result that Cursor sends as JSON within a string.
fn printed(result: &str) -> String {
    let Ok(Value::Object(fields)) = serde_json::from_str(result) else { return result.into() };
    Vec::from_iter(fields.values().filter_map(Value::as_str)).join("\n")
}

/// What the user typed of a prompt. Gemini CLI puts the text of other hooks in front of it.
fn typed(prompt: &str) -> String {
    let after =
        prompt.strip_prefix("<hook_context>").and_then(|rest| rest.rsplit_once("</hook_context>"));
    keepwell_editors::typed_text(after.map_or(prompt, |(_, typed)| typed))
}

fn plan_limits(told: &Value) -> Vec<PlanLimit> {
    let limit = |(name, minutes): (&str, u32)| {
        Some(PlanLimit {
            minutes,
            used_percent: told[name]["used_percentage"].as_f64()?,
            resets: Time::from_seconds(told[name]["resets_at"].as_i64()?)?,
            as_of: Time::now(),
        })
    };
    [("five_hour", 5 * 60), ("seven_day", 7 * 24 * 60)].into_iter().filter_map(limit).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::clients::client;

    fn machine() -> Machine {
        Machine::at("/home/dev")
    }

    fn read(id: &str, input: &Value) -> Input {
        Input::read(client(id).unwrap(), &machine(), format!("\u{feff}{input}\r\n").as_bytes())
            .unwrap()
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
                json!({"conversation_id": "s", "cwd": "", "workspace_roots": ["/shop"], "tool_name": "Shell", "tool_input": args, "error_message": "no"}),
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
        let claude = json!({"session_id": "s", "hook_event_name": "Stop", "transcript_path": "/s"});
        let timed =
            json!({"session_id": "s", "hook_event_name": "Stop", "timestamp": "2026-01-01"});
        let cursor = json!({"conversation_id": "s", "workspace_roots": []});
        let bare = json!({"session_id": "s", "hook_event_name": "Stop"});
        for (wired, input, variable, sender) in [
            ("claude-code", &timed, "NONE", "vscode"),
            ("copilot-cli", &timed, "NONE", "vscode"),
            ("vscode", &timed, "NONE", "vscode"),
            ("vscode", &timed, "COPILOT_PROJECT_DIR", "copilot-cli"),
            ("claude-code", &timed, "COPILOT_PROJECT_DIR", "copilot-cli"),
            ("claude-code", &cursor, "NONE", "cursor"),
            ("claude-code", &bare, "DEVIN_PROJECT_DIR", "devin"),
            ("claude-code", &claude, "DEVIN_PROJECT_DIR", "claude-code"),
            ("claude-code", &claude, "COPILOT_PROJECT_DIR", "claude-code"),
            ("gemini-cli", &timed, "NONE", "gemini-cli"),
            ("qwen", &timed, "NONE", "qwen"),
        ] {
            let (machine, sent) = (machine().with_var(variable, "/shop"), input.to_string());
            let read = Input::read(client(wired).unwrap(), &machine, sent.as_bytes()).unwrap();
            assert_eq!(read.session.unwrap().as_str(), format!("{sender}:s"), "{wired} {input}");
            assert_eq!(read.is_borrowed, wired != sender);
        }
    }

    #[test]
    fn cursors_result_is_taken_out_of_its_json() {
        let result = json!({"exitCode": 1, "stdout": "one\ntwo", "stderr": "no"}).to_string();
        assert_eq!(read("cursor", &json!({"tool_output": result})).output.unwrap(), "one\ntwo\nno");
    }

    #[test]
    fn antigravitys_prompt_is_read_once_a_turn() {
        let mut input =
            json!({"conversationId": "s", "workspacePaths": ["/shop"], "lastUserInput": "hi"});
        let first = read("agy", &input);
        assert_eq!((first.prompt.as_deref(), first.cwd), (Some("hi"), Some("/shop".into())));
        input["invocationNum"] = 1.into();
        assert_eq!(read("agy", &input).prompt, None);
    }

    #[test]
    fn the_briefing_is_no_part_of_the_prompt() {
        let input =
            read("gemini", &json!({"prompt": "<hook_context>use pnpm</hook_context>\n\nhello"}));
        assert_eq!(input.prompt.unwrap(), "hello");
    }

    #[test]
    fn output_that_was_cut_within_an_emoji_is_read() {
        let input =
            Input::read(client("claude").unwrap(), &machine(), &br#"{"error": "no \ud83d"}"#[..]);
        assert_eq!(input.unwrap().output.unwrap(), "no \u{fffd}");
    }

    #[test]
    fn endless_input_is_refused() {
        let endless = Input::read(client("codex").unwrap(), &machine(), io::repeat(b' '));
        assert!(matches!(endless, Err(InputError::Oversized)));
    }
}
