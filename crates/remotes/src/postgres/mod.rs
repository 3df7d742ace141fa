//! PostgreSQL as a remote: one set of tables for everyone, under row-level security.

mod connection;
mod schema;
mod statement;
mod team;
#[cfg(test)]
mod tests;
mod values;

use std::ops::Range;

use futures_util::future::join;
use postgres_protocol::escape::escape_identifier;
use tokio_postgres::types::{FromSql, Type as Sql};

use self::connection::Connection;
use self::schema::{LOGIN, MARK};
use self::statement::Statement;
use crate::{
    Digest, Entry, Error, Filter, Greeting, MemberName, Remote, RemoteUrl, Result, Row, Schema,
    Search, Table, Team, Total, Value,
};

/// What any login can learn of any database.
///
/// The tables of an extension are no sign of another program, and nor are those that Supabase's own
/// roles keep in every project.
const SURVEY: &str = r"
    SELECT session_user::text, obj_description(own.oid, 'pg_namespace'),
        own.oid IS NOT NULL OR EXISTS (
            SELECT FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
            WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f')
            AND n.nspname NOT LIKE 'pg\_%' AND n.nspname <> 'information_schema'
            AND (n.nspname = 'public' OR pg_get_userbyid(c.relowner) NOT LIKE 'supabase\_%')
            AND NOT EXISTS (SELECT FROM pg_depend WHERE objid = c.oid AND deptype = 'e')),
        coalesce(pg_has_role(session_user, own.nspowner, 'USAGE'), true),
        (SELECT extnamespace::regnamespace::text FROM pg_extension
            WHERE extname = 'vector' AND has_schema_privilege(extnamespace, 'USAGE')),
        EXISTS (SELECT FROM pg_roles WHERE rolname = 'neon_superuser')
    FROM (SELECT) one LEFT JOIN pg_namespace own ON own.nspname = 'keepwell'";

struct Postgres {
    connection: Connection,
    acting: Option<MemberName>,
    /// As of the last greeting.
    survey: Option<Survey>,
}

/// The answer to [`SURVEY`].
#[derive(Clone)]
struct Survey {
    login: String,
    schema: Schema,
    /// Whether the login has the rights of the tables' owner.
    owner: bool,
    /// The schema that holds pgvector, quoted.
    pgvector: Option<String>,
    /// Whether the server is Neon's.
    neon: bool,
}

pub(crate) fn open(url: &RemoteUrl) -> Result<Box<dyn Remote>> {
    Ok(Box::new(Postgres { connection: Connection::new(url)?, acting: None, survey: None }))
}

impl Survey {
    fn read(row: &tokio_postgres::Row) -> Result<Self> {
        let mark: Option<&str> = row.try_get(1)?;
        let schema = match mark.and_then(|it| it.strip_prefix(MARK)?.parse().ok()) {
            Some(version) => Schema::Version(version),
            None if row.try_get(2)? => Schema::Foreign,
            None => Schema::Empty,
        };
        Ok(Self {
            login: row.try_get(0)?,
            schema,
            owner: row.try_get(3)?,
            pgvector: row.try_get(4)?,
            neon: row.try_get(5)?,
        })
    }
}

impl Postgres {
    fn statement<'a>(&self) -> Statement<'a> {
        Statement::new(self.acting.as_ref().map_or(LOGIN.into(), |name| format!("'{name}'::text")))
    }

    fn query(&mut self, statement: &Statement<'_>, sql: &str) -> Result<Vec<tokio_postgres::Row>> {
        self.connection.transact(async |client| statement.query(client, sql).await)
    }

    fn rows(&mut self, statement: &Statement<'_>, sql: &str) -> Result<Vec<Row>> {
        let rows = self.query(statement, sql)?;
        rows.iter().map(|row| read(row, 0..row.len()).map(Row)).collect()
    }

    /// Asks afresh. A database that does not exist is [`Error::Empty`].
    fn look(&mut self) -> Result<Survey> {
        let row =
            self.connection.run(async |client| Ok(client.query_typed_one(SURVEY, &[]).await?))?;
        Ok(self.survey.insert(Survey::read(&row)?).clone())
    }

    fn survey(&mut self) -> Result<Survey> {
        self.survey.clone().map_or_else(|| self.look(), Ok)
    }

    /// Creates the database, and gives that step as `psql` would take it.
    fn create_database(&mut self, dry_run: bool) -> Result<Vec<String>> {
        let name = escape_identifier(self.connection.database());
        let create = [format!("CREATE DATABASE {name} ENCODING 'UTF8' TEMPLATE template0")];
        if !dry_run {
            // Another machine may be doing the same.
            let created = self.connection.to_maintenance().execute(&create);
            created.or_else(|error| self.look().map(drop).map_err(|_| error))?;
        }
        Ok([&create[..], &[format!("\\connect {name}")]].concat())
    }

    fn with_words(&mut self, table: Table, filter: &Filter, search: &Search) -> Result<Vec<Row>> {
        let stems = values::stems([search.words.join(" ").as_str()].into_iter()).concat();
        let mut stems: Vec<_> = stems.split_whitespace().collect();
        stems.sort_unstable();
        stems.dedup();
        if stems.is_empty() || table.searched().is_none() {
            return Ok(Vec::new());
        }
        let mut statement = self.statement();
        let (me, stems) = (statement.me.clone(), statement.bind(stems, Sql::TEXT_ARRAY));
        // The offsets hold the planner to this order: best first, then row by row up to the limit.
        let sql = format!(
            "SELECT found.* FROM
                (SELECT * FROM keepwell.{table}_with({me}, {stems})
                 ORDER BY score DESC, place DESC OFFSET 0) hit,
                LATERAL (SELECT {} FROM {} AND t.ctid = hit.place OFFSET 0) found
             ORDER BY hit.score DESC LIMIT {}",
            names(table, "t."),
            statement.readable(table, filter)?,
            limit(search),
        );
        self.rows(&statement, &sql)
    }

    fn nearest(&mut self, filter: &Filter, search: &Search) -> Result<Vec<Row>> {
        let near = search.near.as_ref().filter(|(_, vector)| values::is_direction(vector));
        let Some((embedder, vector)) = near else { return Ok(Vec::new()) };
        let Some(pgvector) = self.survey()?.pgvector else { return Ok(Vec::new()) };
        let (mut statement, length) = (self.statement(), vector.len());
        let sql = format!(
            "SELECT {} FROM {} AND embedder = {} AND cardinality(embedding) = {length}
             ORDER BY embedding::{pgvector}.vector({length}) OPERATOR({pgvector}.<=>)
                {}::{pgvector}.vector LIMIT {}",
            names(Table::Revisions, "t."),
            statement.readable(Table::Revisions, filter)?,
            statement.bind(embedder, Sql::TEXT),
            statement.bind(vector, Sql::FLOAT4_ARRAY),
            limit(search),
        );
        self.rows(&statement, &sql)
    }
}

impl Remote for Postgres {
    fn greet(&mut self) -> Result<Greeting> {
        let mut statement = self.statement();
        let (members, me) = (self.members_query(&mut statement), &statement.me);
        let sql = format!(
            "SELECT EXISTS (SELECT FROM ({members}) m WHERE name <> {me})
                 OR EXISTS (SELECT FROM keepwell.hosts WHERE author <> {me})"
        );
        // Both go out at once. The second counts only if the first finds the tables.
        let answers = self.connection.transact(async |client| {
            let both = join(client.query_typed_one(SURVEY, &[]), statement.query(client, &sql));
            let (survey, others) = both.await;
            Ok((Survey::read(&survey?)?, others))
        });
        let acting = self.acting.as_ref().map(MemberName::to_string);
        let (survey, others) = match answers {
            Err(Error::Empty) => {
                let member = acting.unwrap_or_else(|| self.connection.user().into());
                return Ok(Greeting {
                    schema: Schema::Empty,
                    member,
                    others: false,
                    vectors: false,
                });
            }
            answers => answers?,
        };
        let Survey { login, schema, pgvector, .. } = self.survey.insert(survey).clone();
        let others = schema.check().is_ok()
            && others?.first().map(|row| row.try_get(0)).transpose()? == Some(true);
        Ok(Greeting {
            schema,
            member: acting.unwrap_or(login),
            others,
            vectors: pgvector.is_some(),
        })
    }

    fn migrate(&mut self, dry_run: bool) -> Result<Vec<String>> {
        let creation = match self.look() {
            Err(Error::Empty) => self.create_database(dry_run)?,
            Ok(survey) if survey.schema.needs_migration()? => Vec::new(),
            other => return other.map(|_| Vec::new()),
        };
        let steps = schema::definition();
        if !dry_run {
            let outcome = self.connection.execute(&steps);
            // A failure is none if another machine was quicker.
            if self.look()?.schema.needs_migration()? {
                outcome?;
            }
        }
        Ok([creation, steps].concat())
    }

    fn digests(&mut self, tables: &[Table], filter: &Filter) -> Result<Vec<Digest>> {
        if tables.is_empty() {
            return Ok(Vec::new());
        }
        let mut statement = self.statement();
        let mut parts = Vec::new();
        for (number, &table) in tables.iter().enumerate() {
            parts.push(format!(
                "SELECT {number}::int2, bucket::int2, count(*)::int4, sum(hash)::int8
                 FROM {} GROUP BY bucket",
                statement.readable(table, filter)?
            ));
        }
        let digest = |row: &tokio_postgres::Row| {
            let table = tables.get(row.try_get::<_, i16>(0)? as usize);
            Ok(Digest {
                table: *table.ok_or_else(|| Error::Malformed("a digest is of no table".into()))?,
                bucket: row.try_get::<_, i16>(1)?.into(),
                rows: row.try_get::<_, i32>(2)?.into(),
                sum: row.try_get(3)?,
            })
        };
        self.query(&statement, &parts.join(" UNION ALL "))?.iter().map(digest).collect()
    }

    fn list(&mut self, table: Table, filter: &Filter) -> Result<Vec<Entry>> {
        let mut statement = self.statement();
        let from = statement.readable(table, filter)?;
        let rows =
            self.query(&statement, &format!("SELECT author, id, bucket, hash FROM {from}"))?;
        rows.into_iter().map(|row| Ok(Row(read(&row, 0..row.len())?).entry())).collect()
    }

    fn get(&mut self, table: Table, filter: &Filter) -> Result<Vec<Row>> {
        let mut statement = self.statement();
        let from = statement.readable(table, filter)?;
        self.rows(&statement, &format!("SELECT {} FROM {from}", names(table, "t.")))
    }

    /// Each column goes as one array, since `COPY` is refused under row security.
    fn put(&mut self, table: Table, rows: &[Row]) -> Result<()> {
        rows.iter().try_for_each(|row| row.check(table))?;
        let mut statement = self.statement();
        let (mut targets, mut new) = (names(table, ""), names(table, "excluded."));
        let (mut arrays, mut values) = (Vec::new(), vec![statement.me.clone()]);
        for (position, column) in table.columns().iter().enumerate().skip(1) {
            let array: Vec<_> = rows.iter().map(|row| &row.0[position]).collect();
            arrays.push(statement.bind(array, values::sent(column.kind)));
            values.push(format!("c{position}::{}", values::stored(column.kind)));
        }
        if let Some(text) = table.searched() {
            let texts = rows.iter().map(|row| row.get(table, text).as_str().unwrap_or_default());
            arrays.push(statement.bind(values::stems(texts), Sql::TEXT_ARRAY));
            values.push(format!("array_to_tsvector(string_to_array(c{}, ' '))", arrays.len()));
            targets += ", words";
            new += ", excluded.words";
        }
        let aliases: Vec<_> = (1..=arrays.len()).map(|number| format!("c{number}")).collect();
        let [values, arrays, aliases] = [values, arrays, aliases].map(|list| list.join(", "));
        let sql = format!(
            "INSERT INTO keepwell.{table} ({targets})
             SELECT {values} FROM unnest({arrays}) AS sent ({aliases})
             ON CONFLICT (author, id) DO UPDATE SET ({targets}) = ({new})"
        );
        self.query(&statement, &sql).map(drop)
    }

    fn erase(&mut self, table: Table, filter: &Filter) -> Result<()> {
        let mut statement = self.statement();
        let (conditions, me) = (statement.conditions(table, filter)?, &statement.me);
        let sql = format!("DELETE FROM keepwell.{table} t WHERE t.author = {me}{conditions}");
        self.query(&statement, &sql).map(drop)
    }

    fn search(&mut self, table: Table, filter: &Filter, search: &Search) -> Result<Vec<Row>> {
        let mut rows = self.with_words(table, filter, search)?;
        if table == Table::Revisions {
            let mut near = self.nearest(filter, search)?;
            let found: Vec<_> = rows.iter().map(Row::entry).collect();
            near.retain(|row| !found.contains(&row.entry()));
            rows.extend(near);
        }
        Ok(rows)
    }

    fn totals(&mut self, table: Table, filter: &Filter, by: &[String]) -> Result<Vec<Total>> {
        let key = |name: &String| Ok(format!("t.\"{}\"", table.column(name)?.name));
        let keys = by.iter().map(key).collect::<Result<Vec<_>>>()?;
        let sums = table.summed().iter().map(|name| format!("coalesce(sum({name}), 0)::float8"));
        let counts = ["count(*)", "count(DISTINCT root COLLATE \"C\")"].map(String::from);
        let columns: Vec<_> = keys.iter().cloned().chain(counts).chain(sums).collect();
        let mut statement = self.statement();
        let sql = format!(
            "SELECT {} FROM {} GROUP BY ({}) HAVING count(*) > 0",
            columns.join(", "),
            statement.readable(table, filter)?,
            keys.join(", "),
        );
        let total = |row: &tokio_postgres::Row| {
            Ok(Total {
                keys: read::<Value>(row, 0..by.len())?,
                rows: row.try_get(by.len())?,
                sessions: row.try_get(by.len() + 1)?,
                sums: read(row, by.len() + 2..row.len())?,
            })
        };
        self.query(&statement, &sql)?.iter().map(total).collect()
    }

    fn act_as(&mut self, member: Option<&MemberName>) -> Result<()> {
        if member.is_some() && !self.survey()?.owner {
            return Err(Error::Denied("only the owner of the tables can act for a member".into()));
        }
        self.acting = member.cloned();
        Ok(())
    }

    fn team(&mut self) -> Option<&mut dyn Team> {
        Some(self)
    }
}

fn names(table: Table, prefix: &str) -> String {
    let names = table.columns().iter().map(|column| format!("{prefix}\"{}\"", column.name));
    names.collect::<Vec<_>>().join(", ")
}

fn limit(search: &Search) -> u32 {
    search.limit.try_into().unwrap_or(u32::MAX)
}

fn read<'a, T: FromSql<'a>>(row: &'a tokio_postgres::Row, columns: Range<usize>) -> Result<Vec<T>> {
    columns.map(|position| Ok(row.try_get(position)?)).collect()
}
