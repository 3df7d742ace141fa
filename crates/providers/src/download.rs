//! Downloading a file whose digest is known.

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;
use std::time::Duration;

use ring::digest::SHA256;
use tempfile::NamedTempFile;

use crate::{Error, Result, http};

/// What a file must be.
#[derive(Clone, Copy)]
pub(crate) struct Expected<'a> {
    /// The most that it may have.
    pub(crate) bytes: u64,
    pub(crate) sha256: &'a str,
}

impl Expected<'_> {
    /// Whether the file at `path` is as expected. It reads every byte.
    pub(crate) fn matches(self, path: &Path) -> bool {
        let Ok(bytes) = File::open(path).and_then(|file| keepwell_inference::map(&file)) else {
            return false;
        };
        bytes.len() as u64 <= self.bytes && sha256(&bytes).eq_ignore_ascii_case(self.sha256)
    }
}

/// The files under one address.
pub(crate) struct Site {
    url: String,
    agent: ureq::Agent,
}

impl Site {
    pub(crate) fn new(url: &str) -> Self {
        // A slow line may take as long as it needs, but not fall silent.
        let config = http::config(url).timeout_per_read(Some(Duration::from_secs(120)));
        // What begins over TLS is not to be redirected out of it.
        let agent = config.https_only(url.starts_with("https://")).build().into();
        Self { url: url.trim_end_matches('/').to_owned(), agent }
    }

    pub(crate) fn host(&self) -> &str {
        http::host(&self.url)
    }

    /// A short text file.
    pub(crate) fn text(&self, path: &str) -> Result<String> {
        let text = self.get(path)?.into_with_config().limit(1 << 16).read_to_string();
        text.map_err(|error| Error::unusable(self.host(), format!("{path}: {error}")))
    }

    /// A file, whole, verified and on the disk, under a temporary name in `folder`.
    pub(crate) fn file(
        &self,
        path: &str,
        expected: Expected<'_>,
        folder: &Path,
        progress: &dyn Fn(u64, Option<u64>),
    ) -> Result<NamedTempFile> {
        let mut partial = NamedTempFile::new_in(folder).map_err(Error::write(folder))?;
        let body = self.get(path)?;
        let (total, mut body) =
            (body.content_length(), body.into_reader().take(expected.bytes + 1));
        let (mut buffer, mut done) = (vec![0; 1 << 16], 0);
        let cut_off =
            |error| Error::unreachable(self.host(), format!("{path} was cut off ({error})"));
        while let count @ 1.. = body.read(&mut buffer).map_err(cut_off)? {
            partial.write_all(&buffer[..count]).map_err(Error::write(folder))?;
            done += count as u64;
            progress(done, total);
        }
        if !expected.matches(partial.path()) {
            return Err(Error::unusable(
                self.host(),
                format!("{path} does not match its checksum"),
            ));
        }
        partial.as_file().sync_all().map_err(Error::write(folder))?;
        Ok(partial)
    }

    fn get(&self, path: &str) -> Result<ureq::Body> {
        let response = self.agent.get(format!("{}/{path}", self.url)).call();
        let response = response.map_err(|error| Error::unreachable(self.host(), error))?;
        match response.status() {
            status if status.is_success() => Ok(response.into_body()),
            status => Err(Error::refused(self.host(), &format!("{status} for {path}"))),
        }
    }
}

/// The SHA-256 of some bytes, in hex.
pub fn sha256(bytes: &[u8]) -> String {
    ring::digest::digest(&SHA256, bytes).as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}
