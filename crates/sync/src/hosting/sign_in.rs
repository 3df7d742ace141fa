//! How the owner's browser gets in: by a link that works once, for a secret that is never printed.

use std::collections::BTreeMap;
use std::time::{SystemTime, UNIX_EPOCH};

use keepwell_model::RevisionId;
use keepwell_store::private::Lock;
use keepwell_workspace::{read_text, write_whole};

use super::keys::{hash, random_key};
use crate::{Hosting, Result};

const SECRET: &str = "server.secret";
const LINKS: &str = "server.links";

/// How a secret begins. One that begins otherwise was printed in links, and is replaced.
const SECRET_PREFIX: &str = "kwk_s";

/// How long a link that nobody has opened stays good.
const LINK_SECONDS: u64 = 60 * 60;

/// When each link that is still good runs out, by the hash of its code.
type Links = BTreeMap<String, u64>;

impl Hosting<'_> {
    /// The secret in the cookie of the owner's browser. Deleting its file signs all out.
    pub fn sign_in_secret(&self) -> Result<String> {
        let _making = self.lock()?;
        let file = self.home.join(SECRET);
        if let Some(secret) = read_text(&file)?.filter(|text| text.starts_with(SECRET_PREFIX)) {
            return Ok(secret.trim().into());
        }
        let secret = format!("{SECRET_PREFIX}{}{}", RevisionId::random(), RevisionId::random());
        write_whole(&file, secret.as_bytes())?;
        Ok(secret)
    }

    /// A new code for a sign-in link. Only its hash is kept.
    pub fn new_sign_in_code(&self) -> Result<String> {
        let code = random_key();
        self.change_links(|links| links.insert(hash(&code), now() + LINK_SECONDS).is_none())?;
        Ok(code)
    }

    /// Whether a code is good. After this it is not.
    pub fn spend_sign_in_code(&self, code: &str) -> Result<bool> {
        self.change_links(|links| links.remove(&hash(code)).is_some())
    }

    /// Keeps what `change` does to the links, if it says that it did anything.
    fn change_links(&self, change: impl FnOnce(&mut Links) -> bool) -> Result<bool> {
        let (_changing, file) = (self.lock()?, self.home.join(LINKS));
        let mut links: Links =
            serde_json::from_str(&read_text(&file)?.unwrap_or_default()).unwrap_or_default();
        links.retain(|_, until| *until > now());
        let changed = change(&mut links);
        if changed {
            write_whole(&file, serde_json::json!(links).to_string().as_bytes())?;
        }
        Ok(changed)
    }

    fn lock(&self) -> Result<Lock> {
        self.home.create()?;
        Ok(Lock::wait(&self.home.join("server.lock"))?)
    }
}

fn now() -> u64 {
    SystemTime::now().duration_since(UNIX_EPOCH).unwrap_or_default().as_secs()
}
