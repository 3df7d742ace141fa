//! Antigravity's IDE and CLI.
//!
//! A conversation may have a readable transcript, a database, both, or only an encrypted file. The
//! transcript has the fullest turns, and the database alone has the usage.

mod database;
mod summaries;
mod transcript;

use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use keepwell_model::{Fidelity, Header, SkipKind, Transcript};
use serde_json::Value;

use self::transcript::Steps;
use crate::support::facts::Facts;
use crate::support::sqlite::{self, Database};
use crate::support::{file, json};
use crate::{Checked, Editor, Format, Machine, Part, Resume, Scan, Source};

pub(crate) struct Antigravity;

impl Editor for Antigravity {
    fn id(&self) -> &'static str {
        "antigravity"
    }

    fn name(&self) -> &'static str {
        "Antigravity"
    }

    fn checked(&self) -> Checked {
        Checked::RealFiles
    }

    fn roots(&self, machine: &Machine) -> Vec<PathBuf> {
        let stores = ["antigravity", "antigravity-ide", "antigravity-cli"];
        let stores = stores.map(|name| machine.home.join(".gemini").join(name));
        let settings = ["Antigravity", "Antigravity IDE"];
        let settings = settings.map(|name| machine.app_dir().join(name).join("User/globalStorage"));
        stores.into_iter().chain(settings).collect()
    }

    fn scan(&self, root: &Path, scan: &mut Scan<'_>) {
        summaries::scan(root, scan);
        let history = root.join("history.jsonl");
        let workspaces = Arc::new(LazyLock::new(move || workspaces(&history)));

        let mut transcribed = HashSet::new();
        for folder in scan.subfolders(&root.join("brain")) {
            let logs = folder.join(".system_generated/logs");
            let mut names = ["transcript_full.jsonl", "transcript.jsonl"].into_iter();
            let Some(path) = names.find_map(|name| scan.file(&logs, name)) else { continue };
            let id = file::name(&folder).to_owned();
            transcribed.insert(id.clone());
            let beside = root.join("conversations").join(format!("{id}.db"));
            let workspaces = Arc::clone(&workspaces);
            scan.add(Source::new(path, move |path, _, sink| {
                // The database is a source of its own, which reports its own failures.
                let about = Database::open(&beside).and_then(|database| database::about(&database));
                let Header { cwd, parent, .. } = about.unwrap_or_default();
                let cwd = cwd.or_else(|| workspaces.get(&id).cloned());
                let encoded = file::name(path) == "transcript.jsonl";
                sink.log(path, Part::main(&id, Steps { cwd, parent, encoded }))
            }));
        }

        let is_conversation = |name: &str| name.ends_with(".db") || name.ends_with(".pb");
        for path in scan.expect(&root.join("conversations"), 1, is_conversation) {
            let id = file::stem(&path).to_owned();
            let transcribed = transcribed.contains(&id);
            if file::name(&path).ends_with(".db") {
                let workspaces = Arc::clone(&workspaces);
                let source = sqlite::source(path, move |database, _, sink| {
                    database::read(database, &id, workspaces.get(&id), transcribed, sink)
                });
                scan.add(source.holding(Fidelity::Secondary));
            } else if !transcribed && !path.with_extension("db").exists() {
                scan.skip(
                    &path,
                    SkipKind::Unsupported,
                    "an encrypted conversation with no transcript",
                );
            }
        }
    }

    fn formats(&self) -> Vec<Format> {
        vec![Format::of::<Steps>(), Format::of::<Facts>()]
    }

    /// Only the CLI's own conversations can be reopened.
    fn resume(&self, native: &str, _: &str) -> Resume {
        Resume::unverified(&["agy", "--conversation", native])
    }
}

/// The folder of each conversation that the CLI's history of prompts names.
fn workspaces(history: &Path) -> HashMap<String, String> {
    let (text, mut found) = (file::text(history).unwrap_or_default(), HashMap::new());
    json::lines(&text, &mut Transcript::default(), |prompt: Value, _| {
        found.extend(
            json::filled(&prompt["conversationId"]).zip(json::filled(&prompt["workspace"])),
        );
    });
    found
}
