//! What a server needs of the library: its database, its members' stores, and who may come in.

mod keys;
mod replica;

use keepwell_remotes::{Error as RemoteError, RemoteUrl};
use keepwell_store::private::Lock;
use keepwell_workspace::{Database, ServerConfig, read_text, write_whole};

pub use self::keys::{ApiKey, Keys, NewKey, Permission};
use crate::{Hosting, Result, SavedRemotes};

impl Hosting<'_> {
    /// The secret in the link that signs the owner's browser in. Deleting its file signs all out.
    pub fn sign_in_secret(&self) -> Result<String> {
        self.home.create()?;
        let _making = Lock::wait(&self.home.join("server.lock"))?;
        let file = self.home.join("server.secret");
        if let Some(secret) = read_text(&file)?.filter(|text| !text.trim().is_empty()) {
            return Ok(secret.trim().into());
        }
        let secret = keys::random_key();
        write_whole(&file, secret.as_bytes())?;
        Ok(secret)
    }
}

impl Hosting<'_> {
    /// The database that `config` names, else a SQLite file in this home. It is not yet reached.
    pub fn database(&self, config: &ServerConfig) -> Result<Database> {
        let own = || format!("sqlite:{}", self.home.join("hosted.db").display());
        let url: RemoteUrl = config.database.clone().unwrap_or_else(own).parse()?;
        if url.is_server() {
            let problem = "a server stores in a database; ClickHouse's is clickhouse+http(s)://…";
            return Err(RemoteError::Url(problem.into()).into());
        }
        Ok(Database::at(SavedRemotes::new(self.home).resolve(&url)?))
    }
}
