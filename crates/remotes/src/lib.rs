//! The databases that Keepwell syncs with, behind one trait.
//!
//! A [`Remote`] stores rows and decides who sees them. It knows nothing of syncing. The tables are
//! described once, as data ([`Table`]), and a backend derives its schema and its few statements
//! from that. To add one, write a module, give it a `Backend` and run `conformance` on it.

mod clickhouse;
#[cfg(any(test, feature = "conformance"))]
pub mod conformance;
mod constants;
mod error;
mod filter;
pub mod memhouse;
mod mongo;
mod postgres;
mod remote;
#[cfg(any(test, feature = "conformance"))]
pub mod rig;
mod roster;
mod server;
mod sqlite;
mod table;
mod team;
mod url;
mod value;

pub use constants::{BATCH_BYTES, DEFAULT_DATABASE, PART_BYTES, SCHEMA_VERSION};
pub use error::{Error, Result};
pub use filter::{Condition, Filter, Test};
pub use remote::{Digest, Greeting, Remote, Schema, Search, Total};
pub use server::Call;
pub use table::{Column, Columns, Entry, Row, Table, Typed, Visibility, rows};
pub use team::{Member, MemberName, Share, Team};
pub use url::RemoteUrl;
pub use value::{Type, Value};

use crate::url::Backend;

/// Connects to the remote at `url`, and writes nothing.
pub fn open(url: &RemoteUrl) -> Result<Box<dyn Remote>> {
    match Backend::of(url.scheme())? {
        Backend::Sqlite => sqlite::open(url),
        Backend::Postgres => postgres::open(url),
        Backend::Server => server::open(url),
        Backend::Mongo => mongo::open(url),
        Backend::ClickHouse => clickhouse::open(url),
    }
}
