//! JSON Lines files in which the records of many sessions are mixed, such as a prompt history.

use std::collections::BTreeMap;
use std::path::PathBuf;

use keepwell_model::SkipKind;
use serde_json::Value;
use xxhash_rust::xxh3::xxh3_64;

use super::{file, json};
use crate::parser::Parser;
use crate::{Part, Source};

/// A file whose records name their session in `field`. Each session's lines become its `strand`.
pub(crate) fn source<P: Parser + Default>(
    path: PathBuf,
    field: &'static str,
    strand: &'static str,
) -> Source {
    Source::new(path, move |path, _, sink| {
        let text = file::whole_lines(path)?;
        let mut sessions: BTreeMap<String, String> = BTreeMap::new();
        for line in text.lines().filter(|line| !line.trim().is_empty()) {
            match json::parse::<Value>(line) {
                Ok(record) => {
                    if let Some(native) = record[field].as_str() {
                        sessions.entry(native.to_owned()).or_default().extend([line, "\n"]);
                    }
                }
                Err(_) => sink.skip(SkipKind::Malformed, "not JSON"),
            }
        }
        sessions.into_iter().try_for_each(|(native, lines)| {
            let stamp = xxh3_64(lines.as_bytes());
            let part = Part::strand(native, strand, P::default());
            sink.snapshot(part, Some(stamp), &mut || Ok(lines.clone()))
        })
    })
}
