//! What a server needs of the library: its settings, its database, and who may come in.

mod database;
mod keys;
mod replica;

use std::net::{IpAddr, Ipv4Addr};
use std::num::NonZeroU32;

use keepwell_remotes::RemoteUrl;
use keepwell_store::private::Lock;
use serde::{Deserialize, Serialize, Serializer};

pub use self::database::Database;
pub use self::keys::{Access, ApiKey, NewKey};
pub(crate) use self::replica::Membership;
use crate::home::{read_text, write_whole};
use crate::{Home, Result};

/// The server's settings.
#[derive(Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct ServerConfig {
    /// The address to listen on.
    pub bind: IpAddr,
    /// The port to listen on; 0 is any that is free.
    pub port: u16,
    /// The names by which it may be called, besides `localhost` and any address.
    pub hosts: Vec<String>,
    /// The most requests that one credential may make in a second.
    pub rate: NonZeroU32,
    /// The URL of its [`Database`], if that is not a SQLite file in the home.
    #[serde(serialize_with = "without_password")]
    pub database: Option<String>,
}

impl Default for ServerConfig {
    fn default() -> Self {
        Self {
            bind: Ipv4Addr::LOCALHOST.into(),
            port: 7437,
            hosts: Vec::new(),
            rate: const { NonZeroU32::new(20_000).unwrap() },
            database: None,
        }
    }
}

impl std::fmt::Debug for ServerConfig {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "ServerConfig {}", serde_json::json!(self))
    }
}

fn without_password<S: Serializer>(url: &Option<String>, to: S) -> Result<S::Ok, S::Error> {
    let shown = |url: &str| url.parse::<RemoteUrl>().map_or("(no URL)".into(), |it| it.to_string());
    url.as_deref().map(shown).serialize(to)
}

impl Home {
    /// The secret in the link that signs the owner's browser in. Deleting its file signs all out.
    pub fn sign_in_secret(&self) -> Result<String> {
        self.create()?;
        let _making = Lock::wait(&self.join("server.lock"))?;
        let file = self.join("server.secret");
        if let Some(secret) = read_text(&file)?.filter(|text| !text.trim().is_empty()) {
            return Ok(secret.trim().into());
        }
        let secret = keys::random_key();
        write_whole(&file, secret.as_bytes())?;
        Ok(secret)
    }
}
