//! The inbox: what only a person can settle, and what each choice will do.

use keepwell_core::model::figures::{count, grouped};
use keepwell_core::model::{Citation, Memory, Note};
use keepwell_core::{
    Caller, Choice, Class, Coded, Concern, ConcernKind, Feedback, FileChange, Quotation, Tray,
};
use maud::{Markup, html};

use super::actions::{Change, button, deeds, done, posting, rewordings};
use super::list;
use crate::pages::kit::filters::filtered;
use crate::pages::kit::{card, empty};
use crate::pages::layout::Page;
use crate::pages::link::Link;
use crate::pages::visit::Visit;
use crate::problem::Result;

/// The tabs that are no tray.
const ALL: &str = "all";
const FINDINGS: &str = "findings";

/// How many earlier sayings of a suggested rule are quoted.
const MAX_SAYINGS: usize = 3;

pub(in crate::pages) fn show(visit: &Visit<'_>) -> Result<Page> {
    let (keepwell, project, paging) = (visit.keepwell, visit.project()?, visit.paging()?);
    let tray = match visit.text("tray") {
        Some(ALL | FINDINGS) => None,
        _ => visit.get("tray")?,
    };
    let inbox = keepwell.review().inbox(project.as_ref(), None, tray, paging)?;
    let list = if visit.text("tray") == Some(FINDINGS) {
        let page = keepwell.recall().quotations(project.as_ref(), paging)?;
        let nothing = empty(
            "No findings here",
            "How work ended, what you corrected and what fixed a failure are quoted from your sessions.",
        );
        visit.paged(
            page.meta,
            nothing,
            html! { @for it in &page.results { (finding(visit, it)?) } },
        )?
    } else {
        let nothing = empty(
            "Nothing to review",
            "Proposed changes, suggested rules, and memories that conflict or have gone stale will wait here.",
        );
        let concerns = html! { @for it in &inbox.page.results { (concern(visit, it)?) } };
        visit.paged(inbox.page.meta, nothing, concerns)?
    };
    let mut tabs =
        vec![(ALL, format!("Waiting ({})", grouped(inbox.counts.values().sum::<usize>())))];
    for it in Tray::ALL.iter().filter(|it| inbox.counts.contains_key(it) || tray == Some(**it)) {
        let name = match it {
            Tray::Proposals => "Proposals",
            Tray::Conflicts => "Conflicts",
            Tray::Duplicates => "Duplicates",
            Tray::Doubts => "In doubt",
            Tray::Suggestions => "Suggested rules",
        };
        let number = grouped(inbox.counts.get(it).copied().unwrap_or(0));
        tabs.push((it.as_str(), format!("{name} ({number})")));
    }
    tabs.push((FINDINGS, "Latest findings".into()));
    let tabs: Vec<_> = tabs.iter().map(|(value, label)| (*value, label.as_str())).collect();
    let controls = html! { (visit.project_filter()?) (visit.hidden_field("tray")) };
    let results = html! { (visit.tabs("tray", &tabs)) (list) };
    Ok(visit.page("Review", html! {}, filtered(controls, results)))
}

pub(in crate::pages) fn resolve(visit: &Visit<'_>) -> Result<Link> {
    let (keepwell, id) = (visit.keepwell, visit.require::<String>("concern")?);
    let concern = match keepwell.review().find(visit.project()?.as_ref(), None, &id) {
        // It was settled in another tab, or has ended by itself.
        Err(error) if error.class() == Class::NotFound => return Ok(done(visit.here(), None)),
        found => found?,
    };
    let (place, choice) =
        (keepwell.projects().place_of(concern.kind.project())?, visit.require("choice")?);
    Ok(done(visit.here(), keepwell.review().resolve(&place, &Caller::default(), &concern, choice)?))
}

fn concern(
    visit: &Visit<'_>,
    Concern { id, kind, effects, choices, .. }: &Concern,
) -> Result<Markup> {
    let (title, matter) = matter(visit, kind)?;
    let label = |choice| match (choice, kind) {
        (Choice::Newer, _) => "Keep the newer",
        (Choice::Older, _) => "Keep the older",
        (Choice::Accept, _) => "Accept",
        (Choice::Reject, _) => "Reject",
        (Choice::Both, _) => "Keep both",
        (Choice::Keep, ConcernKind::Suggestion { .. }) => "Make it a rule",
        (Choice::Keep, ConcernKind::Concurrent { .. }) => "Keep this version",
        (Choice::Keep, _) => "Still true",
        (Choice::Forget, ConcernKind::Suggestion { .. }) => "Dismiss",
        (Choice::Forget, _) => "Forget",
    };
    let form = html! {
        input type="hidden" name="concern" value=(id);
        (visit.hidden_field("project"))
        div.choices { @for &choice in *choices {
            @let effect = format!("{id}-{choice}");
            button name="choice" value=(choice) aria-describedby=(effect) { (label(choice)) }
            span id=(effect) { (effects[&choice]) }
        } }
    };
    Ok(card(&title, None, html! { (matter) (posting(visit, "/review", form)) }))
}

/// What a concern is called, and what there is to see of it.
fn matter(visit: &Visit<'_>, kind: &ConcernKind) -> Result<(String, Markup)> {
    let memories = visit.keepwell.memories();
    let quoted = |memory: &Memory| -> Result<Markup> {
        let cited = memories.details(memory.clone(), None)?.cited;
        Ok(
            html! { (list::row(visit, memory)?) @if let Some(it) = cited { (quotation(&it.words, &it.cite)) } },
        )
    };
    Ok(match kind {
        ConcernKind::Proposal(it) => {
            let now = (&it.memory.note, it.memory.revision.state);
            let phrases = memories.describe(Some(now), (&it.note, it.state))?;
            let agent =
                it.agent.as_ref().map_or("An agent".into(), |name| format!("The agent {name}"));
            let successor = it.note.replaced_by.and_then(|id| memories.find(&id.to_string()).ok());
            let matter = html! {
                (list::row(visit, &it.memory)?)
                div.side {
                    small { "Proposed " (visit.when(Some(it.at))) }
                    p { "The change: " (deeds(&phrases)) }
                    (rewordings(&phrases))
                    @if let Some(successor) = successor { (list::row(visit, &successor)?) }
                }
            };
            (format!("{agent} would make or change a standing rule"), matter)
        }
        ConcernKind::Team(it) => match &it.change {
            None => (format!("{} proposes a rule to the team", it.by), quoted(&it.memory)?),
            Some(change) => {
                let now = (&it.memory.note, it.memory.revision.state);
                // Whose words it would be is for the answer to decide.
                let theirs = Note { origin: it.memory.note.origin, ..change.note.clone() };
                let phrases = memories.describe(Some(now), (&theirs, change.state))?;
                let matter = html! {
                    (list::row(visit, &it.memory)?)
                    div.side {
                        small { (visit.when(Some(it.at))) }
                        p { (it.by) " " (deeds(&phrases)) "." }
                        (rewordings(&phrases))
                    }
                };
                (format!("{} would change a rule of yours", it.by), matter)
            }
        },
        ConcernKind::Conflict(it) | ConcernKind::Duplicate(it) => {
            let title = match kind {
                ConcernKind::Conflict(_) => "These seem to contradict each other",
                _ => "These seem to say the same",
            };
            let matter = html! {
                div.rivals { @for (name, memory) in [("Newer", &it.newer), ("Older", &it.older)] {
                    div.side { small { (name) } (quoted(memory)?) }
                } }
            };
            (title.into(), matter)
        }
        ConcernKind::Stale { memory, files } => {
            let matter = html! {
                (list::row(visit, memory)?)
                @for stale in files {
                    p.caution { (stale.file) @if stale.change == FileChange::Deleted { " is gone" } @else { " has changed much" } }
                }
            };
            ("Its files have changed".into(), matter)
        }
        ConcernKind::Concurrent { memory } => {
            let matter = html! {
                (list::row(visit, memory)?)
                @for other in memories.rival_versions(memory)? {
                    div.side {
                        div.meta {
                            span { "The other version, by " (other.who) } (visit.when(Some(other.revision.at)))
                            (button(visit, memory, "Take this one instead", Change::GoBack, Some(&other.revision.id)))
                        }
                        p { "The change: " (deeds(&other.phrases)) }
                        (rewordings(&other.phrases))
                    }
                }
            };
            ("Changed in two places at once".into(), matter)
        }
        ConcernKind::Revisit { memory } => ("A decision to look at again".into(), quoted(memory)?),
        ConcernKind::Suggestion { suggestion } => {
            let matter = html! {
                (quotation(&suggestion.text, &suggestion.cite))
                @for (cite, words) in suggestion.earlier().take(MAX_SAYINGS) { (quotation(words, cite)) }
                div.meta { (visit.project_link(&suggestion.project)?) span { "said in " (count(suggestion.times, "session")) } }
            };
            ("You told an agent this. Is it a standing rule?".into(), matter)
        }
    })
}

fn quotation(words: &str, cite: &Citation) -> Markup {
    html! {
        blockquote.quoted { p.words { (words) } a.small href=(Link::cite(cite)) { "Read turn " (cite.turn) " in its session" } }
    }
}

fn finding(visit: &Visit<'_>, Quotation { finding, text, .. }: &Quotation) -> Result<Markup> {
    let keep = Link::to("/memories/new").with_any("project", finding.project.as_ref());
    let form = html! {
        input type="hidden" name="item" value=(finding.id);
        input type="hidden" name="project" value=[finding.project.as_ref()];
        div.choices {
            a.button href=(keep.with("finding", &finding.id)) { "Save as a memory…" }
            span { "You word it first. It cites this turn." }
            button name="feedback" value=(Feedback::Wrong) { "Dismiss" }
            span { "No agent gets it again." }
        }
    };
    Ok(html! {
        section.card {
            div.meta {
                span.badge.accent { (finding.body.kind()) }
                @if let Some(project) = &finding.project { (visit.project_link(project)?) }
                (visit.when(finding.at))
            }
            (quotation(text, &finding.cite))
            @if finding.project.is_some() { (posting(visit, "/told", form)) }
        }
    })
}
