//! The form in which a memory is written.

use std::fmt::Display;

use keepwell_core::model::{Audience, DecisionStatus, Kind, Note, Priority, Scope, TaskStatus};
use maud::{Markup, html};

use crate::pages::kit::filters::{named, options};
use crate::pages::layout::Page;
use crate::pages::link::{Fields, Link};
use crate::pages::visit::Visit;
use crate::problem::Result;

/// The fields for the status of a task, and of a decision.
pub(super) const PROGRESS: &str = "progress";
pub(super) const STANDING: &str = "standing";

pub(super) struct Editor<'a> {
    /// What each field holds.
    pub(super) values: &'a Fields,
    /// Where Cancel leads.
    pub(super) cancel: Link,
    /// Whether it holds what was sent and refused.
    pub(super) is_refilled: bool,
    /// Whether the memory that it was about is gone, so that it can only make a new one.
    pub(super) as_new: bool,
    /// Whether it is for a decision that takes the place of another.
    pub(super) supersedes: bool,
}

impl<'a> Editor<'a> {
    pub(super) fn new(values: &'a Fields, cancel: Link) -> Self {
        Self { values, cancel, is_refilled: false, as_new: false, supersedes: false }
    }

    /// The form as it was sent.
    pub(super) fn again(visit: &'a Visit<'_>, cancel: Link) -> Self {
        Self { is_refilled: true, ..Self::new(&visit.fields, cancel) }
    }

    pub(super) fn page(&self, visit: &Visit<'_>, title: &str, above: Markup) -> Result<Page> {
        visit.caller.credential.check_write()?;
        Ok(visit.page(title, html! {}, html! { (above) (self.form(visit)?) }))
    }

    fn form(&self, visit: &Visit<'_>) -> Result<Markup> {
        let value = |name| self.values.get(name);
        let standings = [DecisionStatus::Active, DecisionStatus::Revisit];
        // The script offers the narrowest of the audiences that the chosen options name.
        let usual = |kind, scope| Audience::default_for(&Note { kind, scope, ..Note::default() });
        let (text, reason) = match self.supersedes {
            true => ("What is decided now", "Why it changed"),
            false => ("Text", "Why it was decided"),
        };
        Ok(html! {
            form.card.stack.editor method="post" action=[self.as_new.then_some("/memories/new")]
                data-draft=(if self.is_refilled { "refilled" } else { "" }) {
                p.notice.restored hidden { "This is what you had typed, and not saved. " button type="button" { "Discard it" } }
                @for name in ["revision", "evidence"] {
                    @if let Some(value) = value(name) { input type="hidden" name=(name) value=(value); }
                }
                label { (text)
                    textarea name="text" rows="5" required autofocus[!self.is_refilled]
                        placeholder="One thing that an agent should know next time" { (value("text").unwrap_or_default()) }
                }
                div.stack.of-decision {
                    label { (reason) textarea name="rationale" rows="3" required[self.supersedes] { (value("rationale").unwrap_or_default()) } }
                    label { "What was turned down, one to a line" textarea name="alternatives" rows="2" { (value("alternatives").unwrap_or_default()) } }
                }
                div.fields {
                    label { "Kind" select name="kind" {
                        @for &kind in Kind::ALL.iter().filter(|it| !self.supersedes || **it == Kind::Decision) {
                            option value=(kind) selected[value("kind") == Some(kind.as_str())] data-audience=(usual(kind, Scope::Project)) { (kind) }
                        }
                    } }
                    label { "Applies to" select name="project" {
                        option value="" data-audience=(usual(Kind::Fact, Scope::Global)) { "Every project" }
                        (options(visit.project_options()?, value("project")))
                    } }
                    label { "Importance, 1 to 10" input type="number" name="importance" min="1" max="10" value=[value("importance")]; }
                    (self.line("Tags, with commas between", "tags"))
                    (self.line("Key, to update it by", "key"))
                    (self.line("Entity that it is about", "entity"))
                    div.of-decision { (self.menu("Status of the decision", STANDING, &standings)) }
                    label.check { input type="checkbox" name="pinned" value="yes" checked[value("pinned").is_some()]; "Pinned: it never fades" }
                }
                div.fields.of-task {
                    (self.menu("Status of the task", PROGRESS, TaskStatus::ALL))
                    (self.menu("Priority", "priority", Priority::ALL))
                    (self.line("Waits for", "blocker"))
                }
                (self.audiences(visit))
                div.tools {
                    button.primary { @if self.as_new { "Save as a new memory" } @else { "Save" } }
                    a.button.cancel href=(self.cancel) { "Cancel" }
                }
            }
        })
    }

    /// Who can be given it. One is always chosen, so what is saved is what was shown.
    fn audiences(&self, visit: &Visit<'_>) -> Markup {
        let keepwell = visit.keepwell;
        let is_synced =
            keepwell.home().member().is_some() || keepwell.team().exists().unwrap_or(true);
        html! {
            fieldset.audiences {
                legend { "Who gets it" }
                @for audience in keepwell.memories().audiences() {
                    @let (name, who) = match audience {
                        Audience::Team => ("Team", "Everyone who shares your remote, and their agents."),
                        Audience::Personal => ("Personal", "You and your agents, on all your machines."),
                        Audience::Local => ("Local", "You and your agents here. It is never synced."),
                    };
                    label.check {
                        input type="radio" name="audience" value=(audience) required checked[self.values.get("audience") == Some(audience.as_str())];
                        span { strong { (name) } " " (who) }
                    }
                }
                @if !is_synced { p.muted.small { "You have no remote yet, so for now nothing leaves this machine." } }
            }
        }
    }

    fn menu<T: Display>(&self, label: &str, name: &str, all: &[T]) -> Markup {
        html! { label { (label) select name=(name) { (options(named(all), self.values.get(name))) } } }
    }

    fn line(&self, label: &str, name: &str) -> Markup {
        html! { label { (label) input name=(name) value=[self.values.get(name)] autocomplete="off"; } }
    }
}
