//! Tables as data, from which every backend derives its schema and statements.

pub mod rows;

use std::sync::LazyLock;

use keepwell_model::named_enum;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use self::rows::*;
use crate::{Error, Result, Type, Value};

named_enum! {
    /// A table of a remote. Its key is `author` and `id`; the rest is in [`crate::rows`].
    pub enum Table as "table" {
        /// What was purged.
        Tombstones = "tombstones",
        /// Machines.
        Hosts = "hosts",
        /// Projects.
        Projects = "projects",
        /// Every version of every memory, task, entity and relation.
        Revisions = "revisions",
        /// The headers of sessions.
        Sessions = "sessions",
        /// Their turns.
        Messages = "messages",
        /// Their calls of tools.
        ToolCalls = "tool_calls",
        /// Their model requests.
        Usage = "usage",
        /// The editors' files that they were read from.
        Sources = "sources",
        /// The redacted text of those files.
        Chunks = "chunks",
        /// Who may read whose archive, for backends that keep that in rows.
        Shares = "shares",
        /// The hashed keys of the servers that front this database.
        Keys = "access_keys",
    }
}

/// Who, besides its author, may read a row.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Visibility {
    /// Every member, if its `reader` is empty.
    Team,
    /// Those whom a [`Share`](crate::Share) of its author gives it to.
    Shared,
    /// Nobody.
    Private,
}

/// A column of a table.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Column {
    /// Its name, which may be a keyword of SQL and so needs quoting.
    pub name: &'static str,
    /// What it holds.
    pub kind: Type,
    /// Whether it may be null.
    pub nullable: bool,
}

impl Table {
    /// The tables that sync compares by their digests.
    pub const COMPARED: &[Self] =
        &[Self::Tombstones, Self::Hosts, Self::Projects, Self::Revisions, Self::Sessions];

    /// The tables that hold the bodies of sessions.
    pub const BODIES: &[Self] =
        &[Self::Messages, Self::ToolCalls, Self::Usage, Self::Sources, Self::Chunks];

    /// Its columns, which open with those of [`Head`].
    pub fn columns(self) -> &'static [Column] {
        static ALL: LazyLock<Vec<Vec<Column>>> = LazyLock::new(|| {
            let describe = |table: &Table| match table {
                Table::Tombstones => TombstoneRow::columns(),
                Table::Hosts => HostRow::columns(),
                Table::Projects => ProjectRow::columns(),
                Table::Revisions => RevisionRow::columns(),
                Table::Sessions => SessionRow::columns(),
                Table::Messages => MessageRow::columns(),
                Table::ToolCalls => ToolCallRow::columns(),
                Table::Usage => UsageRow::columns(),
                Table::Sources => SourceRow::columns(),
                Table::Chunks => ChunkRow::columns(),
                Table::Shares => ShareRow::columns(),
                Table::Keys => KeyRow::columns(),
            };
            Table::ALL.iter().map(describe).collect()
        });
        &ALL[self as usize]
    }

    /// The column of this name. Only a name that came through here may stand in a statement.
    pub fn column(self, name: &str) -> Result<&'static Column> {
        let found = self.columns().iter().find(|column| column.name == name);
        found.ok_or_else(|| Error::Malformed(format!("the table {self} has no column {name:?}")))
    }

    /// Who, besides its author, may read a row.
    pub fn visibility(self) -> Visibility {
        match self {
            Self::Tombstones | Self::Hosts | Self::Projects | Self::Revisions => Visibility::Team,
            Self::Sessions | Self::Messages | Self::ToolCalls | Self::Usage => Visibility::Shared,
            Self::Sources | Self::Chunks | Self::Shares | Self::Keys => Visibility::Private,
        }
    }

    /// The columns, besides `id`, by which rows are looked up: each deserves an index.
    pub fn indexed(self) -> &'static [&'static str] {
        match self {
            Self::Revisions => &["bucket", "record"],
            Self::Sessions => &["bucket", "session"],
            _ if Self::BODIES.contains(&self) => &["session"],
            _ => &[],
        }
    }

    /// The column that [`Remote::search`](crate::Remote::search) looks through.
    pub fn searched(self) -> Option<&'static str> {
        matches!(self, Self::Revisions | Self::Messages).then_some("text")
    }

    /// The columns that [`Remote::totals`](crate::Remote::totals) adds up.
    pub fn summed(self) -> &'static [&'static str] {
        match self {
            Self::Usage => &[
                "input",
                "output",
                "cache_read",
                "cache_write",
                "cache_write_1h",
                "reasoning",
                "web_searches",
                "reported_usd",
            ],
            _ => &[],
        }
    }
}

/// The values of a row, in the order of its table's columns.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Row(pub Vec<Value>);

impl Row {
    const AUTHOR: usize = 0;
    const ID: usize = 1;
    const BUCKET: usize = 2;
    const HASH: usize = 3;

    /// The value of a column.
    pub fn get(&self, table: Table, column: &str) -> &Value {
        let position = table.columns().iter().position(|it| it.name == column);
        position.map_or(&Value::Null, |position| self.at(position))
    }

    /// Its id.
    pub fn id(&self) -> &str {
        self.at(Self::ID).as_str().unwrap_or_default()
    }

    /// What a listing says of it.
    pub fn entry(&self) -> Entry {
        Entry {
            author: self.at(Self::AUTHOR).as_str().unwrap_or_default().to_owned(),
            id: self.id().to_owned(),
            bucket: self.at(Self::BUCKET).as_int().unwrap_or_default(),
            hash: self.at(Self::HASH).as_int().unwrap_or_default(),
        }
    }

    /// Its values after the first, which is the author and is the backend's to give.
    pub fn unsigned(&self) -> &[Value] {
        self.0.get(Self::ID..).unwrap_or_default()
    }

    /// About how many bytes it takes.
    pub fn size(&self) -> usize {
        self.0.iter().map(Value::size).sum()
    }

    /// Refuses a row from outside whose values do not fit the columns of `table`.
    pub fn check(&self, table: Table) -> Result<()> {
        let columns = table.columns();
        let misfit = columns.iter().zip(&self.0).find(|(column, value)| !column.holds(value));
        match misfit {
            Some((column, _)) => Err(self.malformed(table, column.name)),
            None if columns.len() != self.0.len() => Err(self.malformed(table, "length")),
            None => Ok(()),
        }
    }

    fn at(&self, position: usize) -> &Value {
        self.0.get(position).unwrap_or(&Value::Null)
    }

    fn malformed(&self, table: Table, column: &str) -> Error {
        Error::Malformed(format!("the row {:?} of {table} has a wrong {column}", self.id()))
    }

    /// Fills in the bucket, from the id, and the hash, from all that the row says.
    ///
    /// A hash has 40 bits, so that any database can add up millions of them exactly.
    fn sealed(mut self) -> Self {
        let mut hash = Xxh3::new();
        hash.update(self.id().as_bytes());
        for value in &self.0[Self::HASH + 1..] {
            let mut add = |bytes: &[u8]| {
                hash.update(&(bytes.len() as u64).to_le_bytes());
                hash.update(bytes);
            };
            match value {
                Value::Null | Value::Vector(_) => add(&[]),
                Value::Bool(yes) => add(&[u8::from(*yes)]),
                Value::Int(number) => add(&number.to_le_bytes()),
                Value::Real(number) => add(&number.to_le_bytes()),
                Value::Text(text) => add(text.as_bytes()),
                Value::Blob(bytes) => add(bytes),
            }
        }
        self.0[Self::BUCKET] = Value::Int((xxh3_64(self.id().as_bytes()) >> 56).cast_signed());
        self.0[Self::HASH] = Value::Int((hash.digest() >> 24).cast_signed());
        self
    }
}

/// The name of a row, and enough to tell whether it has changed.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Entry {
    /// The member who wrote it.
    pub author: String,
    /// Its id.
    pub id: String,
    /// Its bucket.
    pub bucket: i64,
    /// Its hash.
    pub hash: i64,
}

impl Column {
    /// Whether the column can hold this value.
    pub fn holds(&self, value: &Value) -> bool {
        match (self.kind, value) {
            (_, Value::Null) => self.nullable,
            (Type::Text, Value::Text(text)) => !text.contains('\0'),
            (Type::Bool, Value::Bool(_))
            | (Type::Int | Type::Time | Type::Real, Value::Int(_))
            | (Type::Real, Value::Real(_))
            | (Type::Blob, Value::Blob(_))
            | (Type::Vector, Value::Vector(_)) => true,
            _ => false,
        }
    }
}

/// A struct whose fields are columns.
pub trait Columns: Sized {
    /// The columns, in order.
    fn columns() -> Vec<Column>;

    /// Appends the values.
    fn write(self, values: &mut Vec<Value>);

    /// Takes the values, or names the column that is wrong.
    fn read(values: &mut impl Iterator<Item = Value>) -> Result<Self, &'static str>;
}

/// The row of one table, as a struct.
pub trait Typed: Columns {
    /// The table.
    const TABLE: Table;

    /// The row to send, with its bucket and hash worked out.
    fn into_row(self) -> Row {
        let mut values = Vec::with_capacity(Self::TABLE.columns().len());
        self.write(&mut values);
        Row(values).sealed()
    }

    /// Reads a row that a remote gave.
    fn from_row(row: Row) -> Result<Self> {
        let name = Row(row.0.iter().take(Row::ID + 1).cloned().collect());
        Self::read(&mut row.0.into_iter()).map_err(|column| name.malformed(Self::TABLE, column))
    }
}

/// Declares a struct of columns. Those in brackets are groups, whose own columns come first.
macro_rules! columns {
    (
        $(#[$meta:meta])*
        $type:ident $(in $table:ident)? [$($group:ident: $group_type:ty),*] {
            $($(#[$field_meta:meta])* $field:ident: $field_type:ty,)*
        }
    ) => {
        $(#[$meta])*
        #[derive(Debug, Clone, Default, PartialEq, serde::Serialize, serde::Deserialize)]
        pub struct $type {
            $(
                #[doc = concat!("See [`", stringify!($group_type), "`].")]
                #[serde(flatten)]
                pub $group: $group_type,
            )*
            $($(#[$field_meta])* pub $field: $field_type,)*
        }

        impl crate::Columns for $type {
            fn columns() -> Vec<crate::Column> {
                use crate::value::Field;
                let own = vec![$(crate::Column {
                    name: stringify!($field),
                    kind: <$field_type>::TYPE,
                    nullable: <$field_type>::NULLABLE,
                }),*];
                [$(<$group_type>::columns(),)* own].concat()
            }

            fn write(self, values: &mut Vec<crate::Value>) {
                $(self.$group.write(values);)*
                $(values.push(self.$field.into());)*
            }

            fn read(values: &mut impl Iterator<Item = crate::Value>) -> Result<Self, &'static str> {
                use crate::value::Field;
                Ok(Self {
                    $($group: <$group_type>::read(values)?,)*
                    $($field: values.next().and_then(Field::from_value).ok_or(stringify!($field))?,)*
                })
            }
        }

        $(impl crate::Typed for $type {
            const TABLE: crate::Table = crate::Table::$table;
        })?
    };
}
use columns;
