//! Files that are read whole, and what their names and times say.

use std::fs;
use std::path::Path;

use jsonc_parser::ParseOptions;
use jsonc_parser::cst::CstRootNode;
use keepwell_model::{Time, limits};
use serde::de::IgnoredAny;
use serde_json::Value;
use url::Url;

use super::json;
use crate::{Error, Result};

/// The text of a file. One past the size limit is refused without being loaded.
pub fn text(path: &Path) -> Result<String> {
    Ok(encoding_rs::UTF_8.decode(&bytes(path)?).0.into_owned())
}

/// The same, but refused if any of it cannot be decoded.
pub fn faultless_text(path: &Path) -> Result<String> {
    match encoding_rs::UTF_8.decode(&bytes(path)?) {
        (text, _, false) => Ok(text.into_owned()),
        _ => Err(std::io::Error::other("it is not UTF-8; save it as that").into()),
    }
}

fn bytes(path: &Path) -> Result<Vec<u8>> {
    let bytes = fs::metadata(path)?.len();
    if bytes > limits::RECORD_BYTES as u64 {
        return Err(Error::Oversized { bytes });
    }
    Ok(fs::read(path)?)
}

/// The text of a JSON Lines file, without a last line that is still being written.
pub(crate) fn whole_lines(path: &Path) -> Result<String> {
    // JSON has no carriage return but between its tokens.
    let mut text = text(path)?;
    if text.contains('\r') {
        text = text.replace("\r\n", "\n").replace('\r', "\n");
    }
    let last = text.rfind('\n').map_or(0, |at| at + 1);
    if json::parse::<IgnoredAny>(&text[last..]).is_err() {
        text.truncate(last);
    }
    Ok(text)
}

/// A JSON file that a session can do without; `null` if it is missing or damaged.
///
/// Some, such as VS Code's workspaces, are edited by hand and may have comments and trailing commas.
pub fn optional_json(path: &Path) -> Value {
    let Ok(text) = text(path) else { return Value::Null };
    let lenient = || CstRootNode::parse(&text, &ParseOptions::default()).ok()?.to_serde_value();
    json::parse(&text).ok().or_else(lenient).unwrap_or_default()
}

/// When a file last changed.
pub fn modified(path: &Path) -> Option<Time> {
    Time::from_system(fs::metadata(path).ok()?.modified().ok()?)
}

/// The last part of a path; empty if it is not Unicode.
pub fn name(path: &Path) -> &str {
    path.file_name().and_then(|name| name.to_str()).unwrap_or_default()
}

/// The last part of a path, without its extension.
pub(crate) fn stem(path: &Path) -> &str {
    path.file_stem().and_then(|stem| stem.to_str()).unwrap_or_default()
}

/// The name of the folder `levels` above a path.
pub fn ancestor_name(path: &Path, levels: usize) -> &str {
    path.ancestors().nth(levels).map_or("", name)
}

/// The folder that a `file://` URI names, on whichever system wrote it.
///
/// Any other URI, such as `vscode-remote://`, names a folder on another machine and is kept whole.
pub fn from_uri(uri: &str) -> String {
    let Some(url) = Url::parse(uri).ok().filter(|url| url.scheme() == "file") else {
        return uri.to_owned();
    };
    let path = percent_encoding::percent_decode_str(url.path()).decode_utf8_lossy();
    match (url.host_str(), path.as_bytes()) {
        (Some(server), _) => format!("//{server}{path}"),
        (None, [b'/', _drive, b':', ..]) => path[1..].to_owned(),
        (None, _) => path.into_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_are_read_as_people_save_them() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, "// mine\n{\"folders\": [\"shop\",],}").unwrap();
        assert_eq!(optional_json(file.path()), serde_json::json!({"folders": ["shop"]}));
        fs::write(&file, "{}\r[]\r\n{\"half").unwrap();
        assert_eq!(whole_lines(file.path()).unwrap(), "{}\n[]\n");
    }

    #[test]
    fn uris_of_every_system_are_decoded() {
        assert_eq!(from_uri("file:///home/dev/caf%C3%A9%20shop"), "/home/dev/café shop");
        assert_eq!(from_uri("file:///c%3A/code/shop"), "c:/code/shop");
        assert_eq!(
            from_uri("vscode-remote://wsl%2Bubuntu/shop"),
            "vscode-remote://wsl%2Bubuntu/shop"
        );
    }
}
