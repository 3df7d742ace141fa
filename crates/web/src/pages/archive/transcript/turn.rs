//! One turn of a session: a prompt as typed, an answer as Markdown, and everything else folded.

use keepwell_core::model::figures::{count, grouped};
use keepwell_core::model::text::one_line;
use keepwell_core::model::{CommandField, Message, Role};
use keepwell_core::{Entry, ShownTurn, Turn, printable};
use maud::{Markup, html};

use super::input;
use super::view::{FOUND, View};
use crate::pages::text::{highlighted, markdown, marked};

/// How much of a folded turn shows beside its name, in bytes.
const GLIMPSE_BYTES: usize = 160;

/// How many lines of a long prompt show until it is unfolded.
const PROMPT_LINES: usize = 15;

pub(super) fn entry(view: &View<'_>, entry: &Entry) -> Markup {
    match entry {
        Entry::Shown { turn, result } => shown(view, turn, result.as_deref()),
        Entry::Hidden { first, turns, .. } => html! {
            p.gap.hidden { a href=(view.cite(*first).without("only")) { (count(*turns, "hidden turn")) } }
        },
    }
}

fn shown(view: &View<'_>, shown: &ShownTurn, result: Option<&ShownTurn>) -> Markup {
    let (page, turn @ Turn { message, .. }) = (view.page, &shown.turn);
    let both = || std::iter::once(turn).chain(result.map(|it| &it.turn));
    let is_cited = both().any(|it| page.cited == Some(it.turn));
    let failed = both().any(|it| it.message.tool.as_ref().is_some_and(|tool| tool.failed));
    let matches = page.matches.as_ref().map_or(&[][..], |it| &it.turns);
    let name = match message.role {
        Role::User if page.session.parent.is_some() => "Parent agent",
        Role::User => page.session.teammate.as_deref().unwrap_or("You"),
        Role::Assistant => message.model.as_deref().unwrap_or("Assistant"),
        Role::Thinking => "Thinking",
        Role::Summary => "Summary of earlier turns",
        Role::Injected if page.session.parent.is_some() => "Instructions",
        Role::Injected => "Added by the editor",
        Role::ToolCall => message.tool_name().unwrap_or("Tool"),
        Role::ToolResult => "Output",
    };
    html! {
        article.turn.(message.role).cited[is_cited] id={ "t" (turn.turn) } {
            @if is_cited { span id=(FOUND) {} }
            @if matches!(message.role, Role::User | Role::Assistant) {
                header { strong { (name) } (stamp(view, turn)) }
                (body(view, shown))
            } @else {
                details.folded open[is_cited] {
                    summary {
                        strong { (name) }
                        @if failed { span.badge.bad { "failed" } }
                        @if both().any(|it| matches.binary_search(&it.turn).is_ok()) { span.badge.warn { "match" } }
                        span.glimpse { (preview(view, message)) }
                    }
                    (body(view, shown))
                    @if let Some(result) = result { div.output id={ "t" (result.turn.turn) } { (body(view, result)) } }
                }
                (stamp(view, turn))
            }
        }
    }
}

/// What a turn cost, and its time, which is the link that cites it.
fn stamp(view: &View<'_>, turn: &Turn) -> Markup {
    let at = turn.message.at.map(|at| at.local(&view.visit.zone));
    html! {
        span.stamp {
            @if let Some(spend) = view.outline.costs.get(&turn.turn) { span { (spend.price_tag()) } }
            a href=(view.cite(turn.turn)) title=[at.map(|at| at.strftime("%F %T"))] {
                @if let Some(at) = at { time { (at.strftime("%R")) " " } } "#" (turn.turn)
            }
        }
    }
}

fn body(view: &View<'_>, ShownTurn { turn, left_out, .. }: &ShownTurn) -> Markup {
    let message = &turn.message;
    let text = match message.role {
        Role::User => typed(&printable(&message.text), view.page.cited == Some(turn.turn)),
        Role::ToolCall => input::show(message),
        Role::ToolResult | Role::Injected => highlighted(&message.text, ""),
        Role::Assistant | Role::Thinking | Role::Summary => markdown(&message.text),
    };
    html! {
        (marked(text, view.query.find))
        @if *left_out > 0 {
            p.rest {
                (grouped(left_out.div_ceil(1000))) " KB more. "
                @if view.page.cited == Some(turn.turn) { a href=(view.download()) { "Download the session for the rest" } }
                @else { a href=(view.cite(turn.turn)) { "Show all of it" } }
            }
        }
    }
}

/// A prompt. The most of a long one, which is often a pasted log, is folded unless it is cited.
fn typed(text: &str, is_cited: bool) -> Markup {
    let lines = text.lines().count();
    let fold = text.match_indices('\n').nth(PROMPT_LINES - 1).filter(|_| lines > 2 * PROMPT_LINES);
    let (start, rest) =
        text.split_at(fold.filter(|_| !is_cited).map_or(text.len(), |(at, _)| at + 1));
    html! {
        p.words { (start) }
        @if !rest.is_empty() {
            details.more { summary { (count(lines - PROMPT_LINES, "more line")) } p.words { (rest) } }
        }
    }
}

/// What a folded turn is about: a tool's files or command, else its first words.
fn preview(view: &View<'_>, message: &Message) -> String {
    let touches = message.touches();
    let files: Vec<_> = touches.iter().map(|touch| view.short(&touch.path)).collect();
    let command = || CommandField::find(&message.arguments()?);
    let about = Some(files.join(", ")).filter(|files| !files.is_empty()).or_else(command);
    let about = about.map_or_else(|| message.readable(), Into::into);
    printable(&one_line(&about, GLIMPSE_BYTES)).into_owned()
}
