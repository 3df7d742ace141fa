//! Restoring a rollout. It goes among the live ones, since an archived thread cannot be resumed.

use std::path::PathBuf;

use keepwell_model::{Redactor, Time};
use serde_json::Value;

use super::Codex;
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
        let mut out =
            Rewritten { needs_origin: header["history_base"].is_object(), ..Rewritten::default() };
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
}
