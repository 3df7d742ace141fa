//! `keepwell sql`

use std::io::{self, Read, Write};
use std::time::Duration;

use anyhow::{Context as _, Result};
use keepwell_core::model::limits;
use keepwell_core::model::text::one_line;
use keepwell_core::{Cut, QueryLimits, Rows, SQL_NOTES, VIEWS};
use serde_json::{Value, json};

use crate::context::Context;
use crate::output::{DIM, Styled, Table, count, csv};

/// The most of a cell that a table shows, in bytes.
const CELL_BYTES: usize = 80;

/// Query sessions, usage and memories with read-only SQL
#[derive(clap::Args)]
#[command(after_help = "Example: keepwell sql 'SELECT editor, count(*) FROM sessions GROUP BY 1'")]
pub(crate) struct Args {
    /// One SELECT, or - to read it from stdin
    #[arg(required_unless_present = "schema")]
    query: Option<String>,
    /// Describe the views that a query can read
    #[arg(long, conflicts_with_all = ["query", "csv"])]
    schema: bool,
    /// Print comma-separated values
    #[arg(long, conflicts_with = "json")]
    csv: bool,
    /// The most rows to give
    #[arg(long, short = 'n', value_name = "N", default_value_t = QueryLimits::default().rows)]
    limit: usize,
    /// The most bytes to give
    #[arg(long, value_name = "N", default_value_t = QueryLimits::default().bytes)]
    max_bytes: usize,
    /// Give up after this long
    #[arg(long, value_name = "SECONDS", default_value_t = QueryLimits::default().time.as_secs_f64())]
    timeout: f64,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let Some(mut query) = args.query else {
        return context.print(&json!({ "notes": SQL_NOTES, "views": VIEWS }), schema);
    };
    if query == "-" {
        query = io::read_to_string(io::stdin().take(limits::SQL_BYTES as u64 + 1))
            .context("cannot read the query from stdin")?;
    }
    let time =
        Duration::try_from_secs_f64(args.timeout).context("--timeout is no length of time")?;
    let limits = QueryLimits { time, rows: args.limit, bytes: args.max_bytes };
    let found = context.open()?.archive().sql(&query, limits)?;
    context.print(&found, |out| {
        if !args.csv {
            return table(out, &found);
        }
        csv::row(out, found.columns.clone())?;
        Ok(found.rows.iter().try_for_each(|row| csv::row(out, row.clone()))?)
    })?;
    if let Some(cut) = found.cut {
        let flag = if cut == Cut::Rows { "--limit" } else { "--max-bytes" };
        context.warn(format!("cut short at {}; {flag} gives more", count(found.rows.len(), "row")));
    }
    Ok(())
}

fn table(out: &mut dyn Write, found: &Rows) -> Result<()> {
    // A single value is shown whole: it is how a long text is read.
    if let [row] = &found.rows[..]
        && let [Value::String(text)] = &row[..]
    {
        return Ok(writeln!(out, "{}", text.trim_end().safe())?);
    }
    let fitted = |text: &str| one_line(&text.safe(), CELL_BYTES);
    let headings: Vec<_> = found.columns.iter().map(|name| fitted(name)).collect();
    let is_numeric = |&column: &usize| found.rows.iter().all(|row| !row[column].is_string());
    let mut table = Table::headed(&headings.iter().map(String::as_str).collect::<Vec<_>>())
        .numbers((0..headings.len()).filter(is_numeric));
    for row in &found.rows {
        table.row(row.iter().map(|cell| match cell {
            Value::Null => "NULL".styled(DIM),
            Value::String(text) => fitted(text),
            number => number.to_string(),
        }));
    }
    Ok(table.write(out)?)
}

fn schema(out: &mut dyn Write) -> Result<()> {
    SQL_NOTES.iter().try_for_each(|note| writeln!(out, "{note}"))?;
    for view in VIEWS {
        writeln!(out, "\n{}: {}", view.name, view.about)?;
        for column in view.columns {
            writeln!(out, "{}", format!("  {:13} {}", column.name, column.about).trim_end())?;
        }
    }
    Ok(())
}
