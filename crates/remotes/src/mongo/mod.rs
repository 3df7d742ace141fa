//! MongoDB as a remote.
//!
//! Each author has collections of their own (see [`crate::roster`]), which `$unionWith` reads as
//! one. An invited member reaches others' only through views, in which the server applies shares.

mod documents;
mod driver;
mod reading;
mod schema;
mod team;
#[cfg(test)]
mod tests;

use mongodb::bson::{Document, RawDocumentBuf, doc};
use serde_json::json;

use self::documents::{field, query, value};
use self::driver::{Driver, durable, refusal, write_errors};
use self::reading::Pipeline;
use crate::roster::{ROSTER, Roster, Standing, key_holders, table_of};
use crate::{
    Digest, Entry, Error, Filter, Greeting, MemberName, Remote, RemoteUrl, Result, Row,
    SCHEMA_VERSION, Schema, Search, Table, Team, Total, Value,
};

/// The author on a server that asks for no login. No member can have this name.
const OWNER: &str = "_owner";

/// The most rows in one command. Every document repeats the names of its fields, so a batch of
/// small rows could outgrow the 16 MiB that a command may have.
const ROWS_AT_ONCE: usize = 4000;

/// The most that a row may hold: a document's 16 MiB, less room for those names.
const ROW_BYTES: usize = 15 * 1024 * 1024;

const DUPLICATE_KEY: i32 = 11000;

struct Mongo {
    driver: Driver,
    /// None on a server that asks for no login.
    login: Option<Login>,
    acting: Option<MemberName>,
    /// Read when it is needed. Each read of rows forgets it first, so as to miss no new author.
    roster: Option<Roster>,
}

struct Login {
    name: String,
    /// The database that knows the login, where members' logins and roles are made too.
    source: String,
}

pub(crate) fn open(url: &RemoteUrl) -> Result<Box<dyn Remote>> {
    let driver = Driver::new(url)?;
    let status = driver.command(doc! { "connectionStatus": 1 })?;
    let users = status.get_document("authInfo").and_then(|it| it.get_array("authenticatedUsers"));
    let login = users.ok().and_then(|users| {
        let user = users.first()?.as_document()?;
        Some(Login {
            name: user.get_str("user").ok()?.into(),
            source: user.get_str("db").ok()?.into(),
        })
    });
    Ok(Box::new(Mongo { driver, login, acting: None, roster: None }))
}

impl Mongo {
    fn login_name(&self) -> &str {
        self.login.as_ref().map_or(OWNER, |login| &login.name)
    }

    fn member(&self) -> &str {
        self.acting.as_ref().map_or(self.login_name(), MemberName::as_str)
    }

    fn own(&self, table: Table) -> String {
        table_of(self.member(), table)
    }

    /// Reads the roster afresh, and gives the version that it names.
    fn read_roster(&mut self) -> Result<Option<u32>> {
        let (mut roster, mut version) = (Roster::default(), None);
        for entry in self.driver.aggregate(ROSTER, Vec::new())? {
            match ["_id", "version", "name", "standing"].map(|field| value(&entry, field)) {
                [Value::Text(id), Value::Int(number), ..] if id == schema::VERSION => {
                    version = number.try_into().ok();
                }
                [.., Value::Text(name), Value::Text(standing)] => roster.note(&name, &standing),
                _ => {}
            }
        }
        self.roster = Some(roster);
        Ok(version)
    }

    fn roster(&mut self) -> Result<Roster> {
        if self.roster.is_none() {
            self.read_roster()?;
        }
        Ok(self.roster.clone().unwrap_or_default())
    }

    fn fresh_roster(&mut self) -> Result<Roster> {
        self.roster = None;
        self.roster()
    }

    fn schema(&mut self) -> Result<Schema> {
        if let Some(version) = self.read_roster()? {
            return Ok(Schema::Version(version));
        }
        let list = doc! { "listCollections": 1, "nameOnly": true, "authorizedCollections": true };
        Ok(if self.driver.cursor(list)?.is_empty() { Schema::Empty } else { Schema::Foreign })
    }

    /// Gives an author collections. They are listed last, so this may be cut short.
    fn enrol(&mut self, author: &str, standing: Standing) -> Result<()> {
        let mut steps: Vec<_> = schema::define(author).into_iter().map(Step::Here).collect();
        if self.roster()?.is_team() {
            steps.extend(self.guard(author)?);
        }
        steps.push(Step::Here(schema::list(author, standing)));
        self.take(&steps, false).map(drop)
    }

    /// Takes steps, unless this is a dry run, and words them for `mongosh`.
    fn take(&mut self, steps: &[Step], dry_run: bool) -> Result<Vec<String>> {
        let mut said = Vec::new();
        self.roster = None;
        for step in steps {
            let (database, command) = match step {
                Step::Here(command) => (&*self.driver.database, command),
                Step::Access(command) => (&*self.login()?.source, command),
            };
            if !dry_run {
                let reply = self.driver.command_on(database, durable(command.clone()))?;
                write_errors(&reply).next().map_or(Ok(()), |error| Err(refusal(error)))?;
            }
            said.push(for_shell(database, command));
        }
        Ok(said)
    }

    fn login(&self) -> Result<&Login> {
        let why = "this MongoDB asks for no login, so it cannot keep members apart";
        self.login.as_ref().ok_or_else(|| Error::Unsupported(why.into()))
    }

    fn run(&self, pipeline: Option<Pipeline>) -> Result<Vec<RawDocumentBuf>> {
        pipeline.map_or(Ok(Vec::new()), |it| self.driver.aggregate(&it.from, it.stages))
    }

    /// Runs `stages` on the documents that the member may read and that pass `filter`.
    fn read(
        &mut self,
        table: Table,
        filter: &Filter,
        stages: Vec<Document>,
    ) -> Result<Vec<RawDocumentBuf>> {
        self.roster = None;
        let readable = self.readable(table, filter)?;
        self.run(readable.map(|pipeline| pipeline.then(stages)))
    }
}

/// A command that changes the schema.
enum Step {
    /// For the database that holds the collections.
    Here(Document),
    /// For the one that holds the logins and roles.
    Access(Document),
}

fn for_shell(database: &str, command: &Document) -> String {
    format!("db.getSiblingDB({}).runCommand({})", json!(database), json!(command))
}

impl Remote for Mongo {
    fn greet(&mut self) -> Result<Greeting> {
        let (schema, member) = (self.schema()?, self.member().to_owned());
        let is_ours = schema.check().is_ok();
        let others = is_ours && self.roster()?.has_others(&member);
        Ok(Greeting { schema, member, others, vectors: is_ours && self.has_vector_index()? })
    }

    fn migrate(&mut self, dry_run: bool) -> Result<Vec<String>> {
        if !self.schema()?.needs_migration()? {
            return Ok(Vec::new());
        }
        let mut commands = vec![schema::stamp(0)];
        commands.extend(schema::define(self.login_name()));
        commands.push(schema::list(self.login_name(), Standing::Writer));
        commands.push(schema::stamp(SCHEMA_VERSION));
        self.take(&commands.into_iter().map(Step::Here).collect::<Vec<_>>(), dry_run)
    }

    fn digests(&mut self, tables: &[Table], filter: &Filter) -> Result<Vec<Digest>> {
        self.roster = None;
        let mut each = Vec::new();
        for &table in tables {
            let sums = doc! { "_id": "$bucket", "rows": { "$sum": 1 }, "sum": { "$sum": "$hash" } };
            let stages = [doc! { "$group": sums }, doc! { "$set": { "table": table.as_str() } }];
            each.extend(self.readable(table, filter)?.map(|pipeline| pipeline.then(stages)));
        }
        let digest = |found: &RawDocumentBuf| {
            let [bucket, rows, sum] = ["_id", "rows", "sum"].map(|field| int(found, field));
            Some(Digest { table: found.get_str("table").ok()?.parse().ok()?, bucket, rows, sum })
        };
        Ok(self.run(Pipeline::union(each))?.iter().filter_map(digest).collect())
    }

    fn list(&mut self, table: Table, filter: &Filter) -> Result<Vec<Entry>> {
        let fields = doc! { "$project": { "author": 1, "bucket": 1, "hash": 1 } };
        let found = self.read(table, filter, vec![fields])?;
        Ok(found.iter().map(|it| documents::row(&table.columns()[..4], it).entry()).collect())
    }

    fn get(&mut self, table: Table, filter: &Filter) -> Result<Vec<Row>> {
        let found = self.read(table, filter, Vec::new())?;
        Ok(found.into_iter().map(|it| documents::row(table.columns(), &it)).collect())
    }

    fn put(&mut self, table: Table, rows: &[Row]) -> Result<()> {
        if let Some(row) = rows.iter().find(|row| row.size() > ROW_BYTES) {
            let id = row.id();
            return Err(Error::Malformed(format!(
                "the row {id:?} of {table} is too large for MongoDB"
            )));
        }
        let (member, own) = (self.member().to_owned(), self.own(table));
        for author in rows.first().map(|_| &*member).into_iter().chain(key_holders(table, rows)) {
            if self.roster()?.standing(author).is_none() {
                self.enrol(author, Standing::Writer)?;
            }
        }
        let document = |row| documents::document(table, &member, row);
        for rows in rows.chunks(ROWS_AT_ONCE) {
            // Most rows are new, and inserting is much cheaper than upserting.
            let documents: Vec<_> = rows.iter().map(document).collect();
            let insert = doc! { "insert": &own, "documents": documents, "ordered": false };
            let mut updates = Vec::new();
            for error in write_errors(&self.driver.command(durable(insert))?) {
                let row = error.get_i32("index").ok().and_then(|index| rows.get(index as usize));
                let is_known = error.get_i32("code").is_ok_and(|code| code == DUPLICATE_KEY);
                let row = row.filter(|_| is_known).ok_or_else(|| refusal(error))?;
                updates.push(doc! { "q": { "_id": row.id() }, "u": document(row), "upsert": true });
            }
            if !updates.is_empty() {
                self.driver.write(doc! { "update": &own, "updates": updates, "ordered": false })?;
            }
        }
        Ok(())
    }

    fn erase(&mut self, table: Table, filter: &Filter) -> Result<()> {
        let all = doc! { "q": query(table, filter)?, "limit": 0 };
        self.driver.write(doc! { "delete": self.own(table), "deletes": [all] })
    }

    fn search(&mut self, table: Table, filter: &Filter, search: &Search) -> Result<Vec<Row>> {
        self.roster = None;
        let by_words = self.by_words(table, filter, search)?;
        let mut found = self.run(by_words)?;
        let by_vector = self.by_vector(table, filter, search)?;
        found.extend(self.run(by_vector)?);
        let mut seen = std::collections::HashSet::new();
        let rows = found.iter().map(|it| documents::row(table.columns(), it));
        Ok(rows.filter(|row| seen.insert(row.entry())).collect())
    }

    fn totals(&mut self, table: Table, filter: &Filter, by: &[String]) -> Result<Vec<Total>> {
        let by = by.iter().map(|name| table.column(name).copied()).collect::<Result<Vec<_>>>()?;
        let keys: Document =
            by.iter().map(|it| (field(it).into(), format!("${}", field(it)).into())).collect();
        // By session first, and then by the keys alone, which counts the sessions.
        let mut first = doc! { "_id": { "keys": keys, "root": "$root" }, "rows": { "$sum": 1 } };
        let mut second =
            doc! { "_id": "$_id.keys", "rows": { "$sum": "$rows" }, "sessions": { "$sum": 1 } };
        for name in table.summed() {
            first.insert(*name, doc! { "$sum": format!("${name}") });
            second.insert(*name, doc! { "$sum": format!("${name}") });
        }
        let total = |found: &RawDocumentBuf| Total {
            keys: found.get_document("_id").map(|it| documents::row(&by, it).0).unwrap_or_default(),
            rows: int(found, "rows"),
            sessions: int(found, "sessions"),
            sums: table
                .summed()
                .iter()
                .map(|it| value(found, it).as_real().unwrap_or(0.0))
                .collect(),
        };
        let stages = vec![doc! { "$group": first }, doc! { "$group": second }];
        Ok(self.read(table, filter, stages)?.iter().map(total).collect())
    }

    fn act_as(&mut self, member: Option<&MemberName>) -> Result<()> {
        (self.acting, self.roster) = (member.cloned(), None);
        Ok(())
    }

    fn vector_index(&self, dimensions: usize) -> Option<String> {
        Some(for_shell(&self.driver.database, &schema::vector_index(self.member(), dimensions)))
    }

    fn team(&mut self) -> Option<&mut dyn Team> {
        Some(self)
    }
}

fn int(document: &RawDocumentBuf, field: &str) -> i64 {
    value(document, field).as_int().unwrap_or_default()
}
