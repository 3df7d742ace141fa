//! Reading a row that is the same thing in a tool's database and in its JSON export.

use std::collections::HashMap;

use keepwell_editors::json;
use keepwell_model::{SessionId, Time};
use serde_json::Value;

/// The fields of a row. One that is missing, empty or of another type is absent.
pub(super) trait Row {
    /// A text, without the space around it and with Windows' line ends undone.
    fn text(&self, field: &str) -> Option<String>;
    /// A text that is only compared; empty if absent.
    fn word(&self, field: &str) -> &str;
    /// An id, be it a text or a number.
    fn id(&self, field: &str) -> Option<String>;
    /// A list of texts, which a database holds as JSON in a text.
    fn list(&self, field: &str) -> Vec<String>;
    /// A truth value, which a database holds as a number.
    fn flag(&self, field: &str) -> bool;
    /// The first of these times that the row has.
    fn time(&self, fields: &[&str]) -> Option<Time>;
}

impl Row for Value {
    fn text(&self, field: &str) -> Option<String> {
        Some(self.word(field).trim().replace("\r\n", "\n")).filter(|text| !text.is_empty())
    }

    fn word(&self, field: &str) -> &str {
        json::string(&self[field])
    }

    fn id(&self, field: &str) -> Option<String> {
        self[field].as_number().map(ToString::to_string).or_else(|| self.text(field))
    }

    fn list(&self, field: &str) -> Vec<String> {
        let texts = |list: &Value| json::items(list).iter().filter_map(json::filled).collect();
        match &self[field] {
            Value::String(text) => texts(&json::parse(text).unwrap_or_default()),
            list => texts(list),
        }
    }

    fn flag(&self, field: &str) -> bool {
        self[field].as_bool().unwrap_or_else(|| json::count(&self[field]) != 0)
    }

    fn time(&self, fields: &[&str]) -> Option<Time> {
        fields.iter().find_map(|field| json::time(&self[field]))
    }
}

/// Rows by the id that each has in `field`.
pub(super) struct Lookup<'a>(HashMap<String, Vec<&'a Value>>);

impl<'a> Lookup<'a> {
    pub(super) fn new(rows: impl IntoIterator<Item = &'a Value>, field: &str) -> Self {
        let mut by_id = HashMap::<_, Vec<_>>::new();
        for row in rows {
            if let Some(id) = row.id(field) {
                by_id.entry(id).or_default().push(row);
            }
        }
        Self(by_id)
    }

    /// The rows that `field` of `row` refers to.
    pub(super) fn all(&self, row: &Value, field: &str) -> &[&'a Value] {
        row.id(field).and_then(|id| self.0.get(&id)).map_or(&[], Vec::as_slice)
    }

    /// The row that `field` of `row` refers to.
    pub(super) fn one(&self, row: &Value, field: &str) -> Option<&'a Value> {
        self.all(row, field).first().copied()
    }
}

/// Texts as the paragraphs of one, less those that an earlier one already holds.
pub(super) fn paragraphs(texts: impl IntoIterator<Item = String>) -> String {
    texts.into_iter().fold(String::new(), |whole, text| match whole.as_str() {
        "" => text,
        // Past the limit the whole is refused anyway, and searching it would take ever longer.
        _ if whole.len() <= keepwell_model::limits::MEMORY_BYTES && whole.contains(&text) => whole,
        _ => whole + "\n\n" + &text,
    })
}

/// A session of Claude Code, which most of these tools were made for, if `id` is the id of one.
pub(super) fn claude_session(id: &str) -> Option<SessionId> {
    (id.len() == 36 && id.split('-').count() == 5).then(|| SessionId::new("claude-code", id))
}
