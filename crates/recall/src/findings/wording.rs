//! A finding as an item of a list for an agent, in a budget, with a caution if its files have moved on.

use std::fs;
use std::path::Path;

use jiff::tz::TimeZone;
use keepwell_findings::{Body, Change};
use keepwell_model::text::one_line;
use keepwell_store::StoredFinding;
use keepwell_workspace::Place;

use crate::quote::{tokens, turn_item};

/// How many of an outcome's files are looked at, and how large one may be.
const MAX_FILES: usize = 6;
const MAX_FILE_BYTES: u64 = 1 << 20;

/// An outcome that is cut shorter than this says too little to act on.
const MIN_BYTES: usize = 300;

/// The item, after the words `lead`, or nothing if it does not fit in `max_tokens`.
pub(crate) fn finding_item(
    finding: &StoredFinding,
    lead: &str,
    max_tokens: usize,
    place: &Place,
    zone: &TimeZone,
) -> Option<String> {
    let caution = caution(finding, place);
    let item = |max_bytes| {
        let text = format!("{lead}{}{caution}", finding.body.describe(max_bytes));
        turn_item(&finding.cite, finding.at, &text, zone)
    };
    let sizes = (MIN_BYTES..=(max_tokens * 4).max(MIN_BYTES)).rev().step_by(50);
    sizes.map(item).find(|item| tokens(item) <= max_tokens)
}

fn caution(finding: &StoredFinding, place: &Place) -> String {
    let Body::Outcome(outcome) = &finding.body else { return String::new() };
    let is_undone = |change: &&Change| {
        // The session may have been in another checkout, or in a folder of this one.
        let own = finding.cwd.as_deref().map(Path::new).filter(|cwd| cwd.starts_with(&place.top));
        let mut files =
            own.into_iter().chain([&*place.top]).map(|folder| folder.join(&change.path));
        match files.find_map(|file| Some((file.metadata().ok()?, file))) {
            Some((facts, file)) if facts.is_file() && facts.len() <= MAX_FILE_BYTES => {
                fs::read_to_string(file).is_ok_and(|content| change.is_undone_in(&content))
            }
            found => found.is_none(),
        }
    };
    let inside =
        outcome.changes.iter().filter(|it| it.wrote() && Path::new(&it.path).is_relative());
    let undone: Vec<_> = inside.take(MAX_FILES).filter(is_undone).map(|it| &*it.path).collect();
    if undone.is_empty() {
        return String::new();
    }
    format!("\nCaution: that change is no longer in {}.", one_line(&undone.join(", "), 160))
}
