//! The end that `ssh` starts.

use std::io::{self, Read, Write};

use serde::Serialize;

use super::wire::{self, Request};
use crate::{Error, Remote, Result};

/// A store as other machines reach it: through a remote of its own, with which it syncs too.
pub trait OtherEnd {
    /// That remote.
    fn remote(&mut self) -> &mut dyn Remote;

    /// Syncs the store with it, and gives what the caller should know.
    fn sync(&mut self) -> Result<Vec<String>>;
}

/// Answers one caller until it hangs up. `open` is given the home that its URL names.
///
/// The store syncs before the caller looks, and again once the caller has written.
pub fn serve<E: OtherEnd>(
    mut input: impl Read,
    mut output: impl Write,
    open: impl Fn(Option<&str>) -> E,
) -> io::Result<()> {
    writeln!(output, "{}{}", wire::NAME, wire::version())?;
    output.flush()?;
    let mut visit = Visit { end: open(None), has_synced: false, has_written: false, notes: vec![] };
    loop {
        let request = match wire::receive(&mut input) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => return Ok(()),
            received => serde_json::from_slice(&received?)?,
        };
        if let Request::Open { home } = &request {
            visit.end = open(home.as_deref());
        }
        // As serde writes a `Result`, without parsing an answer that is JSON already.
        let reply = match visit.answer(request) {
            Ok(json) => [br#"{"Ok":"#, &json[..], b"}"].concat(),
            Err(error) => serde_json::to_vec(&Err::<(), _>(error))?,
        };
        wire::send(&mut output, &reply)?;
    }
}

struct Visit<E> {
    end: E,
    has_synced: bool,
    has_written: bool,
    notes: Vec<String>,
}

impl<E: OtherEnd> Visit<E> {
    fn answer(&mut self, request: Request) -> Result<Vec<u8>> {
        let remote = self.end.remote();
        match request {
            Request::Open { .. } => json(&()),
            Request::Greet => {
                let greeting = remote.greet()?;
                if !self.has_synced && greeting.schema.check().is_ok() {
                    (self.notes, self.has_synced) = (self.end.sync()?, true);
                }
                json(&greeting)
            }
            Request::Migrate { dry_run } => json(&remote.migrate(dry_run)?),
            Request::Stage { table, rows } => {
                rows.iter().try_for_each(|row| row.check(table))?;
                json(&remote.stage(table, rows)?)
            }
            Request::EraseAll { tables, filter } => {
                self.has_written = true;
                json(&remote.erase_all(&tables, &filter)?)
            }
            Request::Finish => {
                if std::mem::take(&mut self.has_written) {
                    self.notes = self.end.sync()?;
                }
                json(&self.notes)
            }
            Request::Call(call) => {
                self.has_written |= call.writes();
                call.answer(remote, true)
            }
        }
    }
}

fn json(value: &impl Serialize) -> Result<Vec<u8>> {
    serde_json::to_vec(value).map_err(|why| Error::Malformed(why.to_string()))
}
