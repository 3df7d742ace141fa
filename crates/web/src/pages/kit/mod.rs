//! The parts that pages are made of.

pub(super) mod charts;
pub(super) mod filters;
mod period;
pub(super) mod sortable;

use std::fmt::Display;

use keepwell_core::model::figures::{count, grouped};
use keepwell_core::model::{ProjectId, Time};
use keepwell_core::{Meta, Paging};
use maud::{Markup, html};

use super::link::Link;
use super::visit::Visit;
use crate::problem::Result;

/// A titled box, perhaps with a link to more of the same.
pub(super) fn card(title: &str, more: Option<Link>, content: Markup) -> Markup {
    html! {
        section.card {
            header {
                h2 { (title) }
                @if let Some(more) = more { a href=(more) aria-label={ "More: " (title) } { "More" } }
            }
            (content)
        }
    }
}

/// One figure, with a remark under it.
pub(super) fn tile(name: &str, figure: impl Display, remark: impl Display) -> Markup {
    html! { div.tile { span { (name) } strong { (figure) } small { (remark) } } }
}

/// Says that there is nothing here, and what to do about it.
pub(super) fn empty(what: &str, next: &str) -> Markup {
    html! { div.empty { strong { (what) } p { (inline(next)) } } }
}

/// A sentence with code between backticks.
pub(super) fn inline(sentence: &str) -> Markup {
    html! {
        @for (at, part) in sentence.split('`').enumerate() {
            @if at % 2 == 1 { code { (part) } } @else { (part) }
        }
    }
}

/// Names and their values. One without a value is left out.
pub(super) fn facts<'a>(facts: impl IntoIterator<Item = (&'a str, Option<Markup>)>) -> Markup {
    html! {
        dl.facts {
            @for (name, value) in facts {
                @if let Some(value) = value { dt { (name) } dd { (value) } }
            }
        }
    }
}

/// A list of which only the first items show until the rest is unfolded.
pub(super) fn folded_after(first: usize, items: &[Markup]) -> Markup {
    let list = |items: &[Markup]| html! { ul.index { @for item in items { li { (item) } } } };
    // Folding one item would save no room.
    let (shown, rest) = items.split_at(if items.len() > first + 1 { first } else { items.len() });
    html! {
        (list(shown))
        @if !rest.is_empty() { details.more { summary { (grouped(rest.len())) " more" } (list(rest)) } }
    }
}

/// Any value as text, for [`facts`].
pub(super) fn plain(value: Option<impl Display>) -> Option<Markup> {
    value.map(|value| html! { (value) })
}

pub(super) fn percent(part: u64, whole: u64) -> String {
    match whole {
        0 => "–".into(),
        _ => format!("{:.1}%", part as f64 * 100.0 / whole as f64),
    }
}

impl Visit<'_> {
    /// A time in a few words, and exactly when pointed at.
    pub(super) fn when(&self, time: Option<Time>) -> Markup {
        let Some(time) = time else { return html! { span { "undated" } } };
        let (local, now) = (time.local(&self.zone), Time::now());
        let words = match now.since(time).as_secs() / 60 {
            0 if time <= now => "just now".into(),
            minutes @ 1..60 => count(minutes, "minute") + " ago",
            minutes @ 60..1440 => count(minutes / 60, "hour") + " ago",
            _ => local.strftime("%-d %b %Y").to_string(),
        };
        html! { time datetime=(time) title=(local.strftime("%F %R")) { (words) } }
    }

    /// Says that there are no sessions to show, with the step that would bring this reader some.
    pub(super) fn no_sessions(&self, what: &str) -> Markup {
        let step = if self.caller.credential.is_owner() {
            "`keepwell init` archives your agents' sessions from now on, and `keepwell ingest` does so once."
        } else {
            "To bring your sessions here, run `keepwell use` with this server's address and your key."
        };
        let mut filters = ["project", "editor", "branch", "since", "until"].into_iter();
        let widen =
            if filters.any(|it| self.text(it).is_some()) { "Widen the filters. " } else { "" };
        empty(what, &format!("{widen}{step}"))
    }

    /// A project's name, leading to its page.
    pub(super) fn project_link(&self, id: &ProjectId) -> Result<Markup> {
        Ok(html! { a href=(Link::project(id)) title=(id) { (self.keepwell.projects().name(id)?) } })
    }

    /// The way to the other pages of a list, if it has any.
    pub(super) fn pager(&self, Paging { offset, limit }: Paging, total: usize) -> Markup {
        let end = offset.saturating_add(limit).min(total);
        let from = |offset| self.here().with_any("offset", Some(offset).filter(|&it| it > 0));
        html! {
            @if offset > 0 || end < total {
                nav.pager aria-label="Pages of the list" {
                    span { (grouped(end.min(offset.saturating_add(1)))) "–" (grouped(end)) " of " (grouped(total)) }
                    @if offset > 0 {
                        a.button rel="prev" href=(from(offset.min(total).saturating_sub(limit))) { "Previous" }
                    }
                    @if end < total { a.button rel="next" href=(from(end)) { "Next" } }
                }
            }
        }
    }

    /// One page of a list with its pager, or `nothing` in place of an empty one.
    pub(super) fn paged(&self, meta: Meta, nothing: Markup, list: Markup) -> Result<Markup> {
        Ok(html! {
            @if meta.total == 0 { (nothing) } @else { (list) (self.pager(self.paging()?, meta.total)) }
        })
    }

    /// Links that each give the field `name` another value. The first is the default.
    pub(super) fn tabs(&self, name: &str, tabs: &[(&str, &str)]) -> Markup {
        let chosen = self.text(name).or(tabs.first().map(|tab| tab.0));
        html! {
            nav.tabs id=(name) aria-label={ "Choice of " (name) } {
                @for &(value, label) in tabs {
                    a href={ (self.here().without("offset").with(name, value)) "#" (name) }
                        aria-current=[(chosen == Some(value)).then_some("true")] { (label) }
                }
            }
        }
    }
}
