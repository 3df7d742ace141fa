//! Keeping memories true: what needs a decision, and what can be tidied without one.

use keepwell_core::{Choice, Concern, Keepwell, Milestone, Paging, Reflection, Reverted, Tier};
use schemars::JsonSchema;
use serde::Deserialize;

use super::api::{Api, GET, POST};
use super::input::{AsAgent, Body, Id, InProject, Query, Within};
use super::page::Page;
use super::probes::{DONE, Done};
use crate::problem::Result;

pub(super) fn add(api: &mut Api) {
    api.add(GET, "/v1/review", review, "List what needs a decision, conflicts first");
    api.add(POST, "/v1/review/{id}", resolve, "Settle one of those");
    api.add(GET, "/v1/reflection", preview_reflection, "What tidying would change");
    api.add(POST, "/v1/reflection", reflect, "Merge repeats and retire what is outdated");
    api.add(POST, "/v1/reflection/undo", undo_reflection, "Take back the last tidying");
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
) -> Result<Done> {
    let concern = keepwell.review().find(None, None, &id)?;
    keepwell.review().resolve(
        &keepwell.projects().place_of(None)?,
        &caller.into(),
        &concern,
        decision.choice,
    )?;
    Ok(DONE)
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
