//! Which memories are meant, and how SQL says so.

use keepwell_model::{Kind, Name, Origin, ProjectId, Scope, Time};
use rusqlite::{Params, ToSql, params_from_iter};
use serde::Serialize;

/// That the memory called `m` is a standing rule.
pub(crate) const IS_RULE: &str =
    "m.origin = 'user' AND (m.pinned OR m.kind IN ('convention', 'preference'))
    AND m.kind NOT IN ('task', 'handoff')";

/// Which memories are meant. The default is all that hold now, for any agent.
#[derive(Debug, Clone, Default)]
pub struct MemoryFilter {
    /// Only this project's, and the global ones.
    pub project: Option<ProjectId>,
    /// With `project`, the standing rules of these too: the repositories that it is a submodule of.
    pub outer: Vec<ProjectId>,
    /// Of the memories in the agent scope, only this agent's. An empty name gets none.
    pub agent: Option<String>,
    /// Only this kind.
    pub kind: Option<Kind>,
    /// Only this scope.
    pub scope: Option<Scope>,
    /// Only those changed at or after this time.
    pub since: Option<Time>,
    /// Only those changed before this time.
    pub until: Option<Time>,
    /// Tasks as well, where no kind is named.
    pub tasks: bool,
    /// Those that were replaced or have expired, as well.
    pub history: bool,
    /// Those that were forgotten, instead.
    pub forgotten: bool,
    /// Only the tasks or decisions with one of these statuses, unless it is empty.
    pub statuses: Vec<&'static str>,
    /// Only those with this origin.
    pub origin: Option<Origin>,
    /// Only those with this tag.
    pub tag: Option<String>,
    /// Only those about this entity.
    pub entity: Option<Name>,
    /// Only those of this subsystem.
    pub subsystem: Option<String>,
    /// Only those about this file, named from the top of the project.
    pub file: Option<String>,
    /// Only the pinned ones.
    pub pinned: bool,
}

impl MemoryFilter {
    /// It tests only what is set, since a briefing runs it on every memory of a project.
    pub(crate) fn condition(&self) -> Condition<'_> {
        let state = match self {
            Self { forgotten: true, .. } => "m.state = 'forgotten'",
            Self { history: true, .. } => "m.state != 'forgotten'",
            _ => "m.state = 'current'",
        };
        let now = (!self.history && !self.forgotten).then(Time::now);
        let untasked = (self.kind.is_none() && !self.tasks).then_some(Kind::Task);
        let condition = Condition { sql: state.into(), values: Vec::new() };
        let condition = match self.project.as_ref().filter(|_| !self.outer.is_empty()) {
            None => condition.and("m.project = ? OR m.project IS NULL", self.project.as_ref()),
            Some(project) => condition.and(
                &format!(
                    "m.project IS NULL OR m.project IN (SELECT value FROM json_each(?) j WHERE j.key = 0 OR {IS_RULE})"
                ),
                json_list(&[project].into_iter().chain(&self.outer).collect::<Vec<_>>()),
            ),
        };
        condition
            .and("m.entity = ?", self.entity.as_ref().map(Name::key))
            .and("m.expires IS NULL OR m.expires > ?", now)
            .and("m.scope != 'agent' OR m.agent = ?", self.agent.as_ref())
            .and("m.kind = ?", self.kind)
            .and("m.kind != ?", untasked)
            .and("m.scope = ?", self.scope)
            .and("m.updated >= ?", self.since)
            .and("m.updated < ?", self.until)
            .and("m.status IN (SELECT value FROM json_each(?))", json_list(&self.statuses))
            .and("m.origin = ?", self.origin)
            .and(
                "EXISTS (SELECT 1 FROM json_each(m.tags) WHERE value = ? COLLATE NOCASE)",
                self.tag.as_ref(),
            )
            .and("m.subsystem = ? COLLATE NOCASE", self.subsystem.as_ref())
            .and("instr(m.files, json_quote(?))", self.file.as_ref())
            .and("m.pinned = ?", self.pinned.then_some(true))
    }
}

/// A test of the row `m` of `memories`, with the values that it takes.
pub(crate) struct Condition<'a> {
    pub(crate) sql: String,
    values: Vec<Box<dyn ToSql + 'a>>,
}

impl<'a> Condition<'a> {
    /// Adds a test that has one `?`, if there is a value for it.
    pub(crate) fn and(mut self, test: &str, value: Option<impl ToSql + 'a>) -> Self {
        if let Some(value) = value {
            self.sql += &format!(" AND ({test})");
            self.values.push(Box::new(value));
        }
        self
    }

    pub(crate) fn params(&self) -> impl Params {
        params_from_iter(&self.values)
    }
}

fn json_list(items: &[impl Serialize]) -> Option<String> {
    (!items.is_empty()).then(|| serde_json::json!(items).to_string())
}
