//! What a session opens with: what came of it.

use keepwell_core::model::figures::count;
use keepwell_core::{ChangedFile, ListedFinding, printable};
use maud::{Markup, html};

use super::view::View;
use crate::pages::kit::{card, folded_after};
use crate::pages::link::Link;
use crate::problem::Result;

/// How many of each are listed before the rest is folded.
const LISTED: usize = 4;

pub(super) fn show(View { visit, page, .. }: &View<'_>) -> Result<Markup> {
    let summary = visit.keepwell.reader().summary(&page.session)?;
    let list = |noun, items: Vec<Markup>| {
        html! { @if !items.is_empty() { (card(&count(items.len(), noun), None, folded_after(LISTED, &items))) } }
    };
    Ok(html! {
        div.summary-cards {
            (list("finding", summary.findings.iter().map(finding).collect()))
            (list("changed file", summary.files.iter().map(file).collect()))
        }
    })
}

fn finding(ListedFinding { kind, cite, text, .. }: &ListedFinding) -> Markup {
    let text = printable(text);
    html! {
        details.finding {
            summary { span.badge { (kind) } span.glimpse { (text.lines().next().unwrap_or_default()) } }
            p.words { (text) }
            p { a href=(Link::cite(cite)) { "Go to turn " (cite.turn) } }
        }
    }
}

fn file(ChangedFile { path, first, edits, .. }: &ChangedFile) -> Markup {
    html! { a href=(Link::cite(first)) { span.path { (path) } small { (count(*edits, "edit")) } } }
}
