//! Restoring a rollout. It goes among the live ones, since an archived thread cannot be resumed.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use keepwell_model::{Redactor, Time, limits};
use serde_json::Value;

use super::Codex;
use super::items::Record;
use super::rollout::Rollout;
use crate::parser::Parser;
use crate::support::json;
use crate::{Original, Restore, Rewritten};

impl Restore for Codex {
    fn place(&self, original: &Original<'_>) -> Option<PathBuf> {
        let [name] = original.last_names().filter(|_| original.format == Rollout::FORMAT)?;
        let name = name.strip_suffix(".zst").unwrap_or(name);
        let day: jiff::civil::Date = name.strip_prefix("rollout-")?.get(..10)?.parse().ok()?;
        Some(PathBuf::from(format!("sessions/{}/{name}", day.strftime("%Y/%m/%d"))))
    }

    fn rewrite(&self, _: &Original<'_>, text: &str, _: Time) -> Rewritten {
        let payload = |line| json::parse::<Value>(line).unwrap_or_default()["payload"].clone();
        let header = text.lines().next().map(payload).unwrap_or_default();
        let base = json::filled(&header["history_base"]["thread_id"]);
        let mut out = Rewritten { base, ..Rewritten::default() };
        for line in text.lines().filter(|line| !line.trim().is_empty()) {
            let is_broken =
                |item: Value| json::string(&item["encrypted_content"]).contains(Redactor::MARK);
            if line.contains(Redactor::MARK) && is_broken(payload(line)) {
                out.left_out += 1;
            } else {
                out.text.extend([line, "\n"]);
            }
        }
        out
    }

    /// The end of the shared history is given in bytes too, and redaction moves it.
    fn rebase(&self, text: String, base: &str) -> String {
        let Some((first, rest)) = text.split_once('\n') else { return text };
        let mut header: Value = json::parse(first).unwrap_or_default();
        let Some(Value::Object(reference)) = header.pointer_mut("/payload/history_base") else {
            return text;
        };
        let Some(end) = reference.get("end_ordinal_exclusive").and_then(Value::as_u64) else {
            return text;
        };
        reference.insert("end_byte_offset".into(), shared_bytes(base, end).into());
        format!("{header}\n{rest}")
    }

    /// A fork whose own file is still there is not ours to change, so the history that it shares
    /// is given the length that the fork expects.
    fn fit(
        &self,
        mut text: String,
        place: &Path,
        first_lines: &mut dyn Iterator<Item = String>,
        marks: &[&str],
    ) -> String {
        let name = place.file_prefix().unwrap_or_default().to_string_lossy();
        let end_of_history = |line: String| {
            let header = json::parse::<Value>(&line).ok()?;
            let base = &header["payload"]["history_base"];
            json::filled(&base["thread_id"]).filter(|id| name.ends_with(id))?;
            let bytes = usize::try_from(base["end_byte_offset"].as_u64()?).ok()?;
            Some((base["end_ordinal_exclusive"].as_u64()?, bytes))
        };
        let forks = first_lines.filter(|line| line.contains("history_base"));
        let mut fitted = 0;
        for (ordinal, wanted) in forks.filter_map(end_of_history).collect::<BTreeSet<_>>() {
            let end = shared_bytes(&text, ordinal);
            let stretch = text.get(fitted..end).zip(wanted.checked_sub(fitted));
            if let Some(stretch) = stretch.and_then(|(lines, bytes)| resized(lines, bytes, marks)) {
                text.replace_range(fitted..end, &stretch);
                fitted = wanted;
            }
        }
        text
    }
}

/// The length of the lines that come before the ordinal `end`.
fn shared_bytes(text: &str, end: u64) -> usize {
    let is_shared =
        |line: &&str| json::parse::<Record>(line).map_or(true, |line| line.ordinal < Some(end));
    text.split_inclusive('\n').take_while(is_shared).map(str::len).sum()
}

/// Whole lines in exactly so many bytes: with spaces after the last record, or with shorter marks.
fn resized(lines: &str, bytes: usize, marks: &[&str]) -> Option<String> {
    let mut lines = lines.strip_suffix('\n')?.to_owned();
    let bytes =
        bytes.checked_sub(1).filter(|bytes| *bytes <= limits::RECORD_BYTES + lines.len())?;
    for mark in marks {
        let excess = lines.len().saturating_sub(bytes);
        lines = lines.replacen(mark, "*", excess.div_ceil(mark.len() - 1));
    }
    let room = bytes.checked_sub(lines.len())?;
    Some(lines + &" ".repeat(room) + "\n")
}
