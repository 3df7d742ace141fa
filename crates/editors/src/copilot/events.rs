//! Copilot CLI's log of events. A resumed session and its subagents go on in the same file.

use std::collections::BTreeSet;

use keepwell_model::{Header, Message, Role, SkipKind, Transcript};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::usage::UsageCounter;
use super::{Event, tool_call, tool_result};
use crate::dialogue::Dialogue;
use crate::parser::Parser;
use crate::support::json;

/// The families of events whose other members are bookkeeping, or repeat what is read elsewhere.
const BOOKKEEPING: &[&str] = &[
    "abort",
    "assistant",
    "external_tool",
    "hook",
    "model",
    "permission",
    "session",
    "subagent",
    "system",
    "tool",
];

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Events {
    /// The working directory, for a log that does not name it.
    cwd: Option<String>,
    model: Option<String>,
    /// The calls that were requested and have no result yet. Their start repeats them.
    open_calls: BTreeSet<String>,
    meter: UsageCounter,
    #[serde(default)]
    dialogue: Dialogue,
}

impl Parser for Events {
    const FORMAT: &'static str = "copilot-cli/events";
    const KNOWS_SPEAKERS: bool = true;

    fn parse(&mut self, text: &str, out: &mut Transcript) {
        json::lines(text, out, |event, out| {
            let known = out.messages.len();
            self.read(&event, out);
            self.dialogue.add_again(known, out);
        });
    }
}

impl Events {
    pub(super) fn at(cwd: Option<String>) -> Self {
        Self { cwd, ..Self::default() }
    }

    fn read(&mut self, event: &Event, out: &mut Transcript) {
        let (data, at) = (&event.data, json::time(&event.timestamp));
        let said = |role, field: &str| Message::new(role, json::string(&data[field])).at(at);
        let of_subagent = !event.agent_id.is_null();
        match event.kind.as_str() {
            "session.start" | "session.resume" => {
                out.header.started = out.header.started.or(json::time(&data["startTime"]));
                read_context(&data["context"], &mut out.header);
                self.choose(&data["selectedModel"]);
            }
            "session.context_changed" => read_context(data, &mut out.header),
            "session.model_change" if !of_subagent => self.choose(&data["newModel"]),
            "session.auto_mode_resolved" if !of_subagent => self.choose(&data["chosenModel"]),
            "user.message" => {
                let typed =
                    !of_subagent && json::said(&data["source"]).is_none_or(|by| by == "user");
                out.push(said(if typed { Role::User } else { Role::Injected }, "content"));
            }
            "system.notification" | "skill.invoked" => out.push(said(Role::Injected, "content")),
            "session.error" => out.push(said(Role::Injected, "message")),
            "assistant.reasoning" => out.push(said(Role::Thinking, "content")),
            "assistant.message" => {
                let model = json::filled(&data["model"]).or(self.model.clone());
                let model = model.as_deref();
                out.push(said(Role::Thinking, "reasoningText").by(model));
                out.push(said(Role::Assistant, "content").by(model));
                for request in json::items(&data["toolRequests"]) {
                    self.open_calls.insert(json::string(&request["toolCallId"]).into());
                    out.push(tool_call(request).at(at).by(model));
                }
                out.charge(self.meter.answer(event, model));
            }
            "tool.execution_start" | "tool.user_requested" => {
                if self.open_calls.insert(json::string(&data["toolCallId"]).into()) {
                    out.push(tool_call(data).at(at));
                }
            }
            "tool.execution_complete" => {
                self.open_calls.remove(json::string(&data["toolCallId"]));
                out.push(tool_result(data).at(at));
            }
            "session.compaction_complete" => {
                out.push(said(Role::Summary, "summaryContent"));
                out.charge(self.meter.compaction(event, self.model.as_deref()));
            }
            "session.usage_record" => out.charge(self.meter.record(event)),
            "session.shutdown" => out.charge_since(out.messages.len(), self.meter.shutdown(event)),
            kind if kind.split('.').next().is_some_and(|family| BOOKKEEPING.contains(&family)) => {}
            other => out.skip(SkipKind::Unknown, other),
        }
        if let Some(cwd) = self.cwd.take() {
            out.header.saw_cwd(&cwd);
        }
    }

    fn choose(&mut self, model: &Value) {
        if let Some(model) = json::said(model) {
            self.model = Some(model.into());
        }
    }
}

fn read_context(context: &Value, header: &mut Header) {
    header.saw_cwd(json::string(&context["cwd"]));
    header.saw_branch(json::string(&context["branch"]));
    if let (Some(host), Some(repository)) =
        (json::said(&context["repositoryHost"]), json::said(&context["repository"]))
    {
        header.remote.get_or_insert_with(|| format!("https://{host}/{repository}"));
    }
}

#[cfg(test)]
mod tests {
    use keepwell_model::Role::{Assistant, Injected, Summary, ToolCall, ToolResult, User};
    use serde_json::json;

    use super::*;
    use crate::copilot::CopilotCli;
    use crate::testing::{Found, Home};

    fn read(events: &[(&str, Value)]) -> Found {
        let line = |(id, (kind, data)): (usize, &(&str, Value))| json!({"type": kind, "data": data, "id": id.to_string(), "timestamp": "2026-03-01T09:00:00Z"});
        let home = Home::new();
        let lines: Vec<_> = events.iter().enumerate().map(line).collect();
        home.write_lines(".copilot/session-state/s/events.jsonl", &lines);
        home.read(&CopilotCli)
    }

    fn usage(input: u64, output: u64) -> Value {
        json!({"model": "gpt-5", "inputTokens": input, "outputTokens": output, "cacheReadTokens": input / 2})
    }

    fn answer(output: u64) -> (&'static str, Value) {
        ("assistant.message", json!({"model": "gpt-5", "outputTokens": output}))
    }

    fn shutdown(input: u64, output: u64) -> (&'static str, Value) {
        ("session.shutdown", json!({"modelMetrics": {"gpt-5": {"usage": usage(input, output)}}}))
    }

    /// Uncached input, cached input and output.
    fn spent(events: &[(&str, Value)]) -> [u64; 3] {
        let tokens = read(events).tokens("s");
        [tokens.input, tokens.cache_read, tokens.output]
    }

    #[test]
    fn a_call_is_read_once_and_a_subagent_is_not_the_user() {
        let call = json!({"toolCallId": "c", "name": "task", "arguments": {}});
        let context =
            json!({"cwd": "/code/shop", "repositoryHost": "github.com", "repository": "acme/shop"});
        let found = read(&[
            ("session.start", json!({"context": context})),
            ("system.message", json!({"content": "You are"})),
            ("user.message", json!({"content": "Why?", "transformedContent": "<now/>Why?"})),
            ("assistant.message", json!({"content": "Asking.", "toolRequests": [call]})),
            ("tool.execution_start", call),
            ("user.message", json!({"content": "Audit it.", "source": "agent-s"})),
            ("tool.execution_complete", json!({"toolCallId": "c", "error": {"message": "denied"}})),
            ("session.compaction_complete", json!({"summaryContent": "Denied."})),
            ("hologram.shown", json!({})),
        ]);
        assert_eq!(
            found.turns("s"),
            [
                (User, "Why?"),
                (Assistant, "Asking."),
                (ToolCall, "{}"),
                (Injected, "Audit it."),
                (ToolResult, "denied"),
                (Summary, "Denied."),
            ]
        );
        let session = found.session("s");
        assert_eq!(session.header.remote.as_deref(), Some("https://github.com/acme/shop"));
        assert_eq!(session.skipped.len(), 1);
    }

    #[test]
    fn without_a_shutdown_only_the_output_is_known() {
        assert_eq!(spent(&[answer(5), answer(6)]), [0, 0, 11]);
    }

    #[test]
    fn shutdowns_are_cumulative_unless_the_counter_restarts() {
        assert_eq!(
            spent(&[answer(5), shutdown(100, 5), answer(6), shutdown(300, 11)]),
            [150, 150, 11]
        );
        assert_eq!(spent(&[answer(5), shutdown(100, 5), answer(6), shutdown(40, 6)]), [70, 70, 11]);
    }

    #[test]
    fn output_is_not_counted_again_under_another_name_of_its_model() {
        let unnamed = ("assistant.message", json!({"outputTokens": 5}));
        assert_eq!(spent(&[unnamed, shutdown(100, 5)]), [50, 50, 5]);
    }

    #[test]
    fn records_of_single_requests_are_not_added_to_the_totals() {
        let record = ("session.usage_record", json!({"usage": usage(100, 5)}));
        let compaction =
            ("session.compaction_complete", json!({"compactionTokensUsed": usage(20, 2)}));
        assert_eq!(spent(&[record, answer(5), compaction, shutdown(100, 5)]), [60, 60, 7]);
    }
}
