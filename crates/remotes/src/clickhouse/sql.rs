//! The statements that define and grant the tables, and the clauses that choose rows.

use super::binary::has_null_flag;
use crate::roster::{self, ROSTER, Standing};
use crate::{Column, Filter, Result, Table, Test, Type, Value, Visibility};

/// A database, and so the names of what is in it.
pub(super) struct Database(pub(super) String);

impl Database {
    pub(super) fn roster(&self) -> String {
        format!("{}.{ROSTER}", name(&self.0))
    }

    /// The table that holds an author's own rows.
    pub(super) fn table(&self, author: &str, table: Table) -> String {
        format!("{}.{}", name(&self.0), name(&roster::table_of(author, table)))
    }

    /// The table that holds an author's rows for the team, if there can be any.
    pub(super) fn team_table(&self, author: &str, table: Table) -> Option<String> {
        (table.visibility() == Visibility::Team)
            .then(|| format!("{}.`{}team_{table}`", name(&self.0), roster::prefix(author)))
    }

    /// One table of every author, as far as the login has grants.
    fn merged(&self, table: Table) -> String {
        format!("merge({}, '^[^_]+_(team_)?{table}$') FINAL", text(&self.0))
    }

    /// The role that every invited member has.
    pub(super) fn role(&self) -> String {
        name(&format!("{}.members", self.0))
    }

    /// Claims the database. Until a version is stamped on it, it counts as one to be migrated.
    pub(super) fn claim(&self) -> [String; 2] {
        let table = format!(
            "CREATE TABLE IF NOT EXISTS {} (name String, standing String) \
             ENGINE = ReplacingMergeTree ORDER BY name COMMENT 'Keepwell schema 0'",
            self.roster()
        );
        [format!("CREATE DATABASE IF NOT EXISTS {}", name(&self.0)), table]
    }

    pub(super) fn stamp(&self, version: u32) -> String {
        format!("ALTER TABLE {} MODIFY COMMENT 'Keepwell schema {version}'", self.roster())
    }

    pub(super) fn list(&self, author: &str, standing: Standing) -> String {
        format!("INSERT INTO {} VALUES ({}, '{standing}')", self.roster(), text(author))
    }

    /// Makes an author's tables, which take no row under another's name.
    pub(super) fn define(&self, author: &str) -> Vec<String> {
        let define = |table: Table| {
            let body = body(author, table);
            self.team_table(author, table).into_iter().chain([self.table(author, table)]).map(
                move |name| {
                    format!(
                        "CREATE TABLE IF NOT EXISTS {name} ({body}) \
                         ENGINE = ReplacingMergeTree ORDER BY id"
                    )
                },
            )
        };
        Table::ALL.iter().copied().flat_map(define).collect()
    }

    /// Opens to members what of an author's is the team's.
    pub(super) fn publish(&self, author: &str) -> String {
        let tables = Table::ALL.iter().filter_map(|&table| self.team_table(author, table));
        let privileges = list(tables.map(|name| format!("SELECT ON {name}")));
        format!("GRANT {privileges} TO {}", self.role())
    }

    /// Gives a member their own tables, with the right to share them.
    pub(super) fn provision(&self, member: &str) -> [String; 3] {
        let own = format!("{}.{}*", name(&self.0), roster::prefix(member));
        let member = name(member);
        [
            format!("GRANT SELECT ON {own} TO {member} WITH GRANT OPTION"),
            format!("GRANT INSERT, ALTER DELETE ON {own} TO {member}"),
            format!("GRANT {} TO {member}", self.role()),
        ]
    }

    /// The privileges that a share of an author's archive takes.
    pub(super) fn archive(&self, author: &str) -> String {
        let tables = Table::ALL.iter().filter(|it| it.visibility() == Visibility::Shared);
        list(tables.map(|&table| format!("SELECT ON {}", self.table(author, table))))
    }

    /// The clauses that choose the rows which pass `filter`, of all that the login has grants on.
    pub(super) fn granted(&self, table: Table, filter: &Filter) -> Result<String> {
        Ok(format!("FROM {} WHERE {}", self.merged(table), conditions(table, filter)?))
    }

    /// Whether `member` may read the row at hand.
    pub(super) fn visible(&self, member: &str, table: Table) -> String {
        let (member, shares) = (text(member), self.merged(Table::Shares));
        match table.visibility() {
            Visibility::Private => format!("author = {member}"),
            Visibility::Team => format!("(author = {member} OR reader = '')"),
            Visibility::Shared => format!(
                "(author = {member} OR arrayExists(s -> s.1 = author \
                 AND ifNull(s.2 = project, s.2 IS NULL) AND ifNull(s.3 = root, true) \
                 AND ifNull(s.4 = host, true) AND ifNull(s.5 = editor, true) \
                 AND ifNull(s.6 <= at, s.6 IS NULL) AND ifNull(s.7 > at, s.7 IS NULL), \
                 (SELECT groupArray((author, only_project, only_session, only_host, only_editor, \
                 since, until)) FROM {shares} WHERE member = {member})))"
            ),
        }
    }
}

/// The columns, indexes and constraint of one of an author's tables.
fn body(author: &str, table: Table) -> String {
    let columns = table.columns().iter().map(definition);
    // A bucket's rows are spread evenly, so an index on that would skip nothing.
    let indexed = table.indexed().iter().filter(|column| **column != "bucket");
    let indexes = indexed.map(|it| format!("INDEX by_{it} {it} TYPE bloom_filter GRANULARITY 1"));
    let words = table.searched().map(|column| {
        format!("INDEX words lowerUTF8({column}) TYPE text(tokenizer = splitByNonAlpha)")
    });
    let own = format!("CONSTRAINT own CHECK author = {}", text(author));
    list(columns.chain(indexes).chain(words).chain([own]))
}

pub(super) fn conditions(table: Table, filter: &Filter) -> Result<String> {
    let condition = |(column, test): (&Column, &Test)| {
        let (name, literal) = (name(column.name), |value: &Value| literal(column, value));
        match test {
            Test::In(values) if values.is_empty() => "false".into(),
            Test::In(values) => format!("{name} IN ({})", list(values.iter().map(literal))),
            Test::AtLeast(bound) => format!("{name} >= {}", literal(&Value::Int(*bound))),
            Test::Below(bound) => format!("{name} < {}", literal(&Value::Int(*bound))),
        }
    };
    let all: Vec<String> = filter.on(table)?.into_iter().map(condition).collect();
    Ok(if all.is_empty() { "true".into() } else { all.join(" AND ") })
}

fn definition(column: &Column) -> String {
    let kind = match column.kind {
        Type::Bool => "Bool",
        Type::Int => "Int64",
        Type::Real => "Float64",
        Type::Time => "DateTime64(3, 'UTC')",
        Type::Text | Type::Blob => "String",
        Type::Vector => "Array(Float32)",
    };
    let kind = if has_null_flag(column) { format!("Nullable({kind})") } else { kind.into() };
    let codec = if column.kind == Type::Text { " CODEC(ZSTD(1))" } else { "" };
    format!("{} {kind}{codec}", name(column.name))
}

pub(super) fn literal(column: &Column, value: &Value) -> String {
    match value {
        Value::Int(millis) if column.kind == Type::Time => {
            format!("fromUnixTimestamp64Milli(toInt64({millis}))")
        }
        Value::Text(it) => text(it),
        Value::Blob(bytes) => {
            format!("x'{}'", bytes.iter().map(|byte| format!("{byte:02x}")).collect::<String>())
        }
        // The rest is written as JSON writes it.
        other => serde_json::json!(other).to_string(),
    }
}

pub(super) fn names(columns: &[Column]) -> String {
    list(columns.iter().map(|column| name(column.name)))
}

pub(super) fn list(items: impl IntoIterator<Item = String>) -> String {
    items.into_iter().collect::<Vec<_>>().join(", ")
}

pub(crate) fn name(name: &str) -> String {
    quoted(name, '`')
}

pub(crate) fn text(text: &str) -> String {
    quoted(text, '\'')
}

fn quoted(text: &str, mark: char) -> String {
    format!("{mark}{}{mark}", text.replace('\\', r"\\").replace(mark, &format!(r"\{mark}")))
}
