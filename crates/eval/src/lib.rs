//! Measuring search on labelled questions, through nothing but the library's public operations.
//!
//! Each haystack becomes a store of its own (`trial`). Only texts and times go into it: labels and
//! ids stay on this side, to be compared with the results (`metrics`).

mod haystack;
mod metrics;
mod sets;
mod trial;

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};
use clap::ValueEnum;
use indicatif::ProgressBar;
use serde::Serialize;

use crate::metrics::Metrics;
use crate::sets::Set;
use crate::trial::{Answer, Mode, Trial};

/// Measure how well search ranks, on labelled questions
///
/// Each set is ingested into a temporary store and searched with the default settings. The marks
/// are printed as JSON.
#[derive(clap::Parser)]
pub struct Args {
    /// A folder of published sets, laid out as docs/search.md says [default: the built-in set]
    folder: Option<PathBuf>,
    /// Only this set; may be repeated
    #[arg(long, value_delimiter = ',', requires = "folder")]
    set: Vec<Set>,
    /// Search by meaning too, with the models in this folder, such as ~/.keepwell/models
    #[arg(long, value_name = "FOLDER")]
    models: Option<PathBuf>,
    /// Measure `search --deep` too, which takes up to a second for each question
    #[arg(long, requires = "models")]
    deep: bool,
    /// Ask only one question in so many
    #[arg(long, value_name = "N", default_value = "1")]
    #[arg(value_parser = clap::value_parser!(u16).range(1..))]
    every: u16,
    /// Write each question's results and marks to this file, as JSON Lines
    #[arg(long, value_name = "FILE")]
    log: Option<PathBuf>,
}

/// The mean marks of one set in one mode.
#[derive(Serialize)]
pub struct Row {
    set: Set,
    mode: Mode,
    questions: usize,
    #[serde(flatten)]
    metrics: Metrics,
}

/// Asks every question of the chosen sets, and gives the marks.
pub fn run(args: Args) -> Result<Vec<Row>> {
    let (sets, mut modes) = (sets(&args)?, vec![Mode::Keywords]);
    modes.extend(args.models.is_some().then_some(Mode::Default));
    modes.extend(args.deep.then_some(Mode::Deep));
    let existing =
        |path| std::fs::canonicalize(path).with_context(|| format!("cannot read {path:?}"));
    let models = args.models.as_ref().map(existing).transpose()?;
    let trial = Trial { models: models.as_deref(), modes: &modes };
    let create = |path| File::create(path).with_context(|| format!("cannot write {path:?}"));
    let mut log = args.log.as_ref().map(create).transpose()?;

    let (folder, mut rows) = (args.folder.unwrap_or_default(), Vec::new());
    for set in sets {
        let (haystacks, mut answers) = (set.load(&folder, args.every.into())?, Vec::new());
        let bar = ProgressBar::new(haystacks.len() as u64);
        for haystack in bar.wrap_iter(haystacks.into_iter()) {
            for answer in trial.run(set, &haystack)? {
                if let Some(log) = &mut log {
                    writeln!(log, "{}", serde_json::to_string(&answer)?)?;
                }
                answers.push(answer);
            }
        }
        rows.extend(modes.iter().map(|&mode| row(set, mode, &answers)));
    }
    Ok(rows)
}

/// The sets that are named, or else those that are there.
fn sets(args: &Args) -> Result<Vec<Set>> {
    let Some(folder) = &args.folder else { return Ok(vec![Set::BuiltIn]) };
    let mut sets = args.set.clone();
    if sets.is_empty() {
        let present = |set: &&Set| set.file(folder).is_some_and(|file| file.exists());
        sets.extend(Set::value_variants().iter().filter(present));
    }
    ensure!(!sets.is_empty(), "{} holds no known set; see docs/search.md", folder.display());
    Ok(sets)
}

fn row(set: Set, mode: Mode, answers: &[Answer]) -> Row {
    let all: Vec<_> = answers.iter().filter(|it| it.mode == mode).map(|it| it.metrics).collect();
    Row { set, mode, questions: all.len(), metrics: Metrics::mean(&all) }
}
