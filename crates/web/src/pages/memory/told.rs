//! What hooks told each session, why and at what cost, and what the user thinks of it.

use keepwell_core::model::figures::{count, grouped};
use keepwell_core::model::{Citation, MemoryId, SessionId};
use keepwell_core::{Caller, Feedback, Moment, Told, editor_name};
use maud::{Markup, html};

use super::actions::{done, posting};
use crate::pages::kit::filters::filtered;
use crate::pages::kit::{card, empty};
use crate::pages::layout::Page;
use crate::pages::link::Link;
use crate::pages::visit::Visit;
use crate::problem::{Problem, Result};

const TITLE: &str = "What my agents were told";

pub(in crate::pages) fn show(visit: &Visit<'_>) -> Result<Page> {
    if let Some(id) = visit.text("session") {
        return session(visit, &visit.keepwell.recall().session_named(id)?);
    }
    let page = visit.keepwell.recall().told_sessions(visit.project()?.as_ref(), visit.paging()?)?;
    let rows = html! {
        ol.rows.card { @for it in &page.results { li {
            a.lead href=(Link::to("/told").with("session", &it.session)) { (it.title.as_deref().unwrap_or(it.session.as_str())) }
            div.meta {
                span.badge { (editor_name(it.session.editor())) }
                span { (visit.keepwell.projects().name(&it.project)?) }
                span { (count(it.items, "item")) }
                span { "about " (count(it.tokens, "token")) }
                (visit.when(Some(it.at)))
            }
        } } }
    };
    let results = visit.paged(page.meta, nothing(visit), rows)?;
    Ok(visit.page(TITLE, html! {}, filtered(visit.project_filter()?, results)))
}

pub(in crate::pages) fn judge(visit: &Visit<'_>) -> Result<Link> {
    let project = visit.text("project").ok_or_else(|| Problem::invalid("project is missing"))?;
    let project = visit.keepwell.place_named(Some(project))?.project;
    let (item, feedback) = (visit.require::<String>("item")?, visit.require("feedback")?);
    let action =
        visit.keepwell.recall().give_feedback(&Caller::default(), &project, &item, feedback)?;
    Ok(done(visit.here(), action))
}

fn nothing(visit: &Visit<'_>) -> Markup {
    let advice = match visit.keepwell.home().member() {
        Some(_) => "That is noted on the machine where an agent runs. Run `keepwell serve` there.",
        None => "What hooks give a session is noted for 30 days. `keepwell init` sets them up.",
    };
    empty("Nothing was told here", advice)
}

fn session(visit: &Visit<'_>, id: &SessionId) -> Result<Page> {
    let page = visit.keepwell.recall().told(id, visit.paging()?)?;
    let together =
        |a: &Told, b: &Told| (a.at, a.moment, &a.subagent) == (b.at, b.moment, &b.subagent);
    let deliveries = html! {
        p.muted {
            strong { "Wrong" } " forgets a memory or dismisses a finding. " strong { "Not useful" }
            " keeps it out of briefings and hooks in this project, and a search still finds it."
        }
        @for items in page.results.chunk_by(together) { (delivery(visit, items)) }
    };
    let tools = html! {
        @if visit.keepwell.find_session(id.as_str()).is_ok() { a.button href=(Link::session(id)) { "Read the session" } }
        a.button href="/told" { "All sessions" }
    };
    let content = html! {
        div.meta { span.badge { (editor_name(id.editor())) } span { (id) } }
        (visit.paged(page.meta, nothing(visit), deliveries)?)
    };
    Ok(visit.page(TITLE, tools, content))
}

/// What one hook gave.
fn delivery(visit: &Visit<'_>, items: &[Told]) -> Markup {
    let Told { at, moment, subagent, .. } = &items[0];
    let occasion = match moment {
        Moment::Briefing => "As it started",
        Moment::Prompt => "With a prompt",
        Moment::Action => "As it ran a tool",
        Moment::Failure => "When a command failed",
    };
    let tokens: usize = items.iter().map(|it| it.injection.tokens).sum();
    let content = html! {
        div.meta {
            (visit.when(Some(*at)))
            @if let Some(subagent) = subagent { span { "to the subagent " (subagent) } }
            span { "about " (count(tokens, "token")) }
        }
        ol.rows.told { @for told in items { li { (item(visit, told)) } } }
    };
    card(occasion, None, content)
}

fn item(
    visit: &Visit<'_>,
    Told { injection, text, item, gone, muted, project, .. }: &Told,
) -> Markup {
    let cite = injection.id.parse::<Citation>().ok();
    let turn = cite.filter(|it| visit.keepwell.find_session(it.session.as_str()).is_ok());
    let memory = injection.id.parse::<MemoryId>().ok().filter(|_| text.is_some());
    let source = memory.map(Link::memory).or(turn.as_ref().map(Link::cite));
    let words = text.as_deref().unwrap_or(match injection.finding {
        Some(_) => "A finding that has since been dismissed or derived anew",
        None if injection.id.contains('#') => "The end of the last session",
        None => "A memory from the repository's files",
    });
    let buttons = html! {
        input type="hidden" name="item" value=[item];
        input type="hidden" name="project" value=(project);
        button name="feedback" value=(Feedback::Wrong) { "Wrong" }
        @if *muted { button name="feedback" value=(Feedback::Useful) { "Tell it again" } }
        @else { button name="feedback" value=(Feedback::NotUseful) { "Not useful" } }
    };
    html! {
        @match source {
            Some(source) => { a.lead.claim.words.past[*gone] href=(source) { (words) } }
            None => { p.muted { (words) } }
        }
        div.meta {
            span { "Why: " (injection.why) }
            span { (grouped(injection.tokens)) " tokens" @if injection.clipped { ", in part" } }
            @if *gone { span.badge.warn { "no longer served" } }
            @else if *muted { span.badge.warn { "not told unasked" } }
            @if item.is_some() && !gone { (posting(visit, "/told", buttons)) }
        }
    }
}
