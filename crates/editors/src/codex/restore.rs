//! Restoring a rollout. It goes among the live ones, since an archived thread cannot be resumed.

use std::path::PathBuf;

use keepwell_model::{Redactor, Time};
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
        let is_shared =
            |line: &&str| json::parse::<Record>(line).map_or(true, |line| line.ordinal < Some(end));
        let bytes: usize = base.split_inclusive('\n').take_while(is_shared).map(str::len).sum();
        reference.insert("end_byte_offset".into(), bytes.into());
        format!("{header}\n{rest}")
    }
}
