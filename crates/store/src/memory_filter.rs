//! Which memories are meant, and how SQL says so.

use std::sync::LazyLock;

use keepwell_model::{Audience, Kind, Memory, Name, Origin, ProjectId, Scope, Time};
use rusqlite::{Params, ToSql, params_from_iter};
use serde::Serialize;

/// That the memory called `m` is a standing rule.
pub(crate) const IS_RULE: &str =
    "m.origin = 'user' AND (m.pinned OR m.kind IN ('convention', 'preference'))
    AND m.kind NOT IN ('task', 'handoff')";

/// The numbers of the memories that another overrides in the project `?`.
///
/// A narrower audience wins under one key, and a project's memory wins over a global one that has
/// its key or that it contradicts. Only the user's word overrides a standing rule. A link that
/// someone merely stated does not count, since any agent can state one.
pub(crate) static OVERRIDDEN: LazyLock<String> = LazyLock::new(|| {
    // Every hook asks this, so all but the few pairs that count are ruled out by indexes alone.
    let links = "relations l INDEXED BY relations_overriding";
    let linked = "l.label IN ('contradicts', 'overrides') AND l.state = 'current'";
    let project_over_global = "m.project IS NULL AND n.project IS NOT NULL AND n.scope != 'agent'";
    format!(
        "SELECT m.num FROM (
             SELECT m.num AS old, n.num AS new, 0 AS decided, NULL AS link
             FROM memories n INDEXED BY memories_private_keys CROSS JOIN memories m ON m.key = n.key
             WHERE n.key IS NOT NULL AND n.audience != 'team' AND n.audience != m.audience
               AND m.audience != 'local' AND +m.project IS n.project AND m.scope = n.scope
               AND (m.scope != 'agent' OR m.agent IS n.agent)
             UNION ALL SELECT m.num, n.num, 0, NULL
             FROM memories m INDEXED BY memories_global_keys CROSS JOIN memories n ON n.key = m.key
             WHERE m.key IS NOT NULL AND {project_over_global}
             UNION ALL SELECT m.num, n.num, 1, l.revision
             FROM {links} CROSS JOIN memories m ON m.id = l.target CROSS JOIN memories n ON n.id = l.source
             WHERE {linked} AND l.label = 'overrides'
             UNION ALL SELECT m.num, n.num, 0, l.revision
             FROM {links} CROSS JOIN memories m INDEXED BY memories_global ON m.id IN (l.source, l.target)
             CROSS JOIN memories n ON n.id = iif(m.id = l.source, l.target, l.source)
             WHERE {linked} AND {project_over_global}
         ) pair CROSS JOIN memories m ON m.num = pair.old CROSS JOIN memories n ON n.num = pair.new
         WHERE n.state = 'current' AND (n.expires IS NULL OR n.expires > unixepoch() * 1000)
           AND (n.project IS m.project OR n.project = ?) AND (m.kind = 'task') = (n.kind = 'task')
           AND (link IS NULL OR (SELECT body ->> 'automatic' FROM revisions WHERE num = link))
           AND (decided OR n.origin = 'user' OR NOT ({IS_RULE}))"
    )
});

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
    /// Those that another overrides here, as well.
    pub overridden: bool,
    /// Those that were forgotten, instead.
    pub forgotten: bool,
    /// Only the tasks or decisions with one of these statuses, unless it is empty.
    pub statuses: Vec<&'static str>,
    /// Only those with this origin.
    pub origin: Option<Origin>,
    /// Only those for this audience.
    pub audience: Option<Audience>,
    /// Only those whose text has these characters, in any case if they are ASCII.
    pub containing: Option<String>,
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
    /// The project in which overridden memories are left out, if they are. It is empty for all.
    pub(crate) fn overriding_project(&self) -> Option<&str> {
        let here = self.project.as_ref().map_or("", ProjectId::as_str);
        (!self.history && !self.forgotten && !self.overridden).then_some(here)
    }

    /// Whether it passes a project's current memory that is not in the store.
    pub fn passes(&self, Memory { note, revision, .. }: &Memory) -> bool {
        fn fits<T>(wanted: &Option<T>, test: impl FnOnce(&T) -> bool) -> bool {
            wanted.as_ref().is_none_or(test)
        }
        let is_among =
            |names: &[String], name: &str| names.iter().any(|it| it.eq_ignore_ascii_case(name));
        !self.forgotten
            && (note.pinned || !self.pinned)
            && (self.statuses.is_empty()
                || note.status().is_some_and(|it| self.statuses.contains(&it)))
            && fits(&self.project, |project| note.project.as_ref() == Some(project))
            && fits(&self.kind, |kind| note.kind == *kind)
            && fits(&self.scope, |scope| note.scope == *scope)
            && fits(&self.origin, |origin| note.origin == *origin)
            && fits(&self.audience, |audience| note.audience == *audience)
            && fits(&self.containing, |part| {
                note.text.to_ascii_lowercase().contains(&part.to_ascii_lowercase())
            })
            && fits(&self.since, |since| revision.at >= *since)
            && fits(&self.until, |until| revision.at < *until)
            && fits(&self.tag, |tag| is_among(&note.tags, tag))
            && fits(&self.subsystem, |name| is_among(note.subsystem.as_slice(), name))
            && fits(&self.entity, |name| note.entity.as_ref().map(Name::key) == Some(name.key()))
            && fits(&self.file, |file| note.files.contains(file))
    }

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
            .and(&format!("m.num NOT IN ({})", *OVERRIDDEN), self.overriding_project())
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
            .and("m.audience = ?", self.audience)
            .and("instr(lower(m.text), lower(?))", self.containing.as_ref())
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
