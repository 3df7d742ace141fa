//! The key of a folder: making it, showing it, and coming to one where two were made.

use keepwell_remotes::{RemoteUrl, folder};

use crate::{Error, Result, SavedRemotes, Syncer};

impl Syncer<'_> {
    /// Whether `url` is a folder that another machine has started, and whose key is not known here.
    pub fn lacks_key(&self, url: &RemoteUrl) -> Result<bool> {
        Ok(match self.without_key(url)? {
            Some(url) => !folder::under_other_keys(&url)?.is_empty(),
            None => false,
        })
    }

    /// The key of the folder in use.
    pub fn folder_key(&self) -> Result<String> {
        let url = self.url()?;
        let folder = url.folder().ok_or_else(|| Error::NotAFolder { url: url.to_string() })?;
        let key = SavedRemotes::new(self.home).unlocked(&url)?.password().map(String::from);
        let variable = crate::saved::FOLDER_KEY_VARIABLE.into();
        key.ok_or_else(|| Error::NoFolderKey { folder: folder.into(), variable })
    }

    /// Fails if `url` is a folder that was started twice, before its carrier had caught up.
    ///
    /// Each half goes on working, but that must not pass for being in step.
    pub fn check_one_key(&self, url: &RemoteUrl) -> Result<()> {
        if url.folder().is_none() {
            return Ok(());
        }
        let others = folder::under_other_keys(&SavedRemotes::new(self.home).unlocked(url)?)?;
        others.first().map_or(Ok(()), |it| Err(Error::TwoKeys { other: it.display().to_string() }))
    }

    /// Completes a URL as it is to be used. A folder that nobody has started gets a new key.
    pub(crate) fn keyed(&self, url: &RemoteUrl) -> Result<RemoteUrl> {
        match self.without_key(url)? {
            Some(url) if folder::under_other_keys(&url)?.is_empty() => {
                Ok(url.with_password(Some(&folder::new_key())))
            }
            _ => SavedRemotes::new(self.home).resolve(url),
        }
    }

    /// Saves the key in a folder's `url`, before anything is written that only it can open.
    ///
    /// What the folder has under the key that was saved before is moved under this one. No purge
    /// would reach it where it is.
    pub(crate) fn take_key(&self, url: &RemoteUrl) -> Result<()> {
        if url.folder().is_none() || url.password().is_none() {
            return Ok(());
        }
        let saved = SavedRemotes::new(self.home);
        // Giving the key again is the way past a keychain that has lost it.
        let old =
            saved.saved_password(url).ok().flatten().filter(|it| Some(&**it) != url.password());
        let _alone = self.lock_sync(&|_| {})?;
        if let Some(old) = old {
            folder::change_key(&url.with_password(Some(&old)), url, &self.connect_options())?;
        }
        saved.save_password(url)
    }

    /// `url` with its whole path, if it is a folder of which no key is known.
    fn without_key(&self, url: &RemoteUrl) -> Result<Option<RemoteUrl>> {
        let unlocked = url.folder().map(|_| SavedRemotes::new(self.home).unlocked(url));
        Ok(unlocked.transpose()?.filter(|url| url.password().is_none()))
    }
}
