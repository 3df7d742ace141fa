//! Which rows are meant: a few conditions that any database can test.

use serde::{Deserialize, Serialize};

use crate::{Column, Error, Result, Table, Value};

/// Conditions that must all hold. The default passes every row.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Filter(Vec<Condition>);

/// A test of one column.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Condition {
    column: String,
    test: Test,
}

/// What a value must be. Null passes no test.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Test {
    /// One of these, of which there may be none.
    In(Vec<Value>),
    /// This number or time, or a later one.
    AtLeast(i64),
    /// Less than this number or time.
    Below(i64),
}

impl Filter {
    /// Passes every row.
    pub fn all() -> Self {
        Self::default()
    }

    /// Also demands that `column` is `value`.
    #[must_use]
    pub fn is(self, column: &str, value: impl Into<Value>) -> Self {
        self.any(column, [value])
    }

    /// Also demands that `column` is one of `values`.
    #[must_use]
    pub fn any(self, column: &str, values: impl IntoIterator<Item = impl Into<Value>>) -> Self {
        self.and(column, Test::In(values.into_iter().map(Into::into).collect()))
    }

    /// Also demands that `column` passes `test`.
    #[must_use]
    pub fn and(mut self, column: &str, test: Test) -> Self {
        self.0.push(Condition { column: column.to_owned(), test });
        self
    }

    /// The conditions, once each is known to name a column of `table` and to fit its type.
    pub fn on(&self, table: Table) -> Result<Vec<(&'static Column, &Test)>> {
        let mut conditions = Vec::new();
        for Condition { column, test } in &self.0 {
            let column = table.column(column)?;
            let fits = match test {
                Test::In(values) => values.iter().all(|it| *it != Value::Null && column.holds(it)),
                Test::AtLeast(bound) | Test::Below(bound) => column.holds(&Value::Int(*bound)),
            };
            if !fits {
                let name = column.name;
                return Err(Error::Malformed(format!("{table}.{name} cannot hold such a value")));
            }
            conditions.push((column, test));
        }
        Ok(conditions)
    }
}
