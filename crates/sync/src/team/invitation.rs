//! The one file that a new member is handed: a URL with their login, and any certificate it needs.

use std::fs;
use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;

use encoding_rs_io::DecodeReaderBytes;
use keepwell_remotes::RemoteUrl;
use keepwell_store::private;
use keepwell_workspace::{Home, write_whole};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use xxhash_rust::xxh3::xxh3_128;

use crate::{Error, Result};

/// The options by which a URL names a file of authorities, which only its own machine has.
const AUTHORITY_OPTIONS: [&str; 2] = ["sslrootcert", "tlsCAFile"];

const IN_PATH: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.');

/// No invitation is longer, even with every public authority in it.
const MAX_BYTES: u64 = 1 << 20;

#[derive(Serialize, Deserialize)]
struct Invitation {
    /// The URL, password included.
    keepwell_invitation: String,
    /// The certificates of the file that the URL names.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    authorities: Option<String>,
}

/// An invitation that only its owner can read. It vanishes unless it is kept.
pub(super) struct PendingInvitation<'a> {
    written: NamedTempFile,
    file: &'a Path,
}

impl<'a> PendingInvitation<'a> {
    pub(super) fn new(url: &RemoteUrl, file: &'a Path) -> Result<Self> {
        let authorities = authority_option(url).map(|(_, path)| {
            let path = &*percent_decode_str(path).decode_utf8_lossy();
            fs::read_to_string(path).map(|pem| certificates(&pem)).map_err(Error::on(path))
        });
        let invitation =
            Invitation { keepwell_invitation: url.expose(), authorities: authorities.transpose()? };
        let folder = file.parent().unwrap_or(file);
        private::create_dir(folder)?;
        let mut written = NamedTempFile::new_in(folder).map_err(Error::on(file))?;
        writeln!(written, "{:#}", serde_json::json!(invitation)).map_err(Error::on(file))?;
        Ok(Self { written, file })
    }

    pub(super) fn keep(self) -> Result<()> {
        keepwell_workspace::put_in_place(self.written, self.file).map_err(Error::on(self.file))
    }
}

/// Reads an invitation. Its certificates are put in `home`, and the URL is pointed at them.
pub(super) fn read(file: &Path, home: &Home) -> Result<RemoteUrl> {
    let mut text = Vec::new();
    let open = File::open(file).map_err(Error::on(file))?;
    DecodeReaderBytes::new(open.take(MAX_BYTES)).read_to_end(&mut text).map_err(Error::on(file))?;
    // The parser's own message could quote the password.
    let unknown = || Error::NotAnInvitation { file: file.display().to_string() };
    let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(&text);
    let invitation: Invitation = serde_json::from_slice(text).map_err(|_| unknown())?;
    let url: RemoteUrl = invitation.keepwell_invitation.parse()?;
    url.password().ok_or_else(unknown)?;
    let Some(((option, theirs), pem)) = authority_option(&url).zip(invitation.authorities) else {
        return Ok(url);
    };
    let ours = home.join("authorities").join(format!("{:032x}.pem", xxh3_128(pem.as_bytes())));
    write_whole(&ours, pem.as_bytes())?;
    let ours = format!("{option}={}", utf8_percent_encode(&ours.to_string_lossy(), IN_PATH));
    Ok(url.expose().replace(&format!("{option}={theirs}"), &ours).parse()?)
}

fn authority_option(url: &RemoteUrl) -> Option<(&str, &str)> {
    let mut options = url.query().split('&').filter_map(|pair| pair.split_once('='));
    options.find(|(name, value)| AUTHORITY_OPTIONS.contains(name) && *value != "system")
}

/// The certificates of a PEM file, without any key that is kept beside them.
fn certificates(pem: &str) -> String {
    const BEGIN: &str = "-----BEGIN CERTIFICATE-----";
    const END: &str = "-----END CERTIFICATE-----";
    let bodies = pem.split(BEGIN).skip(1).filter_map(|rest| rest.split_once(END));
    bodies.map(|(body, _)| [BEGIN, body, END, "\n"].concat()).collect()
}

#[cfg(test)]
mod tests {
    use keepwell_editors::Machine;

    use super::*;

    #[test]
    fn it_is_read_however_it_was_saved_and_brings_its_certificates() {
        let folder = tempfile::tempdir().unwrap();
        let home = Home::of(Machine::at(folder.path().join("a home")));
        let (pem, file) = (folder.path().join("ca.pem"), folder.path().join("ann.json"));
        let certificate = "-----BEGIN CERTIFICATE-----\nAAAA\n-----END CERTIFICATE-----\n";
        let key = "-----BEGIN PRIVATE KEY-----\nBBBB\n-----END PRIVATE KEY-----\n";
        fs::write(&pem, [key, certificate, key].concat()).unwrap();
        let url = format!("postgres://ann:p%40ss@localhost/db?sslrootcert={}&a=b", pem.display());
        PendingInvitation::new(&url.parse().unwrap(), &file).unwrap().keep().unwrap();
        fs::remove_file(pem).unwrap();

        let text = fs::read_to_string(&file).unwrap();
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let wide: Vec<_> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for saved in [text.as_bytes(), windows.as_bytes(), &wide] {
            fs::write(&file, saved).unwrap();
            let url = read(&file, &home).unwrap();
            assert_eq!((url.user(), url.password()), (Some("ann"), Some("p@ss")));
            assert!(url.query().ends_with(".pem&a=b"), "{url}");
            let path = percent_decode_str(authority_option(&url).unwrap().1).decode_utf8().unwrap();
            assert_eq!(fs::read_to_string(&*path).unwrap(), certificate);
        }
        for other in [&text[..text.len() / 2], "", r#"{"keepwell_invitation": "sqlite:a.db"}"#] {
            fs::write(&file, other).unwrap();
            let error = read(&file, &home).unwrap_err().to_string();
            assert!(error.ends_with("ann.json is not a Keepwell invitation"), "{error}");
        }
    }
}
