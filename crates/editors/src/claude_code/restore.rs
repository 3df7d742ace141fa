//! Restoring a transcript. Claude Code's clean-up goes by the file's time, which will be new.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use keepwell_model::{Redactor, Time};
use serde_json::Value;

use super::ClaudeCode;
use super::attachments::{PASTES, PLANS, RESULTS};
use super::transcript::Log;
use crate::attachment::last_names;
use crate::parser::Parser;
use crate::support::json;
use crate::{Attachment, Original, Restore, Rewritten};

/// The fields with which a line points to an earlier one.
const LINKS: [&str; 3] = ["parentUuid", "logicalParentUuid", "leafUuid"];

/// A longer name of a project's folder is cut, and given a hash of Claude Code's own.
const MAX_FOLDER_BYTES: usize = 200;

impl Restore for ClaudeCode {
    fn place(&self, original: &Original<'_>) -> Option<PathBuf> {
        if let Some(name) = Attachment::name_in(original.strand) {
            return attachment_place(original, name);
        }
        let below = match (original.last_names(), original.last_names()) {
            (Some(names @ [_, _, "subagents", _, _, _]), _) => names.to_vec(),
            (_, Some(names @ [_, _, "subagents", _])) => names.to_vec(),
            _ => original.last_names::<2>()?.to_vec(),
        };
        let is_transcript = original.format == Log::FORMAT && original.path.ends_with(".jsonl");
        is_transcript.then(|| ["projects"].into_iter().chain(below).collect())
    }

    fn folder_of(&self, _: &Path, cwd: &str) -> Option<PathBuf> {
        let name = cwd.replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        (name.len() <= MAX_FOLDER_BYTES).then(|| Path::new("projects").join(name))
    }

    /// The API refuses a thinking block that does not match its signature, so those are left out.
    /// A line that held nothing else goes too, and what pointed to it points to its parent.
    fn rewrite(&self, original: &Original<'_>, text: &str, _: Time) -> Rewritten {
        let mut out = Rewritten::default();
        if let Some((agent, place)) = original.agent.zip(self.place(original)) {
            let meta = serde_json::json!({"agentType": agent});
            out.beside.push((place.with_extension("meta.json"), meta.to_string()));
        }
        let mut parents: HashMap<String, Value> = HashMap::new();
        for line in text.lines().filter(|line| !line.trim().is_empty()) {
            let may_change = !parents.is_empty() || line.contains(Redactor::MARK);
            let mut record: Value =
                may_change.then(|| json::parse(line).ok()).flatten().unwrap_or_default();
            let relinked = relink(&mut record, &parents);
            let removed = remove_changed_thinking(&mut record);
            out.left_out += if record["type"] == "assistant" { removed } else { 0 };
            if removed > 0 && json::items(&record["message"]["content"]).is_empty() {
                parents.insert(json::string(&record["uuid"]).into(), record["parentUuid"].clone());
            } else if relinked || removed > 0 {
                out.text.extend([&record.to_string(), "\n"]);
            } else {
                out.text.extend([line, "\n"]);
            }
        }
        out
    }
}

fn attachment_place(original: &Original<'_>, name: &str) -> Option<PathBuf> {
    Some(match (original.last_names()?, original.last_names()) {
        (_, Some([folder, session, RESULTS, name])) => {
            ["projects", folder, session, RESULTS, name].iter().collect()
        }
        ([PLANS, name], _) => [PLANS, name].iter().collect(),
        // A paste is read along with the history, and has that for its path.
        ([_, "history.jsonl"], _) if last_names(name) == Some([name]) => {
            [PASTES, name].iter().collect()
        }
        _ => return None,
    })
}

fn relink(record: &mut Value, parents: &HashMap<String, Value>) -> bool {
    let mut changed = false;
    for link in LINKS {
        if let Some(parent) = record[link].as_str().and_then(|uuid| parents.get(uuid)) {
            record[link] = parent.clone();
            changed = true;
        }
    }
    changed
}

fn remove_changed_thinking(record: &mut Value) -> usize {
    let Some(Value::Array(blocks)) = record.pointer_mut("/message/content") else { return 0 };
    let before = blocks.len();
    blocks.retain(|block| {
        let signed =
            block["type"] == "redacted_thinking" || !json::string(&block["signature"]).is_empty();
        let changed = |field| json::string(&block[field]).contains(Redactor::MARK);
        !(signed && ["thinking", "signature", "data"].into_iter().any(changed))
    });
    before - blocks.len()
}
