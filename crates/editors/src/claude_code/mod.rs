//! Claude Code: a JSON Lines transcript for each session and subagent, under `projects/`.

mod attachments;
mod history;
mod queue;
mod restore;
#[cfg(test)]
mod tests;
mod transcript;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use keepwell_model::{Fidelity, Message};

use self::history::History;
use self::transcript::{Log, ModelCalls};
use crate::support::{file, shared_log};
use crate::{
    Attachment, Checked, Editor, Format, IdScope, Machine, Part, Restore, Resume, Scan, Source,
};

/// How far below `projects/` the deepest transcript lies, which is that of a workflow's agent:
/// `<folder>/<session>/subagents/workflows/<workflow>/agent-<id>.jsonl`.
const DEPTH: usize = 6;

/// Where Claude Desktop keeps a configuration folder for each of its agent sessions.
const DESKTOP: &str = "Claude/local-agent-mode-sessions";

pub(crate) struct ClaudeCode;

impl Editor for ClaudeCode {
    fn id(&self) -> &'static str {
        "claude-code"
    }

    fn name(&self) -> &'static str {
        "Claude Code"
    }

    fn checked(&self) -> Checked {
        Checked::RealFiles
    }

    fn moved_by(&self) -> &'static [&'static str] {
        &["CLAUDE_CONFIG_DIR"]
    }

    fn roots(&self, machine: &Machine) -> Vec<PathBuf> {
        // Claude Code takes one folder. People who keep several list them, with commas, for tools.
        let mut roots =
            match (machine.path_var("CLAUDE_CONFIG_DIR"), machine.var("CLAUDE_CONFIG_DIR")) {
                (Some(one), Some(list)) if !one.exists() => {
                    let named = list.split(',').map(str::trim).filter(|root| !root.is_empty());
                    named.map(|root| machine.expand(Path::new(root))).collect()
                }
                (Some(one), _) => vec![one],
                (None, _) => vec![
                    machine.home.join(".claude"),
                    machine.dir("XDG_CONFIG_HOME", ".config").join("claude"),
                ],
            };
        roots.push(machine.app_dir().join(DESKTOP));
        let mut seen = Vec::new();
        roots.retain(|root| {
            let real = fs::canonicalize(root).unwrap_or_else(|_| root.clone());
            !seen.contains(&real) && {
                seen.push(real);
                true
            }
        });
        roots
    }

    fn scan(&self, root: &Path, scan: &mut Scan<'_>) {
        if root.ends_with(DESKTOP) {
            return scan_desktop(root, 5, scan);
        }
        let projects = root.join("projects");
        for path in scan.files(&projects, DEPTH) {
            let below = path.strip_prefix(&projects).unwrap_or(&path);
            let names: Vec<_> = below.iter().filter_map(|name| name.to_str()).collect();
            if let Some(kind) = Kind::of(&names) {
                scan.add(Source::new(path, move |path, _, sink| sink.log(path, kind.part(path))));
            }
        }
        if let Some(path) = scan.file(root, "history.jsonl") {
            scan.add(
                attachments::with_pastes(shared_log::source::<History>(path, "sessionId", ""))
                    .holding(Fidelity::Partial),
            );
        }
    }

    fn id_scope(&self, native: &str, _: &str) -> IdScope {
        IdScope::Parent.unless_random(native)
    }

    fn attachments(&self, turn: &Message, transcript: &Path) -> Vec<Attachment> {
        attachments::pointed_to(turn, transcript)
    }

    fn formats(&self) -> Vec<Format> {
        vec![Format::of::<Log>(), Format::of::<ModelCalls>(), Format::of::<History>()]
    }

    fn resume(&self, native: &str, _format: &str) -> Resume {
        Resume::verified(&["claude", "--resume", native])
    }

    fn retention(&self, root: &Path) -> Option<Duration> {
        let settings = file::optional_json(&root.join("settings.json"));
        let days = settings["cleanupPeriodDays"].as_u64().unwrap_or(30);
        (days > 0).then(|| Duration::from_secs(days.saturating_mul(86_400)))
    }

    fn restore(&self) -> Option<&dyn Restore> {
        Some(self)
    }
}

/// Scans every `.claude` at most `depth` levels down, and none of the work that lies beside them.
fn scan_desktop(folder: &Path, depth: usize, scan: &mut Scan<'_>) {
    let root = folder.join(".claude");
    if root.is_dir() {
        ClaudeCode.scan(&root, scan);
    } else if depth > 0 {
        for below in scan.subfolders(folder) {
            scan_desktop(&below, depth - 1, scan);
        }
    }
}

/// What a file under `projects/` holds.
enum Kind {
    /// A session. It goes by its file's name, since lines copied into it may name another.
    Session(String),
    /// A subagent. Its lines name its parent, and so may its folder.
    Subagent { id: String, parent: Option<String> },
    /// The requests that a session made outside its conversation, as for a compaction.
    ModelCalls(String),
}

impl Kind {
    fn of(names: &[&str]) -> Option<Self> {
        let subagent = |name: &str, parent: Option<&str>| {
            let id = name.strip_prefix("agent-")?.strip_suffix(".jsonl")?;
            Some(Self::Subagent { id: id.into(), parent: parent.map(Into::into) })
        };
        match *names {
            [_, session, "subagents", "model-calls", "calls.jsonl.record"] => {
                Some(Self::ModelCalls(session.into()))
            }
            [_, session, "subagents", .., name] => subagent(name, Some(session)),
            [_, name] => subagent(name, None)
                .or_else(|| Some(Self::Session(name.strip_suffix(".jsonl")?.into()))),
            _ => None,
        }
    }

    fn part(&self, path: &Path) -> Part {
        match self {
            Self::Session(id) => Part::main(id, Log::session(id)),
            Self::Subagent { id, parent } => {
                let meta = file::optional_json(&path.with_extension("meta.json"));
                Part::main(id, Log::subagent(parent.clone(), meta["agentType"].as_str()))
            }
            Self::ModelCalls(id) => Part::strand(id, "model-calls", ModelCalls::default()),
        }
    }
}
