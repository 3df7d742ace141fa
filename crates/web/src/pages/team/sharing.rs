//! Who can read the visitor's sessions, whose they can read, and which projects go to the team.

use keepwell_core::ShareLimit;
use keepwell_core::remotes::{Member, MemberName};
use maud::{Markup, html};

use super::button::button;
use crate::pages::kit::filters::options;
use crate::pages::kit::{card, inline};
use crate::pages::visit::Visit;
use crate::problem::{Problem, Result};

/// The shares that the visitor has given, and a form for another to one of the `others`.
pub(super) fn given(visit: &Visit<'_>, others: &[&Member]) -> Result<Markup> {
    let team = visit.keepwell.team();
    let shares = team.shares(None)?;
    let content = html! {
        @if shares.is_empty() { p.muted { "Nobody. Only memories for the team reach the others." } }
        ul.rows #given { @for share in &shares {
            @let opens = team.describe(share, "your");
            li.entry {
                div { strong { (share.member) } p.muted { (opens) } }
                (button(visit, "revoke-share", ("share", &share.id()), ("Revoke", &format!("from {}: {opens}", share.member))))
            }
        } }
        @if visit.caller.credential.may_write() && !others.is_empty() {
            form.stack.share method="post" action="/team" {
                div.fields {
                    label { "Share with" select name="member" { (options(others.iter().map(|it| (&it.name, &it.name)), None)) } }
                    label { "What" select name="what" { (options([("sessions", "Sessions"), ("totals", "Only totals of spend")], None)) } }
                }
                div.fields.limits {
                    label { "Project" select name="in" { option value="" { "Every project" } (options(visit.project_options()?, None)) } }
                    label { "From" input type="date" name="from"; }
                    label { "To" input type="date" name="to"; }
                }
                div { button.primary name="do" value="share" { "Share" } }
            }
        }
    };
    Ok(card("Who can read my sessions", None, content))
}

pub(super) fn received(visit: &Visit<'_>) -> Result<Markup> {
    let team = visit.keepwell.team();
    let shares = team.received()?;
    let content = html! {
        @if shares.is_empty() { p.muted { "Nobody shares sessions with you." } }
        ul.rows #received { @for it in &shares {
            li { strong { (it.from) } p.muted { (team.describe(&it.share, "their")) } }
        } }
    };
    Ok(card("Shared with me", None, content))
}

/// This machine's projects, each with whether it goes to the team.
pub(super) fn projects(visit: &Visit<'_>) -> Result<Markup> {
    let picked = visit.keepwell.team().sent_projects()?;
    let is_sent =
        |id: &str| picked.as_ref().is_none_or(|all| all.iter().any(|it| it.as_str() == id));
    let mut projects = visit.project_options()?;
    projects.sort_by_key(|(id, _)| !is_sent(id));
    let content = html! {
        p.muted { "Of a project that is sent, every member gets your team memories. Its sessions are read only by those you share with." }
        ul.rows #sent { @for (id, name) in &projects {
            li.entry {
                div { strong { (name) } " " @if is_sent(id) { span.badge.good { "sent" } } @else { span.badge { "stays here" } } }
                @if is_sent(id) { (button(visit, "hold", ("in", id), ("Stop sending", name))) }
                @else { (button(visit, "send", ("in", id), ("Send", name))) }
            }
        } }
    };
    Ok(card("My projects", None, content))
}

/// Gives a share, and says so if it opens nothing.
pub(super) fn share(visit: &Visit<'_>) -> Result<Option<Markup>> {
    let (team, member): (_, MemberName) = (visit.keepwell.team(), visit.require("member")?);
    let limits =
        [("in", ShareLimit::Project), ("from", ShareLimit::Since), ("to", ShareLimit::Until)];
    let limits = limits.iter().filter_map(|&(name, limit)| Some((limit, visit.text(name)?.into())));
    let limits: Vec<_> = limits.collect();
    let shared = match visit.text("what") {
        Some("sessions") => team.share(&member, &limits)?,
        Some("totals") if limits.is_empty() => team.share_totals(&member)?,
        Some("totals") => {
            return Err(Problem::invalid("totals cover all that you send, and take no limit"));
        }
        _ => return Err(Problem::invalid("share either sessions or totals")),
    };
    Ok(shared.unsent.map(|why| html! { p.notice.warn { "Shared, but " (inline(&why)) "." } }))
}

pub(super) fn revoke(visit: &Visit<'_>) -> Result<()> {
    Ok(visit.keepwell.team().revoke_share(&visit.require::<String>("share")?).map(drop)?)
}

pub(super) fn send(visit: &Visit<'_>, sends: bool) -> Result<()> {
    let project = visit.keepwell.projects().find(&visit.require::<String>("in")?)?;
    Ok(visit.keepwell.team().send_project(&project.id, sends)?)
}
