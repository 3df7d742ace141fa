//! GitHub Copilot's CLI and its plugin for JetBrains, whose logs share an envelope.

mod cli;
mod events;
mod jetbrains;
mod usage;

use keepwell_model::Message;
use serde::Deserialize;
use serde_json::Value;

pub(crate) use self::cli::CopilotCli;
pub(crate) use self::jetbrains::CopilotJetBrains;
use crate::support::{anthropic, json};

/// One line of a log.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Event {
    #[serde(rename = "type")]
    kind: String,
    #[serde(default)]
    data: Value,
    #[serde(default)]
    id: Value,
    #[serde(default)]
    timestamp: Value,
    /// Set on the events of a subagent, which share their parent's log.
    #[serde(default)]
    agent_id: Value,
}

/// The call in a tool request, or in the event that starts its execution.
fn tool_call(call: &Value) -> Message {
    let name = json::string(call.get("toolName").unwrap_or(&call["name"]));
    Message::tool_call(name, call["toolCallId"].as_str(), json::plain(&call["arguments"]))
}

/// The result in a `tool.execution_complete`.
fn tool_result(data: &Value) -> Message {
    let (result, error) = (&data["result"], &data["error"]);
    let output = match result["result"].as_array() {
        Some(pieces) => {
            pieces.iter().map(|piece| json::plain(&piece["value"])).collect::<Vec<_>>().join("\n")
        }
        None if result.is_null() => json::plain(error.get("message").unwrap_or(error)),
        None => anthropic::text(result.get("content").unwrap_or(result)),
    };
    let exited_badly = data["shellExecution"]["exitCode"].as_i64().is_some_and(|code| code != 0);
    let failed = data["success"] == false || exited_badly;
    Message::tool_result(data["toolCallId"].as_str(), output, failed)
}
