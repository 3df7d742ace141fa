//! ClickHouse as a remote, from version 26.2, over HTTP.
//!
//! Each author has tables of their own (see [`crate::roster`]), which `merge` reads as one. They
//! have no unique keys: a later row replaces an earlier one in time, and `FINAL` hides the earlier
//! one until then.
//!
//! Members are kept apart by grants on whole tables alone, which is why what is for the team has
//! tables apart. A row policy would not do: `EXPLAIN ESTIMATE` tells whether hidden rows hold a
//! word, and a subquery in `ALTER TABLE … DELETE` reads them.

mod binary;
mod http;
mod sql;
mod team;
#[cfg(test)]
#[cfg(feature = "clickhouse")]
mod tests;

pub(crate) use self::http::Http;
use self::sql::{Database, list, names};
pub(crate) use self::sql::{name, text};
use crate::roster::{ROSTER, Roster, Standing, key_holders};
use crate::{
    Column, Digest, Entry, Error, Filter, Greeting, MemberName, Remote, RemoteUrl, Result, Row,
    SCHEMA_VERSION, Schema, Search, Table, Team, Total, Type, Value, Visibility,
};

// What a computed column of a result holds.
const INT: Column = Column { name: "", kind: Type::Int, nullable: false };
const REAL: Column = Column { kind: Type::Real, ..INT };
const TEXT: Column = Column { kind: Type::Text, ..INT };

struct ClickHouse {
    http: Http,
    database: Database,
    login: String,
    acting: Option<MemberName>,
    /// As it was last read. An author that it lacks may have been listed since.
    roster: Roster,
}

pub(crate) fn open(url: &RemoteUrl) -> Result<Box<dyn Remote>> {
    Ok(Box::new(ClickHouse {
        http: Http::new(url)?,
        database: Database(url.database()),
        login: url.user().unwrap_or("default").into(),
        acting: None,
        roster: Roster::default(),
    }))
}

impl ClickHouse {
    fn member(&self) -> &str {
        self.acting.as_ref().map_or(&self.login, MemberName::as_str)
    }

    fn schema(&self) -> Result<Schema> {
        let found = self.http.select(
            &[INT, TEXT],
            &format!("count(), anyIf(comment, name = '{ROSTER}')"),
            &format!("FROM system.tables WHERE database = {}", text(&self.database.0)),
        )?;
        let Some([tables, comment]) = found.first().map(|row| &row.0[..]) else {
            return Err(Error::Failed("it does not answer as ClickHouse does".into()));
        };
        let version = comment.as_str().and_then(|it| it.strip_prefix("Keepwell schema "));
        Ok(match version.and_then(|version| version.parse().ok()) {
            Some(version) => Schema::Version(version),
            None if *tables == Value::Int(0) => Schema::Empty,
            None => Schema::Foreign,
        })
    }

    /// Refuses a server that has no text index, before half of the tables are made.
    fn check_version(&self) -> Result<()> {
        let found = self.http.select(&[TEXT], "version()", "")?;
        let version = found.first().and_then(|row| row.0[0].as_str()).unwrap_or_default();
        let numbers = version.split('.').map(|number| number.parse().unwrap_or(0));
        if numbers.lt([26, 2]) {
            let why = format!("this ClickHouse is version {version}; Keepwell needs 26.2 or later");
            return Err(Error::Unsupported(why));
        }
        Ok(())
    }

    fn read_roster(&mut self) -> Result<&Roster> {
        let from = format!("FROM {} FINAL", self.database.roster());
        for row in self.http.select(&[TEXT, TEXT], "name, standing", &from)? {
            if let [Value::Text(name), Value::Text(standing)] = &row.0[..] {
                self.roster.note(name, standing);
            }
        }
        Ok(&self.roster)
    }

    /// Whether the member has tables.
    fn is_enrolled(&mut self) -> Result<bool> {
        if self.roster.standing(self.member()).is_none() {
            self.read_roster()?;
        }
        Ok(self.roster.standing(self.member()).is_some())
    }

    /// The statements that give an author tables. The last lists them, so they may be cut short.
    fn enrolment(&self, author: &str, standing: Standing) -> Vec<String> {
        let mut steps = self.database.define(author);
        steps.extend(self.roster.is_team().then(|| self.database.publish(author)));
        steps.push(self.database.list(author, standing));
        steps
    }

    fn execute_all(&self, steps: &[String]) -> Result<()> {
        steps.iter().try_for_each(|step| self.http.execute(step))
    }

    /// The clauses that choose the rows which the member may read and which pass `filter`.
    fn readable(&mut self, table: Table, filter: &Filter) -> Result<String> {
        let granted = self.database.granted(table, filter)?;
        if self.roster.authors().next().is_none() {
            self.read_roster()?;
        }
        // To an invited login, a share is a grant: it cannot read the rows that describe shares.
        if self.roster.is_invited(&self.login) && table.visibility() == Visibility::Shared {
            return Ok(granted);
        }
        Ok(format!("{granted} AND {}", self.database.visible(self.member(), table)))
    }

    fn insert(&self, target: &str, table: Table, rows: &[&Row]) -> Result<()> {
        let (author, columns) = (Value::Text(self.member().into()), table.columns());
        let mut insert =
            format!("INSERT INTO {target} ({}) FORMAT RowBinary\n", names(columns)).into_bytes();
        for row in rows {
            for (column, value) in columns.iter().zip([&author].into_iter().chain(row.unsigned())) {
                binary::encode(column, value, &mut insert);
            }
        }
        self.http.execute(insert)
    }

    /// Erases the rows of `target` that meet `conditions`.
    fn delete(&self, target: &str, conditions: &str) -> Result<()> {
        let passes = format!("ifNull({conditions}, false)");
        // A row's earlier versions may be there still, and not pass. They must go too, or they
        // would take its place.
        let found = self.http.select(
            &[TEXT],
            &format!("if({passes}, '', id) AS stale"),
            &format!(
                "FROM {target} WHERE {passes} \
                 OR id IN (SELECT id FROM {target} FINAL WHERE {passes}) GROUP BY stale"
            ),
        )?;
        if found.is_empty() {
            return Ok(());
        }
        let stale = list(found.iter().map(|row| sql::literal(&TEXT, &row.0[0])));
        // `DELETE FROM` would only mask the rows.
        self.http.execute(format!(
            "ALTER TABLE {target} DELETE WHERE {passes} OR (id != '' AND id IN ({stale})) \
             SETTINGS mutations_sync = 2"
        ))
    }

    fn rows(&self, table: Table, clauses: &str) -> Result<Vec<Row>> {
        self.http.select(table.columns(), &names(table.columns()), clauses)
    }

    /// Of the rows that the clauses `from` choose, those with the most of the words.
    ///
    /// The index alone ranks them, and a second statement reads the few that win. Asked for both at
    /// once, the server would read the text of every row.
    fn with_words(&self, table: Table, from: &str, search: &Search) -> Result<Vec<Row>> {
        let Some(column) = table.searched().filter(|_| !search.words.is_empty()) else {
            return Ok(Vec::new());
        };
        // The index answers such a test in `ORDER BY` only if the very same is in the filter.
        let has = |word: &String| format!("hasAnyTokens(lowerUTF8({column}), [{}])", text(word));
        let tests: Vec<_> = search.words.iter().map(has).collect();
        let (any, each, limit) = (tests.join(" OR "), tests.join(", "), search.limit);
        let ranking =
            format!("{from} AND ({any}) ORDER BY arraySum([{each}]) DESC, at DESC LIMIT {limit}");
        let keys = &table.columns()[..2];
        let best = self.http.select(keys, &names(keys), &ranking)?;
        if best.is_empty() {
            return Ok(Vec::new());
        }
        // Another author may have the same id, but a test of both columns takes twice as long.
        let ids = list(best.iter().map(|row| text(row.id())));
        let mut rows = self.rows(table, &format!("{from} AND id IN ({ids})"))?;
        let rank = |row: &Row| best.iter().position(|key| row.0.starts_with(&key.0));
        rows.retain(|row| rank(row).is_some());
        rows.sort_by_cached_key(rank);
        Ok(rows)
    }
}

impl Remote for ClickHouse {
    fn greet(&mut self) -> Result<Greeting> {
        let (schema, member) = (self.schema()?, self.member().to_owned());
        let others = schema.check().is_ok() && self.read_roster()?.has_others(&member);
        Ok(Greeting { schema, member, others, vectors: true })
    }

    fn migrate(&mut self, dry_run: bool) -> Result<Vec<String>> {
        if !self.schema()?.needs_migration()? {
            return Ok(Vec::new());
        }
        self.check_version()?;
        let mut steps = self.database.claim().to_vec();
        steps.extend(self.enrolment(&self.login, Standing::Writer));
        steps.push(self.database.stamp(SCHEMA_VERSION));
        if !dry_run {
            self.execute_all(&steps)?;
        }
        Ok(steps)
    }

    fn digests(&mut self, tables: &[Table], filter: &Filter) -> Result<Vec<Digest>> {
        if tables.is_empty() {
            return Ok(Vec::new());
        }
        let select = |(position, &table): (usize, &Table)| {
            let from = self.readable(table, filter)?;
            Ok(format!(
                "SELECT toInt64({position}), bucket, count(), sum(hash) {from} GROUP BY bucket"
            ))
        };
        let selects = tables.iter().enumerate().map(select).collect::<Result<Vec<_>>>()?;
        let from = format!("FROM ({})", selects.join(" UNION ALL "));
        let digest = |row: Row| match row.0[..] {
            [Value::Int(position), Value::Int(bucket), Value::Int(rows), Value::Int(sum)] => {
                Some(Digest {
                    table: *tables.get(usize::try_from(position).ok()?)?,
                    bucket,
                    rows,
                    sum,
                })
            }
            _ => None,
        };
        Ok(self.http.select(&[INT; 4], "*", &from)?.into_iter().filter_map(digest).collect())
    }

    fn list(&mut self, table: Table, filter: &Filter) -> Result<Vec<Entry>> {
        let columns = &table.columns()[..4];
        let from = self.readable(table, filter)?;
        let rows = self.http.select(columns, &names(columns), &from)?;
        Ok(rows.iter().map(Row::entry).collect())
    }

    fn get(&mut self, table: Table, filter: &Filter) -> Result<Vec<Row>> {
        let from = self.readable(table, filter)?;
        self.rows(table, &from)
    }

    fn put(&mut self, table: Table, rows: &[Row]) -> Result<()> {
        // The format has no delimiters: one misfit would shift all that follows it.
        rows.iter().try_for_each(|row| row.check(table))?;
        if rows.is_empty() {
            return Ok(());
        }
        if !self.is_enrolled()? {
            self.execute_all(&self.enrolment(self.member(), Standing::Writer))?;
        }
        for holder in key_holders(table, rows) {
            if self.read_roster()?.standing(holder).is_none() {
                self.execute_all(&self.enrolment(holder, Standing::Writer))?;
            }
        }
        let own = self.database.table(self.member(), table);
        let Some(team) = self.database.team_table(self.member(), table) else {
            return self.insert(&own, table, &Vec::from_iter(rows));
        };
        let (open, closed): (Vec<_>, Vec<_>) =
            rows.iter().partition(|row| row.get(table, "reader").as_str() == Some(""));
        for (rows, target, other) in [(open, &team, &own), (closed, &own, &team)] {
            if !rows.is_empty() {
                // A row may have had another reader before.
                let ids = list(rows.iter().map(|row| text(row.id())));
                self.delete(other, &format!("id IN ({ids})"))?;
                self.insert(target, table, &rows)?;
            }
        }
        Ok(())
    }

    fn erase(&mut self, table: Table, filter: &Filter) -> Result<()> {
        let conditions = sql::conditions(table, filter)?;
        if !self.is_enrolled()? {
            return Ok(());
        }
        let (own, team) = (
            self.database.table(self.member(), table),
            self.database.team_table(self.member(), table),
        );
        team.into_iter().chain([own]).try_for_each(|target| self.delete(&target, &conditions))
    }

    fn search(&mut self, table: Table, filter: &Filter, search: &Search) -> Result<Vec<Row>> {
        let (from, limit) = (self.readable(table, filter)?, search.limit);
        let mut rows = self.with_words(table, &from, search)?;
        if let Some((embedder, vector)) = search.near.as_ref().filter(|_| table == Table::Revisions)
        {
            // An exact scan: an index would tie the table to one model's number of dimensions.
            let (embedder, length) = (text(embedder), vector.len());
            let vector = serde_json::json!(vector);
            let mut nearest = self.rows(
                table,
                &format!(
                    "{from} AND embedder = {embedder} AND length(embedding) = {length} \
                     ORDER BY cosineDistance(embedding, {vector}::Array(Float32)) LIMIT {limit}"
                ),
            )?;
            nearest.retain(|row| !rows.contains(row));
            rows.extend(nearest);
        }
        Ok(rows)
    }

    fn totals(&mut self, table: Table, filter: &Filter, by: &[String]) -> Result<Vec<Total>> {
        let by = by.iter().map(|name| table.column(name).copied()).collect::<Result<Vec<_>>>()?;
        let keys = by.iter().map(|column| sql::name(column.name));
        let sums = table.summed().iter().map(|name| format!("toFloat64(sum(ifNull({name}, 0)))"));
        let what = list(keys.chain(["count(), uniqExact(root)".into()]).chain(sums));
        let columns = [by.clone(), vec![INT; 2], vec![REAL; table.summed().len()]].concat();
        let from = format!("{} GROUP BY ALL HAVING count() > 0", self.readable(table, filter)?);
        let total = |Row(mut keys)| {
            let figures = keys.split_off(by.len());
            Total {
                keys,
                rows: figures[0].as_int().unwrap_or_default(),
                sessions: figures[1].as_int().unwrap_or_default(),
                sums: figures[2..].iter().filter_map(Value::as_real).collect(),
            }
        };
        Ok(self.http.select(&columns, &what, &from)?.into_iter().map(total).collect())
    }

    fn act_as(&mut self, member: Option<&MemberName>) -> Result<()> {
        self.acting = member.cloned();
        Ok(())
    }

    fn team(&mut self) -> Option<&mut dyn Team> {
        Some(self)
    }
}
