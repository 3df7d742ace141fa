//! A session's updates: those of the Agent Client Protocol, and xAI's own among them.

use keepwell_model::{Header, Message, Request, Role, SkipKind, Time, Tokens, Transcript};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::dialogue::Dialogue;
use crate::parser::Parser;
use crate::support::{json, tags};

/// The protocol's updates that hold nothing anyone said.
const BOOKKEEPING: &[&str] = &[
    "available_commands_update",
    "config_option_update",
    "current_mode_update",
    "plan",
    "session_info_update",
    "usage_update",
];

const TICKS_PER_DOLLAR: f64 = 1e10;

#[derive(Serialize, Deserialize)]
pub(super) struct Updates {
    pub(super) header: Header,
    pub(super) is_subagent: bool,
    pub(super) counted: Counted,
}

/// Which of a session's turns are paid for under it.
///
/// A turn's usage includes that of the subagents which it started and which ended before it did.
#[derive(Serialize, Deserialize)]
pub(super) enum Counted {
    All,
    /// Those that ended after this time, when the parent's turn did.
    After(Time),
    Nothing,
}

/// How far the updates have been read.
#[derive(Default)]
struct Reading {
    dialogue: Dialogue,
    model: Option<String>,
    /// The answer or thought that further chunks may add to.
    open: Option<Message>,
    /// The number and the place of each prompt that stands.
    prompts: Vec<(u64, u32)>,
}

impl Parser for Updates {
    const FORMAT: &'static str = "grok/updates";
    const KNOWS_SPEAKERS: bool = true;

    fn parse(&mut self, text: &str, out: &mut Transcript) {
        out.header = self.header.clone();
        let mut reading = Reading::default();
        json::lines(text, out, |record: Value, out| self.read(&record, &mut reading, out));
        reading.dialogue.extend(reading.open, out);
    }
}

impl Updates {
    fn read(&self, record: &Value, reading: &mut Reading, out: &mut Transcript) {
        let (update, kind) = (&record["params"]["update"], json::string(&record["type"]));
        let at = json::time(&record["params"]["_meta"]["agentTimestampMs"])
            .or_else(|| json::time(&record["timestamp"]));
        let call_id = update["toolCallId"].as_str();
        match kind {
            "agent_message_chunk" => return reading.chunk(Role::Assistant, update, at, out),
            "agent_thought_chunk" => return reading.chunk(Role::Thinking, update, at, out),
            _ => reading.dialogue.extend(reading.open.take(), out),
        }
        match kind {
            "user_message_chunk" => reading.prompt(update, self.is_subagent, at, out),
            "tool_call" => {
                let name = update["_meta"]["x.ai/tool"]["name"].as_str();
                let name = name.unwrap_or(json::string(&update["title"]));
                let call = Message::tool_call(name, call_id, json::plain(&update["rawInput"]));
                reading.dialogue.add(call.at(at).by(reading.model.as_deref()), out);
            }
            "tool_call_update" => {
                reading.dialogue.add(result(call_id, update).at(at), out);
            }
            "rewind_marker" => reading.rewind(json::count(&update["target_prompt_index"]), out),
            "turn_completed" => self.requests(update, at, reading.model.as_deref(), out),
            "" => out.skip(SkipKind::SchemaChanged, "a record is no update"),
            // The rest of xAI's own, of which there are dozens, report progress.
            _ if BOOKKEEPING.contains(&kind)
                || json::string(&record["method"]).starts_with('_') => {}
            _ => out.skip(SkipKind::Unknown, kind),
        }
    }

    /// A turn's requests, which come added up for each model.
    fn requests(&self, turn: &Value, at: Option<Time>, model: Option<&str>, out: &mut Transcript) {
        match self.counted {
            Counted::All => {}
            Counted::After(end) if at > Some(end) => {}
            _ => return,
        }
        let by_model = turn["usage"]["modelUsage"].as_object().into_iter().flatten();
        let mut sums: Vec<_> = by_model.map(|(model, sum)| (Some(model.as_str()), sum)).collect();
        if sums.is_empty() {
            sums.push((model, &turn["usage"]));
        }
        for (model, sum) in sums {
            let count = |name: &str| json::count(&sum[name]);
            let tokens = Tokens {
                input: count("inputTokens"),
                output: count("outputTokens"),
                cache_read: count("cachedReadTokens"),
                cache_write: count("cacheCreationTokens"),
                cache_write_1h: 0,
                reasoning: count("reasoningTokens"),
            };
            // A fork copies the prompt's id and the time, but is younger than both.
            let (prompt, millis) = (json::string(&turn["prompt_id"]), at.map_or(0, Time::millis));
            let key = format!("{prompt}@{millis}/{}", model.unwrap_or_default());
            let mut request = Request::new(key, at, model, tokens.with_cache_taken_from_input());
            request.claim = at.max(self.header.started).map_or(0, Time::millis);
            request.billing.summed = count("modelCalls") != 1;
            request.reported_usd = sum["costUsdTicks"].as_f64().map(|it| it / TICKS_PER_DOLLAR);
            out.charge((tokens.total() > 0).then_some(request));
        }
    }
}

impl Reading {
    fn chunk(&mut self, role: Role, update: &Value, at: Option<Time>, out: &mut Transcript) {
        let chunk = Message::new(role, json::string(&update["content"]["text"]));
        match &mut self.open {
            Some(open) if open.role == role => open.text.push_str(&chunk.text),
            open => self.dialogue.extend(open.replace(chunk.at(at).by(self.model.as_deref())), out),
        }
    }

    fn prompt(&mut self, update: &Value, relayed: bool, at: Option<Time>, out: &mut Transcript) {
        let (meta, content) = (&update["_meta"], &update["content"]);
        self.model = json::filled(&meta["modelId"]).or(self.model.take());
        // Older versions do not number their prompts.
        let number = meta["promptIndex"].as_u64();
        self.prompts.push((number.unwrap_or(self.prompts.len() as u64), self.dialogue.next()));
        let text = json::string(&content["text"]);
        let is_hidden = [meta, &content["_meta"]].iter().any(|it| it["hideFromScrollback"] == true);
        let turns = if relayed || is_hidden {
            vec![Message::new(Role::Injected, text)]
        } else {
            tags::split_prompt(text, &["system-reminder"]).into()
        };
        self.dialogue.extend(turns.into_iter().map(|turn| turn.at(at)), out);
    }

    /// Goes back to before the prompt with this number.
    fn rewind(&mut self, target: u64, out: &mut Transcript) {
        if let Some(first) = self.prompts.iter().position(|(number, _)| *number >= target) {
            self.dialogue.rewind(self.prompts[first].1, out);
            self.prompts.truncate(first);
        }
    }
}

/// What a tool gave the model. What it showed the user can be less, such as `found 3 matches`.
fn result(call: Option<&str>, update: &Value) -> Message {
    let raw = &update["rawOutput"];
    let shown = json::items(&update["content"]).iter().map(|it| &it["content"]["text"]);
    // Each tool has its own shape, most of them one level down.
    let within = raw.as_object().into_iter().flat_map(|fields| fields.values());
    let nested = within.flat_map(|it| [&it["tool_output_for_prompt"], &it["content"]]);
    let mut texts =
        [&raw["output_for_prompt"], &raw["stdout"]].into_iter().chain(shown).chain(nested);
    let text = texts.find_map(json::filled).unwrap_or_else(|| json::plain(raw));
    let exited_badly = raw["type"] == "Bash" && raw["exit_code"].as_i64().is_some_and(|it| it != 0);
    Message::tool_result(call, text, update["status"] == "failed" || exited_badly)
}
