//! Running someone else's SQL over the store.
//!
//! A query gets a connection of its own, to which the store is attached read-only under a random
//! name. Since it cannot spell that name, it reaches the tables only through the views that have
//! their names, and an authorizer refuses every other table and everything but reading.

mod views;

use std::sync::mpsc;
use std::sync::mpsc::RecvTimeoutError;
use std::thread;
use std::time::Duration;

use keepwell_model::text::clip;
use keepwell_model::{Billing, RevisionId, Time, Tokens, limits, named_enum};
use rusqlite::functions::FunctionFlags;
use rusqlite::hooks::{AuthAction, AuthContext, Authorization};
use rusqlite::limits::Limit;
use rusqlite::types::ValueRef;
use rusqlite::{Connection, ErrorCode, OpenFlags};
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::Value;

pub use self::views::{Column, VIEWS, View};
use crate::packed::unpack;
use crate::{Access, Error, Result, Store, checksums};

/// What any cell counts for against the limit, besides its text.
const CELL_BYTES: usize = 8;

/// A query may handle values as long as its limit on bytes, or this long. With [`MAX_COLUMNS`],
/// that bounds what one row can take before it is measured.
const VALUE_BYTES: usize = 16_000_000;

const MAX_COLUMNS: i32 = 100;

/// How much a query may take.
#[derive(Debug, Clone, Copy)]
pub struct QueryLimits {
    /// The time after which it fails.
    pub time: Duration,
    /// The most rows to give.
    pub rows: usize,
    /// The most bytes to give.
    pub bytes: usize,
}

impl Default for QueryLimits {
    fn default() -> Self {
        Self { time: Duration::from_secs(10), rows: 1000, bytes: 1_000_000 }
    }
}

/// The result of a query.
#[derive(Debug, Clone, PartialEq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Rows {
    /// The names of the columns.
    pub columns: Vec<String>,
    /// The rows. A blob is given in hexadecimal.
    pub rows: Vec<Vec<Value>>,
    /// The limit that cut them short, if one did.
    pub cut: Option<Cut>,
}

named_enum! {
    /// A limit that can cut a result short.
    pub enum Cut as "limit" {
        /// There are more rows.
        Rows = "rows",
        /// The next row did not fit, or the first was clipped.
        Bytes = "bytes",
    }
}

impl Store {
    /// Runs one `SELECT` over the [`VIEWS`], which hold what `access` shows.
    ///
    /// `cost` prices a request to the model and at the time that it is given.
    pub fn query(
        &self,
        sql: &str,
        access: &Access,
        cost: impl Fn(&str, Option<Time>, &Tokens, &Billing) -> Option<f64> + Send + 'static,
        limits: QueryLimits,
    ) -> Result<Rows> {
        let connection = self.confined(access, cost)?;
        let longest = limits.bytes.clamp(VALUE_BYTES, limits::RECORD_BYTES);
        connection.set_limit(Limit::SQLITE_LIMIT_LENGTH, longest as i32)?;
        connection.set_limit(Limit::SQLITE_LIMIT_COLUMN, MAX_COLUMNS)?;
        let interrupt = connection.get_interrupt_handle();
        let (running, ended) = mpsc::channel::<()>();
        thread::scope(|scope| {
            scope.spawn(move || {
                // An interrupt is lost on a statement that has not begun, so it is repeated.
                let mut wait = limits.time;
                while ended.recv_timeout(wait) == Err(RecvTimeoutError::Timeout) {
                    interrupt.interrupt();
                    wait = Duration::from_millis(10);
                }
            });
            let _running = running;
            run(&connection, sql, limits).map_err(|error| explain(error, limits))
        })
    }

    fn confined(
        &self,
        access: &Access,
        cost: impl Fn(&str, Option<Time>, &Tokens, &Billing) -> Option<f64> + Send + 'static,
    ) -> Result<Connection> {
        let mut connection =
            Connection::open_in_memory_with_flags(OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        let schema = format!("store_{}", RevisionId::random());
        let path = self.path().as_os_str().as_encoded_bytes();
        connection.execute(&format!("ATTACH CAST(? AS TEXT) AS {schema}"), [path])?;

        let pure = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC;

        connection.create_scalar_function("unpack", 1, pure, |call| {
            let text = call.get_raw(0).as_blob().ok().map(unpack).transpose();
            text.map_err(|error| rusqlite::Error::UserFunctionError(error.to_string().into()))
        })?;
        connection.create_scalar_function("cost", 11, pure, move |call| {
            let tokens = Tokens {
                input: call.get(1)?,
                output: call.get(2)?,
                cache_read: call.get(3)?,
                cache_write: call.get(4)?,
                cache_write_1h: call.get(5)?,
                ..Tokens::default()
            };
            let billing = Billing {
                tier: call.get(6)?,
                region: call.get(7)?,
                web_searches: call.get(8)?,
                summed: call.get(9)?,
            };
            let at = call.get(10)?;
            Ok(call.get_raw(0).as_str().ok().and_then(|model| cost(model, at, &tokens, &billing)))
        })?;
        checksums::register(&connection)?;
        for view in VIEWS {
            connection.execute_batch(&view.definition(&schema, access))?;
        }

        // The views read this table to leave out excluded folders. A query gets this one instead.
        connection.execute_batch("CREATE TEMP VIEW filings AS SELECT NULL WHERE 0")?;
        for table in checksums::CHECKED {
            connection.execute_batch(&format!(
                "CREATE TEMP VIEW checked_{table} AS SELECT NULL WHERE 0"
            ))?;
        }
        let tables: Vec<String> = self.column("SELECT name FROM sqlite_schema", [])?;
        connection.authorizer(Some(move |request: AuthContext<'_>| authorize(request, &tables)))?;
        Ok(connection)
    }
}

fn authorize(request: AuthContext<'_>, tables: &[String]) -> Authorization {
    let allowed = match request.action {
        AuthAction::Select | AuthAction::Recursive => true,
        AuthAction::Function { function_name } => function_name != "load_extension",
        // With no column, rows are only counted, as they may be in a query's own `WITH`.
        AuthAction::Read { table_name, column_name } => {
            column_name.is_empty() && !tables.iter().any(|it| it.eq_ignore_ascii_case(table_name))
                || matches!(table_name, "json_each" | "json_tree")
                || VIEWS.iter().any(|view| view.name == table_name)
                || table_name == "filings"
                || table_name.starts_with("checked_")
        }
        _ => false,
    };
    if allowed { Authorization::Allow } else { Authorization::Deny }
}

fn run(connection: &Connection, sql: &str, limits: QueryLimits) -> rusqlite::Result<Rows> {
    let mut statement = connection.prepare(sql)?;
    // `VACUUM` asks the authorizer nothing until it is under way.
    if !statement.readonly() || statement.column_count() == 0 {
        return Err(rusqlite::Error::InvalidQuery);
    }
    let columns: Vec<String> = statement.column_names().map(Into::into).collect();
    let (mut rows, mut cut, mut room) = (Vec::new(), None, limits.bytes);
    let mut found = statement.query([])?;
    while cut.is_none()
        && let Some(row) = found.next()?
    {
        if rows.len() == limits.rows {
            cut = Some(Cut::Rows);
            break;
        }
        let cells: Vec<_> =
            (0..columns.len()).map(|at| row.get_ref(at)).collect::<Result<_, _>>()?;
        let size = |cell: &ValueRef<'_>| match cell {
            ValueRef::Text(text) => CELL_BYTES + text.len(),
            ValueRef::Blob(blob) => CELL_BYTES + 2 * blob.len(),
            _ => CELL_BYTES,
        };
        let mut widest = usize::MAX;
        match room.checked_sub(cells.iter().map(size).sum()) {
            Some(left) => room = left,
            None => (cut, widest) = (Some(Cut::Bytes), room / cells.len()),
        }
        if cut.is_none() || rows.is_empty() {
            rows.push(cells.into_iter().map(|cell| to_json(cell, widest)).collect());
        }
    }
    Ok(Rows { columns, rows, cut })
}

fn to_json(cell: ValueRef<'_>, widest: usize) -> Value {
    match cell {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => number.into(),
        ValueRef::Real(number) => number.into(),
        ValueRef::Text(text) => clip(&String::from_utf8_lossy(text), widest).into(),
        ValueRef::Blob(blob) => blob
            .iter()
            .take(widest / 2)
            .map(|byte| format!("{byte:02x}"))
            .collect::<String>()
            .into(),
    }
}

/// Tells a fault of the query from one of the store.
fn explain(error: rusqlite::Error, limits: QueryLimits) -> Error {
    use rusqlite::Error as Sqlite;
    const ONLY_READING: &str = "only a SELECT over the documented views is allowed";
    Error::Query(match (error.sqlite_error_code(), error) {
        (Some(ErrorCode::OperationInterrupted), _) => return Error::TimedOut(limits.time),
        (Some(ErrorCode::AuthorizationForStatementDenied), _) | (_, Sqlite::InvalidQuery) => {
            ONLY_READING.into()
        }
        (_, Sqlite::Empty) => "it is empty".into(),
        (_, Sqlite::MultipleStatement) => "it has more than one statement".into(),
        (_, Sqlite::InvalidParameterCount(..)) => {
            "it has a parameter, and none can be given".into()
        }
        (_, Sqlite::SqlInputError { msg, .. })
        | (
            Some(ErrorCode::Unknown | ErrorCode::TooBig | ErrorCode::TypeMismatch),
            Sqlite::SqliteFailure(_, Some(msg)),
        ) => {
            if msg.ends_with("because it is a view") {
                ONLY_READING.into()
            } else {
                msg
            }
        }
        (_, other) => return other.into(),
    })
}
