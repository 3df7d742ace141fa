//! Listed prices through time, so that a change of price leaves earlier requests as they were.

use std::collections::BTreeMap;

use jiff::civil::Date;
use serde_json::Value;

use super::{Entry, PriceError, PriceTable, checked};
use crate::Result;

/// The field that holds the day, in UTC, from which an entry applies.
const SINCE: &str = "since";

/// One model's entries by their first day. The oldest also covers all time before it.
pub(super) type History = BTreeMap<Option<Date>, Entry>;

/// The prices of models. In a file each has one entry, or a list of them with their days.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Listed(pub(super) BTreeMap<String, History>);

impl Listed {
    /// The prices that Keepwell was built with.
    pub(crate) fn bundled() -> Self {
        Self::parse(include_str!("bundled.json")).expect("the table is valid")
    }

    /// Reads what [`to_json`](Self::to_json) wrote.
    pub(crate) fn parse(json: &str) -> Result<Self, PriceError> {
        let mut listed = Self::default();
        for (model, entries) in serde_json::from_str::<BTreeMap<String, Value>>(json)? {
            let mut history = History::new();
            let entries = if let Value::Array(entries) = entries { entries } else { vec![entries] };
            for entry in entries {
                let Value::Object(mut entry) = entry else { return Err(PriceError::Empty(model)) };
                let since = entry.shift_remove(SINCE).map(serde_json::from_value).transpose()?;
                history.insert(since, checked(&model, entry)?);
            }
            listed.0.insert(model, history);
        }
        Ok(listed)
    }

    /// A JSON object with a model on each line.
    pub(crate) fn to_json(&self) -> String {
        let dated = |(since, entry): (&Option<Date>, &Entry)| {
            let since = since.map(|day| (SINCE.to_owned(), Value::from(day.to_string())));
            Value::Object(since.into_iter().chain(entry.clone()).collect())
        };
        let line = |(model, history): (&String, &History)| {
            let mut entries: Vec<_> = history.iter().map(dated).collect();
            let entries = if entries.len() == 1 { entries.remove(0) } else { entries.into() };
            format!("{}: {entries}", Value::from(model.as_str()))
        };
        format!("{{\n{}\n}}\n", self.0.iter().map(line).collect::<Vec<_>>().join(",\n"))
    }

    /// The names of its models.
    pub(crate) fn models(&self) -> impl Iterator<Item = &str> + Clone {
        self.0.keys().map(String::as_str)
    }

    /// Adds entries. No model is dropped: old transcripts still name retired ones.
    pub(crate) fn merge(&mut self, newer: Self) {
        for (model, history) in newer.0 {
            self.0.entry(model).or_default().extend(history);
        }
    }

    /// The entries to merge so that the prices of `table` apply from the day `since`.
    pub(crate) fn changes(&self, table: PriceTable, since: Date) -> Self {
        let change = |(model, entry): (String, Entry)| {
            let known = self.0.get(&model).and_then(|history| {
                history.range(..=Some(since)).next_back().or(history.first_key_value())
            });
            let day = match known {
                Some((_, old)) if is_part_of(old, &entry) && is_part_of(&entry, old) => {
                    return None;
                }
                // A rate that the table had lacked, as for a new tier, is no change of price.
                Some((day, old)) if is_part_of(old, &entry) => *day,
                _ => Some(since),
            };
            Some((model, History::from([(day, entry)])))
        };
        Self(table.0.into_iter().filter_map(change).collect())
    }
}

/// Whether every figure of `part` is the same in `whole`.
fn is_part_of(part: &Entry, whole: &Entry) -> bool {
    part.iter().all(|(field, value)| match (value, whole.get(field)) {
        (Value::Object(part), Some(Value::Object(whole))) => is_part_of(part, whole),
        // The last digit of a figure does not always survive being written and read.
        (_, other) => match (value.as_f64(), other.and_then(Value::as_f64)) {
            (Some(figure), Some(other)) => (figure - other).abs() <= figure.abs() * 1e-9,
            _ => other == Some(value),
        },
    })
}
