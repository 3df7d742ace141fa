//! `keepwell memory history`

use std::time::Duration;

use anyhow::Result;
use keepwell_core::{Keepwell, Phrase, Step};
use serde_json::json;
use similar::{ChangeTag, TextDiff};

use crate::context::Context;
use crate::output::{BAD, BOLD, DIM, GOOD, Styled, when};

/// Show every revision of a memory, and what each changed
#[derive(clap::Args)]
#[group(skip)]
pub(super) struct Args {
    id: String,
}

pub(super) fn run(args: &Args, keepwell: &Keepwell, context: &Context) -> Result<()> {
    let steps = keepwell.memories().history(&args.id)?;
    context.print(&json!({ "results": steps }), |out| {
        let zone = keepwell.zone();
        for Step { revision, note, phrases, .. } in &steps {
            let facts = format!(
                "{} · {} · {}",
                revision.state,
                when(Some(revision.at), &zone),
                revision.author.safe()
            );
            writeln!(
                out,
                "{} {}",
                format!("Revision {}", revision.counter).styled(BOLD),
                facts.styled(DIM)
            )?;
            if revision.parents.is_empty() {
                writeln!(out, "  {}", note.text.safe())?;
            }
            for Phrase { did, rewording, .. } in
                phrases.iter().filter(|_| !revision.parents.is_empty())
            {
                match rewording {
                    Some([from, to]) => writeln!(out, "  {did}: {}", diff(from, to))?,
                    None => writeln!(out, "  {}", did.safe())?,
                }
            }
        }
        Ok(())
    })
}

/// The difference of two texts by word, marked as git marks it.
fn diff(from: &str, to: &str) -> String {
    let diff = TextDiff::configure().timeout(Duration::from_secs(1)).diff_words(from, to);
    let changes: Vec<_> = diff.iter_all_changes().collect();
    let mark = |run: &[similar::Change<&str>]| {
        let words: String = run.iter().map(similar::Change::value).collect();
        match run[0].tag() {
            ChangeTag::Equal => words.safe().into_owned(),
            ChangeTag::Delete => format!("[-{words}-]").styled(BAD),
            ChangeTag::Insert => format!("{{+{words}+}}").styled(GOOD),
        }
    };
    changes.chunk_by(|a, b| a.tag() == b.tag()).map(mark).collect()
}
