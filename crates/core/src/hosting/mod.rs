//! What a server needs of the library: its settings, and who may come in.

use std::net::{IpAddr, Ipv4Addr};

use keepwell_model::{RevisionId, named_enum};
use keepwell_store::private::Lock;
use serde::{Deserialize, Serialize};

use crate::home::{read_text, write_whole};
use crate::{Home, Result};

/// The server's settings.
#[derive(Debug, Clone, Serialize, Deserialize)]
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
    pub rate: u32,
}

impl Default for ServerConfig {
    fn default() -> Self {
        Self { bind: Ipv4Addr::LOCALHOST.into(), port: 7437, hosts: Vec::new(), rate: 20_000 }
    }
}

named_enum! {
    /// What a credential allows.
    pub enum Access as "access" {
        /// Looking.
        Read = "read-only",
        /// Looking and changing.
        Write = "read-write",
    }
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
        let secret = format!("{}{}", RevisionId::random(), RevisionId::random());
        write_whole(&file, secret.as_bytes())?;
        Ok(secret)
    }
}
