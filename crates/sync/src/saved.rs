//! Which remote a home uses, and what it knows of each: the password, and what may be sent there.
//!
//! The setting `remote` names the one in use. The rest is kept by URL in a file that only its
//! owner can read, so that a remote named for one run gets neither another's password nor its
//! projects. Where the system has a keychain, the file says only where in that a password is.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{self, PathBuf};

use keepwell_model::{Coded, ProjectId};
use keepwell_remotes::{ConnectOptions, Remote, RemoteUrl};
use keepwell_store::private::Lock;
use keepwell_workspace::{Workspace, read_text, remove, write_whole};
use serde::{Deserialize, Serialize};

use crate::keychain::Item;
use crate::{Error, Result, SavedRemotes, Syncer};

pub(crate) const FILE: &str = "remotes.json";

/// Gives the key of a folder.
pub(crate) const FOLDER_KEY_VARIABLE: &str = "KEEPWELL_SYNC_KEY";

/// What a remote is limited to. The default is no limit.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
pub struct Limits {
    /// The only projects that are sent. Without this, a remote that has other members gets only
    /// those that were sent there before.
    pub projects: Option<BTreeSet<ProjectId>>,
    /// Whether sessions stay out of it.
    pub memories_only: bool,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Saved {
    pub(crate) password: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) keychain: Option<Item>,
    #[serde(flatten)]
    pub(crate) limits: Limits,
}

impl SavedRemotes<'_> {
    /// Completes a URL with the password that the file has for it, and a file's with its whole path.
    pub fn resolve(&self, url: &RemoteUrl) -> Result<RemoteUrl> {
        if let Some(path) = url.local_path() {
            let path = self.home.machine().expand(path.as_ref());
            let path: PathBuf = path::absolute(&path).map_err(Error::on(&path))?.iter().collect();
            let whole: RemoteUrl = format!("{}:{}", url.scheme(), path.display()).parse()?;
            if whole.folder().is_none() {
                return Ok(whole);
            }
            let given = url.password().or(self.home.machine().var(FOLDER_KEY_VARIABLE));
            let key = given.map(|key| key.trim().to_uppercase());
            return Ok(whole.with_password(key.or(self.saved(&whole)?.password).as_deref()));
        }
        Ok(match url.password() {
            Some(_) => url.clone(),
            // A key is looked for in several places, on connecting.
            None if url.is_server() => url.clone(),
            None => url.with_password(self.saved(url)?.password.as_deref()),
        })
    }

    /// Keeps the password of `url`, for whenever that remote is named without one.
    pub fn save_password(&self, url: &RemoteUrl) -> Result<()> {
        let (machine, password) = (self.home.machine(), url.password());
        // Two homes may have two keys to one server.
        let account = format!("{url} for {}", self.home.path().display());
        let item = match password {
            Some(password) if !self.home.config()?.sync.password_in_file => {
                Item::of(machine, account).filter(|item| item.write(machine, password))
            }
            _ => None,
        };
        let stale = self.saved(url)?.keychain.filter(|_| item.is_none());
        self.change_saved(url, |saved| {
            saved.password = password.filter(|_| item.is_none()).map(Into::into);
            saved.keychain = item;
        })?;
        if let Some(item) = stale {
            item.delete(machine);
        }
        Ok(())
    }

    /// Leaves the remote in use, and forgets the password of every remote.
    pub fn forget(&self) -> Result<()> {
        if self.home.config_file().exists() {
            self.home.set("remote", serde_json::Value::Null)?;
        }
        // A file that cannot be read is deleted all the same.
        for item in self.all_saved().unwrap_or_default().into_values().flat_map(|it| it.keychain) {
            item.delete(self.home.machine());
        }
        Ok(remove(&self.home.join(FILE))?)
    }

    /// What may be sent to a remote.
    pub fn limits(&self, url: &RemoteUrl) -> Result<Limits> {
        Ok(self.saved(url)?.limits)
    }

    pub(crate) fn saved(&self, url: &RemoteUrl) -> Result<Saved> {
        Ok(self.all_saved()?.remove(&url.to_string()).unwrap_or_default())
    }

    pub(crate) fn change_saved(
        &self,
        url: &RemoteUrl,
        change: impl FnOnce(&mut Saved),
    ) -> Result<()> {
        self.home.create()?;
        let _editing = Lock::wait(&self.home.join("config.lock"))?;
        let mut all = self.all_saved()?;
        change(all.entry(url.to_string()).or_default());
        Ok(write_whole(
            &self.home.join(FILE),
            format!("{:#}\n", serde_json::json!(all)).as_bytes(),
        )?)
    }

    fn all_saved(&self) -> Result<BTreeMap<String, Saved>> {
        let file = self.home.join(FILE);
        let Some(text) = read_text(&file)? else { return Ok(BTreeMap::new()) };
        // The parser's own message could quote a password.
        serde_json::from_str(&text).map_err(|error| {
            Error::config(file.display(), format!("line {} cannot be read", error.line()))
        })
    }
}

impl Syncer<'_> {
    /// The remote in use, with its password unless that is in the keychain.
    pub fn url(&self) -> Result<RemoteUrl> {
        SavedRemotes::new(self.home).resolve(self.config.remote.as_ref().ok_or(Error::NoRemote)?)
    }

    /// Connects to the remote in use. Its schema is not looked at.
    pub fn open(&self) -> Result<Box<dyn Remote>> {
        self.connect(&self.url()?)
    }

    /// Runs `work` on the remote in use, or in a member's store on the database as that member.
    pub fn connected<T, E>(
        &self,
        work: impl FnOnce(&mut dyn Remote, &str) -> Result<T, E>,
    ) -> Result<T, E>
    where
        E: From<Error> + From<keepwell_remotes::Error> + Coded,
    {
        match self.home.membership() {
            Some(membership) => membership.connected(work),
            None => work(&mut *self.open()?, &self.url()?.to_string()),
        }
    }

    /// Connects to any remote, with its saved password if the URL has none.
    pub fn connect(&self, url: &RemoteUrl) -> Result<Box<dyn Remote>> {
        let url = SavedRemotes::new(self.home).unlocked(url)?;
        if let (Some(folder), None) = (url.folder(), url.password()) {
            let variable = FOLDER_KEY_VARIABLE.into();
            return Err(Error::NoFolderKey { folder: folder.into(), variable });
        }
        Ok(keepwell_remotes::open_with(&url, &self.connect_options())?)
    }

    pub(crate) fn connect_options(&self) -> ConnectOptions {
        let sync = &self.config.sync;
        ConnectOptions {
            cache: Some(self.home.join("folders")),
            may_prompt: self.home.is_attended(),
            ssh: sync.ssh.as_ref().map(|ssh| self.home.machine().expand(ssh.as_ref())),
            keepwell_there: sync.keepwell_there.clone(),
        }
    }

    /// Makes `url` the remote in use, without trying it.
    pub fn save(workspace: &mut Workspace, url: &RemoteUrl, limits: &Limits) -> Result<()> {
        let remotes = SavedRemotes::new(workspace.home());
        let url = remotes.resolve(url)?;
        // Saving again what is in the file moves it to the keychain.
        let in_file = remotes.saved(&url)?.password;
        if let Some(password) = url.password().or(in_file.as_deref()) {
            remotes.save_password(&url.with_password(Some(password)))?;
        }
        remotes.change_saved(&url, |saved| saved.limits = limits.clone())?;
        Ok(workspace.set("remote", url)?)
    }
}
