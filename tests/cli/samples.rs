//! Real editors' stores, each taken as a home folder, against the figures that come with them.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use walkdir::WalkDir;

use crate::sandbox::{Sandbox, needs};

const TOKENS: [&str; 4] = ["input", "output", "cache_read", "cache_write"];

struct Sample {
    folder: PathBuf,
    sessions: usize,
    tokens: Value,
    /// Each phrase, with the editor's id of a session that has it.
    phrases: Vec<(String, String)>,
}

fn samples() -> Vec<Sample> {
    let root = needs("KEEPWELL_SHARED").join("samples");
    let expected = |folder: &Path| -> Value {
        serde_json::from_slice(&fs::read(folder.join("expected.json")).unwrap()).unwrap()
    };
    let phrases = |figures: &Value, session: &str| {
        let text = |value: &Value| value.as_str().unwrap().to_owned();
        figures["search"]
            .as_array()
            .unwrap()
            .iter()
            .map(|it| (text(&it["phrase"]), text(&it[session])))
            .collect()
    };
    let mut samples = Vec::new();
    for (editor, figures) in expected(&root.join("public"))["editors"].as_object().unwrap() {
        samples.push(Sample {
            folder: root.join("public").join(editor),
            sessions: figures["sessions"].as_u64().unwrap() as usize,
            tokens: figures["tokens"].clone(),
            phrases: phrases(figures, "session_id"),
        });
    }
    for folder in fs::read_dir(root.join("recorded")).unwrap().map(|entry| entry.unwrap().path()) {
        let figures = expected(&folder);
        let sessions = figures["sessions"].as_array().unwrap().iter();
        samples.push(Sample {
            sessions: sessions.filter(|session| session["kind"] != "subagent").count(),
            tokens: figures["tokens_in_store"].clone(),
            phrases: phrases(&figures, "session"),
            folder,
        });
    }
    samples
}

impl Sample {
    /// Copies it into a sandbox, and gives the files.
    fn lay_out(&self, sandbox: &Sandbox) -> Vec<PathBuf> {
        let files =
            WalkDir::new(&self.folder).into_iter().flatten().filter(|it| it.file_type().is_file());
        files
            .map(|it| {
                sandbox.write(
                    it.path().strip_prefix(&self.folder).unwrap(),
                    fs::read(it.path()).unwrap(),
                )
            })
            .collect()
    }

    /// How the archive differs from the figures.
    fn faults(&self, sandbox: &Sandbox) -> Vec<String> {
        let stats = sandbox.json(&["stats"]);
        let mut figures = vec![("sessions", &stats["sessions"], json!(self.sessions))];
        figures.extend(TOKENS.map(|kind| {
            (kind, &stats["tokens"][kind], json!(self.tokens[kind].as_u64().unwrap_or(0)))
        }));
        figures.retain(|(_, found, expected)| *found != expected);
        let mut faults: Vec<_> = figures
            .iter()
            .map(|(name, found, expected)| format!("{name} is {found}, not {expected}"))
            .collect();
        for (phrase, session) in &self.phrases {
            let found = sandbox.found(phrase);
            // Aider has no ids, so its sessions are named by file and start.
            let start = session.split_once(" @ ").map(|(_, at)| at.replace(['-', ' ', ':'], ""));
            if !found.iter().take(3).any(|id| id.contains(start.as_ref().unwrap_or(session))) {
                faults.push(format!("{phrase:?} finds {found:?}, not {session}"));
            }
        }
        faults
    }
}

/// Ingests in the home folder, and in each project folder, where some editors keep their history.
fn ingest(sandbox: &Sandbox, flags: &[&str]) -> u64 {
    let projects = fs::read_dir(sandbox.home.join("projects")).into_iter().flatten();
    let folders = projects.map(|entry| entry.unwrap().path()).chain([sandbox.home.clone()]);
    folders
        .map(|cwd| sandbox.json_in(cwd, &[&["ingest"], flags].concat())["turns"].as_u64().unwrap())
        .sum()
}

#[test]
#[ignore = "needs the sample stores in KEEPWELL_SHARED"]
fn every_recorded_request_has_a_price() {
    let sandbox = Sandbox::new();
    for sample in samples().iter().filter(|it| it.folder.parent().unwrap().ends_with("recorded")) {
        sample.lay_out(&sandbox);
    }
    ingest(&sandbox, &[]);
    let stats = sandbox.json(&["stats"]);
    assert!(stats["requests"].as_u64().unwrap() >= 40);
    assert_eq!(stats["unpriced"], json!([]));
}

#[test]
#[ignore = "needs the sample stores in KEEPWELL_SHARED"]
fn every_sample_matches_its_figures_whatever_becomes_of_its_files() {
    let mut faults = Vec::new();
    for sample in samples() {
        let sandbox = Sandbox::new();
        let files = sample.lay_out(&sandbox);
        let mut check = |stage: &str, flags: &[&str], grows: bool| {
            let turns = ingest(&sandbox, flags);
            let growth = ((turns > 0) != grows).then(|| format!("{turns} turns were added"));
            let found = sample.faults(&sandbox).into_iter().chain(growth);
            faults
                .extend(found.map(|fault| format!("{} {stage}: {fault}", sample.folder.display())));
        };
        check("at first", &[], true);
        check("read again", &["--full"], false);
        for file in &files {
            let file = fs::OpenOptions::new().write(true).open(file).unwrap();
            file.set_len(file.metadata().unwrap().len() / 2).unwrap();
        }
        check("cut in half", &[], false);
        sample.lay_out(&sandbox);
        check("put back", &[], false);
        files.iter().for_each(|file| fs::remove_file(file).unwrap());
        check("deleted", &["--full"], false);
    }
    assert!(faults.is_empty(), "{}", faults.join("\n"));
}
