//! Keeping memories true: what needs a decision, and what can be tidied without one.

use keepwell_core::{
    ActionId, Alteration, Caller, Choice, Concern, Feedback, Keepwell, Milestone, Paging, Receipt,
    Reflection, Reverted, Tier, Told, ToldSession,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::api::{Api, GET, POST};
use super::input::{AsAgent, Body, Id, InProject, Query, Within};
use super::page::Page;
use super::probes::{DONE, Done};
use crate::problem::{Problem, Result};

pub(super) fn add(api: &mut Api) {
    api.add(GET, "/v1/review", review, "List what needs a decision, conflicts first");
    api.add(POST, "/v1/review/{id}", resolve, "Settle one of those");
    api.add(GET, "/v1/reflection", preview_reflection, "What tidying would change");
    api.add(POST, "/v1/reflection", reflect, "Merge repeats and retire what is outdated");
    api.add(POST, "/v1/reflection/undo", undo_reflection, "Take back the last tidying");
    api.add(POST, "/v1/actions", alter, "Forget, move, tag or pin many memories at once");
    api.add(GET, "/v1/actions/{id}", receipt, "What an action did");
    api.add(POST, "/v1/actions/{id}/undo", undo_action, "Take back that action, and nothing else");
    api.add(GET, "/v1/told", told_sessions, "List the sessions that hooks have told anything");
    api.add(GET, "/v1/told/{id}", told, "List what one was told, why, and at what cost");
    api.add(POST, "/v1/feedback", feedback, "Say that something told was wrong, or not useful");
    api.add(GET, "/v1/timeline", timeline, "List sessions, decisions and memories by time");
}

fn review(
    keepwell: &Keepwell,
    (Query(project), paging): (Query<InProject>, Paging),
) -> Result<Page<Concern>> {
    Ok(Page::of(keepwell.review().concerns(project.id(keepwell)?.as_ref(), None, paging)?, paging))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Decision {
    /// One of the concern's `choices`.
    choice: Choice,
}

fn resolve(
    keepwell: &Keepwell,
    (Id(id), Query(caller), Body(decision)): (Id, Query<AsAgent>, Body<Decision>),
) -> Result<Acted> {
    let concern = keepwell.review().find(None, None, &id)?;
    let action = keepwell.review().resolve(
        &keepwell.projects().place_of(None)?,
        &caller.into(),
        &concern,
        decision.choice,
    )?;
    Ok(Acted { done: DONE, action })
}

#[derive(Serialize, JsonSchema)]
struct Acted {
    #[serde(flatten)]
    done: Done,
    /// The action to undo it by, unless nothing changed.
    action: Option<ActionId>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Selection {
    /// The memories.
    ids: Vec<String>,
    /// What is done to each.
    alteration: Alteration,
}

fn alter(
    keepwell: &Keepwell,
    (Query(caller), Body(Selection { ids, mut alteration })): (Query<AsAgent>, Body<Selection>),
) -> Result<Acted> {
    if let Alteration::Move(Some(project)) = &mut alteration {
        *project = keepwell.projects().find(project.as_str())?.id;
    }
    Ok(Acted { done: DONE, action: keepwell.memories().alter(&caller.into(), &ids, &alteration)? })
}

fn action(id: &str) -> Result<ActionId> {
    id.parse().map_err(|_| Problem::invalid(format!("{id:?} is not the number of an action")))
}

fn receipt(keepwell: &Keepwell, Id(id): Id) -> Result<Receipt> {
    Ok(keepwell.memories().receipt(action(&id)?)?)
}

fn undo_action(
    keepwell: &Keepwell,
    (Id(id), Query(caller)): (Id, Query<AsAgent>),
) -> Result<Acted> {
    Ok(Acted { done: DONE, action: keepwell.memories().undo_action(&caller.into(), action(&id)?)? })
}

fn told_sessions(
    keepwell: &Keepwell,
    (Query(project), paging): (Query<InProject>, Paging),
) -> Result<Page<ToldSession>> {
    Ok(Page::of(keepwell.recall().told_sessions(project.id(keepwell)?.as_ref(), paging)?, paging))
}

fn told(keepwell: &Keepwell, (Id(id), paging): (Id, Paging)) -> Result<Page<Told>> {
    Ok(Page::of(keepwell.recall().told(&keepwell.recall().session_named(&id)?, paging)?, paging))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Opinion {
    /// The id of a memory or a finding.
    item: String,
    /// The project that it was told in.
    project: String,
    /// What you think of it.
    feedback: Feedback,
}

fn feedback(
    keepwell: &Keepwell,
    (Query(caller), Body(Opinion { item, project, feedback })): (Query<AsAgent>, Body<Opinion>),
) -> Result<Acted> {
    let (caller, project): (Caller, _) =
        (caller.into(), keepwell.place_named(Some(&project))?.project);
    Ok(Acted {
        done: DONE,
        action: keepwell.recall().give_feedback(&caller, &project, &item, feedback)?,
    })
}

fn preview_reflection(keepwell: &Keepwell, Query(project): Query<InProject>) -> Result<Reflection> {
    Ok(keepwell.cleanup().plan_reflection(project.id(keepwell)?.as_ref(), None, Tier::Offline)?)
}

fn reflect(keepwell: &Keepwell, project: Query<InProject>) -> Result<Reflection> {
    let plan = preview_reflection(keepwell, project)?;
    keepwell.cleanup().apply_reflection(&plan)?;
    Ok(plan)
}

fn undo_reflection(keepwell: &Keepwell, Query(project): Query<InProject>) -> Result<Reverted> {
    Ok(keepwell.cleanup().undo_reflection(project.id(keepwell)?.as_ref())?)
}

fn timeline(
    keepwell: &Keepwell,
    (Query(within), paging): (Query<Within>, Paging),
) -> Result<Page<Milestone>> {
    Ok(Page::of(keepwell.memories().timeline(&within.filter(keepwell)?, paging)?, paging))
}
