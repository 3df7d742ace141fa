//! Kimi Code CLI, and the Kimi CLI in Python that it replaced.
//!
//! Both give a session a folder, and each of its agents a log named `wire.jsonl`. The records in
//! those logs have nothing in common but the parts of a message.

mod code;
mod legacy;
mod parts;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};

use keepwell_model::Message;

use crate::support::facts::Facts;
use crate::support::file;
use crate::{Attachment, Checked, Editor, Format, Machine, Resume, Scan, attachment};

pub(crate) struct Kimi;

impl Editor for Kimi {
    fn id(&self) -> &'static str {
        "kimi"
    }

    fn name(&self) -> &'static str {
        "Kimi Code"
    }

    fn checked(&self) -> Checked {
        Checked::RealFiles
    }

    fn moved_by(&self) -> &'static [&'static str] {
        &["KIMI_CODE_HOME", "KIMI_SHARE_DIR"]
    }

    fn roots(&self, machine: &Machine) -> Vec<PathBuf> {
        vec![machine.dir("KIMI_CODE_HOME", ".kimi-code"), machine.dir("KIMI_SHARE_DIR", ".kimi")]
    }

    fn scan(&self, root: &Path, scan: &mut Scan<'_>) {
        for path in scan.expect(&root.join("sessions"), 5, |name| name == "wire.jsonl") {
            let is_code = file::ancestor_name(&path, 2) == "agents";
            scan.add(if is_code { code::source(root, path) } else { legacy::source(root, path) });
        }
    }

    fn attachments(&self, turn: &Message, transcript: &Path) -> Vec<Attachment> {
        let saved = attachment::saved_output(turn, "output_path:").and_then(attachment::last_names);
        let within = match saved {
            Some([_, folder @ "tool-results", name]) => Path::new(folder).join(name),
            Some([folder @ "tasks", task, name @ "output.log"]) => {
                Path::new(folder).join(task).join(name)
            }
            _ => return Vec::new(),
        };
        vec![Attachment { kind: attachment::Kind::Output, path: transcript.with_file_name(within) }]
    }

    fn formats(&self) -> Vec<Format> {
        vec![Format::of::<code::Wire>(), Format::of::<legacy::Wire>(), Format::of::<Facts>()]
    }

    fn resume(&self, native: &str, _: &str) -> Resume {
        Resume::verified(&["kimi", "-r", native])
    }
}
