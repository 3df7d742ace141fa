//! The lines of a transcript.

use keepwell_model::{Billing, Message, Request, Role, SkipKind, Time, Tokens, Transcript};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::queue::Queue;
use crate::dialogue::{Dialogue, Link, Tree};
use crate::parser::Parser;
use crate::recent::Recent;
use crate::support::{anthropic, json, tags};

/// What Claude Code puts anywhere in a user's message.
const WRAPPERS: &[&str] = &[
    "system-reminder",
    "local-command-caveat",
    "local-command-stdout",
    "local-command-stderr",
    "bash-stdout",
    "bash-stderr",
    "ide_opened_file",
    "ide_selection",
    "ide_diagnostics",
    "teammate-message",
    "user-prompt-submit-hook",
    "session-start-hook",
];

/// Records that say nothing which the conversation's own lines do not.
const BOOKKEEPING: &[&str] = &[
    "agent-color",
    "agent-name",
    "agent-setting",
    "api-request",
    "api-request-blob",
    "api-request-route",
    "api-request-shape",
    "atis-latch",
    "attribution-snapshot",
    "bridge-session",
    "call-started",
    "content-replacement",
    "cost-state",
    "file-history-delta",
    "file-history-snapshot",
    "last-prompt",
    "mode",
    "permission-mode",
    "pr-link",
    "progress",
    "tag",
    "tools-used",
    "worktree-state",
];

/// The model named on notices that Claude Code writes itself.
const SYNTHETIC: &str = "<synthetic>";

/// Added to the claim of a line that is known to be a copy, so that any original comes first.
const COPY_DELAY: i64 = 1 << 42;

/// How many summaries may wait for the line that they belong to.
const WAITING_SUMMARIES: usize = 16;

/// The fields that are read. The rest, which is most of the bytes, is passed over without a copy.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Line {
    #[serde(rename = "type")]
    kind: String,
    subtype: Option<String>,
    uuid: Option<String>,
    parent_uuid: Value,
    entrypoint: Value,
    operation: Value,
    timestamp: Value,
    session_id: Option<String>,
    request_session_id: Option<String>,
    forked_from: Value,
    cwd: Option<String>,
    git_branch: Option<String>,
    is_sidechain: Option<bool>,
    is_meta: Option<bool>,
    is_compact_summary: Option<bool>,
    origin: Value,
    message: Value,
    attachment: Value,
    content: Value,
    request_id: Option<String>,
    requested_model: Value,
    #[serde(rename = "costUSD")]
    cost_usd: Option<f64>,
    #[serde(alias = "customTitle", alias = "aiTitle", alias = "summary")]
    title: Value,
    leaf_uuid: Option<String>,
}

/// Who gave a title, from the least to the most trusted.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
enum Namer {
    #[default]
    Summary,
    Model,
    User,
}

/// The transcript of a session or a subagent.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Log {
    /// The session's id; none for a subagent.
    session: Option<String>,
    parent: Option<String>,
    agent: Option<String>,
    /// The latest time so far. A fork opens with lines of its own, so its copies claim late.
    latest: i64,
    namer: Namer,
    /// Summaries, by the line that they belong to. That is often in another file.
    summaries: Vec<(String, String)>,
    lines: Recent<64>,
    dialogue: Dialogue,
    tree: Tree,
    queue: Queue,
}

impl Parser for Log {
    const FORMAT: &'static str = "claude-code/transcript";
    const KNOWS_SPEAKERS: bool = true;

    fn parse(&mut self, text: &str, out: &mut Transcript) {
        json::lines(text, out, |line, out| self.read(&line, out));
    }
}

impl Log {
    pub(super) fn session(id: &str) -> Self {
        Self { session: Some(id.into()), ..Self::default() }
    }

    pub(super) fn subagent(parent: Option<String>, agent: Option<&str>) -> Self {
        Self { parent, agent: agent.map(Into::into), ..Self::default() }
    }

    fn read(&mut self, line: &Line, out: &mut Transcript) {
        let at = json::time(&line.timestamp);
        self.latest = self.latest.max(at.map_or(0, Time::millis));
        let mut requests = Vec::new();
        let turns = match line.kind.to_ascii_lowercase().as_str() {
            "user" => prompt(&line.message["content"], self.speaker(line)),
            "assistant" => {
                requests = self.requests(line, at);
                answer(&line.message)
            }
            "attachment" => attached(&line.attachment, self.speaker(line)),
            "system" if line.subtype.as_deref() == Some("local_command") => {
                prompt(&line.content, self.speaker(line))
            }
            "system" if line.subtype.as_deref() == Some("compact_boundary") => {
                // What a compaction keeps is linked anew, which is no rewind.
                self.tree = Tree::default();
                Vec::new()
            }
            "system" => Vec::new(),
            "queue-operation" => {
                let content = Message::new(self.speaker(line), anthropic::text(&line.content));
                let due = self.queue.apply(json::string(&line.operation), content.at(at));
                return self.dialogue.extend(due, out);
            }
            "custom-title" => return self.name(Namer::User, line.title.as_str(), out),
            "ai-title" => return self.name(Namer::Model, line.title.as_str(), out),
            "summary" => return self.summary(line, out),
            kind if BOOKKEEPING.contains(&kind) => return self.follow(line, &[], out),
            "" => return out.skip(SkipKind::Malformed, "a record without a type"),
            kind => return out.skip(SkipKind::Unknown, kind),
        };
        self.describe(line, out);
        let mut known = out.messages.len();
        if line.uuid.as_deref().is_none_or(|uuid| self.lines.insert(&[uuid])) {
            let mut turns: Vec<_> = turns.into_iter().map(|turn| turn.at(at)).collect();
            if !self.in_subagent(line) || self.session.is_none() {
                let due = self.queue.take_due(&mut turns, line.kind == "attachment");
                self.dialogue.extend(due, out);
                self.follow(line, &turns, out);
                known = out.messages.len();
            }
            self.dialogue.extend(turns, out);
        }
        out.charge_since(known, requests);
    }

    fn follow(&mut self, line: &Line, turns: &[Message], out: &mut Transcript) {
        let link = line.uuid.as_deref().map(|id| Link { id, parent: line.parent_uuid.as_str() });
        self.tree.follow(link, turns, &self.dialogue, out);
    }

    /// Who is behind a line on the user's side of the conversation.
    fn speaker(&self, line: &Line) -> Role {
        let by_program = line.is_meta == Some(true)
            || line.origin["kind"].as_str().is_some_and(|kind| kind != "human");
        if line.is_compact_summary == Some(true) {
            Role::Summary
        } else if by_program || self.in_subagent(line) {
            Role::Injected
        } else {
            Role::User
        }
    }

    fn in_subagent(&self, line: &Line) -> bool {
        self.session.is_none() || line.is_sidechain == Some(true)
    }

    /// The session that a line was copied from, if it says so.
    fn copied_from<'a>(&self, line: &'a Line) -> Option<&'a str> {
        let own = self.session.as_deref()?;
        let named = [
            line.forked_from["sessionId"].as_str(),
            line.request_session_id.as_deref(),
            line.session_id.as_deref(),
        ];
        named.into_iter().flatten().find(|id| *id != own)
    }

    fn describe(&mut self, line: &Line, out: &mut Transcript) {
        let header = &mut out.header;
        header.saw_cwd(line.cwd.as_deref().unwrap_or_default());
        header.saw_branch(line.git_branch.as_deref().unwrap_or_default());
        header.scripted |= json::string(&line.entrypoint).starts_with("sdk-");
        if header.forked_from.is_none() {
            header.forked_from = self.copied_from(line).map(Into::into);
        }
        if self.session.is_none() && header.parent.is_none() {
            header.parent = self.parent.clone().or_else(|| line.session_id.clone());
            header.agent.clone_from(&self.agent);
        }
        let its_own = |(leaf, _): &(String, String)| Some(leaf) == line.uuid.as_ref();
        if let Some(at) = self.summaries.iter().rposition(its_own) {
            let (_, title) = self.summaries.remove(at);
            self.name(Namer::Summary, Some(&title), out);
        }
    }

    fn summary(&mut self, line: &Line, out: &mut Transcript) {
        let (Some(leaf), Some(title)) = (&line.leaf_uuid, line.title.as_str()) else { return };
        if self.lines.contains(&[leaf]) {
            self.name(Namer::Summary, Some(title), out);
        } else if self.summaries.len() < WAITING_SUMMARIES {
            self.summaries.push((leaf.clone(), title.into()));
        }
    }

    fn name(&mut self, namer: Namer, title: Option<&str>, out: &mut Transcript) {
        if let Some(title) = title.filter(|_| namer >= self.namer) {
            self.namer = namer;
            out.header.title = Some(title.into());
        }
    }

    /// Each line of a response repeats its usage, under the same key.
    fn requests(&self, line: &Line, at: Option<Time>) -> Vec<Request> {
        let (message, usage) = (&line.message, &line.message["usage"]);
        let model = message["model"].as_str();
        let key = message["id"].as_str().or(line.request_id.as_deref()).or(line.uuid.as_deref());
        let Some(key) = key.filter(|_| model != Some(SYNTHETIC)) else { return Vec::new() };
        let copy = if self.copied_from(line).is_some() { COPY_DELAY } else { 0 };
        let claim = self.latest + copy + i64::from(self.in_subagent(line));
        let own = request(key, at, bedrock_profile(line).or(model), usage)
            .map(|request| Request { reported_usd: line.cost_usd, ..request });
        // An advisor is another model, whose tokens the figures at the top leave out.
        let advice = json::items(&usage["iterations"])
            .iter()
            .filter(|step| step["type"] == "advisor_message")
            .enumerate()
            .filter_map(|(n, step)| {
                request(&format!("{key}/advisor/{n}"), at, step["model"].as_str(), step)
            });
        own.into_iter().chain(advice).map(|request| Request { claim, ..request }).collect()
    }
}

/// The record of the requests that a session made outside its conversation.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct ModelCalls {
    /// The model of the call last sent; its answer does not name it.
    model: Option<String>,
}

impl Parser for ModelCalls {
    const FORMAT: &'static str = "claude-code/model-calls";

    fn parse(&mut self, text: &str, out: &mut Transcript) {
        json::lines(text, out, |line: Line, out| {
            out.header.saw_cwd(line.cwd.as_deref().unwrap_or_default());
            let (sent, came) = (&line.attachment["sent"], &line.attachment["came"]);
            if let Some(model) = sent["model"].as_str() {
                self.model = Some(model.into());
            }
            if let Some(key) = came["requestId"].as_str().or(line.uuid.as_deref()) {
                let at = json::time(&line.timestamp);
                out.requests.extend(request(key, at, self.model.as_deref(), &came["usage"]));
            }
        });
    }
}

fn request(key: &str, at: Option<Time>, model: Option<&str>, usage: &Value) -> Option<Request> {
    let written = |name: &str| json::count(&usage["cache_creation"][name]);
    let cache_write_1h = written("ephemeral_1h_input_tokens");
    let tokens = Tokens {
        input: json::count(&usage["input_tokens"]),
        output: json::count(&usage["output_tokens"]),
        cache_read: json::count(&usage["cache_read_input_tokens"]),
        cache_write: json::count(&usage["cache_creation_input_tokens"])
            .max(cache_write_1h.saturating_add(written("ephemeral_5m_input_tokens"))),
        cache_write_1h,
        reasoning: json::count(&usage["output_tokens_details"]["thinking_tokens"]),
    };
    let searches = json::count(&usage["server_tool_use"]["web_search_requests"]);
    let billing = Billing {
        tier: json::filled(&usage["speed"]).filter(|speed| speed != "standard"),
        region: (usage["inference_geo"] == "us").then(|| "us".into()),
        web_searches: searches.try_into().unwrap_or(u32::MAX),
        summed: false,
    };
    (tokens.total() > 0).then(|| Request { billing, ..Request::new(key, at, model, tokens) })
}

/// The name that Bedrock was asked by. Its answer leaves out the region, which bears on the price.
fn bedrock_profile(line: &Line) -> Option<&str> {
    // What stands before it in an ARN is the account.
    let profile = line.requested_model.as_str()?.rsplit('/').next()?;
    let (_, asked) = profile.split_once(".anthropic.")?;
    asked.starts_with(json::said(&line.message["model"])?).then_some(profile)
}

fn answer(message: &Value) -> Vec<Message> {
    let (role, model) = match message["model"].as_str() {
        Some(SYNTHETIC) => (Role::Injected, None),
        model => (Role::Assistant, model),
    };
    let turns = anthropic::turns(&message["content"], role, &[]);
    turns.into_iter().map(|turn| turn.by(model)).collect()
}

fn prompt(content: &Value, speaker: Role) -> Vec<Message> {
    let turns = anthropic::turns(content, speaker, WRAPPERS);
    turns
        .into_iter()
        .map(|turn| if turn.role == Role::User { as_typed(turn) } else { turn })
        .collect()
}

/// Undoes the markup that Claude Code makes of commands, and tells its notices from prompts.
fn as_typed(turn: Message) -> Message {
    let text = turn.text.as_str();
    if text.starts_with("[Request interrupted by user") {
        Message { role: Role::Injected, ..turn }
    } else if text.starts_with("<bash-input>") {
        Message::new(
            Role::User,
            format!("!{}", tags::inside(text, "bash-input").unwrap_or_default()),
        )
    } else if text.starts_with("<command-")
        && let Some(name) = tags::inside(text, "command-name")
    {
        let arguments = tags::inside(text, "command-args").unwrap_or_default();
        // Built-in commands are written name first. A bare one, such as the `/clear` that opens
        // many sessions, works the program and asks nothing of the model.
        let asks_nothing = arguments.is_empty() && text.starts_with("<command-name>");
        let role = if asks_nothing { Role::Injected } else { Role::User };
        Message::new(role, format!("{name} {arguments}").trim_end())
    } else {
        turn
    }
}

/// The turns in an attachment. Most are the vendor's own instructions, and have none.
fn attached(attachment: &Value, speaker: Role) -> Vec<Message> {
    let injected = |content: &Value| Message::new(Role::Injected, anthropic::text(content));
    match json::string(&attachment["type"]) {
        "queued_command" => {
            let typed = attachment["isMeta"] != true
                && attachment["commandMode"].as_str().is_none_or(|mode| mode == "prompt");
            prompt(&attachment["prompt"], if typed { speaker } else { Role::Injected })
        }
        "instructions" => {
            let files = json::items(&attachment["files"]).iter();
            files.map(|file| injected(&file["content"])).collect()
        }
        "nested_memory" => vec![injected(&attachment["content"]["content"])],
        "file" => vec![injected(&attachment["content"]["file"]["content"])],
        kind if kind.starts_with("hook_") => vec![injected(&attachment["content"])],
        _ => Vec::new(),
    }
}
