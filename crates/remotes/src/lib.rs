//! The folders, machines and databases that Keepwell syncs with, behind one trait.
//!
//! A [`Remote`] stores rows and decides who sees them. It knows nothing of syncing. The tables are
//! described once, as data ([`Table`]), and a backend derives its schema and its few statements
//! from that. To add one, write a module, give it a `Backend` and run `conformance` on it.

#[cfg(any(test, feature = "conformance"))]
pub mod carrier;
#[cfg_attr(not(feature = "clickhouse"), allow(dead_code, reason = "memhouse needs its client"))]
mod clickhouse;
#[cfg(any(test, feature = "conformance"))]
pub mod conformance;
mod constants;
mod error;
mod filter;
pub mod folder;
mod front;
pub mod memhouse;
#[cfg(feature = "mongodb")]
mod mongo;
mod options;
#[cfg(feature = "postgres")]
mod postgres;
mod remote;
#[cfg(any(test, feature = "conformance"))]
pub mod rig;
#[cfg_attr(not(feature = "mongodb"), allow(dead_code, reason = "a part is only for MongoDB"))]
mod roster;
mod server;
mod sqlite;
pub mod ssh;
mod table;
mod team;
mod url;
mod value;

pub use constants::{BATCH_BYTES, DEFAULT_DATABASE, PART_BYTES, SCHEMA_VERSION};
pub use error::{Error, Result};
pub use filter::{Condition, Filter, Test};
pub use front::{Front, Setting};
pub use options::ConnectOptions;
pub use remote::{Digest, Greeting, Remote, Schema, Search, Total};
pub use server::Call;
pub use table::{Column, Columns, Entry, Row, Table, Typed, Visibility, rows};
pub use team::{Member, MemberName, Owner, Share, Team};
pub use url::RemoteUrl;
pub use value::{Type, Value};

use crate::url::Backend;

/// Connects to the remote at `url`, and writes nothing.
pub fn open(url: &RemoteUrl) -> Result<Box<dyn Remote>> {
    open_with(url, &ConnectOptions::default())
}

/// The same, with what a folder or `ssh` needs besides.
pub fn open_with(url: &RemoteUrl, options: &ConnectOptions) -> Result<Box<dyn Remote>> {
    match Backend::of(url.scheme())? {
        Backend::Folder => folder::open(url, options),
        Backend::Ssh => ssh::open(url, options),
        Backend::Sqlite => sqlite::open(url),
        Backend::Server => server::open(url),
        #[cfg(feature = "postgres")]
        Backend::Postgres => postgres::open(url),
        #[cfg(feature = "mongodb")]
        Backend::Mongo => mongo::open(url),
        #[cfg(feature = "clickhouse")]
        Backend::ClickHouse => clickhouse::open(url),
        #[cfg(not(feature = "postgres"))]
        Backend::Postgres => Err(Error::LeftOut("postgres".into())),
        #[cfg(not(feature = "mongodb"))]
        Backend::Mongo => Err(Error::LeftOut("mongodb".into())),
        #[cfg(not(feature = "clickhouse"))]
        Backend::ClickHouse => Err(Error::LeftOut("clickhouse".into())),
    }
}
