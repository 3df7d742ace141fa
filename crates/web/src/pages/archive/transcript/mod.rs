//! Reading a session.

mod aside;
mod input;
mod summary;
mod tools;
mod turn;
mod view;

use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use keepwell_core::model::figures::{count, grouped};
use keepwell_core::{Document, Entry, Highlighter, Position, Transcript, TranscriptQuery};
use maud::{Markup, html};

use self::tools::Format;
use self::view::{FOUND, Only, View};
use super::sessions::{self, title};
use crate::pages::layout::Page;
use crate::pages::visit::Visit;
use crate::problem::Result;

pub(in crate::pages) fn show(visit: &Visit<'_>) -> Result<Page> {
    let (keepwell, words) = (visit.keepwell, visit.text("q").map(Highlighter::new));
    let position = match (visit.get("turn")?, visit.get("from")?, visit.get("before")?) {
        (Some(turn), ..) => Position::Cited(turn),
        (_, Some(turn), _) => Position::From(turn),
        (.., Some(turn)) => Position::Before(turn),
        _ => Position::Start,
    };
    let query = TranscriptQuery {
        position,
        epoch: visit.get("epoch")?,
        dialogue_only: visit.get("only")? == Some(Only::Dialogue),
        find: words.as_ref(),
    };
    let page = &keepwell.reader().page(&keepwell.find_session(&visit.id)?, query)?;
    let session = &page.session;
    let outline = &keepwell.costs().outline(session, page.epoch)?;
    let view = View { visit, page, outline, query };
    let content = html! {
        (sessions::meta(visit, session, Some(&outline.spend))?)
        div.with-aside.reader {
            div {
                @if view.older().is_some() {
                    p.notice.warn {
                        "This is the session as it was before it was rewound or rewritten. "
                        a href=(view.newest()) { "Read the newest version" }
                    }
                } @else if page.earlier == 0 { (summary::show(&view)?) }
                @if session.partial { p.notice.warn { "Only the prompts of this session were recovered." } }
                (toolbar(&view))
                (turns(&view))
            }
            div.aside { (aside::about(&view)) (aside::prompts(&view)) (aside::subagents(&view)) }
        }
    };
    Ok(visit.page(title(&session.title), tools::show(&view), content))
}

pub(in crate::pages) fn download(visit: &Visit<'_>) -> Result<Response> {
    let session = visit.keepwell.find_session(&visit.id)?;
    let format = visit.get("as")?.unwrap_or(Format::Markdown);
    let whole = visit.keepwell.reader().whole(&session, visit.get("epoch")?)?;
    let name = session.id.as_str().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let saved = [(CONTENT_DISPOSITION, format!("attachment; filename=\"{name:.100}.{format}\""))];
    let document = Document::of_session(&whole, &visit.zone);
    let (kind, text) = match format {
        Format::Markdown => ("text/markdown; charset=utf-8", document.markdown().to_string()),
        Format::Html => ("text/html; charset=utf-8", document.html().to_string()),
        Format::Json => return Ok((saved, axum::Json(&whole)).into_response()),
    };
    Ok((saved, [(CONTENT_TYPE, kind)], text).into_response())
}

/// Finding words, and choosing which turns to see. It stays in view.
fn toolbar(view: &View<'_>) -> Markup {
    let View { visit, page, query, .. } = view;
    let choices = [(None, "Everything"), (Some(Only::Dialogue), "Prompts and answers")];
    html! {
        div.toolbar {
            form role="search" action={ (view.newest()) "#" (FOUND) } {
                input type="search" name="q" value=[visit.text("q")] autocomplete="off"
                    placeholder="Find in this session  ( / )" aria-label="Find in this session";
                @if let Some(epoch) = view.older() { input type="hidden" name="epoch" value=(epoch); }
                @if query.dialogue_only { (visit.hidden_field("only")) }
            }
            (matches(view))
            nav.switch aria-label="Turns to show" {
                @for (only, label) in choices {
                    a href=(view.same_place().with_any("only", only)) data-keeps-place
                        aria-current=[(only.is_some() == query.dialogue_only).then_some("true")] { (label) }
                }
            }
        }
        @if let Some((found, words)) = page.matches.as_ref().zip(query.find) {
            @if (1..words.words()).contains(&found.words) {
                p.muted.small { "No turn has every word. These matches have " (found.words) " of the " (words.words()) "." }
            }
        }
    }
}

fn matches(view @ View { page, .. }: &View<'_>) -> Markup {
    let Some(matches) = &page.matches else { return html! {} };
    let place = page.cited.and_then(|turn| matches.turns.binary_search(&turn).ok());
    html! {
        div.matches {
            span role="status" {
                @match (place, matches.turns.len()) {
                    (_, 0) => { "No matches" }
                    (Some(place), all) => { (grouped(place + 1)) " of " (grouped(all)) }
                    (None, all) => { (count(all, "turn")) }
                }
            }
            @if let Some((previous, next)) = page.nearest_matches() {
                a.button href=(view.cite(previous)) data-key="N" aria-label="Previous match" title="Previous match (N)" { "↑" }
                a.button href=(view.cite(next)) data-key="n" aria-label="Next match" title="Next match (n)" { "↓" }
            }
        }
    }
}

fn turns(view: &View<'_>) -> Markup {
    let Transcript { earlier, later, span, cited, .. } = view.page;
    let entries =
        |entries: &[Entry]| html! { @for entry in entries { (turn::entry(view, entry)) } };
    html! {
        div.turns {
            @if *earlier > 0 {
                nav.gap aria-label="Earlier turns" {
                    a rel="prev" href={ (view.link().with("before", span.start)) "#end" } { (count(*earlier, "earlier turn")) }
                    a href=(view.link().with("from", 1)) { "First" }
                }
            }
            @for (rewound, run) in view.page.runs() {
                @if rewound {
                    details.rewound open[run.iter().flat_map(Entry::shown).any(|it| *cited == Some(it.turn.turn))] {
                        summary {
                            span.badge.warn { "Rewound" } " "
                            (count(run.iter().map(Entry::turns).sum::<usize>(), "turn")) ", taken back"
                        }
                        div.turns { (entries(run)) }
                    }
                } @else { (entries(run)) }
            }
            @if *later > 0 {
                nav.gap #end aria-label="Later turns" {
                    a rel="next" href=(view.link().with("from", span.end)) { (count(*later, "later turn")) }
                    a href={ (view.link().with("before", u32::MAX)) "#end" } { "Last" }
                }
            } @else { p.gap #end { "End of the session" } }
        }
    }
}
