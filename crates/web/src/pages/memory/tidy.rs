//! `reflect` and `prune`: a preview, and then exactly that.

use keepwell_core::model::figures::{count, grouped};
use keepwell_core::model::text::one_line;
use keepwell_core::model::{Time, named_enum};
use keepwell_core::{Action, Brief, Period, Proposal, Pruning, Reflection, Tier};
use maud::{Markup, html};

use super::actions::{Change, done, posting};
use super::list;
use crate::pages::kit::filters::filtered;
use crate::pages::kit::{card, empty, inline};
use crate::pages::layout::Page;
use crate::pages::link::Link;
use crate::pages::visit::Visit;
use crate::problem::{Problem, Result};

const AGE: &str = "180d";
const KEEP: usize = 3;

/// The fields that say which plan is meant.
const SETTINGS: [&str; 4] = ["project", "job", "older", "keep"];

named_enum! {
    enum Job as "job" {
        Reflect = "reflect",
        Prune = "prune",
    }
}

pub(in crate::pages) fn show(visit: &Visit<'_>) -> Result<Page> {
    page(visit, html! {})
}

pub(in crate::pages) fn apply(visit: &Visit<'_>) -> Result<Link> {
    let (cleanup, previewed) = (visit.keepwell.cleanup(), visit.require::<String>("plan")?);
    let action = match visit.require("job")? {
        Job::Reflect => cleanup.apply_reflection(reflection(visit)?.require(&previewed)?)?,
        Job::Prune => cleanup.prune(pruning(visit)?.require(&previewed)?)?,
    };
    Ok(done(visit.across("/tidy"), action))
}

/// The preview as it is now.
pub(in crate::pages) fn refused(visit: &Visit<'_>, problem: &Problem) -> Result<Page> {
    page(visit, html! { p.notice.warn #problem role="alert" { (inline(&problem.message)) "." } })
}

fn reflection(visit: &Visit<'_>) -> Result<Reflection> {
    Ok(visit.keepwell.cleanup().plan_reflection(visit.project()?.as_ref(), None, Tier::Offline)?)
}

fn pruning(visit: &Visit<'_>) -> Result<Pruning> {
    let before = Period::parse(visit.text("older").unwrap_or(AGE), &visit.zone, Time::now())?.start;
    let keep = visit.get("keep")?.unwrap_or(KEEP);
    Ok(visit.keepwell.cleanup().plan_pruning(visit.project()?.as_ref(), before, keep)?)
}

fn page(visit: &Visit<'_>, notice: Markup) -> Result<Page> {
    let preview = match visit.get("job")? {
        Some(Job::Reflect) => reflected(visit, reflection(visit)?)?,
        Some(Job::Prune) => pruned(visit, pruning(visit)?)?,
        None => html! {},
    };
    let job = |title, job: Job, about: &str, settings: Markup| {
        let form = html! {
            p.muted { (about) }
            form.job action="/tidy" {
                (visit.hidden_field("project")) (settings)
                button name="job" value=(job) { "Preview " (job) }
            }
        };
        card(title, None, form)
    };
    let keep = visit.get("keep")?.unwrap_or(KEEP);
    let settings = html! {
        label { "Unchanged since" input name="older" size="9" required value=(visit.text("older").unwrap_or(AGE)); }
        label { "Keep of each entity" input name="keep" type="number" min="0" required value=(keep); }
    };
    let results = html! {
        (notice)
        (preview)
        div.side-by-side {
            (job("Reflect", Job::Reflect, "Merges repeats, retires agents' remarks on their progress, and flags conflicts. What you saved, confirmed or pinned stays.", html! {}))
            (job("Prune", Job::Prune, "Forgets what has not changed since a date, or for as long as 90d or 26w. Pinned memories, preferences and conventions stay.", settings))
        }
    };
    let controls = visit.select("project", "The global memories", visit.project_options()?);
    Ok(visit.page("Tidy", html! {}, filtered(controls, results)))
}

fn reflected(visit: &Visit<'_>, plan: Reflection) -> Result<Markup> {
    let steps = visit.paging()?.of(Vec::from_iter(&plan.changes));
    let rows = html! { ol.rows { @for step in &steps.results { li { (step_row(step)) } } } };
    let summary = format!("{} before, {} after", count(plan.before, "memory"), grouped(plan.after));
    let content = html! {
        @if plan.partial { p.caution { "There is more than one run takes on. Run it again afterwards." } }
        @match &plan.refusal {
            Some(refusal) => { p.caution { "This cannot be applied: " (refusal) "." } }
            None => { (applier(visit, &plan.fingerprint(), &format!("Apply {}", count(plan.changes.len(), "change")))) }
        }
        (rows)
    };
    let nothing =
        empty("Nothing to tidy", &format!("It looked at {}.", count(plan.before, "memory")));
    let promote =
        html! { button name="change" value=(Change::Move) { "Apply it to every project" } };
    let promotions = html! {
        ol.rows { @for it in &plan.promotions { li {
            (lead(it))
            div.meta { (posting(visit, Link::memory(it.id), promote.clone())) }
        } } }
        @if plan.more_promotions > 0 { p.muted { (grouped(plan.more_promotions)) " more are not listed." } }
    };
    Ok(html! {
        (visit.paged(steps.meta, nothing, card(&summary, None, content))?)
        @if !plan.promotions.is_empty() { (card("These may apply everywhere", None, promotions)) }
    })
}

fn pruned(visit: &Visit<'_>, plan: Pruning) -> Result<Markup> {
    let (fingerprint, doomed) = (plan.fingerprint(), count(plan.results.len(), "memory"));
    let page = visit.paging()?.of(plan.results);
    let content = html! {
        (applier(visit, &fingerprint, &format!("Forget {doomed}")))
        (list::rows(visit, &page.results)?)
    };
    let preview = card(
        &format!("{doomed} would be forgotten, and {} as old spared", grouped(plan.spared)),
        None,
        content,
    );
    visit.paged(
        page.meta,
        empty("Nothing to prune", "Every memory here is newer than that, or is spared."),
        preview,
    )
}

fn applier(visit: &Visit<'_>, fingerprint: &str, label: &str) -> Markup {
    html! {
        @if visit.caller.credential.may_write() {
            form.tools method="post" {
                @for name in SETTINGS { (visit.hidden_field(name)) }
                button.primary name="plan" value=(fingerprint) { (label) }
                span.muted { "It can be undone." }
            }
        }
    }
}

fn step_row(Proposal { action, memory, other, .. }: &Proposal) -> Markup {
    let (name, joint) = match action {
        Action::Merge => ("merge", "into"),
        Action::Replace => ("replace", "by"),
        Action::Retire => ("retire as noise", ""),
        Action::Conflict => ("flag a conflict", "with"),
        Action::Duplicate => ("flag a likely duplicate", "of"),
    };
    html! {
        (lead(memory))
        div.meta {
            span.badge.accent { (name) }
            @if let Some(other) = other { span { (joint) " “" (one_line(&other.text, 200)) "”" } }
        }
    }
}

fn lead(Brief { id, text }: &Brief) -> Markup {
    html! { a.lead.claim href=(Link::memory(*id)) { (inline(&one_line(text, 320))) } }
}
