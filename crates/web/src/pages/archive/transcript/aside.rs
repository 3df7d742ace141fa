//! What stands beside a session's turns: its facts, its prompts and its subagents.

use keepwell_core::Session;
use keepwell_core::model::SessionId;
use keepwell_core::model::figures::count;
use keepwell_core::model::text::one_line;
use maud::{Markup, html};

use super::view::View;
use crate::pages::archive::costs;
use crate::pages::archive::sessions::title;
use crate::pages::kit::{card, facts, folded_after, plain};
use crate::pages::link::Link;

/// The most prompts that are listed, and how many of them come before the page.
const PROMPTS: usize = 150;
const EARLIER_PROMPTS: usize = 30;

/// How many subagents are listed before the rest is folded.
const SUBAGENTS: usize = 10;

pub(super) fn about(view @ View { visit, page, outline, .. }: &View<'_>) -> Markup {
    let (session, successors) = (&page.session, &page.handoffs.continued_in);
    let other = |id: &SessionId| match visit.keepwell.find_session(id.as_str()) {
        Ok(it) => html! { a href=(Link::session(&it.id)) { (one_line(title(&it.title), 60)) } },
        Err(_) => html! { (id) ", which is not archived" },
    };
    let epochs = html! {
        @for epoch in 1..=session.epoch {
            @if epoch == page.epoch { strong { (epoch) } }
            @else { a href=(view.newest().with("epoch", epoch)) { (epoch) } }
            " "
        }
    };
    let facts =
        facts(
            costs::parts(outline).into_iter().chain([
                ("Started", session.started.map(|at| visit.when(Some(at)))),
                ("Folder", plain(session.cwd.as_ref())),
                ("Agent", plain(session.agent.as_ref())),
                ("Subagent of", session.parent.as_ref().map(other)),
                ("Fork of", session.forked_from.as_ref().map(other)),
                ("Continues", page.handoffs.continues.as_ref().map(other)),
                (
                    "Continued in",
                    (!successors.is_empty())
                        .then(|| html! { @for id in successors { p { (other(id)) } } }),
                ),
                ("Versions", (session.epoch > 1).then_some(epochs)),
                ("Id", plain(Some(&session.id))),
            ]),
        );
    let told = html! { p.small { a href=(Link::to("/told").with("session", &session.id)) { "What its agent was told" } } };
    card(
        "About",
        None,
        html! { (facts) (costs::shortfall(&outline.spend)) @if session.teammate.is_none() { (told) } },
    )
}

pub(super) fn subagents(View { page, outline, .. }: &View<'_>) -> Markup {
    let item = |subagent: &Session| {
        let paid =
            outline.subagents.iter().find(|it| it.id == subagent.id && it.spend.requests > 0);
        let size = paid.map_or_else(|| count(subagent.turns, "turn"), |it| it.spend.price_tag());
        html! { a href=(Link::session(&subagent.id)) { span { (title(&subagent.title)) } small { (size) } } }
    };
    let items: Vec<_> = page.subagents.iter().map(item).collect();
    html! { @if !items.is_empty() { (card(&count(items.len(), "subagent"), None, folded_after(SUBAGENTS, &items))) } }
}

/// The prompts on this page and around it, each with what answering it cost.
pub(super) fn prompts(view @ View { page, outline, .. }: &View<'_>) -> Markup {
    let all = &outline.exchanges;
    let start = all.partition_point(|it| it.turn < page.span.start).saturating_sub(EARLIER_PROMPTS);
    let end = all.len().min(start + PROMPTS);
    let from = |turn| view.link().with("from", turn);
    let list = html! {
        ol.index {
            @if let Some(last) = all[..start].last() {
                li { a.elsewhere href=(from(last.turn)) { (count(start, "earlier prompt")) } }
            }
            @for exchange in &all[start..end] {
                @let is_here = page.span.contains(&exchange.turn);
                li { a.elsewhere[!is_here] href={ @if is_here { "#t" (exchange.turn) } @else { (from(exchange.turn)) } } {
                    span { (exchange.opening) }
                    @if exchange.spend.requests > 0 { small { (exchange.spend.price_tag()) } }
                } }
            }
            @if let Some(next) = all.get(end) {
                li { a.elsewhere href=(from(next.turn)) { (count(all.len() - end, "later prompt")) } }
            }
        }
    };
    html! { @if all.len() > 1 { (card(&count(all.len(), "prompt"), None, list)) } }
}
