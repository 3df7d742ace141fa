//! The list of sessions.

use keepwell_core::model::figures::count;
use keepwell_core::{By, Session, SessionFilter, Spend, editor_name};
use maud::{Markup, html};

use crate::pages::kit::filters::filtered;
use crate::pages::layout::Page;
use crate::pages::link::Link;
use crate::pages::visit::Visit;
use crate::problem::Result;

pub(in crate::pages) fn show(visit: &Visit<'_>) -> Result<Page> {
    let filter = SessionFilter { top_level: true, elsewhere: true, ..visit.sessions()? };
    let page = visit.keepwell.archive().sessions(&filter, visit.paging()?)?;
    let list = html! { div.card { (rows(visit, &page.results)?) } };
    let results = visit.paged(page.meta, visit.no_sessions("No sessions here"), list)?;
    let controls = html! { (visit.session_filters()?) (visit.period_range()) };
    let sortable =
        visit.across("/costs").with_any("branch", visit.text("branch")).with("by", By::Session);
    let table = html! {
        p.small {
            a href=(sortable) { "Sort in a table" } " · "
            a href=(sortable.clone().with("csv", "breakdown")) download { "Download CSV" }
        }
    };
    let results = html! { (visit.presets()) @if !page.results.is_empty() { (table) } (results) };
    Ok(visit.page("Sessions", html! {}, filtered(controls, results)))
}

pub(in crate::pages) fn rows(visit: &Visit<'_>, sessions: &[Session]) -> Result<Markup> {
    let costs = visit.keepwell.costs().of_sessions(sessions)?;
    Ok(
        html! { ol.rows { @for (session, cost) in sessions.iter().zip(&costs) { li { (row(visit, session, Some(cost))?) } } } },
    )
}

pub(in crate::pages) fn row(
    visit: &Visit<'_>,
    session: &Session,
    spend: Option<&Spend>,
) -> Result<Markup> {
    Ok(html! {
        a.lead href=(Link::session(&session.id)) { (title(&session.title)) }
        (meta(visit, session, spend)?)
    })
}

pub(super) fn meta(visit: &Visit<'_>, session: &Session, spend: Option<&Spend>) -> Result<Markup> {
    Ok(html! {
        div.meta {
            span.badge { (editor_name(&session.editor)) }
            @if let Some(teammate) = &session.teammate { span.badge.accent { (teammate) } }
            @if let Some(project) = &session.project { (visit.project_link(project)?) }
            @if let Some(branch) = &session.branch { span.branch { (branch) } }
            span { (count(session.turns, "turn")) }
            (visit.when(session.updated))
            @if let Some(spend) = spend.filter(|it| it.requests > 0) { strong.cost { (spend.price_tag()) } }
        }
    })
}

pub(in crate::pages) fn title(title: &str) -> &str {
    if title.is_empty() { "Untitled session" } else { title }
}
