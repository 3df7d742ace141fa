//! Finding the key to a Keepwell server. Nothing is cached, so a new key works at once.

use std::io::Read;
use std::process::{Command, Stdio};
use std::time::Duration;

use keepwell_editors::Os;
use keepwell_remotes::RemoteUrl;
use wait_timeout::ChildExt;

use crate::{Error, Result, SavedRemotes};

const VARIABLE: &str = "KEEPWELL_KEY";
const SERVICE: &str = "keepwell";

/// How long a locked keychain may ask for its password.
const TIMEOUT: Duration = Duration::from_secs(30);

impl SavedRemotes<'_> {
    /// Completes a server's URL with the first key of the environment, the keychain and the file.
    pub(crate) fn with_key(&self, url: RemoteUrl) -> Result<RemoteUrl> {
        if !url.is_server() || url.password().is_some() {
            return Ok(url);
        }
        let key =
            self.home.machine().var(VARIABLE).map(str::to_owned).or_else(|| self.keychain(&url));
        let key = if key.is_some() { key } else { self.saved(&url)?.password };
        key.map(|key| url.with_password(Some(&key))).ok_or_else(|| Error::NoServerKey {
            url: url.to_string(),
            variable: VARIABLE.to_string(),
            service: SERVICE.to_string(),
            file: self.home.join(crate::saved::FILE).display().to_string(),
        })
    }

    /// The system's own program is asked, so that a binary which is replaced keeps its access.
    fn keychain(&self, url: &RemoteUrl) -> Option<String> {
        let account = &url.to_string();
        let (program, arguments): (_, &[&str]) = match self.home.machine().os {
            Os::Mac => ("security", &["find-generic-password", "-w", "-s", SERVICE, "-a", account]),
            Os::Linux => ("secret-tool", &["lookup", "service", SERVICE, "account", account]),
            Os::Windows => return None,
        };
        let mut command = Command::new(program);
        command.args(arguments).env("PATH", self.home.machine().var("PATH")?);
        command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null());
        let mut asked = command.spawn().ok()?;
        let ended = asked.wait_timeout(TIMEOUT).ok().flatten();
        if ended.is_none() {
            let _ended_meanwhile = asked.kill().and_then(|()| asked.wait());
        }
        let mut key = String::new();
        asked
            .stdout
            .filter(|_| ended.is_some_and(|it| it.success()))?
            .read_to_string(&mut key)
            .ok()?;
        Some(key.trim().to_owned()).filter(|key| !key.is_empty())
    }
}
