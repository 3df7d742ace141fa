//! Filling a throwaway store with a haystack, as an editor and a user would, and asking it.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};
use keepwell_core::model::{MemoryId, Time};
use keepwell_core::{Caller, Draft, Hit, Home, Item, Keepwell, Machine, Query, Score};
use serde::Serialize;
use serde_json::json;

use crate::haystack::{Conversation, Haystack, Question};
use crate::metrics::{DEPTH, Metrics};
use crate::sets::Set;

/// How a search is made.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Mode {
    /// As without models.
    Keywords,
    Default,
    Deep,
}

/// What is done with each haystack.
pub(crate) struct Trial<'a> {
    /// The folder of the local models. All other settings are the defaults.
    pub(crate) models: Option<&'a Path>,
    pub(crate) modes: &'a [Mode],
}

/// What one search gave: a line of the log.
#[derive(Serialize)]
pub(crate) struct Answer {
    set: Set,
    pub(crate) mode: Mode,
    id: String,
    question: String,
    evidence: Vec<String>,
    ranked: Vec<String>,
    /// For each of those, why it ranks there.
    scores: Vec<Score>,
    #[serde(flatten)]
    pub(crate) metrics: Metrics,
}

impl Trial<'_> {
    pub(crate) fn run(&self, set: Set, haystack: &Haystack) -> Result<Vec<Answer>> {
        let folder = tempfile::tempdir()?;
        let machine = Machine::at(folder.path())
            .with_var("KEEPWELL_MODELS", self.models.unwrap_or(folder.path()))
            .with_var("KEEPWELL_SYSTEM_CONFIG", folder.path().join("none.toml"))
            .with_var("KEEPWELL_TIMEZONE", "UTC");
        let with_models = Keepwell::open(Home::of(machine.clone()))?;
        let without =
            Keepwell::open(Home::of(machine.with_var("KEEPWELL_EMBEDDINGS_PROVIDER", "off")))?;
        let memories = fill(&with_models, folder.path(), haystack)?;

        let mut answers = Vec::new();
        for question in &haystack.questions {
            for &mode in self.modes {
                let keepwell = if mode == Mode::Keywords { &without } else { &with_models };
                let hits = ask(keepwell, question, mode, set == Set::Locomo)?;
                let labels = hits.iter().map(|hit| label(hit, haystack, &memories).cloned());
                let ranked: Vec<_> =
                    labels.collect::<Option<_>>().context("a result is not of the haystack")?;
                answers.push(Answer {
                    set,
                    mode,
                    id: question.id.clone(),
                    question: question.text.clone(),
                    evidence: question.evidence.keys().cloned().collect(),
                    metrics: Metrics::of(question, &ranked),
                    ranked,
                    scores: hits.iter().map(|hit| hit.score).collect(),
                });
            }
        }
        Ok(answers)
    }
}

/// Saves the notes and ingests the sessions, which go by their positions. Gives the notes' ids.
fn fill(keepwell: &Keepwell, home: &Path, haystack: &Haystack) -> Result<Vec<MemoryId>> {
    let (place, mut memories) = (keepwell.place(home)?, Vec::new());
    for note in &haystack.notes {
        memories.push(keepwell.remember(&place, &Caller::default(), Draft::saying(&note.text))?.id);
    }
    let transcripts = home.join(".claude/projects/bench");
    fs::create_dir_all(&transcripts)?;
    for (position, session) in haystack.sessions.iter().enumerate() {
        let id = format!("{position:06}");
        fs::write(transcripts.join(format!("{id}.jsonl")), transcript(&id, session, home))?;
    }
    if let Some(problem) = keepwell.ingest(Default::default(), &|_| {})?.problems.first() {
        bail!("a session could not be ingested: {}", problem.detail);
    }
    Ok(memories)
}

/// A conversation as Claude Code would have kept it.
fn transcript(id: &str, session: &Conversation, cwd: &Path) -> String {
    let lines = session.turns.iter().enumerate().map(|(number, turn)| {
        let uuid = format!("{id}-{number}");
        let content = json!([{"type": "text", "text": turn.text}]);
        let line = json!({
            "type": turn.role,
            "uuid": uuid,
            "sessionId": id,
            "cwd": cwd.to_string_lossy(),
            "timestamp": session.at,
            "message": {"id": uuid, "role": turn.role, "content": content},
        });
        format!("{line}\n")
    });
    lines.collect()
}

fn ask(keepwell: &Keepwell, question: &Question, mode: Mode, each_turn: bool) -> Result<Vec<Hit>> {
    let found = keepwell.catch_up_and_search(
        &Query {
            limit: DEPTH,
            each_turn,
            deep: mode == Mode::Deep,
            now: question.at.unwrap_or_else(Time::now),
            ..Query::new(&question.text)
        },
        &|_| {},
    )?;
    // A search that fell back on less would be counted under the wrong mode.
    ensure!(found.meta.warnings.is_empty(), "{}", found.meta.warnings.join("; "));
    Ok(found.results)
}

fn label<'a>(hit: &Hit, haystack: &'a Haystack, memories: &[MemoryId]) -> Option<&'a String> {
    match &hit.item {
        Item::Session(hit) => {
            let position: usize = hit.id.as_str().rsplit(':').next()?.parse().ok()?;
            let session = haystack.sessions.get(position)?;
            let turn = session.turns.get(hit.cite.turn as usize - 1);
            turn.and_then(|turn| turn.label.as_ref()).or(Some(&session.label))
        }
        Item::Memory(memory) | Item::Task(memory) => {
            Some(&haystack.notes[memories.iter().position(|id| *id == memory.id)?].label)
        }
    }
}
