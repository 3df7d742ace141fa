//! The buttons that change memories, and the notice that says what one did and offers to undo it.

use std::fmt::Display;

use keepwell_core::model::figures::grouped;
use keepwell_core::model::text::one_line;
use keepwell_core::model::{Memory, named_enum};
use keepwell_core::{ActionId, Alteration, Caller, Phrase, Receipt};
use maud::{Markup, html};

use crate::pages::link::Link;
use crate::pages::text::changed_words;
use crate::pages::visit::{DONE, Visit};
use crate::problem::{Problem, Result};

/// What stands for an action's id where nothing changed.
const NOTHING: &str = "nothing";

named_enum! {
    /// What a button does to one memory, or to those that are selected.
    pub(super) enum Change as "change" {
        Pin = "pin",
        Unpin = "unpin",
        Confirm = "confirm",
        Propose = "propose",
        Forget = "forget",
        BringBack = "bring-back",
        /// Goes back to the revision `to`.
        GoBack = "go-back",
        /// Gives a task the status `to`.
        Progress = "progress",
        /// Adds the `tags`.
        Tag = "tag",
        /// Removes them.
        Untag = "untag",
        /// Moves to the project `to`, or else to all.
        Move = "move",
    }
}

/// Makes the form's `change` to the memory of the address, or else to each `id` of the form.
pub(in crate::pages) fn change(visit: &Visit<'_>) -> Result<Link> {
    let tags = || match visit.items("tags", ',') {
        tags if tags.is_empty() => Err(Problem::invalid("name a tag first")),
        tags => Ok(tags),
    };
    let alteration = match visit.require("change")? {
        Change::Pin => Alteration::Pin,
        Change::Unpin => Alteration::Unpin,
        Change::Confirm => Alteration::Confirm,
        Change::Propose => Alteration::Propose,
        Change::Forget => Alteration::Forget,
        Change::BringBack => Alteration::BringBack,
        Change::GoBack => Alteration::GoBack(visit.require("to")?),
        Change::Progress => Alteration::Progress(visit.require("to")?),
        Change::Tag => Alteration::Tag(tags()?),
        Change::Untag => Alteration::Untag(tags()?),
        Change::Move => {
            let project = visit.text("to").map(|name| visit.keepwell.projects().find(name));
            Alteration::Move(project.transpose()?.map(|project| project.id))
        }
    };
    let (ids, next) = match visit.id.as_str() {
        "" => (visit.fields.all("id").collect(), Link::to("/memories")),
        id => (vec![id], visit.here()),
    };
    Ok(done(next, visit.keepwell.memories().alter(&Caller::default(), &ids, &alteration)?))
}

pub(in crate::pages) fn undo(visit: &Visit<'_>) -> Result<Link> {
    let undone =
        visit.keepwell.memories().undo_action(&Caller::default(), visit.require("action")?)?;
    Ok(done(Link::to("/memories"), undone))
}

/// A page that will tell of an action, or of there having been none.
pub(super) fn done(next: Link, action: Option<ActionId>) -> Link {
    next.with(DONE, action.map_or_else(|| NOTHING.to_owned(), |id| id.to_string()))
}

/// A form that posts `to` an address and comes back to this page, for those who may write.
pub(super) fn posting(visit: &Visit<'_>, to: impl Display, content: Markup) -> Markup {
    html! {
        @if visit.caller.credential.may_write() {
            form method="post" action=(to) { (way_back(visit)) (content) }
        }
    }
}

/// The field that brings a form back to this page.
pub(super) fn way_back(visit: &Visit<'_>) -> Markup {
    html! { input type="hidden" name="back" value=(visit.here()); }
}

/// A button that changes one memory.
pub(super) fn button(
    visit: &Visit<'_>,
    memory: &Memory,
    label: &str,
    change: Change,
    to: Option<&dyn Display>,
) -> Markup {
    let content = html! {
        @if let Some(to) = to { input type="hidden" name="to" value=(to); }
        button name="change" value=(change) { (label) }
    };
    posting(visit, Link::memory(memory.id), content)
}

/// What was done, as the rest of a sentence.
pub(super) fn deeds(phrases: &[Phrase]) -> String {
    match Vec::from_iter(phrases.iter().map(|it| it.did.as_str())).as_slice() {
        [first @ .., last] if !first.is_empty() => format!("{} and {last}", first.join(", ")),
        all => all.concat(),
    }
}

/// The words that it changed.
pub(super) fn rewordings(phrases: &[Phrase]) -> Markup {
    html! {
        @for [from, to] in phrases.iter().filter_map(|it| it.rewording.as_ref()) { (changed_words(from, to)) }
    }
}

impl Visit<'_> {
    /// The parts of a field that lists things.
    pub(super) fn items(&self, name: &str, separator: char) -> Vec<String> {
        let items = self.text(name).unwrap_or_default().split(separator).map(str::trim);
        items.filter(|item| !item.is_empty()).map(str::to_owned).collect()
    }

    /// What the action that led here did. An address from another store may name none.
    pub(in crate::pages) fn receipt(&self) -> Markup {
        let told = match self.text(DONE) {
            Some(NOTHING) => Some(html! { p { "Nothing had to change." } }),
            id => id
                .and_then(|id| self.keepwell.memories().receipt(id.parse().ok()?).ok())
                .map(|receipt| account(self, &receipt)),
        };
        html! {
            @if let Some(told) = told { div.notice.good.receipt role="status" tabindex="-1" autofocus { (told) } }
        }
    }
}

fn account(visit: &Visit<'_>, receipt: &Receipt) -> Markup {
    let undo = html! { button name="action" value=(receipt.id) { "Undo" } };
    html! {
        p { strong { (receipt.summary) } }
        @if receipt.can_undo { (posting(visit, "/undo", undo)) }
        @if !receipt.changed.is_empty() {
            ul {
                @for changed in &receipt.changed { li {
                    a href=(Link::memory(changed.memory.id)) { (one_line(&changed.memory.text, 80)) }
                    ": " (deeds(&changed.phrases))
                    (rewordings(&changed.phrases))
                } }
                @if receipt.total > receipt.changed.len() {
                    li { "and " (grouped(receipt.total - receipt.changed.len())) " more" }
                }
            }
        }
    }
}
