//! Finding a remote's password or key. Nothing is cached, so a new one works at once.

use keepwell_remotes::RemoteUrl;

use crate::keychain::{Item, SERVICE};
use crate::{Error, Result, SavedRemotes};

const VARIABLE: &str = "KEEPWELL_KEY";

impl SavedRemotes<'_> {
    /// Completes a URL with its password, wherever that is. The keychain may ask the user first, so
    /// this is only for connecting.
    pub(crate) fn unlocked(&self, url: &RemoteUrl) -> Result<RemoteUrl> {
        let (url, machine) = (self.resolve(url)?, self.home.machine());
        if url.password().is_some() {
            return Ok(url);
        }
        if !url.is_server() {
            return Ok(url.with_password(self.saved_password(&url)?.as_deref()));
        }
        let by_hand = || Some(Item::of(machine, url.to_string())?.read(machine)?.trim().to_owned());
        let key = machine.var(VARIABLE).map(str::to_owned).or_else(by_hand);
        let key = if key.is_some() { key } else { self.saved_password(&url)? };
        key.map(|key| url.with_password(Some(&key))).ok_or_else(|| Error::NoServerKey {
            url: url.to_string(),
            variable: VARIABLE.to_string(),
            service: SERVICE.to_string(),
            file: self.home.join(crate::saved::FILE).display().to_string(),
        })
    }

    pub(crate) fn saved_password(&self, url: &RemoteUrl) -> Result<Option<String>> {
        let saved = self.saved(url)?;
        let Some(item) = saved.keychain else { return Ok(saved.password) };
        let locked = || Error::KeychainLocked { url: url.to_string() };
        item.read(self.home.machine()).map(Some).ok_or_else(locked)
    }
}
