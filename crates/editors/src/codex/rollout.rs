//! A rollout: the header, settings, items and usage of one thread.

use keepwell_model::{
    Billing, Message, PlanLimit, Request, Rewind, Rewound, Role, SkipKind, Time, Tokens, Transcript,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::counter::Counter;
use super::items::Record;
use super::limits;
use super::switches::Switches;
use crate::dialogue::{self, Dialogue};
use crate::parser::Parser;
use crate::support::{json, tags};

/// A fork writes its copy of its parent within this many milliseconds of its header.
const COPY_MILLIS: i64 = 1000;

/// A rollout in JSON Lines, with or without the `{timestamp, type, payload}` envelope.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Rollout {
    thread: Option<Thread>,
    /// The oldest known ancestor. Events are keyed under it, so that a copy meets its original.
    lineage: String,
    copying: Copying,
    /// Whether anything has been said in this file.
    spoke: bool,
    titled: bool,
    model: Option<String>,
    tier: Option<String>,
    counter: Counter,
    /// The latest request, after which the plan's limits are told.
    latest: Option<Request>,
    limits: Vec<PlanLimit>,
    switches: Switches,
    dialogue: Dialogue,
    /// The places of the prompts that stand, which a rollback counts.
    prompts: Vec<u32>,
    /// For the file that a revert began, the time of the last line that it keeps of earlier ones.
    kept_until: Option<Time>,
}

/// What the first header says. Any later one was copied from an ancestor.
#[derive(Serialize, Deserialize)]
struct Thread {
    id: String,
    opened: Option<Time>,
    subagent: bool,
    /// Whether it refers to earlier history, whose running total it takes over.
    continues: bool,
    /// Lines with lower ordinals are its parent's.
    first_ordinal: u64,
}

/// Whether the lines being read are a fork's copy of its parent, which bears new times.
#[derive(Default, PartialEq, Serialize, Deserialize)]
enum Copying {
    #[default]
    No,
    /// They follow so closely on the header that they seem to be.
    Presumably,
    /// Their turn is older than the thread.
    Certainly,
}

impl Parser for Rollout {
    const FORMAT: &'static str = "codex/rollout";
    const KNOWS_SPEAKERS: bool = true;

    fn parse(&mut self, text: &str, out: &mut Transcript) {
        json::lines(text, out, |line, out| self.read(&line, out));
    }
}

impl Rollout {
    pub(super) fn keeping(kept_until: Option<Time>) -> Self {
        Self { kept_until, ..Self::default() }
    }

    fn read(&mut self, line: &Record, out: &mut Transcript) {
        let at = json::time(&line.timestamp);
        let Some(payload) = line.payload.as_deref() else {
            return match line.kind.as_str() {
                "" if line.id.is_string() => self.header(line, at, out),
                // A `{"record_type": "state"}` filler.
                "" => {}
                _ => self.item(line, at, out),
            };
        };
        if let Some((thread, ordinal)) = self.thread.as_ref().zip(line.ordinal)
            && ordinal < thread.first_ordinal
        {
            self.copying = Copying::No;
            return self.settings(payload);
        }
        self.follow_copy(payload, at);
        match (line.kind.as_str(), payload.kind.as_str()) {
            ("session_meta", _) => self.header(payload, at, out),
            ("turn_context", _) => {
                out.header.saw_cwd(json::string(&payload.cwd));
                self.switches.saw_cwd(json::string(&payload.cwd));
                self.settings(payload);
            }
            ("response_item", _) => self.item(payload, at, out),
            ("compacted", _) => {
                let summary = Message::new(Role::Summary, json::plain(&payload.message));
                self.dialogue.add(summary.at(at), out);
            }
            ("token_usage_record", _) => {
                if let Some(id) = payload.response_id.as_str()
                    && let Some(used) = self.counter.record(&payload.usage)
                {
                    let model = payload.model.as_str().or(self.model.as_deref());
                    self.charge(self.request(id.into(), at, model, used), out);
                }
            }
            ("event_msg", "token_count") => {
                self.token_count(&payload.info, at, out);
                self.limits(&payload.rate_limits, at, out);
            }
            ("event_msg", "thread_settings_applied") => self.settings(payload),
            ("event_msg", "thread_rolled_back") => {
                let count = json::count(&payload.num_turns).try_into().unwrap_or(usize::MAX);
                let dropped = self.prompts.split_off(self.prompts.len().saturating_sub(count));
                if let Some(&first) = dropped.first() {
                    self.dialogue.rewind(first, out);
                }
            }
            // The other events repeat what the items say.
            ("event_msg" | "world_state", _) => {}
            (kind, _) if kind.starts_with("inter_agent") => {}
            (kind, _) => out.skip(SkipKind::Unknown, kind),
        }
    }

    fn header(&mut self, meta: &Record, at: Option<Time>, out: &mut Transcript) {
        let id = json::string(&meta.id);
        let forked_from = meta.forked_from_id.as_str();
        if let Some(thread) = &self.thread {
            if id != thread.id && !self.spoke {
                self.lineage = forked_from.unwrap_or(id).into();
                self.copying = Copying::Presumably;
            }
            return out.header.saw_branch(json::string(&meta.git["branch"]));
        }
        let subagent = &meta.source["subagent"];
        let spawn = &subagent["thread_spawn"];
        let parent = meta.parent_thread_id.as_str().or(spawn["parent_thread_id"].as_str());
        let continues = meta.history_base.is_object();
        self.lineage = forked_from.unwrap_or(id).into();
        if forked_from.is_some() && !continues && meta.subagent_history_start_ordinal.is_none() {
            self.copying = Copying::Presumably;
        }
        self.thread = Some(Thread {
            id: id.into(),
            opened: at,
            subagent: parent.is_some() || !subagent.is_null(),
            continues,
            first_ordinal: meta.subagent_history_start_ordinal.unwrap_or(0),
        });

        if let Some((kept_until, at)) = self.kept_until.zip(at) {
            let what = Rewound::OtherStrands { kept_until, at };
            out.rewinds.push(Rewind { after: out.messages.len(), what });
        }

        let header = &mut out.header;
        header.scripted = meta.source == "exec";
        header.saw_cwd(json::string(&meta.cwd));
        self.switches.saw_cwd(json::string(&meta.cwd));
        header.saw_branch(json::string(&meta.git["branch"]));
        header.remote = meta.git["repository_url"].as_str().map(Into::into);
        header.parent = parent.map(Into::into);
        header.forked_from = forked_from.filter(|_| parent.is_none()).map(Into::into);
        let names = [&spawn["agent_role"], &spawn["agent_nickname"], subagent];
        header.agent = names.into_iter().find_map(Value::as_str).map(Into::into);
        header.started = json::time(&meta.timestamp).or(at);
    }

    /// Works out whether a fork's copy of its parent has ended.
    fn follow_copy(&mut self, payload: &Record, at: Option<Time>) {
        let Some(thread) = self.thread.as_ref().filter(|_| self.copying != Copying::No) else {
            return;
        };
        let late = |(at, opened): (Time, Time)| at.millis() - opened.millis() > COPY_MILLIS;
        let is_v7 = |id: &str| id.len() == 36 && id.as_bytes()[14] == b'7';
        match payload.turn_id.as_str() {
            // Version 7 UUIDs sort by the time at which they were made.
            Some(turn) if is_v7(turn) && is_v7(&thread.id) => {
                self.copying = if *turn < *thread.id { Copying::Certainly } else { Copying::No };
            }
            Some(_) => self.copying = Copying::Presumably,
            None => {}
        }
        let own_usage = payload.usage.is_object() && payload.thread_id == thread.id;
        if own_usage
            || self.copying == Copying::Presumably && at.zip(thread.opened).is_some_and(late)
        {
            self.copying = Copying::No;
        }
    }

    fn settings(&mut self, payload: &Record) {
        let applied = &payload.thread_settings;
        if let Some(model) = payload.model.as_str().or(applied["model"].as_str()) {
            self.model = Some(model.into());
        }
        if applied.is_object() {
            self.tier = match json::string(&applied["service_tier"]) {
                "" | "default" | "auto" => None,
                "fast" => Some("priority".into()),
                tier => Some(tier.into()),
            };
        }
    }

    fn item(&mut self, item: &Record, at: Option<Time>, out: &mut Transcript) {
        let Some(turns) = item.turns() else { return out.skip(SkipKind::Unknown, &item.kind) };
        let subagent = self.thread.as_ref().is_some_and(|thread| thread.subagent);
        if dialogue::has_prompt(&turns) || item.shows_image() || item.kind == "agent_message" {
            dialogue::remember(&mut self.prompts, self.dialogue.next());
        }
        for mut turn in
            turns.into_iter().filter(|turn| turn.tool.is_some() || !turn.text.is_empty())
        {
            // A thread may have no prompt but its goal, which only these reminders record.
            if self.prompts.is_empty()
                && let Some(goal) = goal(&turn)
            {
                self.title(goal, out);
            }
            match turn.role {
                Role::Injected if turn.text.starts_with("<environment_context>") => {
                    let labelled = || {
                        let mut lines = turn.text.lines().map(str::trim);
                        lines.find_map(|line| line.strip_prefix("Current working directory: "))
                    };
                    out.header
                        .saw_cwd(tags::inside(&turn.text, "cwd").or_else(labelled).unwrap_or(""));
                }
                // A subagent's prompts come from its parent. The first is its task.
                Role::User if subagent => {
                    turn.role = Role::Injected;
                    self.title(&turn.text, out);
                }
                Role::Injected if subagent && item.kind == "agent_message" => {
                    self.title(&turn.text, out)
                }
                Role::Assistant | Role::Thinking | Role::ToolCall => {
                    turn.model.clone_from(&self.model)
                }
                _ => {}
            }
            // A fork's header is newer than the history that it copies.
            let switched = self.switches.follow(&turn).filter(|_| self.copying == Copying::No);
            out.header.saw_branch(switched.unwrap_or_default());
            self.spoke = true;
            self.dialogue.add(turn.at(at), out);
        }
    }

    fn title(&mut self, task: &str, out: &mut Transcript) {
        if !self.titled && self.copying != Copying::Certainly {
            self.titled = true;
            out.header.title = Some(task.into());
        }
    }

    fn token_count(&mut self, info: &Value, at: Option<Time>, out: &mut Transcript) {
        let continues = self.thread.as_ref().is_some_and(|thread| thread.continues);
        let inherited = continues && !self.spoke && !self.counter.has_total();
        if let Some((figures, used)) = self.counter.event(info).filter(|_| !inherited) {
            let key = format!("{}/{figures}", self.lineage);
            self.charge(self.request(key, at, self.model.as_deref(), used), out);
        }
    }

    fn charge(&mut self, request: Option<Request>, out: &mut Transcript) {
        self.latest = request.clone().or(self.latest.take());
        out.charge(request);
    }

    /// Gives the latest request once more, with the limits that came after it if they are news.
    fn limits(&mut self, told: &Value, at: Option<Time>, out: &mut Transcript) {
        let limits = limits::read(told, at);
        if let Some(latest) = self.latest.as_ref().filter(|_| limits::differ(&self.limits, &limits))
        {
            self.limits.clone_from(&limits);
            out.requests.push(Request { limits, ..latest.clone() });
        }
    }

    fn request(
        &self,
        key: String,
        at: Option<Time>,
        model: Option<&str>,
        used: Tokens,
    ) -> Option<Request> {
        let billing = Billing { tier: self.tier.clone(), ..Billing::default() };
        let counts = self.copying == Copying::No && used.total() > 0;
        counts.then(|| Request { billing, ..Request::new(key, at, model, used) })
    }
}

/// The objective that a goal's reminder quotes.
fn goal(turn: &Message) -> Option<&str> {
    let text = turn.text.as_str();
    let reminds = matches!(turn.role, Role::User | Role::Injected)
        && ["<goal_context", "<codex_internal_context"].iter().any(|tag| text.starts_with(tag));
    let tags = ["objective", "untrusted_objective"].into_iter().filter(|_| reminds);
    tags.filter_map(|tag| tags::inside(text, tag)).find(|goal| !goal.is_empty())
}

/// The first generation: one JSON document.
#[derive(Serialize, Deserialize)]
pub(super) struct Document;

impl Parser for Document {
    const FORMAT: &'static str = "codex/document";
    const KNOWS_SPEAKERS: bool = true;

    fn parse(&mut self, text: &str, out: &mut Transcript) {
        #[derive(Deserialize)]
        struct Saved {
            session: Record,
            items: Vec<Record>,
        }
        if let Some(saved) = json::document::<Saved>(text, out) {
            let mut rollout = Rollout::default();
            rollout.header(&saved.session, None, out);
            saved.items.iter().for_each(|item| rollout.item(item, None, out));
        }
    }
}
