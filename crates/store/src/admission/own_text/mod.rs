//! Archiving what Keepwell served, and what it was given to save, as references.
//!
//! A copy would take a memory wherever its session goes, and would outlive its purge. The text is
//! known by its wrapper or by its call and never by its words, so this needs nothing of the
//! memories, holds for those that are purged, and spares whatever merely says the same.

mod calls;
mod references;
mod shell;
#[cfg(test)]
mod tests;

use std::borrow::Cow;
use std::collections::{HashMap, VecDeque};

use keepwell_model::{Message, Role};
use memchr::memmem;
use serde_json::{Map, Value, json};

use self::shell::Share;
use super::SavedResults;
use crate::{Call, PlacedTurn, Result, SessionNum, Store};

/// How many calls are watched for their results. Each costs a search of every later record.
const MAX_WATCHED: usize = 24;

/// For how many records a call is watched after the last that named it.
const MAX_RECORDS_APART: u64 = 200;

/// The tags around a command that the user ran from a client's prompt, and around its output.
const TYPED_COMMANDS: [&str; 2] = ["bash-input", "command"];
const TYPED_OUTPUTS: [&str; 3] = ["bash-stdout", "bash-stderr", "result"];

/// Follows the calls of Keepwell through one session.
#[derive(Debug, Clone, Default)]
pub(crate) struct OwnText {
    /// The calls whose results the source may still have, the latest last.
    watched: VecDeque<Watched>,
    /// The ids of all the calls that the source has shown to be Keepwell's.
    found: Vec<String>,
    /// The calls among the turns that may still be answered, and of each how much is Keepwell's.
    open: VecDeque<(Option<String>, Option<Share>)>,
    /// The same for a command that the user typed, whose output comes next.
    typed: Option<Share>,
    records: u64,
    pub(super) saved: SavedResults,
}

#[derive(Debug, Clone)]
struct Watched {
    id: String,
    share: Share,
    /// The last record that named it.
    seen: u64,
}

impl OwnText {
    /// Goes on from a session's archived calls that are unanswered, or were answered just now.
    pub(crate) fn resuming(store: &Store, session: SessionNum) -> Result<Self> {
        let sql = "SELECT c.name, c.call_id, m.text FROM (
                       SELECT * FROM tool_calls WHERE session = ?1 ORDER BY turn DESC LIMIT ?2) c
                   CROSS JOIN messages m USING (session, turn)
                   WHERE (c.result_turn IS NULL OR c.result_turn + 4 > (SELECT last_turn FROM sessions WHERE num = ?1))
                     AND instr(m.text, 'keepwell')
                   ORDER BY turn";
        let mut this = Self::default();
        store.each(sql, (session, MAX_WATCHED), |row| {
            let (name, id, input): (String, Option<String>, String) = row.try_into()?;
            if let Some(id) = id {
                this.found.extend(references::is_in(&input).then(|| id.clone()));
                if let Some((share, _)) = this.call(&Message::tool_call(&name, Some(&id), input)) {
                    this.open.push_back((Some(id.clone()), Some(share)));
                    this.watch(&id, share);
                }
            }
            Ok::<_, crate::Error>(())
        })?;
        Ok(this)
    }

    /// The next stretch of a source with references in it, if anything of it is Keepwell's.
    pub(crate) fn source(&mut self, text: &str, is_json: bool) -> Option<String> {
        let is_idle =
            self.watched.is_empty() && self.typed.is_none() && !self.saved.are_named_in(text);
        if is_idle && memmem::find(text.as_bytes(), b"keepwell").is_none() {
            return None;
        }
        let called = is_json.then(|| self.records(text)).flatten();
        references::in_wrappers(called.as_deref().unwrap_or(text)).or(called)
    }

    /// Puts references into the next turn, and says whether that changed it.
    ///
    /// A turn that was read from what [`source`](Self::source) gave has them already, unless its
    /// format is no JSON or gives calls no ids.
    pub(crate) fn turn(&mut self, turn: &mut Message) -> bool {
        let id = turn.tool.as_ref().and_then(|tool| tool.call_id.clone());
        let new = match turn.role {
            Role::ToolCall => {
                let (share, input) = self.call(turn).unzip();
                self.open.retain(|(open, _)| open.is_none() || *open != id);
                if share.is_some() || id.is_none() {
                    self.open.push_back((id, share));
                }
                input
            }
            Role::ToolResult => {
                let call = self.open.iter().position(|(open, _)| *open == id);
                let share = call.and_then(|at| self.open.remove(at)?.1);
                let share = share.filter(|_| !references::is_in(&turn.text));
                share.map(|share| calls::output(&turn.text, share))
            }
            role => {
                if matches!(role, Role::User | Role::Assistant) {
                    self.open.retain(|(id, _)| id.is_some());
                }
                self.typed_command(&turn.text)
            }
        };
        let new = references::in_wrappers(new.as_deref().unwrap_or(&turn.text)).or(new);
        new.filter(|new| *new != turn.text).map(|new| turn.text = new).is_some()
    }

    /// The same for the stored turns of a session, which only its `calls` join. Gives the positions
    /// of those that changed.
    pub(crate) fn placed_turns(&mut self, turns: &mut [PlacedTurn], calls: &[Call]) -> Vec<usize> {
        let mut ids = HashMap::new();
        for call in calls {
            let id = call.call_id.clone().unwrap_or_else(|| format!("#{}", call.turn));
            ids.extend(call.result_turn.map(|turn| (turn, id.clone())));
            ids.insert(call.turn, id);
        }
        let mut changed = Vec::new();
        for (at, PlacedTurn { turn, message, .. }) in turns.iter_mut().enumerate() {
            if let Some(tool) = &mut message.tool {
                tool.call_id = ids.remove(turn);
            }
            changed.extend(self.turn(message).then_some(at));
        }
        changed
    }

    /// If a turn calls Keepwell: its share of the output, and its input with references.
    fn call(&self, turn: &Message) -> Option<(Share, String)> {
        let (tool, name) = (turn.tool.as_ref()?, turn.tool_name()?);
        let is_found = calls::is_bare_name(name) && self.found.contains(tool.call_id.as_ref()?);
        if !is_found && !name.contains("keepwell") && !turn.text.contains("keepwell") {
            return None;
        }
        let server = is_found.then_some("keepwell");
        let mut call = json!({ "name": name, "server": server, "input": turn.text });
        let share = calls::share(call.as_object()?)?;
        calls::rewrite("input", &mut call["input"], share);
        Some((share, call["input"].as_str()?.to_owned()))
    }

    /// JSON Lines or one document. Records with nothing of Keepwell's stay byte for byte.
    fn records(&mut self, text: &str) -> Option<String> {
        let first = text.trim_start_matches('\u{feff}').lines().next().unwrap_or_default();
        if matches!(first.trim(), "{" | "[") {
            return self.record(text);
        }
        let lines = text.split_inclusive('\n');
        let lines = lines.map(|line| self.record(line).map_or(Cow::Borrowed(line), Cow::Owned));
        let lines: Vec<_> = lines.collect();
        lines.iter().any(|line| matches!(line, Cow::Owned(_))).then(|| lines.concat())
    }

    fn record(&mut self, text: &str) -> Option<String> {
        self.records += 1;
        self.watched.retain(|call| self.records - call.seen <= MAX_RECORDS_APART);
        let has = |id: &str| memmem::find(text.as_bytes(), id.as_bytes()).is_some();
        let has_output = self.typed.is_some() && has("<bash-std");
        let may_call = may_call(text) || self.saved.are_named_in(text);
        if !has_output && !may_call && !self.watched.iter().any(|call| has(&call.id)) {
            return None;
        }
        let old: Value = serde_json::from_str(text.trim_start_matches('\u{feff}')).ok()?;
        let mut new = old.clone();
        // Claude Code repeats a result beside the message that has it.
        if let Some(share) = self.visit(&mut new)
            && let Some(repeat) = new.get_mut("toolUseResult")
        {
            calls::rewrite("result", repeat, share);
        }
        (new != old).then(|| format!("{new}{}", &text[text.trim_end().len()..]))
    }

    /// Rewrites the calls and results within a value, and gives the share of the last of them.
    fn visit(&mut self, value: &mut Value) -> Option<Share> {
        match value {
            Value::Object(fields) => match self.claim(fields) {
                Some(share) => {
                    strings(value, &mut |text| self.saved.learn(text));
                    calls::rewrite("", value, share);
                    Some(share)
                }
                None => fields.values_mut().fold(None, |last, it| self.visit(it).or(last)),
            },
            Value::Array(items) => items.iter_mut().fold(None, |last, it| self.visit(it).or(last)),
            Value::String(text) => {
                if let Some(new) = self.typed_command(text) {
                    *text = new;
                }
                None
            }
            _ => None,
        }
    }

    /// Keepwell's share of an object, if that is one of its calls or is about one.
    fn claim(&mut self, fields: &Map<String, Value>) -> Option<Share> {
        let is_result = ["response", "result", "output"].iter().any(|it| fields.contains_key(*it));
        let is_call = calls::is_call(fields);
        let reads_saved =
            || calls::inputs(fields).any(|it| self.saved.are_named_in(&it.to_string()));
        let share = calls::share(fields).or_else(|| reads_saved().then_some(Share::Whole));
        let mut ids = fields.iter().filter_map(|(key, value)| {
            let key = key.to_ascii_lowercase().replace('_', "");
            let is_id = ["callid", "useid"].iter().any(|end| key.ends_with(end))
                || key == "id" && (share.is_some() || is_call || is_result);
            value.as_str().filter(|id| is_id && !id.is_empty())
        });
        if let Some(share) = share {
            for id in ids {
                self.found.push(id.to_owned());
                self.watch(id, share);
            }
            return Some(share);
        }
        let at = ids.find_map(|id| self.watched.iter().position(|call| call.id == id))?;
        let call = self.watched.remove(at)?;
        // Some models number their calls anew in each answer.
        (!is_call).then(|| {
            self.watch(&call.id, call.share);
            call.share
        })
    }

    fn watch(&mut self, id: &str, share: Share) {
        self.watched.retain(|call| call.id != id);
        if self.watched.len() == MAX_WATCHED {
            self.watched.pop_front();
        }
        self.watched.push_back(Watched { id: id.to_owned(), share, seen: self.records });
    }

    /// A text with references, if it has a command that the user ran from a prompt, or its output.
    fn typed_command(&mut self, text: &str) -> Option<String> {
        if !["<bash-", "<user_shell_command>"].iter().any(|it| text.starts_with(it)) {
            return None;
        }
        let mut text = text.to_owned();
        for tag in TYPED_COMMANDS {
            within(&mut text, tag, |command| {
                let (share, new) = shell::examine(command).unzip();
                self.typed = share;
                new
            });
        }
        let (share, mut is_answered) = (self.typed?, false);
        for tag in TYPED_OUTPUTS {
            within(&mut text, tag, |output| {
                is_answered = true;
                Some(calls::output(output.trim_start_matches('\n'), share))
            });
        }
        self.typed.take_if(|_| is_answered);
        Some(text)
    }
}

/// Calls `visit` with each string within a value.
fn strings(value: &Value, visit: &mut impl FnMut(&str)) {
    match value {
        Value::String(text) => visit(text),
        Value::Array(items) => items.iter().for_each(|item| strings(item, visit)),
        Value::Object(fields) => fields.values().for_each(|field| strings(field, visit)),
        _ => {}
    }
}

/// Puts what `change` makes of the inside of an element in its place.
fn within(text: &mut String, tag: &str, change: impl FnOnce(&str) -> Option<String>) {
    let start = text.find(&format!("<{tag}>")).map(|at| at + tag.len() + 2);
    if let Some((start, end)) = start.zip(text.rfind(&format!("</{tag}>")))
        && let Some(new) = text.get(start..end).and_then(change)
    {
        text.replace_range(start..end, &new);
    }
}

/// Whether a record names Keepwell as a program or a server, and not only in a tag or as a folder.
fn may_call(text: &str) -> bool {
    memmem::find_iter(text.as_bytes(), b"keepwell").any(|at| {
        let (before, after) = (&text[..at], &text[at + "keepwell".len()..]);
        !after.starts_with('/') && !before.ends_with('<') && !before.ends_with("</")
    })
}
