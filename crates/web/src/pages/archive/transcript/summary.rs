//! What a session opens with: what came of it.

use keepwell_core::model::figures::count;
use keepwell_core::model::text::one_line;
use keepwell_core::{ChangedFile, ListedFinding, MadeCommit, OpenedPullRequest, printable};
use maud::{Markup, html};

use super::view::View;
use crate::pages::kit::{card, folded_after};
use crate::pages::link::Link;
use crate::problem::Result;

/// How many of each are listed before the rest is folded.
const LISTED: usize = 3;

/// How much of a finding shows until it is unfolded, in bytes.
const GLIMPSE_BYTES: usize = 200;

pub(super) fn show(View { visit, page, .. }: &View<'_>) -> Result<Markup> {
    let summary = visit.keepwell.reader().summary(&page.session)?;
    let shipped = visit.keepwell.archive().shipped(&page.session)?;
    let list = |noun, items: Vec<Markup>| {
        html! { @if !items.is_empty() { (card(&count(items.len(), noun), None, folded_after(LISTED, &items))) } }
    };
    Ok(html! {
        div.summary-cards {
            (list("finding", summary.findings.iter().map(finding).collect()))
            (list("changed file", summary.files.iter().map(file).collect()))
            (list("commit", shipped.commits.iter().map(commit).collect()))
            (list("pull request", shipped.pull_requests.iter().map(pull_request).collect()))
        }
    })
}

fn finding(ListedFinding { kind, cite, text, conclusion, .. }: &ListedFinding) -> Markup {
    html! {
        details.finding {
            summary { span.badge { (kind) } span.glimpse { (printable(&one_line(conclusion, GLIMPSE_BYTES))) } }
            p.words { (printable(text)) }
            p { a href=(Link::cite(cite)) { "Go to turn " (cite.turn) } }
        }
    }
}

fn file(ChangedFile { path, first, edits, .. }: &ChangedFile) -> Markup {
    html! { a href=(Link::cite(first)) { span.path { @for part in path.split_inclusive('/') { (part) wbr; } } small { (count(*edits, "edit")) } } }
}

fn commit(MadeCommit { cite, hash, subject, .. }: &MadeCommit) -> Markup {
    html! {
        a href=(Link::cite(cite)) title=(subject) {
            span { (subject) } @if let Some(hash) = hash { small.branch { (format!("{hash:.7}")) } }
        }
    }
}

fn pull_request(OpenedPullRequest { number, url, .. }: &OpenedPullRequest) -> Markup {
    let place = url.split_once("://").map_or(&**url, |(_, place)| place);
    html! { a href=(url) rel="noreferrer" { span { (place) } small { "#" (number) } } }
}
