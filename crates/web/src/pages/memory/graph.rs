//! Entities, memories and the relations among them, drawn and listed.
//!
//! Nodes stand in two arcs, a line apart, so that no label can cover another.

use std::collections::HashSet;

use keepwell_core::model::figures::count;
use keepwell_core::model::text::one_line;
use keepwell_core::model::{Node, ProjectId, Relation};
use keepwell_core::{Edge, End, Keepwell, Paging, Subject};
use maud::{Markup, html};

use crate::pages::kit::filters::filtered;
use crate::pages::kit::{card, empty};
use crate::pages::layout::Page;
use crate::pages::link::Link;
use crate::pages::visit::Visit;
use crate::problem::Result;

/// The most relations that are drawn.
const EDGES: usize = 30;

/// How many of the best known entities are drawn with their memories when no node is chosen.
const HUBS: usize = 3;

/// The drawing's width.
const WIDTH: f64 = 900.0;

/// The distance between its lines.
const LINE: f64 = 44.0;

/// The room for a label.
const LABEL_BYTES: usize = 38;

pub(in crate::pages) fn show(visit: &Visit<'_>) -> Result<Page> {
    let (keepwell, project) = (visit.keepwell, visit.project()?);
    let project = project.as_ref();
    let entities = keepwell.graph().entities(project, None, Paging::first(60))?;
    let centre = visit.text("node").map(|node| keepwell.graph().node(node)).transpose()?;
    let around =
        centre.map(|node| keepwell.graph().neighbours(project, &node, 2, EDGES)).transpose()?;
    let edges = match &around {
        Some(around) => around.results.clone(),
        None => sample(keepwell, project, &entities.results)?,
    };
    let centre = around.as_ref().map(|around| &around.centre);
    let title = centre.map_or("The latest relations".into(), |end| one_line(&end.text, 100));
    let picture = html! {
        @if let Some(about) = around.as_ref().and_then(|it| it.entity.as_ref()?.description.as_ref()) { p.muted { (about) } }
        @if edges.is_empty() { p.muted { "Nothing is related to it yet." } } @else { (drawing(visit, centre, &edges)) }
        @if around.as_ref().is_some_and(|it| it.more) { p.muted { "Only the nearest " (EDGES) " relations are shown." } }
    };
    let index = html! {
        ol.index { @for entity in &entities.results { li {
            a href=(focus(visit, &Node::Entity(entity.name.clone()))) { span { (entity.name) } small { (count(entity.memories, "memory")) } }
        } } }
    };
    let results = html! {
        @if edges.is_empty() && entities.results.is_empty() && centre.is_none() {
            (empty("The graph is empty", "Name the entity that a memory is about, or see `keepwell graph --help`."))
        } @else {
            (card(&title, None, picture))
            div.with-aside {
                (card("Relations", None, sentences(visit, &edges)))
                aside { (card(&count(entities.meta.total, "entity"), None, index)) }
            }
        }
    };
    let tools =
        html! { @if centre.is_some() { a.button href=(visit.across("/graph")) { "Whole graph" } } };
    Ok(visit.page("Graph", tools, filtered(visit.project_filter()?, results)))
}

/// The latest relations, and some of those of the best known `entities`.
fn sample(
    keepwell: &Keepwell,
    project: Option<&ProjectId>,
    entities: &[Subject],
) -> Result<Vec<Edge>> {
    let mut edges = keepwell.graph().relations(project, None, Paging::first(EDGES / 2))?.results;
    for hub in entities.iter().take(HUBS) {
        let node = Node::Entity(hub.name.clone());
        edges.extend(keepwell.graph().neighbours(project, &node, 1, EDGES / 2 / HUBS)?.results);
    }
    let mut seen = HashSet::new();
    edges
        .retain(|it| seen.insert((it.from.node.address(), it.label.clone(), it.to.node.address())));
    Ok(edges)
}

/// This page, around another node.
fn focus(visit: &Visit<'_>, node: &Node) -> Link {
    visit.across("/graph").with("node", node.address())
}

fn sentences(visit: &Visit<'_>, edges: &[Edge]) -> Markup {
    let end = |End { node, text, .. }: &End| match node {
        Node::Memory(id) => html! { a href=(Link::memory(*id)) { (one_line(text, 90)) } },
        Node::Entity(_) => html! { a href=(focus(visit, node)) { strong { (text) } } },
    };
    html! {
        ul.rows.sentences { @for edge in edges { li { (end(&edge.from)) " " span.badge { (edge.label) } " " (end(&edge.to)) } } }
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
        div.scroll { svg.graph viewBox={ "0 0 " (WIDTH) " " (middle.1 * 2.0) } role="img" aria-label="The relations that are listed below" {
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
