//! A file that may be some tool's store, opened just far enough to tell whose.

use std::fs::File;
use std::io;
use std::io::{BufRead, BufReader, Read};
use std::ops::ControlFlow;
use std::path::Path;

use encoding_rs_io::DecodeReaderBytesBuilder;
use keepwell_editors::sqlite::Database;
use keepwell_editors::{Result, file, json};
use keepwell_model::{Skip, SkipKind, limits};
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::Value;

/// How many lines are looked at to recognise JSON Lines, since the first may be damaged.
const SAMPLE: usize = 20;

pub(super) struct Input<'a> {
    pub(super) path: &'a Path,
    content: Content,
    begins_as_json: bool,
}

enum Content {
    Database(Database),
    /// The first records of JSON Lines, or one whole document.
    Json(Vec<Value>),
    Other,
}

impl<'a> Input<'a> {
    pub(super) fn open(path: &'a Path) -> Result<Self> {
        let mut start = Vec::new();
        File::open(path)?.take(16).read_to_end(&mut start)?;
        if start == b"SQLite format 3\0" {
            let database = Database::open_untouched(path)?;
            // One that is locked or damaged must say so, and not pass for no tool's store.
            database.rows("SELECT count(*) FROM sqlite_schema", [])?;
            return Ok(Self { path, content: Content::Database(database), begins_as_json: false });
        }
        let (mut sample, mut seen, mut is_document) = (Vec::new(), 0, false);
        let mut begins_as_json = false;
        let _enough = lines(path, |_, line| {
            begins_as_json |= seen == 0 && line.is_some_and(|line| line.starts_with(['[', '{']));
            is_document = seen == 0 && matches!(line, Some("[" | "{"));
            let record = line.and_then(|line| json::parse::<Value>(line).ok());
            sample.extend(record.filter(|record| record.is_object() || record.is_array()));
            seen += 1;
            if is_document || seen == SAMPLE {
                ControlFlow::Break(())
            } else {
                ControlFlow::Continue(())
            }
        })?;
        if is_document {
            sample.extend(json::parse::<Value>(&file::text(path)?));
        }
        let content = if sample.is_empty() { Content::Other } else { Content::Json(sample) };
        Ok(Self { path, content, begins_as_json })
    }

    /// Fails with the place of the fault if the file begins as JSON does, yet none of it parses.
    pub(super) fn check_syntax(&self) -> Result<()> {
        if matches!(self.content, Content::Other) && self.begins_as_json {
            json::parse::<IgnoredAny>(&file::text(self.path)?)?;
        }
        Ok(())
    }

    pub(super) fn database(&self) -> Option<&Database> {
        match &self.content {
            Content::Database(database) => Some(database),
            _ => None,
        }
    }

    /// The first records, or the one document; nothing if the file is not JSON.
    pub(super) fn sample(&self) -> &[Value] {
        match &self.content {
            Content::Json(sample) => sample,
            _ => &[],
        }
    }

    /// Whether this is a database with a table that has all these columns.
    pub(super) fn has_table(&self, table: &str, columns: &[&str]) -> bool {
        self.database().is_some_and(|database| database.require(table, columns).is_ok())
    }

    /// The records, if they were gathered into one array, as `jq -s` and PowerShell do.
    pub(super) fn array(&self) -> Option<&[Value]> {
        match self.sample() {
            [Value::Array(records)] => Some(records),
            _ => None,
        }
    }

    /// Whether this is JSON Lines, or an array, with a record that has all these fields.
    pub(super) fn has_record(&self, fields: &[&str]) -> bool {
        let records = self.array().unwrap_or(self.sample());
        records.iter().any(|record| fields.iter().all(|field| record.get(field).is_some()))
    }

    /// The rows of a table, oldest first, with whatever columns it has but vectors.
    ///
    /// There are none if the table is missing, as it is from stores older than it.
    pub(super) fn table(&self, table: &str) -> Result<Vec<Value>> {
        let Some(database) = self.database() else { return Ok(Vec::new()) };
        let columns = database.columns(table)?.into_iter().filter(|column| column != "embedding");
        let columns: Vec<_> =
            columns.map(|name| format!("\"{}\"", name.replace('"', "\"\""))).collect();
        if columns.is_empty() {
            return Ok(Vec::new());
        }
        let sql = format!("SELECT {} FROM {table}", columns.join(", "));
        // A table may be declared without row ids, and then has no order of its own.
        database.rows(&format!("{sql} ORDER BY rowid"), []).or_else(|_| database.rows(&sql, []))
    }
}

/// Calls `each` for every record of a JSON Lines file, or with why a line is none, until it breaks.
pub(crate) fn json_lines<T: DeserializeOwned, B>(
    path: &Path,
    mut each: impl FnMut(Result<T, Skip>) -> ControlFlow<B>,
) -> io::Result<ControlFlow<B>> {
    lines(path, |number, line| {
        let skip = |kind, detail: String| Skip { kind, detail, line: Some(number) };
        each(match line {
            Some(line) => json::parse(line)
                .map_err(|error| skip(SkipKind::Malformed, json::describe(&error).into())),
            None => Err(skip(
                SkipKind::Oversized,
                format!("a line over {} bytes", limits::RECORD_BYTES),
            )),
        })
    })
}

/// Calls `each` with every line that is not blank, trimmed; one past the limit comes without text.
///
/// The file may be UTF-16, which is what redirecting an export to a file gives in PowerShell.
fn lines<B>(
    path: &Path,
    mut each: impl FnMut(u64, Option<&str>) -> ControlFlow<B>,
) -> io::Result<ControlFlow<B>> {
    let decoder = DecodeReaderBytesBuilder::new()
        .utf8_passthru(true)
        .strip_bom(true)
        .build(File::open(path)?);
    let (mut reader, mut line) = (BufReader::new(decoder), Vec::new());
    for number in 1.. {
        line.clear();
        let limit = limits::RECORD_BYTES as u64 + 1;
        let flow = match reader.by_ref().take(limit).read_until(b'\n', &mut line)? {
            0 => break,
            length if length > limits::RECORD_BYTES && !line.ends_with(b"\n") => {
                reader.skip_until(b'\n')?;
                each(number, None)
            }
            _ => match String::from_utf8_lossy(&line).trim() {
                "" => continue,
                text => each(number, Some(text)),
            },
        };
        if flow.is_break() {
            return Ok(flow);
        }
    }
    Ok(ControlFlow::Continue(()))
}
