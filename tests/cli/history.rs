//! Lines of Claude Code transcripts, made up for tests.

use std::fs::OpenOptions;
use std::io::{Read, Write};
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use crate::sandbox::Sandbox;

static BLANK: [u8; 1 << 21] = [b' '; 1 << 21];

fn line(kind: &str, cwd: &Path, message: Value) -> Value {
    json!({"type": kind, "cwd": cwd, "timestamp": "2026-03-01T09:30:00Z", "message": message})
}

/// What the user typed.
pub(crate) fn prompt(cwd: impl AsRef<Path>, text: &str) -> String {
    format!("{}\n", line("user", cwd.as_ref(), json!({"role": "user", "content": text})))
}

/// The model's answer to the request `id`, which took 100 tokens and gave `output`.
pub(crate) fn answer(cwd: impl AsRef<Path>, id: &str, text: &str, output: u64) -> String {
    let message = json!({
        "id": id, "role": "assistant", "model": "claude-sonnet-4-5",
        "content": [{"type": "text", "text": text}],
        "usage": {"input_tokens": 100, "output_tokens": output},
    });
    format!("{}\n", line("assistant", cwd.as_ref(), message))
}

/// A tool's output, with what the client notes beside it.
pub(crate) fn tool_result(cwd: impl AsRef<Path>, output: &str, metadata: Value) -> String {
    let content = json!([{"type": "tool_result", "tool_use_id": "call", "content": output}]);
    let mut line = line("user", cwd.as_ref(), json!({"role": "user", "content": content}));
    line["toolUseResult"] = metadata;
    format!("{line}\n")
}

pub(crate) fn append(path: &Path, text: impl AsRef<[u8]>) {
    OpenOptions::new().append(true).open(path).unwrap().write_all(text.as_ref()).unwrap();
}

impl Sandbox {
    /// Writes the transcript of the session `claude-code:NAME`.
    pub(crate) fn transcript(&self, name: &str, text: impl AsRef<[u8]>) -> PathBuf {
        self.write(format!(".claude/projects/p/{name}.jsonl"), text)
    }

    /// The text of each current turn of a session.
    pub(crate) fn turns(&self, id: &str) -> Vec<String> {
        strings(&self.json(&["show", id, "--all"])["turns"], "text")
    }

    /// The ids that a search of every project gives.
    pub(crate) fn found(&self, query: &str) -> Vec<String> {
        strings(&self.json(&["search", "--all-projects", "--", query])["results"], "id")
    }

    /// The files under Keepwell's home that hold `text`, as it is or in a zstd frame.
    pub(crate) fn files_holding(&self, text: &str) -> Vec<PathBuf> {
        let holds = |bytes: &[u8]| memchr::memmem::find(bytes, text.as_bytes()).is_some();
        let files = walkdir::WalkDir::new(self.home.join(".keepwell")).into_iter().flatten();
        let mut files: Vec<_> =
            files.filter(|it| it.file_type().is_file()).map(|it| it.into_path()).collect();
        files.retain(|path| {
            let bytes = std::fs::read(path).unwrap_or_default();
            holds(&bytes)
                || memchr::memmem::find_iter(&bytes, b"\x28\xb5\x2f\xfd").any(|frame| {
                    let mut unpacked = Vec::new();
                    // What a frame takes from its primer is in the turns, and is looked for there.
                    let decoder = zstd::Decoder::with_ref_prefix(&bytes[frame..], &BLANK).unwrap();
                    let _ = decoder.single_frame().read_to_end(&mut unpacked);
                    holds(&unpacked)
                })
        });
        files
    }
}

/// One field of each object in a list.
pub(crate) fn strings(list: &Value, field: &str) -> Vec<String> {
    list.as_array().unwrap().iter().map(|item| item[field].as_str().unwrap().to_owned()).collect()
}
