//! Fetches Keepwell's own releases from any static web server.
//!
//! ```text
//! CHANNEL/VERSION                the newest version of that channel, such as 1.2.0
//! v1.2.0/SHA256SUMS              as `sha256sum` writes it
//! v1.2.0/SHA256SUMS.minisig      its signature, as `minisign -S` writes it
//! v1.2.0/keepwell-linux-x86_64   a binary for each system and architecture
//! ```

use std::env::consts::{ARCH, EXE_SUFFIX, OS};
use std::path::Path;

use minisign_verify::{PublicKey, Signature};
pub use semver::Version;
use tempfile::TempPath;

use crate::download::{Expected, Site};
use crate::{Error, Result};

/// The largest binary that is downloaded.
const BINARY_BYTES: u64 = 500_000_000;

/// Where releases are published.
pub struct Releases(Site);

impl Releases {
    /// The releases under `url`.
    pub fn at(url: &str) -> Self {
        Self(Site::new(url))
    }

    /// The name of the binary for this system and architecture.
    pub fn binary_name() -> String {
        format!("keepwell-{OS}-{ARCH}{EXE_SUFFIX}")
    }

    /// The newest version of a channel.
    pub fn newest(&self, channel: &str) -> Result<Version> {
        let path = format!("{channel}/VERSION");
        let version = self.0.text(&path)?.trim_start_matches('\u{feff}').trim().parse();
        version.map_err(|_| Error::unusable(self.0.host(), format!("{path} holds no version")))
    }

    /// Downloads this machine's binary of a version into `folder`, and verifies that `key` signed it.
    pub fn download(
        &self,
        version: &Version,
        key: &str,
        folder: &Path,
        progress: &dyn Fn(u64, Option<u64>),
    ) -> Result<TempPath> {
        let (name, sums) =
            (Self::binary_name(), self.signed(&format!("v{version}/SHA256SUMS"), key)?);
        let mut listed = sums.lines().filter_map(|line| line.split_once(' '));
        let Some((sum, _)) = listed.find(|(_, file)| file.trim_matches([' ', '*']) == name) else {
            return Err(Error::unusable(self.0.host(), format!("{version} has no {name}")));
        };
        let expected = Expected { bytes: BINARY_BYTES, sha256: sum };
        Ok(self.0.file(&format!("v{version}/{name}"), expected, folder, progress)?.into_temp_path())
    }

    fn signed(&self, path: &str, key: &str) -> Result<String> {
        let (text, signature) = (self.0.text(path)?, self.0.text(&format!("{path}.minisig"))?);
        // A key's file has a comment before it, and may be pasted whole.
        PublicKey::from_base64(key.split_whitespace().last().unwrap_or_default())
            .and_then(|key| key.verify(text.as_bytes(), &Signature::decode(&signature)?, true))
            .map_err(|why| {
                Error::unusable(self.0.host(), format!("{path} is not signed by update.key: {why}"))
            })?;
        Ok(text)
    }
}
