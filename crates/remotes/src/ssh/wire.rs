//! What passes between the two ends: a line that says who answers, then requests and their replies
//! in turn. Each of those is its length, and JSON in a zstd frame.

use std::io::{self, Read, Write};

use serde::{Deserialize, Serialize};

use crate::{Call, Filter, Row, Table};

/// What the first line opens with.
pub(super) const NAME: &str = "keepwell-ssh ";

/// What follows. Both ends must have the same.
pub(super) fn version() -> String {
    format!("1.{}", crate::SCHEMA_VERSION)
}

/// But for `Open`, each is the method of [`Remote`](crate::Remote) of its name.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub(super) enum Request {
    /// The first one. It names the home, which thus never passes through a shell.
    Open {
        home: Option<String>,
    },
    Greet,
    Migrate {
        dry_run: bool,
    },
    Stage {
        table: Table,
        rows: Vec<Row>,
    },
    EraseAll {
        tables: Vec<Table>,
        filter: Filter,
    },
    Finish,
    Call(Call),
}

pub(super) fn send(to: &mut impl Write, json: &[u8]) -> io::Result<()> {
    let frame = zstd::bulk::compress(json, 1)?;
    to.write_all(&u32::try_from(frame.len()).map_err(io::Error::other)?.to_le_bytes())?;
    to.write_all(&frame)?;
    to.flush()
}

pub(super) fn receive(from: &mut impl Read) -> io::Result<Vec<u8>> {
    let mut length = [0; 4];
    from.read_exact(&mut length)?;
    zstd::decode_all(from.by_ref().take(u32::from_le_bytes(length).into()))
}
