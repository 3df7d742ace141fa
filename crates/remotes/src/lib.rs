//! The databases that Keepwell syncs with, behind one trait.
//!
//! A [`Remote`] stores rows and decides who sees them. It knows nothing of syncing. The tables are
//! described once, as data ([`Table`]), and a backend derives its schema and its few statements
//! from that. To add one, write a module, add a line to `BACKENDS` and run `conformance` on it.

mod clickhouse;
#[cfg(any(test, feature = "conformance"))]
pub mod conformance;
mod error;
mod filter;
pub mod memhouse;
mod mongo;
mod postgres;
mod remote;
#[cfg(any(test, feature = "conformance"))]
pub mod rig;
mod roster;
pub mod rows;
mod server;
mod sqlite;
mod table;
mod team;
mod url;
mod value;

pub use error::{Error, Result};
pub use filter::{Condition, Filter, Test};
pub use remote::{Digest, Entry, Greeting, Remote, Schema, Search, Total};
pub use server::Call;
pub use table::{Column, Columns, Row, Table, Type, Typed, Visibility};
pub use team::{Member, MemberName, Share, Team};
pub use url::RemoteUrl;
pub use value::Value;

/// The version of the tables that this release reads and writes.
pub const SCHEMA_VERSION: u32 = 1;

/// The database that is used where a URL names none.
pub const DEFAULT_DATABASE: &str = "keepwell";

/// The most text or data in one value, in bytes. What is longer is stored in parts.
pub const PART_BYTES: usize = 256 * 1024;

/// The size at which a batch of rows is sent, in bytes. Its last row may take it over.
pub const BATCH_BYTES: usize = 4 * 1024 * 1024;

type Open = fn(&RemoteUrl) -> Result<Box<dyn Remote>>;

/// Each backend, with the schemes of its URLs.
#[rustfmt::skip]
const BACKENDS: &[(&[&str], Open)] = &[
    (&["sqlite"], sqlite::open),
    (&["postgres", "postgresql"], postgres::open),
    (&["http", "https"], server::open),
    (&["mongodb", "mongodb+srv"], mongo::open),
    (&["clickhouse+http", "clickhouse+https"], clickhouse::open),
];

/// Connects to the remote at `url`, and writes nothing.
pub fn open(url: &RemoteUrl) -> Result<Box<dyn Remote>> {
    backend(url.scheme())?(url)
}

fn backend(scheme: &str) -> Result<Open> {
    let found = BACKENDS.iter().find(|(schemes, _)| schemes.contains(&scheme));
    found.map(|(_, open)| *open).ok_or_else(|| {
        let known: Vec<_> = BACKENDS.iter().flat_map(|(schemes, _)| *schemes).copied().collect();
        Error::Url(format!("the scheme {scheme:?} is unknown; use one of {}", known.join(", ")))
    })
}
