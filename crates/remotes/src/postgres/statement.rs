//! A statement that is being put together, with the values that it binds.

use tokio_postgres::Client;
use tokio_postgres::types::{Kind, ToSql, Type as Sql};

use super::schema::visible;
use super::values::sent;
use crate::{Filter, Result, Table, Test, Value};

pub(super) struct Statement<'a> {
    /// The member, in SQL.
    pub(super) me: String,
    values: Vec<(Box<dyn ToSql + Sync + 'a>, Sql)>,
}

impl<'a> Statement<'a> {
    pub(super) fn new(me: String) -> Self {
        Self { me, values: Vec::new() }
    }

    /// Gives the placeholder that stands for `value`.
    pub(super) fn bind(&mut self, value: impl ToSql + Sync + 'a, kind: Sql) -> String {
        self.values.push((Box::new(value), kind));
        format!("${}", self.values.len())
    }

    /// The clauses that choose, as `t`, the rows which the member may read and which pass `filter`.
    ///
    /// For a member this repeats the policy. It is all that holds back the owner of the tables.
    pub(super) fn readable(&mut self, table: Table, filter: &'a Filter) -> Result<String> {
        let conditions = self.conditions(table, filter)?;
        Ok(format!("keepwell.{table} t WHERE {}{conditions}", visible(table, "t", &self.me)))
    }

    /// The conditions of `filter`, each after an `AND`.
    pub(super) fn conditions(&mut self, table: Table, filter: &'a Filter) -> Result<String> {
        let mut sql = String::new();
        for (column, test) in filter.on(table)? {
            let many = sent(column.kind);
            let one = if let Kind::Array(one) = many.kind() { one.clone() } else { Sql::UNKNOWN };
            let test = match test {
                Test::In(values) => format!("= ANY ({})", self.bind(values, many)),
                Test::AtLeast(bound) => format!(">= {}", self.bind(Value::Int(*bound), one)),
                Test::Below(bound) => format!("< {}", self.bind(Value::Int(*bound), one)),
            };
            sql += &format!(" AND t.\"{}\" {test}", column.name);
        }
        Ok(sql)
    }

    /// Runs `sql` in one round trip. Nothing stays prepared, so a pooler may stand between.
    pub(super) async fn query(
        &self,
        client: &Client,
        sql: &str,
    ) -> Result<Vec<tokio_postgres::Row>> {
        let values: Vec<(&(dyn ToSql + Sync), _)> =
            self.values.iter().map(|(value, kind)| (&**value as _, kind.clone())).collect();
        Ok(client.query_typed(sql, &values).await?)
    }
}
