//! A [`Filter`], tested here for want of a database.

use std::collections::HashSet;

use super::segment::{Key, OWNER};
use crate::{Filter, Result, Row, Table, Test, Value};

/// The columns that can be tested without reading a row.
const KEYED: [&str; 8] =
    ["author", "id", "bucket", "hash", "person", "reader", "record", "session"];

pub(super) struct Query<'a> {
    pub(super) table: Table,
    on_keys: Vec<Condition<'a>>,
    on_rows: Vec<Condition<'a>>,
}

struct Condition<'a> {
    column: &'static str,
    test: &'a Test,
    /// The texts among the values that the test lists.
    texts: HashSet<&'a str>,
}

impl<'a> Query<'a> {
    pub(super) fn new(table: Table, filter: &'a Filter) -> Result<Self> {
        let conditions = filter.on(table)?.into_iter().map(|(column, test)| {
            let values = if let Test::In(values) = test { &values[..] } else { &[] };
            let texts = values.iter().filter_map(Value::as_str).collect();
            Condition { column: column.name, test, texts }
        });
        let (on_keys, on_rows) = conditions.partition(|it| KEYED.contains(&it.column));
        Ok(Self { table, on_keys, on_rows })
    }

    /// Whether it lets `column` have this text.
    pub(super) fn allows(&self, column: &str, text: &str) -> bool {
        self.on_keys.iter().all(|it| it.column != column || it.texts.contains(text))
    }

    /// Whether a key tells too little.
    pub(super) fn needs_rows(&self) -> bool {
        !self.on_rows.is_empty()
    }

    /// A removed row passes nothing.
    pub(super) fn passes_key(&self, key: &Key, session: Option<&str>) -> bool {
        let passes = |it: &Condition<'_>| {
            let text = match it.column {
                "bucket" => return it.passes(&key.bucket.into()),
                "hash" => return it.passes(&key.hash.into()),
                "author" => Some(OWNER),
                "id" => Some(&*key.id),
                "person" => Some(&*key.person),
                "reader" => Some(&*key.reader),
                "record" => key.record.as_deref(),
                _ => session,
            };
            text.is_some_and(|text| it.texts.contains(text))
        };
        key.hash.is_some() && self.on_keys.iter().all(passes)
    }

    pub(super) fn passes_row(&self, row: &Row) -> bool {
        self.on_rows.iter().all(|it| it.passes(row.get(self.table, it.column)))
    }
}

impl Condition<'_> {
    fn passes(&self, value: &Value) -> bool {
        let against = |bound: i64| match value {
            Value::Int(number) => Some(number.cmp(&bound)),
            _ => value.as_real()?.partial_cmp(&(bound as f64)),
        };
        match (self.test, value) {
            (Test::In(_), Value::Text(text)) => self.texts.contains(&**text),
            (Test::In(values), _) => values.contains(value),
            (Test::AtLeast(bound), _) => against(*bound).is_some_and(|it| it.is_ge()),
            (Test::Below(bound), _) => against(*bound).is_some_and(|it| it.is_lt()),
        }
    }
}
