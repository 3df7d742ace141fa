//! Saves every text file of a test's home again, as people and Windows do, to show that each
//! editor reads the same from it.

use std::fs::{self, File};
use std::path::Path;

use walkdir::WalkDir;

/// A way to save a text, given whether it is JSON.
type Way = fn(&str, bool) -> Vec<u8>;

const WAYS: &[(&str, Way)] = &[
    ("with a byte-order mark and CRLF", |text, _| windows(text).into()),
    ("as UTF-16", |text, _| windows(text).encode_utf16().flat_map(u16::to_le_bytes).collect()),
    ("with blank lines", |text, is_json| {
        if is_json { format!("\n{}", text.replace('\n', "\n \n")).into() } else { text.into() }
    }),
    ("without the last line end", |text, is_json| {
        if is_json && text.ends_with("}\n") { text.trim_end().into() } else { text.into() }
    }),
    ("with roles in capitals", |text, _| {
        let text = text.replace(r#""role":"user""#, r#""role":"User""#);
        text.replace(r#""role":"assistant""#, r#""role":"ASSISTANT""#).into()
    }),
];

fn windows(text: &str) -> String {
    format!(
        "\u{feff}{}",
        text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\n', "\r\n")
    )
}

/// Calls `check` with the name of each way, while the files under `home` are saved in it.
pub(crate) fn each_way(home: &Path, check: impl Fn(&str)) {
    // A database must not even be opened: closing it would drop its connection's locks.
    let is_text = |path: &Path| {
        let extension = path.extension().and_then(|it| it.to_str()).unwrap_or_default();
        ["", "json", "jsonl", "chat", "md", "txt", "yaml"].contains(&extension)
    };
    let paths = WalkDir::new(home).into_iter().flatten().filter(|it| it.file_type().is_file());
    let files: Vec<_> = paths
        .map(|entry| entry.into_path())
        .filter(|path| is_text(path))
        .filter_map(|path| {
            Some((fs::read_to_string(&path).ok().filter(|it| !it.is_empty())?, path))
        })
        .collect();
    for (name, save) in WAYS.iter().filter(|_| !files.is_empty()) {
        for (text, path) in &files {
            replace(path, &save(text, text.starts_with(['{', '['])));
        }
        check(name);
    }
    files.iter().for_each(|(text, path)| replace(path, text.as_bytes()));
}

/// Keeps the file's time, which is all that some editors give a session.
fn replace(path: &Path, bytes: &[u8]) {
    let modified = path.metadata().unwrap().modified().unwrap();
    fs::write(path, bytes).unwrap();
    File::options().write(true).open(path).unwrap().set_modified(modified).unwrap();
}
