//! The trait that every backend implements.

use serde::{Deserialize, Serialize};

use crate::{
    Entry, Error, Filter, MemberName, Owner, Result, Row, SCHEMA_VERSION, Table, Team, Value,
};

/// A connection to a database, as one member.
///
/// Every read covers the rows that the member may see: their own, and others' as
/// [`Table::visibility`] says. Every write touches only their own. A call should take one round
/// trip, and must give up with [`Error::Unreachable`] rather than wait for ever.
pub trait Remote: Send {
    /// Says what is there and who is asking. It writes nothing, and works on any database.
    fn greet(&mut self) -> Result<Greeting>;

    /// Creates the database and tables, or brings them up to date, and says what that takes.
    ///
    /// It destroys nothing, and refuses what [`Schema::needs_migration`] refuses.
    fn migrate(&mut self, dry_run: bool) -> Result<Vec<String>>;

    /// Sums up each bucket of `tables` that has rows which pass `filter`.
    fn digests(&mut self, tables: &[Table], filter: &Filter) -> Result<Vec<Digest>>;

    /// Names the rows that pass `filter`, in any order.
    fn list(&mut self, table: Table, filter: &Filter) -> Result<Vec<Entry>>;

    /// The rows that pass `filter`, in any order. Callers keep the answer small.
    fn get(&mut self, table: Table, filter: &Filter) -> Result<Vec<Row>>;

    /// Stores rows as the member's, each in place of any of theirs that has its id.
    ///
    /// A batch has no id twice, and is about [`BATCH_BYTES`](crate::BATCH_BYTES) at most. One that
    /// fails may be stored in part.
    fn put(&mut self, table: Table, rows: &[Row]) -> Result<()>;

    /// Like [`put`](Self::put), for the body of a session whose header is to follow.
    ///
    /// The rows need not last until the next `put`, so a backend can store a session in one piece.
    /// Another session may keep its own row of a request that both repeat.
    fn stage(&mut self, table: Table, rows: Vec<Row>) -> Result<()> {
        self.put(table, &rows)
    }

    /// Erases the member's own rows that pass `filter`, as thoroughly as the database can.
    fn erase(&mut self, table: Table, filter: &Filter) -> Result<()>;

    /// The same in several tables: in their order, or all at once.
    fn erase_all(&mut self, tables: &[Table], filter: &Filter) -> Result<()> {
        tables.iter().try_for_each(|table| self.erase(*table, filter))
    }

    /// Names what it has, but could not give to the reads since the last greeting.
    fn left_out(&self) -> Vec<String> {
        Vec::new()
    }

    /// Ends a sync with whatever upkeep is due, and names what had to be left for a later one.
    fn finish(&mut self) -> Result<Vec<String>> {
        Ok(Vec::new())
    }

    /// Candidates among the rows that pass `filter`, by the index on [`Table::searched`].
    fn search(&mut self, table: Table, filter: &Filter, search: &Search) -> Result<Vec<Row>>;

    /// Adds up the rows that pass `filter`, grouped by the columns `by`. No rows make no total.
    ///
    /// `table` is one whose rows lie [`Within`](crate::rows::Within) a session.
    fn totals(&mut self, table: Table, filter: &Filter, by: &[String]) -> Result<Vec<Total>>;

    /// From now on reads and writes as `member`, or with `None` as the login itself again.
    ///
    /// This is for a server that fronts the database with one privileged login. The member needs
    /// no login of their own: the backend's statements apply authorship and visibility.
    fn act_as(&mut self, member: Option<&MemberName>) -> Result<()> {
        match member {
            Some(_) => Err(Error::Unsupported("this remote cannot act for a member".into())),
            None => Ok(()),
        }
    }

    /// Whether the login is known to be one person's, whatever git email they have where they are.
    ///
    /// It is answered from the last greeting.
    fn is_personal(&self) -> bool {
        false
    }

    /// The owner of the server that this is, if it is one. It is answered from the last greeting.
    fn owner(&self) -> Option<&Owner> {
        None
    }

    /// Whether the last greeting said that nothing may be written.
    fn is_read_only(&self) -> bool {
        false
    }

    /// The command that makes an index for searching by vector, where an administrator must run one.
    fn vector_index(&self, _dimensions: usize) -> Option<String> {
        None
    }

    /// Its members and shares, if it can keep members apart.
    fn team(&mut self) -> Option<&mut dyn Team> {
        None
    }
}

/// The members of a server's database.
pub(crate) fn team_of(remote: &mut dyn Remote) -> Result<&mut dyn Team> {
    remote.team().ok_or_else(|| Error::Unsupported("the server's database has no members".into()))
}

/// What a remote says of itself.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Greeting {
    /// What it holds.
    pub schema: Schema,
    /// The name that it stamps on this connection's rows.
    pub member: String,
    /// Whether it has other members.
    pub others: bool,
    /// Whether it can search by vector.
    pub vectors: bool,
}

/// What a database holds.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Schema {
    /// Nothing, or it does not exist.
    Empty,
    /// Another program's tables.
    Foreign,
    /// Keepwell's tables, of this version.
    Version(u32),
}

impl Schema {
    /// Refuses all but the tables of this release, with what to do about it.
    pub fn check(self) -> Result<()> {
        match self {
            Self::Version(SCHEMA_VERSION) => Ok(()),
            Self::Version(found) if found < SCHEMA_VERSION => Err(Error::Older(found)),
            Self::Version(found) => Err(Error::Newer(found)),
            Self::Empty => Err(Error::Empty),
            Self::Foreign => Err(Error::Foreign),
        }
    }

    /// Whether there is anything to migrate. A foreign or newer database is refused.
    pub fn needs_migration(self) -> Result<bool> {
        match self.check() {
            Err(Error::Empty | Error::Older(_)) => Ok(true),
            other => other.map(|()| false),
        }
    }
}

/// One bucket of one table, summed up.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Digest {
    /// The table.
    pub table: Table,
    /// The bucket.
    pub bucket: i64,
    /// How many rows it has.
    pub rows: i64,
    /// The sum of their hashes.
    pub sum: i64,
}

/// What candidates are wanted. The caller ranks them.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Search {
    /// Lower-case words of letters and digits. A candidate has any of them, in any case.
    pub words: Vec<String>,
    /// An `embedder` and a vector of it. A backend that can adds the `limit` nearest revisions.
    pub near: Option<(String, Vec<f32>)>,
    /// The most rows to give for the words. Those with more of them go first.
    pub limit: usize,
}

/// One group of rows, added up.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Total {
    /// The values that the group shares.
    pub keys: Vec<Value>,
    /// How many rows it has.
    pub rows: i64,
    /// How many different values of `root`.
    pub sessions: i64,
    /// The sum of each of [`Table::summed`], in which null counts as zero.
    pub sums: Vec<f64>,
}
