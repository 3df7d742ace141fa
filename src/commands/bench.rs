//! `keepwell bench`

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};
use clap::ValueEnum;
use indicatif::ProgressBar;
use keepwell_core::ModelState;
use serde::Serialize;
use serde_json::json;

use crate::bench::{Answer, Metrics, Mode, Set, Trial};
use crate::context::Context;
use crate::output::Table;

/// Measure how well search ranks, on labelled questions
///
/// Each set is ingested into a temporary store and searched with the default settings. Of yours,
/// only the local models are used.
#[derive(clap::Args)]
#[command(after_help = "Example: keepwell bench eval --set locomo --deep --log answers.jsonl")]
pub(crate) struct Args {
    /// A folder of published sets, laid out as docs/search.md says [default: the built-in set]
    folder: Option<PathBuf>,
    /// Only this set; may be repeated
    #[arg(long, value_delimiter = ',', requires = "folder")]
    set: Vec<Set>,
    /// Measure `search --deep` too, which takes up to a second for each question
    #[arg(long)]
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
struct Row {
    set: Set,
    mode: Mode,
    questions: usize,
    #[serde(flatten)]
    metrics: Metrics,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let sets = sets(&args)?;
    let models = context.open()?.models().status();
    let mut modes = vec![Mode::Keywords];
    if matches!(models.embeddings, ModelState::Missing) {
        context.warn("measuring keywords only; `keepwell models fetch` adds search by meaning");
    } else {
        modes.push(Mode::Default);
    }
    modes.extend(args.deep.then_some(Mode::Deep));
    let trial = Trial { models: &std::path::absolute(models.folder)?, modes: &modes };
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
    context.print(&json!({"results": rows}), |out| Ok(table(&rows).write(out)?))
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

fn table(rows: &[Row]) -> Table {
    let mut headings =
        vec!["set", "search", "questions", "R@5", "R@10", "NDCG@10", "any@5", "all@5", "MRR"];
    headings.extend(rows.iter().any(|row| row.metrics.wins.is_some()).then_some("wins"));
    let mut table = Table::headed(&headings).numbers(2..headings.len());
    for Row { set, mode, questions, metrics } in rows {
        let Metrics { recall_5, recall_10, ndcg_10, any_5, all_5, mrr, wins } = *metrics;
        let marks = [recall_5, recall_10, ndcg_10, any_5, all_5, mrr].into_iter().chain(wins);
        let names = [json!(set), json!(mode)].map(|name| name.as_str().map(String::from));
        let cells = names.into_iter().flatten().chain([questions.to_string()]);
        table.row(cells.chain(marks.map(|mark| format!("{mark:.3}"))));
    }
    table
}
