//! What a server needs of the library: its database, its members' stores, and who may come in.

mod keys;
mod replica;
mod sign_in;

use keepwell_remotes::{Error as RemoteError, RemoteUrl};
use keepwell_workspace::{Database, ServerConfig};

pub use self::keys::{ApiKey, Keys, NewKey, Permission};
use crate::{Hosting, Result, SavedRemotes};

impl Hosting<'_> {
    /// The database that `config` names, else a SQLite file in this home. It is not yet reached.
    pub fn database(&self, config: &ServerConfig) -> Result<Database> {
        let own = || format!("sqlite:{}", self.home.join("hosted.db").display());
        let url: RemoteUrl = config.database.clone().unwrap_or_else(own).parse()?;
        if url.is_server() || url.folder().is_some() || url.scheme() == "ssh" {
            let problem = "a server stores in a database; ClickHouse's is clickhouse+http(s)://…";
            return Err(RemoteError::Url(problem.into()).into());
        }
        Ok(Database::at(SavedRemotes::new(self.home).unlocked(&url)?))
    }
}
