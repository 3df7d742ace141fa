//! What sessions cost, over time and by whatever they have in common.
//!
//! Every row and bar leads to this page again, narrowed to it and by session, where the sessions'
//! shares add up to it.

use axum::response::{IntoResponse, Redirect, Response};
use jiff::ToSpan;
use jiff::civil::Date;
use keepwell_core::model::Time;
use keepwell_core::model::figures::{compact, count, dollars, grouped};
use keepwell_core::model::text::one_line;
use keepwell_core::{By, Group, Outline, PlanUse, Spend, Stats, StatsQuery, editor_name};
use maud::{Markup, html};

use super::sessions::title;
use crate::pages::kit::charts::{Days, bar};
use crate::pages::kit::filters::filtered;
use crate::pages::kit::sortable::Table;
use crate::pages::kit::{card, inline, percent, plain, tile};
use crate::pages::link::Link;
use crate::pages::visit::Visit;
use crate::problem::Result;

/// How many groups a ranking has.
const RANKED: usize = 6;

const TABS: [(&str, &str); 11] = [
    ("day", "Day"),
    ("week", "Week"),
    ("month", "Month"),
    ("window", "Window"),
    ("project", "Project"),
    ("branch", "Branch"),
    ("model", "Model"),
    ("editor", "Editor"),
    ("host", "Machine"),
    ("session", "Session"),
    ("member", "Member"),
];

/// The fields that only a row's link sets, each with what it means to clear it.
const NARROWING: [(&str, &str); 5] = [
    ("branch", "All branches"),
    ("model", "All models"),
    ("host", "All machines"),
    ("tool", "Any tool"),
    ("lacking", "Known or not"),
];

pub(in crate::pages) fn show(visit: &Visit<'_>) -> Result<Response> {
    let by = visit.get("by")?.filter(|by| *by != By::Tool).unwrap_or(By::Day);
    if by == By::Member && visit.keepwell.team().exists()? {
        let spend = visit.across("/team/spend").without("editor");
        return Ok(Redirect::to(&spend.to_string()).into_response());
    }
    let (query, costs) = (query(visit, by)?, visit.keepwell.costs());
    let ways = [By::Day.then(By::Model), By::Project.into(), By::Model.into(), By::Editor.into()];
    let (mut stats, [days, projects, models, editors]) = costs.breakdowns(&query, ways)?;
    let groups = stats.groups.take().unwrap_or_default();
    let table = breakdown(visit, by, &groups);
    if let Some(file) = table.download(visit) {
        return Ok(file);
    }
    let current = match stats.current.take() {
        Some(current) => current,
        None => costs.current(&query.filter.editors, Time::now())?,
    };
    let days = Days::of(&days);
    let chart =
        |span| days.columns(span, |first, last| visit.during(by_session(visit), first, last));
    let list = html! {
        section.card {
            (visit.tabs("by", &TABS))
            @if by == By::Member { p.muted { (inline("Only you. `keepwell use URL` joins a team.")) } }
            (table.render(visit)?)
        }
    };
    let results = html! {
        (visit.presets())
        @if stats.sessions == 0 && by != By::Member { (visit.no_sessions("No sessions here")) } @else {
            (tiles(&stats))
            (unpriced(&stats))
            (list_first(by, list, html! {
                (plans(visit, &current))
                @if let Some(span) = days.span() { (card("Spend over time", None, chart(span))) }
                div.side-by-side.narrow {
                    (card("Projects", None, ranking(visit, By::Project, &projects)))
                    (card("Models", None, ranking(visit, By::Model, &models)))
                    (card("Editors", None, ranking(visit, By::Editor, &editors)))
                }
            }))
        }
    };
    let controls = html! { (filters(visit)?) (visit.hidden_field("by")) };
    Ok(visit.page("Costs", html! {}, filtered(controls, results)).into_response())
}

/// Whoever follows a row or a bar has come for its sessions, which then go before the charts.
fn list_first(by: By, list: Markup, charts: Markup) -> Markup {
    html! { @if by == By::Session { (list) (charts) } @else { (charts) (list) } }
}

/// What the fields of a page of figures ask for.
pub(super) fn query(visit: &Visit<'_>, by: By) -> Result<StatsQuery> {
    Ok(StatsQuery {
        filter: visit.sessions()?,
        by: Some(by),
        model: visit.get("model")?,
        host: visit.get("host")?,
        tool: visit.get("tool")?,
        lacking: visit.get("lacking")?,
        ..StatsQuery::default()
    })
}

/// The controls for what [`query`] reads.
pub(super) fn filters(visit: &Visit<'_>) -> Result<Markup> {
    let editors = visit.keepwell.archive().editors()?;
    Ok(html! {
        (visit.project_filter()?)
        (visit.select("editor", "All editors", editors.iter().map(|id| (id, editor_name(id)))))
        @for (name, any) in NARROWING { (visit.if_given(name, any)) }
        (visit.period_range())
    })
}

/// The sessions behind a page's figures.
pub(super) fn by_session(visit: &Visit<'_>) -> Link {
    let keep = |link: Link, (name, _)| link.with_any(name, visit.text(name));
    let link = NARROWING.into_iter().fold(visit.across("/costs"), keep).with("by", By::Session);
    if visit.here().path.starts_with("/projects/") { link.with("project", &visit.id) } else { link }
}

/// The sessions behind one group. Those of a member are on the remote.
fn sessions_of(visit: &Visit<'_>, by: By, group: &Group) -> Option<Link> {
    let link = by_session(visit);
    let Some(key) = group.key.as_deref() else {
        let by = if by.is_period() { By::Day } else { by };
        return (by != By::Member).then(|| link.with("lacking", by));
    };
    Some(match by {
        By::Day | By::Month => visit.during(link, key, key),
        By::Week => visit.during(link, key, key.parse::<Date>().ok()?.saturating_add(6.days())),
        By::Window => {
            let window = group.window.as_ref()?;
            visit.during(link.with("editor", &window.editor), window.start, window.end)
        }
        By::Project | By::Branch | By::Model | By::Editor | By::Host | By::Tool => {
            link.with(by.as_str(), key)
        }
        By::Session => Link::to("/sessions").join(key),
        By::Member => return None,
    })
}

/// A total in four figures.
pub(in crate::pages) fn tiles(stats: &Stats) -> Markup {
    let (spend, tokens) = (&stats.spend, &stats.spend.tokens);
    let cached = format!("{} of input was cached", percent(tokens.cache_read, tokens.prompt()));
    let subagents =
        Some(stats.subagents).filter(|it| *it > 0).map(|it| count(it, "subagent") + ", ");
    let requests = subagents.unwrap_or_default() + &count(spend.requests, "request");
    html! {
        div.tiles {
            (tile("Sessions", grouped(stats.sessions), requests))
            (tile("Cost", spend.price_tag(), stats.change().unwrap_or("at list prices".into())))
            (tile("Saved by caching", saved(spend), cached))
            (tile("Tokens", compact(tokens.total()), compact(tokens.output) + " of output"))
        }
        (shortfall(spend))
    }
}

/// Each editor's open window and recorded limits, if there are any.
pub(in crate::pages) fn plans(visit: &Visit<'_>, current: &[PlanUse]) -> Markup {
    let list = html! {
        ul.plans { @for PlanUse { editor, window, limits, .. } in current {
            li {
                strong { (editor_name(editor)) }
                @if let Some(window) = window {
                    @let link = Link::to("/costs").with("by", By::Session).with("editor", editor);
                    a href=(link.with("since", window.start).with("until", window.resets)) { (window.summary(&visit.zone)) }
                    small { (window.pace()) }
                }
                @for limit in limits { span { (limit.summary(&visit.zone)) } (bar(limit.used_percent, 100.0)) }
                @if let Some(limit) = limits.first() { small { "As the provider said " (visit.when(Some(limit.as_of))) } }
            }
        } }
    };
    let more = Link::to("/costs").with("by", By::Window);
    html! { @if !current.is_empty() { (card("This five-hour window", Some(more), list)) } }
}

/// A session's cost as facts, with its parts where there is more to it than its own prompts.
pub(super) fn parts(outline: &Outline) -> [(&'static str, Option<Markup>); 5] {
    let paid = |spend: Spend| Some(spend).filter(|it| it.requests > 0);
    let (all, delegated) = (paid(outline.spend), paid(outline.delegated()));
    let rest = paid(outline.rest).filter(|_| !outline.exchanges.is_empty());
    [
        ("Cost", plain(all.map(|it| it.price_tag()))),
        ("Its own", plain(delegated.map(|_| outline.own.price_tag()))),
        ("Subagents", plain(delegated.map(|it| it.price_tag()))),
        ("In no prompt", plain(rest.map(|it| it.price_tag()))),
        ("Tokens", plain(all.map(|it| compact(it.tokens.total())))),
    ]
}

/// Says how many tokens a cost leaves out, if any.
pub(in crate::pages) fn shortfall(spend: &Spend) -> Markup {
    html! { @if let Some(shortfall) = spend.shortfall() { p.notice.warn { (inline(&shortfall)) } } }
}

fn saved(spend: &Spend) -> String {
    spend.cost().map_or("–".into(), |_| dollars(spend.cache_saved_usd))
}

/// Dollars for a file, without the digits that depend on the order of adding.
pub(in crate::pages) fn exact(dollars: Option<f64>) -> Option<f64> {
    dollars.map(|dollars| (dollars * 1e6).round() / 1e6)
}

/// The dearest few groups, as bars.
pub(in crate::pages) fn ranking(visit: &Visit<'_>, by: By, groups: &[Group]) -> Markup {
    let most = groups.first().map_or(0.0, |group| group.spend.cost_usd);
    html! {
        ol.ranking { @for group in groups.iter().take(RANKED) {
            li { span { (name(visit, by, group)) } span { (group.spend.price_tag()) } (bar(group.spend.cost_usd, most)) }
        } }
    }
}

/// What a group is called.
fn label(visit: &Visit<'_>, by: By, group: &Group) -> String {
    match (by, group.name.as_deref().or(group.key.as_deref()), &group.window) {
        (_, _, Some(window)) => {
            let [start, end] = [window.start, window.end].map(|time| time.local(&visit.zone));
            format!("{}–{}", start.strftime("%F %R"), end.strftime("%R"))
        }
        (_, None, _) => "unknown".into(),
        (By::Editor, Some(id), _) => editor_name(id).into(),
        (By::Session, Some(name), _) => title(name).into(),
        (_, Some(name), _) => name.into(),
    }
}

/// That, leading to its sessions.
fn name(visit: &Visit<'_>, by: By, group: &Group) -> Markup {
    const MAX_BYTES: usize = 80;
    let label = one_line(&label(visit, by, group), MAX_BYTES);
    html! {
        @match sessions_of(visit, by, group) {
            Some(link) => { a href=(link) title=[&group.key] { (label) } }
            None => { (label) }
        }
        @if let Some(window) = &group.window {
            small {
                (editor_name(&window.editor))
                @for limit in &window.limits { ", " (limit.name()) " " (format!("{:.0}%", limit.used_percent)) }
            }
        }
    }
}

/// A table of groups, so far with their names and how many sessions they have.
pub(super) fn table_of<'a>(
    visit: &'a Visit<'a>,
    id: &'static str,
    by: By,
    groups: impl IntoIterator<Item = &'a Group>,
) -> Table<'a, Group> {
    let heading = TABS.iter().find(|tab| tab.0 == by.as_str()).map_or("Group", |tab| tab.1);
    let table = Table::new(id, groups)
        .column(heading, move |it| label(visit, by, it), move |it| name(visit, by, it))
        .in_file("Key", |it| it.key.as_deref());
    match by {
        By::Session => table,
        _ => table.column("Sessions", |it| it.sessions, |it| grouped(it.sessions)),
    }
}

/// Ends a table of groups with their costs.
pub(in crate::pages) fn with_costs(table: Table<'_, Group>) -> Table<'_, Group> {
    table
        .column(
            "Cost",
            |it| exact(it.spend.cost()),
            |it| html! { strong { (it.spend.price_tag()) } },
        )
        .in_file("Unpriced tokens", |it| it.spend.unpriced_tokens)
        .bars(|it| it.spend.cost_usd)
}

fn breakdown<'a>(visit: &'a Visit<'a>, by: By, groups: &'a [Group]) -> Table<'a, Group> {
    let mut groups = Vec::from_iter(groups);
    if by.is_period() {
        groups.reverse();
    }
    let mut table = table_of(visit, "breakdown", by, groups).paged();
    for (at, heading) in ["Input", "Output", "Cache read", "Cache write"].into_iter().enumerate() {
        let tokens = move |Group { spend: Spend { tokens, .. }, .. }: &Group| {
            [tokens.input, tokens.output, tokens.cache_read, tokens.cache_write][at]
        };
        table = table.column(heading, tokens, move |it| compact(tokens(it))).minor();
    }
    let saving = |it: &Group| exact(it.spend.cost().map(|_| it.spend.cache_saved_usd));
    with_costs(table.column("Saved", saving, |it| saved(&it.spend)).minor())
}

/// Says what the figures leave out.
fn unpriced(stats: &Stats) -> Markup {
    let models: Vec<_> =
        stats.unpriced.iter().map(|it| it.model.as_deref().unwrap_or("an unnamed model")).collect();
    html! {
        @if !models.is_empty() {
            p.notice { "No price is known for " (models.join(", ")) (inline(". `keepwell prices set` gives one.")) }
        }
        @if stats.sessions_without_usage > 0 {
            p.notice { "No usage was recorded for " (count(stats.sessions_without_usage, "session")) ", so the cost leaves that out." }
        }
    }
}
