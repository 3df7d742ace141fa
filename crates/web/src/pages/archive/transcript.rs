//! Reading a session. A page holds a stretch of it, so that a long one opens as fast as a short.

use std::collections::{BTreeMap, BTreeSet};

use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use keepwell_core::model::figures::{compact, count, grouped};
use keepwell_core::model::{SessionId, named_enum};
use keepwell_core::{Document, Excerpt, Outline, Session, TranscriptState, Window};
use maud::{Markup, html};

use super::sessions::{self, title};
use super::turn::Reader;
use crate::pages::kit::{card, facts, plain};
use crate::pages::layout::Page;
use crate::pages::link::Link;
use crate::pages::visit::Visit;
use crate::problem::Result;

/// The most turns on a page.
const TURNS: usize = 150;

/// The most text on a page, and of any turn but the cited one, in bytes.
const BYTES: (usize, usize) = (600_000, 40_000);

/// How many turns come before the cited one.
const CONTEXT: u32 = 20;

/// The most prompts, and subagents, that are listed beside the turns.
const LISTED: usize = 120;

named_enum! {
    /// What a session is downloaded as.
    enum Format as "format" {
        Markdown = "md",
        Html = "html",
        Json = "json",
    }
}

pub(in crate::pages) fn show(visit: &Visit<'_>) -> Result<Page> {
    let (keepwell, cited) = (visit.keepwell, visit.get::<u32>("turn")?);
    let window = Window {
        from: cited.or(visit.get("from")?).unwrap_or(1),
        before: if cited.is_some() { CONTEXT } else { 0 },
        turns: TURNS,
        bytes: BYTES.0,
        turn_bytes: BYTES.1,
        cited: cited.is_some(),
        epoch: visit.get("epoch")?,
    };
    let excerpt = keepwell.excerpt(&keepwell.find_session(&visit.id)?, window)?;
    let session = &excerpt.session;
    let outline = keepwell.costs().outline(session, excerpt.epoch)?;
    let older = Some(excerpt.epoch).filter(|&epoch| epoch < session.epoch);
    let link = Link::session(&session.id).with_any("epoch", older);
    let reader = Reader { visit, excerpt: &excerpt, outline: &outline, link: &link, cited };

    let pager = pager(&reader);
    let content = html! {
        (sessions::meta(visit, session)?)
        div.with-aside.reader {
            div {
                @if older.is_some() {
                    p.notice.warn { "This is an earlier version, which the editor has since rewritten." }
                }
                @if session.partial { p.notice.warn { "Only the prompts of this session were recovered." } }
                (pager)
                (turns(&reader))
                (pager)
            }
            aside { (about(&reader)) (subagents(&excerpt.subagents)) (prompts(&reader)) }
        }
    };
    Ok(visit.page(title(&session.title), tools(visit, session, &link), content))
}

pub(in crate::pages) fn download(visit: &Visit<'_>) -> Result<Response> {
    let session = visit.keepwell.find_session(&visit.id)?;
    let format = visit.get("as")?.unwrap_or(Format::Markdown);
    let window = Window { epoch: visit.get("epoch")?, ..Window::default() };
    let excerpt = visit.keepwell.excerpt(&session, window)?;
    let name = session.id.as_str().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
    let saved = [(CONTENT_DISPOSITION, format!("attachment; filename=\"{name:.100}.{format}\""))];
    let document = Document::of_excerpt(&excerpt, &visit.zone);
    let (kind, text) = match format {
        Format::Markdown => ("text/markdown; charset=utf-8", document.markdown().to_string()),
        Format::Html => ("text/html; charset=utf-8", document.html().to_string()),
        Format::Json => return Ok((saved, axum::Json(&excerpt)).into_response()),
    };
    Ok((saved, [(CONTENT_TYPE, kind)], text).into_response())
}

fn tools(visit: &Visit<'_>, session: &Session, link: &Link) -> Markup {
    // It looks at the server's own files, and some editors have no such command.
    let resumption = visit
        .caller
        .credential
        .is_owner()
        .then(|| visit.keepwell.resume(session, false).ok())
        .flatten();
    let download = |format: Format| link.clone().join("download").with("as", format);
    html! {
        @if let Some(resumption) = resumption {
            details.popover {
                summary.button { "Resume" }
                div {
                    @if resumption.transcript == TranscriptState::Missing {
                        p.caution { "The editor no longer has this session. First put it back with " code { "keepwell resume --restore" } "." }
                    }
                    pre #resume { (resumption.command) }
                    button type="button" data-copy="resume" { "Copy" }
                }
            }
        }
        details.popover {
            summary.button { "Download" }
            div.choices {
                a href=(download(Format::Markdown)) { "Markdown" }
                a href=(download(Format::Html)) { "HTML" }
                a href=(download(Format::Json)) { "JSON" }
            }
        }
    }
}

/// The turns, with each tool's output folded into its input where both are on the page.
fn turns(reader: &Reader<'_>) -> Markup {
    let Reader { excerpt: Excerpt { turns, .. }, outline: Outline { results, .. }, .. } = reader;
    let by_number: BTreeMap<_, _> = turns.iter().map(|turn| (turn.turn, turn)).collect();
    let result = |call: u32| by_number.get(results.get(&call)?).copied();
    let folded: BTreeSet<_> = turns.iter().filter_map(|it| Some(result(it.turn)?.turn)).collect();
    html! {
        div.turns {
            @for turn in turns.iter().filter(|turn| !folded.contains(&turn.turn)) {
                (reader.turn(turn, result(turn.turn)))
            }
        }
    }
}

fn pager(Reader { excerpt, outline, link, .. }: &Reader<'_>) -> Markup {
    let all = &outline.turns;
    let first = excerpt.turns.first().map_or(u32::MAX, |turn| turn.turn);
    let start = all.partition_point(|&turn| turn < first);
    let end = excerpt.next.map_or(all.len(), |next| all.partition_point(|&turn| turn < next));
    let from = |at: usize| (*link).clone().with_any("from", all.get(at));
    html! {
        @if start > 0 || end < all.len() {
            nav.pager aria-label="Pages of the session" {
                span { "Turns " (grouped(end.min(start + 1))) "–" (grouped(end)) " of " (grouped(all.len())) }
                @if start > 0 {
                    a.button href=(link) { "First" }
                    a.button rel="prev" href=(from(start.saturating_sub(TURNS))) { "Earlier" }
                }
                @if let Some(&last) = all.last().filter(|_| end < all.len()) {
                    a.button rel="next" href=(from(end)) { "Later" }
                    a.button href=((*link).clone().with("turn", last).at(last)) { "Last" }
                }
            }
        }
    }
}

fn about(Reader { visit, excerpt, outline, .. }: &Reader<'_>) -> Markup {
    let (session, spend) = (&excerpt.session, Some(&outline.spend).filter(|it| it.requests > 0));
    let other = |id: &SessionId| html! { a href=(Link::session(id)) { (id) } };
    let epochs = html! {
        @for epoch in 1..=session.epoch {
            @if epoch == excerpt.epoch { strong { (epoch) } }
            @else { a href=(Link::session(&session.id).with("epoch", epoch)) { (epoch) } }
            " "
        }
    };
    let facts = facts([
        ("Cost", plain(spend.map(|spend| spend.price_tag()))),
        ("Tokens", plain(spend.map(|spend| compact(spend.tokens.total())))),
        ("Started", session.started.map(|at| visit.when(Some(at)))),
        ("Folder", plain(session.cwd.as_ref())),
        ("Agent", plain(session.agent.as_ref())),
        ("Subagent of", session.parent.as_ref().map(other)),
        ("Fork of", session.forked_from.as_ref().map(other)),
        ("Versions", (session.epoch > 1).then_some(epochs)),
        ("Id", plain(Some(&session.id))),
    ]);
    card("About", None, html! { (facts) (super::costs::shortfall(&outline.spend)) })
}

fn subagents(subagents: &[Session]) -> Markup {
    let list = html! {
        ol.index { @for subagent in subagents.iter().take(LISTED) {
            li { a href=(Link::session(&subagent.id)) { span { (title(&subagent.title)) } small { (count(subagent.turns, "turn")) } } }
        } }
    };
    html! { @if !subagents.is_empty() { (card(&count(subagents.len(), "subagent"), None, list)) } }
}

/// The prompts on this page and around it, each with what answering it cost.
fn prompts(Reader { excerpt, outline, link, .. }: &Reader<'_>) -> Markup {
    let (Some(first), Some(last)) = (excerpt.turns.first(), excerpt.turns.last()) else {
        return html! {};
    };
    let all = &outline.exchanges;
    let start = all.partition_point(|it| it.turn < first.turn).saturating_sub(3);
    let list = html! {
        ol.index { @for exchange in all.iter().skip(start).take(LISTED) {
            @let turn = exchange.turn;
            @let is_here = (first.turn..=last.turn).contains(&turn);
            li { a.elsewhere[!is_here] href={ @if is_here { "#t" (turn) } @else { ((*link).clone().with("from", turn)) } } {
                span { (exchange.opening) }
                @if exchange.spend.requests > 0 { small { (exchange.spend.price_tag()) } }
            } }
        } }
    };
    html! { @if all.len() > 1 { (card(&count(all.len(), "prompt"), None, list)) } }
}
