//! Memories and tasks. A task is a memory of the kind `task`, and is saved and edited as one.

use keepwell_core::model::{Kind, Memory, Name, Origin, ProjectId, Scope, TaskStatus};
use keepwell_core::{Draft, Keepwell, MemoryDetails, MemoryFilter, Paging, Place, Saved, Step};
use schemars::JsonSchema;
use serde::Deserialize;

use super::api::{Api, DELETE, GET, PATCH, POST};
use super::input::{AsAgent, Body, Id, InProject, Query, period};
use super::page::Page;
use crate::problem::Result;

pub(super) fn add(api: &mut Api) {
    api.add(GET, "/v1/memories", memories, "List memories, most recently changed first");
    api.add(
        POST,
        "/v1/memories",
        remember,
        "Save a memory or a task; with no project, a global one",
    );
    api.add(GET, "/v1/memories/{id}", memory, "A memory, with its evidence and any cautions");
    api.add(PATCH, "/v1/memories/{id}", edit, "Change the fields that are given");
    api.add(DELETE, "/v1/memories/{id}", forget, "Forget a memory, which can be undone");
    api.add(GET, "/v1/memories/{id}/history", history, "List its revisions, oldest first");
    api.add(POST, "/v1/memories/{id}/undo", undo, "Take back its last change");
    api.add(POST, "/v1/memories/{id}/confirm", confirm, "Say that it is true as it stands");
    api.add(GET, "/v1/tasks", tasks, "List tasks: open ones first, then the most urgent");
}

#[derive(Deserialize, JsonSchema)]
struct Which {
    /// Only this kind.
    kind: Option<Kind>,
    /// Only this scope.
    scope: Option<Scope>,
    /// Only those of this origin.
    origin: Option<Origin>,
    /// Only those with this tag.
    tag: Option<String>,
    /// Only those about this entity.
    entity: Option<Name>,
    /// Only this subsystem.
    subsystem: Option<String>,
    /// Only those about this file, named from the top of the project.
    file: Option<String>,
    /// Only those changed from this time on: `2026-03-01`, `yesterday`, `2w`.
    since: Option<String>,
    /// Only pinned ones.
    #[serde(default)]
    pinned: bool,
    /// Replaced and expired ones too.
    #[serde(default)]
    history: bool,
    /// Forgotten ones instead.
    #[serde(default)]
    forgotten: bool,
}

type Listing = (Query<InProject>, Query<Which>, Query<AsAgent>, Paging);

fn memories(
    keepwell: &Keepwell,
    (Query(project), Query(which), Query(caller), paging): Listing,
) -> Result<Page<Memory>> {
    let filter = MemoryFilter {
        project: project.id(keepwell)?,
        agent: caller.agent,
        kind: which.kind,
        scope: which.scope,
        origin: which.origin,
        tag: which.tag,
        entity: which.entity,
        subsystem: which.subsystem,
        file: which.file,
        since: period(keepwell, which.since)?.map(|period| period.start),
        pinned: which.pinned,
        history: which.history,
        forgotten: which.forgotten,
        ..MemoryFilter::default()
    };
    Ok(Page::of(keepwell.memories().list(&filter, paging)?, paging))
}

fn remember(
    keepwell: &Keepwell,
    (Query(caller), Body(mut draft)): (Query<AsAgent>, Body<Draft>),
) -> Result<Saved> {
    let place = match (destination(keepwell, &mut draft)?, &draft.replaces) {
        (Some(named), _) => named,
        (None, Some(old)) => place_of_memory(keepwell, old)?,
        (None, None) => keepwell.projects().place_of(None)?,
    };
    Ok(keepwell.remember(&place, &caller.into(), draft)?)
}

fn memory(keepwell: &Keepwell, Id(id): Id) -> Result<MemoryDetails> {
    Ok(keepwell.memories().details(keepwell.memories().find(&id)?, None)?)
}

#[derive(Deserialize, JsonSchema)]
struct Expecting {
    /// The number or id of the revision that was read. If it is no longer the last, nothing changes.
    expected: Option<String>,
}

type Editing = (Id, Query<Expecting>, Query<AsAgent>, Body<Draft>);

fn edit(
    keepwell: &Keepwell,
    (Id(id), Query(Expecting { expected }), Query(caller), Body(mut draft)): Editing,
) -> Result<Saved> {
    let named = destination(keepwell, &mut draft)?;
    let place = named.map_or_else(|| place_of_memory(keepwell, &id), Ok)?;
    Ok(keepwell.memories().edit(&place, &caller.into(), &id, expected.as_deref(), draft)?)
}

fn forget(keepwell: &Keepwell, (Id(id), Query(caller)): (Id, Query<AsAgent>)) -> Result<Memory> {
    Ok(keepwell.memories().forget(&caller.into(), &id)?)
}

fn history(keepwell: &Keepwell, (Id(id), paging): (Id, Paging)) -> Result<Page<Step>> {
    Ok(Page::within(keepwell.memories().history(&id)?, paging))
}

#[derive(Deserialize, JsonSchema)]
struct Back {
    /// The number or id of the revision to go back to, if not the one before.
    to: Option<String>,
}

fn undo(
    keepwell: &Keepwell,
    (Id(id), Query(back), Query(caller)): (Id, Query<Back>, Query<AsAgent>),
) -> Result<Memory> {
    Ok(keepwell.memories().undo(&caller.into(), &id, back.to.as_deref())?)
}

fn confirm(keepwell: &Keepwell, (Id(id), Query(caller)): (Id, Query<AsAgent>)) -> Result<Memory> {
    Ok(keepwell.memories().confirm(&place_of_memory(keepwell, &id)?, &caller.into(), &id)?)
}

#[derive(Deserialize, JsonSchema)]
struct WithStatus {
    /// Only tasks with this status.
    status: Option<TaskStatus>,
}

fn tasks(
    keepwell: &Keepwell,
    (Query(project), Query(with), paging): (Query<InProject>, Query<WithStatus>, Paging),
) -> Result<Page<Memory>> {
    let statuses = with.status.iter().map(|status| status.as_str()).collect();
    let filter = MemoryFilter { project: project.id(keepwell)?, statuses, ..Default::default() };
    Ok(Page::of(keepwell.memories().tasks(&filter, paging)?, paging))
}

/// The place of the project that a draft names, in any way. The draft is left with its id.
fn destination(keepwell: &Keepwell, draft: &mut Draft) -> Result<Option<Place>> {
    let named = draft.project.as_ref().map(ProjectId::as_str);
    let place = named.map(|name| keepwell.place_named(Some(name))).transpose()?;
    draft.project = place.as_ref().map(|place| place.project.clone());
    Ok(place)
}

fn place_of_memory(keepwell: &Keepwell, id: &str) -> Result<Place> {
    Ok(keepwell.projects().place_of(keepwell.memories().find(id)?.note.project.as_ref())?)
}
