//! The format in which an earlier save of a thread is kept: only what the next save lacks.
//!
//! Some editors write a thread whole after each turn, and update its last message in place. Kept
//! whole, those saves would take room by the square of the thread's length.

use std::collections::HashMap;

use keepwell_model::{Header, Message, Request, Role, Transcript};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::Reader;
use crate::parser::Parser;
use crate::support::json;

/// Shorter strings stay beside a value that differs, since they say what it belongs to.
const MAX_LABEL_BYTES: usize = 200;

/// What one save of a thread has that the next has not.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct EarlierSave {
    /// How many turns both begin with.
    pub shared: usize,
    /// The turns after those.
    pub messages: Vec<Message>,
    /// The requests that the next save lacks, or counts lower.
    pub requests: Vec<Request>,
    header: Header,
    /// The editor's own records, as far as they differ: they have fields that no parser reads.
    records: Option<Value>,
}

impl EarlierSave {
    /// The name of the format.
    pub const FORMAT: &str = "earlier";

    /// Compares two saves, each given as its text and what that was read as. There is no answer
    /// unless both are JSON.
    pub fn between(old: (&str, Transcript), new: (&str, &Transcript)) -> Option<Self> {
        let records = difference(records(old.0)?, &records(new.0)?);
        let (Transcript { header, mut messages, mut requests, .. }, (_, new)) = (old.1, new);
        let pairs = messages.iter().zip(&new.messages);
        let mut shared = pairs.take_while(|(old, new)| old.digest() == new.digest()).count();
        // Only its call tells whether a result is about an excluded project.
        while shared > 0 && lacks_call(&messages[shared..]) && is_tool(&messages[shared - 1]) {
            shared -= 1;
        }
        let counted: HashMap<_, _> = new.requests.iter().map(|it| (&it.key, size(it))).collect();
        requests.retain(|old| counted.get(&old.key).is_none_or(|new| *new < size(old)));
        Some(Self { shared, messages: messages.split_off(shared), requests, header, records })
    }

    /// The one that a kept text holds.
    pub fn parse(text: &str) -> Option<Self> {
        json::parse(text).ok()
    }

    /// The text of one that has nothing but these turns.
    pub fn text_of(messages: Vec<Message>) -> String {
        Self { messages, ..Self::default() }.to_text()
    }

    /// The text to keep.
    pub fn to_text(&self) -> String {
        serde_json::json!(self).to_string()
    }

    /// The reader of such a text.
    pub fn reader() -> Reader {
        Reader::new(Earlier)
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Earlier;

impl Parser for Earlier {
    const FORMAT: &'static str = EarlierSave::FORMAT;
    const KNOWS_SPEAKERS: bool = true;

    fn parse(&mut self, text: &str, out: &mut Transcript) {
        if let Some(EarlierSave { header, messages, requests, .. }) = json::document(text, out) {
            *out = Transcript { header, messages, requests, ..Transcript::default() };
        }
    }
}

/// One document or JSON Lines, as a list.
fn records(text: &str) -> Option<Value> {
    serde_json::Deserializer::from_str(text).into_iter::<Value>().collect::<Result<_, _>>().ok()
}

/// What `old` has that `new` has not in the same place. The items of a list go by their positions.
fn difference(old: Value, new: &Value) -> Option<Value> {
    let fields: Map<_, _> = match (old, new) {
        (old, new) if old == *new => return None,
        (Value::Array(old), Value::Array(new)) => {
            let differing = |(at, item): (usize, Value)| match new.get(at) {
                Some(new) => Some((at.to_string(), difference(item, new)?)),
                None => Some((at.to_string(), item)),
            };
            old.into_iter().enumerate().filter_map(differing).collect()
        }
        (Value::Object(old), Value::Object(new)) => {
            let differing = |(key, field): (String, Value)| match new.get(&key) {
                Some(new) if !is_label(&field) => Some((key, difference(field, new)?)),
                _ => Some((key, field)),
            };
            old.into_iter().filter_map(differing).collect()
        }
        (old, _) => return Some(old),
    };
    (!fields.is_empty()).then_some(fields.into())
}

fn is_label(value: &Value) -> bool {
    value.as_str().is_some_and(|text| text.len() <= MAX_LABEL_BYTES)
}

fn is_tool(turn: &Message) -> bool {
    matches!(turn.role, Role::ToolCall | Role::ToolResult)
}

/// Whether some result comes before there are enough calls for it.
fn lacks_call(turns: &[Message]) -> bool {
    let open = |open: usize, turn: &Message| match turn.role {
        Role::ToolCall => Some(open + 1),
        Role::ToolResult => open.checked_sub(1),
        _ => Some(open),
    };
    turns.iter().try_fold(0, open).is_none()
}

fn size(request: &Request) -> u64 {
    request.tokens.prompt().saturating_add(request.tokens.output)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_value_of_a_save_is_in_the_next_or_in_the_difference() {
        let first = json!({"id": "a", "text": "Same"});
        let old = json!({"v": 1, "turns": [first, {"id": "b", "n": 1, "draft": [7]}, "gone"]});
        let new = json!({"v": 2, "turns": [first, {"id": "b", "n": 1, "done": true}]});
        let expected = json!({"v": 1, "turns": {"1": {"id": "b", "draft": [7]}, "2": "gone"}});
        assert_eq!(difference(old, &new), Some(expected));
    }

    #[test]
    fn a_result_that_differs_keeps_its_call() {
        let save = |last: &str| {
            let call = |id| Message::tool_call("Read", Some(id), id);
            let result = |id, text| Message::tool_result(Some(id), text, false);
            let prompt = Message::new(Role::User, "Read both");
            let messages = vec![prompt, call("a"), call("b"), result("a", "A"), result("b", last)];
            Transcript { messages, ..Transcript::default() }
        };
        let earlier = EarlierSave::between(("{}", save("…")), ("{}", &save("B"))).unwrap();
        assert_eq!((earlier.shared, earlier.messages.len()), (1, 4));
    }
}
