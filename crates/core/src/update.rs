//! Replacing the running binary by a newer release. Nothing here runs unasked.

use std::fs;
use std::path::PathBuf;
use std::process::{Command, Stdio};

use keepwell_model::text::one_line;
use keepwell_providers::releases::{Releases, Version};
use keepwell_workspace::UpdateConfig;
use serde::Serialize;
use url::{Host, Url};

use crate::installer::{own_version, running_binary};
use crate::{Error, Keepwell, Progress, Result, Stage, Updater, Watching};

/// How this binary stands to the newest release of a channel.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Release {
    /// The version that is running.
    pub current: Version,
    /// The newest version of the channel.
    pub latest: Version,
    /// The channel.
    pub channel: String,
    /// Whether `latest` is newer. An older version is never installed.
    pub newer: bool,
}

/// An update that was installed.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Updated {
    /// The file that was replaced.
    pub binary: PathBuf,
    /// The store as it was before the new version opened it, if there is one.
    pub backup: Option<PathBuf>,
    /// Whether a watcher runs. It hands over to the new binary by itself.
    pub watcher: bool,
}

impl Updater<'_> {
    /// Asks the release address for the newest version of `channel`, or of the configured one.
    pub fn newest_release(&self, channel: Option<&str>) -> Result<Release> {
        let config = self.home.config()?.update;
        let channel = channel.unwrap_or(&config.channel).to_owned();
        if channel.is_empty() || !channel.chars().all(|it| it.is_ascii_alphanumeric() || it == '-')
        {
            return Err(Error::BadChannel { channel: channel.to_string() });
        }
        let latest = releases(&config)?.newest(&channel)?;
        let current = own_version();
        Ok(Release { newer: latest > current, current, latest, channel })
    }

    /// Puts a release in the place of the running binary, backs the store up, and has the new
    /// binary migrate it. Until the download is verified and has been seen to run, nothing changes.
    pub fn update(&self, release: &Release, progress: &dyn Fn(Progress)) -> Result<Updated> {
        let binary = running_binary()?;
        self.refuse_managed_binary()?;
        let folder = binary.parent().unwrap_or(&binary);
        let config = self.home.config()?.update;
        let key = config.key.as_deref().ok_or(Error::NoUpdateKey)?;
        let new = releases(&config)?.download(&release.latest, key, folder, &|done, total| {
            progress(Progress { stage: Stage::Downloading, done, total: total.unwrap_or(done) });
        })?;
        let permissions = binary.metadata().map_err(Error::on(&binary))?.permissions();
        fs::set_permissions(&new, permissions).map_err(Error::on(&new))?;
        let said =
            run(keepwell_system::command(&new).arg("--version"), "the download does not run here")?;
        if said.trim() != format!("keepwell {}", release.latest) {
            let said = one_line(&said, 100);
            return Err(Error::WrongDownload {
                said: said.to_string(),
                wanted: release.latest.to_string(),
            });
        }

        let backup = self.home.store().exists().then(|| {
            Ok::<_, Error>(Keepwell::open(self.home.clone())?.backups().create(None, None)?)
        });
        let backup = backup.transpose()?.map(|backup| backup.path);
        self_replace::self_replace(&new)
            // Windows flushes only what is open for writing, which a program never can be.
            .and_then(|()| if cfg!(windows) { Ok(()) } else { fs::File::open(&binary)?.sync_all() })
            .and_then(|()| keepwell_store::private::flush_folder(folder))
            .map_err(Error::on(&binary))?;
        if let Some(backup) = &backup {
            let failure = format!(
                "the new version cannot open the store, which is backed up in {}",
                backup.display()
            );
            run(
                keepwell_system::command(&binary).args(["status", "--home"]).arg(self.home.path()),
                &failure,
            )?;
        }
        Ok(Updated { binary, backup, watcher: Watching::new(self.home).watcher()?.is_some() })
    }
}

fn releases(config: &UpdateConfig) -> Result<Releases> {
    let Some(url) = &config.url else {
        return Err(Error::NoUpdateUrl);
    };
    // Which version is the newest is not signed, so the road must be safe too.
    let is_safe = Url::parse(url).is_ok_and(|url| match (url.scheme(), url.host()) {
        ("https", _) | ("http", Some(Host::Domain("localhost"))) => true,
        ("http", Some(Host::Ipv4(address))) => address.is_loopback(),
        ("http", Some(Host::Ipv6(address))) => address.is_loopback(),
        _ => false,
    });
    if !is_safe {
        return Err(Error::UnsafeUpdateUrl);
    }
    Ok(Releases::at(url))
}

/// What a command prints, or else an error that begins with `failure`.
fn run(command: &mut Command, failure: &str) -> Result<String> {
    let why = match command.stdin(Stdio::null()).output() {
        Ok(output) if output.status.success() => {
            return Ok(String::from_utf8_lossy(&output.stdout).into());
        }
        Ok(output) => format!("{} {}", output.status, String::from_utf8_lossy(&output.stderr)),
        Err(cause) => cause.to_string(),
    };
    Err(Error::UpdateFailed { failure: failure.to_string(), why: one_line(&why, 400).to_string() })
}
