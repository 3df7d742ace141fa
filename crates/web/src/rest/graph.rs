//! Entities, and the relations among them and memories.

use keepwell_core::model::{Key, Name};
use keepwell_core::{Edge, Keepwell, Paging, Place, Subject};
use schemars::JsonSchema;
use serde::Deserialize;

use super::api::{Api, DELETE, GET, POST};
use super::input::{Body, InProject, Query};
use super::page::Page;
use super::probes::{DONE, Done};
use crate::problem::{Problem, Result};

/// The most relations that are followed from a node.
const DEEPEST: u8 = 5;

pub(super) fn add(api: &mut Api) {
    api.add(GET, "/v1/entities", entities, "List entities");
    api.add(POST, "/v1/entities", describe_entity, "Make or describe an entity");
    api.add(DELETE, "/v1/entities", forget_entity, "Forget an entity");
    api.add(GET, "/v1/relations", relations, "List relations");
    api.add(POST, "/v1/relations", relate, "Relate two entities or memories");
    api.add(DELETE, "/v1/relations", unrelate, "Remove a relation");
    api.add(GET, "/v1/neighbours", neighbours, "List the relations around an entity or a memory");
}

fn entities(
    keepwell: &Keepwell,
    (Query(project), paging): (Query<InProject>, Paging),
) -> Result<Page<Subject>> {
    Ok(Page::of(keepwell.graph().entities(project.id(keepwell)?.as_ref(), None, paging)?, paging))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Entity {
    /// What it is called.
    name: Name,
    /// What sort of thing it is.
    kind: Option<String>,
    /// What there is to say of it.
    description: Option<String>,
}

fn describe_entity(
    keepwell: &Keepwell,
    (Query(project), Body(it)): (Query<InProject>, Body<Entity>),
) -> Result<Subject> {
    let place = place(keepwell, &project)?;
    Ok(keepwell.graph().describe_entity(place.as_ref(), it.name, it.kind, it.description)?)
}

#[derive(Deserialize, JsonSchema)]
struct Named {
    /// The entity.
    name: Name,
}

fn forget_entity(
    keepwell: &Keepwell,
    (Query(project), Query(Named { name })): (Query<InProject>, Query<Named>),
) -> Result<Subject> {
    Ok(keepwell.graph().forget_entity(place(keepwell, &project)?.as_ref(), &name)?)
}

#[derive(Deserialize, JsonSchema)]
struct Labelled {
    /// Only those with this label.
    label: Option<Key>,
}

fn relations(
    keepwell: &Keepwell,
    (Query(project), Query(only), paging): (Query<InProject>, Query<Labelled>, Paging),
) -> Result<Page<Edge>> {
    let project = project.id(keepwell)?;
    Ok(Page::of(keepwell.graph().relations(project.as_ref(), only.label.as_ref(), paging)?, paging))
}

#[derive(Deserialize, JsonSchema)]
struct Relation {
    /// Where it starts: an entity's name or a memory's id.
    from: String,
    /// What it says, such as `depends-on`.
    label: Key,
    /// Where it ends.
    to: String,
}

fn relate(
    keepwell: &Keepwell,
    (Query(project), Body(it)): (Query<InProject>, Body<Relation>),
) -> Result<Edge> {
    let (from, to) = (keepwell.graph().node(&it.from)?, keepwell.graph().node(&it.to)?);
    Ok(keepwell.graph().relate(place(keepwell, &project)?.as_ref(), from, it.label, to)?)
}

fn unrelate(
    keepwell: &Keepwell,
    (Query(project), Query(it)): (Query<InProject>, Query<Relation>),
) -> Result<Done> {
    let (from, to) = (keepwell.graph().node(&it.from)?, keepwell.graph().node(&it.to)?);
    keepwell.graph().unrelate(project.id(keepwell)?.as_ref(), &from, &it.label, &to)?;
    Ok(DONE)
}

#[derive(Deserialize, JsonSchema)]
struct Around {
    /// An entity's name or a memory's id.
    node: String,
    /// How many relations to follow from it; one by default.
    #[schemars(range(min = 1, max = DEEPEST))]
    depth: Option<u8>,
}

fn neighbours(
    keepwell: &Keepwell,
    (Query(project), Query(around), paging): (Query<InProject>, Query<Around>, Paging),
) -> Result<Page<Edge>> {
    let depth = around.depth.unwrap_or(1);
    if !(1..=DEEPEST).contains(&depth) {
        return Err(Problem::invalid(format!("depth is from 1 to {DEEPEST}, not {depth}")));
    }
    let (project, node) = (project.id(keepwell)?, keepwell.graph().node(&around.node)?);
    let end = paging.offset.saturating_add(paging.limit);
    let found = keepwell.graph().neighbours(project.as_ref(), &node, depth.into(), end)?;
    let edges = found.results.into_iter().skip(paging.offset).collect();
    Ok(Page::new(edges, found.more, |given| paging.offset + given.len()))
}

/// The place of the project, or none for what is global.
fn place(keepwell: &Keepwell, project: &InProject) -> Result<Option<Place>> {
    project.project.is_some().then(|| project.place(keepwell)).transpose()
}
