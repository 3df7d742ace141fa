//! Which remote a home uses, and what it knows of each: the password, and what may be sent there.
//!
//! The setting `remote` names the one in use. The rest is kept by URL in a file that only its
//! owner can read, so that a remote named for one run gets neither another's password nor its
//! projects.

use std::collections::{BTreeMap, BTreeSet};
use std::path;

use keepwell_model::ProjectId;
use keepwell_remotes::{Remote, RemoteUrl};
use keepwell_store::private::Lock;
use serde::{Deserialize, Serialize};

use crate::home::{read_text, write_whole};
use crate::{Error, Home, Keepwell, Result};

pub(super) const FILE: &str = "remotes.json";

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
pub(super) struct Saved {
    pub(super) password: Option<String>,
    #[serde(flatten)]
    pub(super) limits: Limits,
}

impl Home {
    /// Completes a URL with the password that is saved for it, and a file's with its whole path.
    pub fn resolve_remote(&self, url: &RemoteUrl) -> Result<RemoteUrl> {
        if let Some(file) = url.file() {
            let file = self.machine().expand(file.as_ref());
            let file = path::absolute(&file).map_err(Error::on(&file))?;
            return Ok(format!("sqlite:{}", file.display()).parse()?);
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
        self.change_saved(url, |saved| saved.password = url.password().map(Into::into))
    }

    /// Leaves the remote in use, and forgets the password of every remote.
    pub(crate) fn forget_remotes(&self) -> Result<()> {
        if self.config_file().exists() {
            self.set("remote", serde_json::Value::Null)?;
        }
        crate::removal::remove(&self.join(FILE))
    }

    pub(crate) fn limits(&self, url: &RemoteUrl) -> Result<Limits> {
        Ok(self.saved(url)?.limits)
    }

    pub(super) fn saved(&self, url: &RemoteUrl) -> Result<Saved> {
        Ok(self.all_saved()?.remove(&url.to_string()).unwrap_or_default())
    }

    pub(super) fn change_saved(
        &self,
        url: &RemoteUrl,
        change: impl FnOnce(&mut Saved),
    ) -> Result<()> {
        self.create()?;
        let _editing = Lock::wait(&self.join("config.lock"))?;
        let mut all = self.all_saved()?;
        change(all.entry(url.to_string()).or_default());
        write_whole(&self.join(FILE), format!("{:#}\n", serde_json::json!(all)).as_bytes())
    }

    fn all_saved(&self) -> Result<BTreeMap<String, Saved>> {
        let file = self.join(FILE);
        let Some(text) = read_text(&file)? else { return Ok(BTreeMap::new()) };
        // The parser's own message could quote a password.
        serde_json::from_str(&text).map_err(|error| Error::Config {
            origin: file.display().to_string(),
            problem: format!("line {} cannot be read", error.line()),
        })
    }
}

impl Keepwell {
    /// The remote in use, with its password.
    pub fn remote_url(&self) -> Result<RemoteUrl> {
        self.home.resolve_remote(self.config.remote.as_ref().ok_or(Error::NoRemote)?)
    }

    /// Connects to the remote in use. Its schema is not looked at.
    pub fn open_remote(&self) -> Result<Box<dyn Remote>> {
        self.connect(&self.remote_url()?)
    }

    /// Connects to any remote, with its saved password if the URL has none.
    pub fn connect(&self, url: &RemoteUrl) -> Result<Box<dyn Remote>> {
        Ok(keepwell_remotes::open(&self.home.with_key(self.home.resolve_remote(url)?)?)?)
    }

    /// Makes `url` the remote in use, without trying it.
    pub fn save_remote(&mut self, url: &RemoteUrl, limits: &Limits) -> Result<()> {
        let url = self.home.resolve_remote(url)?;
        self.home.change_saved(&url, |saved| {
            saved.password = url.password().map(Into::into).or(saved.password.take());
            saved.limits = limits.clone();
        })?;
        self.set("remote", url)
    }
}
