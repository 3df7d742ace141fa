//! Entities, memories and the relations among them, drawn and listed.
//!
//! Nodes stand in two arcs, a line apart, so that no label can cover another.

use keepwell_core::model::figures::count;
use keepwell_core::model::text::one_line;
use keepwell_core::model::{Node, Relation};
use keepwell_core::{Basis, Edge, End, Paging};
use maud::{Markup, html};

use crate::pages::kit::filters::filtered;
use crate::pages::kit::{card, empty};
use crate::pages::layout::Page;
use crate::pages::link::Link;
use crate::pages::visit::Visit;
use crate::problem::Result;

/// How many relations a page has, and how many entities.
const EDGES: usize = 30;
const ENTITIES: usize = 40;

/// The drawing's width.
const WIDTH: f64 = 900.0;

/// The distance between its lines.
const LINE: f64 = 44.0;

/// The room for a label.
const LABEL_BYTES: usize = 38;

pub(in crate::pages) fn show(visit: &Visit<'_>) -> Result<Page> {
    let (graph, project) = (visit.keepwell.graph(), visit.project()?);
    let listed = Paging { offset: visit.get("entities")?.unwrap_or(0), limit: ENTITIES };
    let entities = graph.entities(project.as_ref(), None, listed)?;
    let node = visit.text("node").map(|node| graph.node(node)).transpose()?;
    let paging = Paging { limit: EDGES, ..visit.paging()? };
    let page = graph.explore(project.as_ref(), node.as_ref(), visit.get("basis")?, paging)?;
    let (centre, edges) = (page.centre.as_ref(), &page.results);
    let title = centre.map_or("The latest relations".into(), |end| one_line(&end.text, 100));
    let picture = html! {
        @if let Some(about) = page.entity.as_ref().and_then(|it| it.description.as_ref()) { p.muted { (about) } }
        @if edges.is_empty() { p.muted { "There are no such relations." } } @else {
            div.drawing {
                (drawing(visit, centre, edges))
                p.legend { span { "Stated by someone" } span.guessed { "Guessed from the words" } span.conflict { "A conflict" } }
            }
            (sentences(visit, edges))
        }
    };
    let index = html! {
        ol.index { @for entity in &entities.results { li {
            a href=(focus(visit, &Node::Entity(entity.name.clone()))) { span { (entity.name) } small { @if entity.memories > 0 { (count(entity.memories, "memory")) } @else { (count(entity.relations, "relation")) } } }
        } } }
        (steps(visit, "entities", "Pages of entities", listed, entities.meta.next.is_some()))
    };
    let is_narrowed = centre.is_some() || paging.offset > 0 || visit.text("basis").is_some();
    let results = html! {
        @if edges.is_empty() && entities.meta.total == 0 && !is_narrowed {
            (empty("The graph is empty", "Name the entity that a memory is about, or see `keepwell graph --help`."))
        } @else {
            (card(&title, None, picture))
            (steps(visit, "offset", "Pages of relations", paging, page.more))
            @if entities.meta.total > 0 { div.entities { (card(&count(entities.meta.total, "entity"), None, index)) } }
        }
    };
    let bases =
        [(Basis::Stated, "Only what was stated"), (Basis::Guessed, "Only what was guessed")];
    let controls = html! {
        (visit.project_filter()?) (visit.select("basis", "Stated or guessed", bases)) (visit.hidden_field("node"))
    };
    let tools =
        html! { @if centre.is_some() { a.button href=(visit.across("/graph")) { "Whole graph" } } };
    Ok(visit.page("Graph", tools, filtered(controls, results)))
}

/// The way back and on through a list of unknown length, whose offset is the field `name`.
fn steps(visit: &Visit<'_>, name: &str, label: &str, paging: Paging, has_more: bool) -> Markup {
    let Paging { offset, limit } = paging;
    let from = |offset| visit.here().with_any(name, Some(offset).filter(|&it: &usize| it > 0));
    html! {
        @if offset > 0 || has_more {
            nav.pager aria-label=(label) {
                span { "Page " (offset / limit + 1) }
                @if offset > 0 { a.button rel="prev" href=(from(offset.saturating_sub(limit))) { "Previous" } }
                @if has_more { a.button rel="next" href=(from(offset.saturating_add(limit))) { "Next" } }
            }
        }
    }
}

/// This page, around another node.
fn focus(visit: &Visit<'_>, node: &Node) -> Link {
    visit.across("/graph").with_any("basis", visit.text("basis")).with("node", node.address())
}

fn sentences(visit: &Visit<'_>, edges: &[Edge]) -> Markup {
    let end = |End { node, text, .. }: &End| match node {
        Node::Memory(id) => html! { a href=(Link::memory(*id)) { (one_line(text, 90)) } },
        Node::Entity(_) => html! { a href=(focus(visit, node)) { strong { (text) } } },
    };
    html! {
        ul.rows.sentences { @for edge in edges { li {
            span { (end(&edge.from)) " " span.badge.accent { (edge.label) } " " (end(&edge.to)) }
            span.badge.guessed[edge.automatic] { (edge.basis()) }
        } } }
    }
}

fn drawing(visit: &Visit<'_>, centre: Option<&End>, edges: &[Edge]) -> Markup {
    let mut ring: Vec<&End> = Vec::new();
    for end in edges.iter().flat_map(|edge| [&edge.from, &edge.to]) {
        if centre.into_iter().chain(ring.iter().copied()).all(|it| it.node != end.node) {
            ring.push(end);
        }
    }
    let lines = ring.len().div_ceil(2).max(1);
    let middle = (WIDTH / 2.0, (lines + 1) as f64 * LINE / 2.0);
    // Down the left arc and up the right one, so that neighbours in the ring stay near each other.
    let position = |end: &End| {
        let Some(at) = ring.iter().position(|it| it.node == end.node) else { return middle };
        let (side, line) = if at < lines { (-1.0, at) } else { (1.0, 2 * lines - 1 - at) };
        let y = (line + 1) as f64 * LINE;
        let bulge = (1.0 - ((y - middle.1) / middle.1).powi(2)).sqrt();
        ((middle.0 + side * (70.0 + 110.0 * bulge)).round(), y)
    };
    html! {
        div.scroll tabindex="0" role="group" aria-label="A drawing of the relations that are listed below" { svg.graph viewBox={ "0 0 " (WIDTH) " " (middle.1 * 2.0) } aria-hidden="true" {
            @for edge in edges {
                @let ((x1, y1), (x2, y2)) = (position(&edge.from), position(&edge.to));
                @let bend = ((x1 + x2) / 4.0 + middle.0 / 2.0, (y1 + y2) * 0.375 + middle.1 / 4.0);
                path.conflict[edge.label == Relation::contradicts()].proposed[edge.automatic] d=(format!("M{x1} {y1}Q{} {} {x2} {y2}", bend.0, bend.1)) {
                    title { (one_line(&edge.from.text, 60)) " → " (edge.label) " → " (one_line(&edge.to.text, 60)) }
                }
            }
            @for end in ring.iter().copied().chain(centre) {
                @let (x, y) = position(end);
                @let (anchor, dx, dy) = if x < middle.0 { ("end", -14, 4) } else if x > middle.0 { ("start", 14, 4) } else { ("middle", 0, -16) };
                a.entity[matches!(end.node, Node::Entity(_))] href=(focus(visit, &end.node)) tabindex="-1" {
                    title { (one_line(&end.text, 300)) }
                    circle cx=(x) cy=(y) r="6" {}
                    text x=(x) y=(y) dx=(dx) dy=(dy) text-anchor=(anchor) { (one_line(&end.text, LABEL_BYTES)) }
                }
            }
        } }
    }
}
