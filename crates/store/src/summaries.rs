//! Finding the memories that weigh most, without a look at all of them.
//!
//! Among memories of one *class*, which are alike in all that decides their weight but their age,
//! the newest weigh most. So it is enough to read the newest of each class.

use std::cmp::Reverse;

use keepwell_model::{Importance, Memory, Origin, ProjectId, Standing, Time};
use rusqlite::Row;

use crate::{Memories, MemoryFilter, MemoryNum, Result};

/// A memory's class, as the index `memories_by_class` spells it.
const CLASS: &str =
    "kind || pinned || origin || importance || '+' || min(repeats, 3) || coalesce(status, '')";

/// The little that it takes to choose among memories.
#[derive(Debug, Clone)]
pub struct MemorySummary {
    /// Its number.
    pub num: MemoryNum,
    /// What decides its weight.
    pub standing: Standing,
    /// Whose words it is.
    pub origin: Origin,
    /// The part of the project that it concerns.
    pub subsystem: Option<String>,
    /// Whether it is a task that is done, or a decision that was superseded.
    pub is_closed: bool,
    /// Whether older memories of its class were left unread.
    pub has_more: bool,
}

impl Memories<'_> {
    /// A summary of the current memories that apply in a project, heaviest and then newest first.
    /// The `most` heaviest of each class are among them.
    pub fn summaries(&self, filter: &MemoryFilter, most: usize) -> Result<Vec<MemorySummary>> {
        let (resolved, mut summaries) = (self.resolve(filter)?, Vec::new());
        let projects = filter.project.iter().chain(&filter.outer).map(Some).chain([None]);
        for project in projects {
            for class in self.classes(project)? {
                let condition = resolved.rest.condition();
                let condition = condition
                    .and("m.project IS ?", Some(project))
                    .and(&format!("{CLASS} = ?"), Some(class));
                let sql = format!(
                    "SELECT num, kind, pinned, importance, repeats, updated, origin, subsystem,
                            status IS 'done' OR status IS 'superseded'
                     FROM {} m WHERE {} ORDER BY updated DESC LIMIT {}",
                    self.table(),
                    condition.sql,
                    most.saturating_add(1).min(i32::MAX as usize)
                );
                let mut newest = self.0.rows(&sql, condition.params(), read)?;
                let has_more = newest.len() > most;
                newest.retain(|it| !resolved.overridden.contains(&it.num));
                summaries.extend(newest.into_iter().map(|it| MemorySummary { has_more, ..it }));
            }
        }
        // A weight is never negative, so its bits sort as it does.
        let now = Time::now();
        summaries.sort_by_cached_key(|it| {
            Reverse((it.standing.weight(now).to_bits(), it.standing.updated, it.num))
        });
        Ok(summaries)
    }

    /// The whole of a memory whose summary was read in the same transaction, unless it is damaged.
    pub fn of_summary(&self, summary: &MemorySummary) -> Result<Option<Memory>> {
        self.whole(summary.num)
    }

    /// The classes that a project's current memories are of, or the global ones.
    fn classes(&self, project: Option<&ProjectId>) -> Result<Vec<String>> {
        let sql = format!(
            "WITH RECURSIVE classes (name) AS (
                 SELECT '' UNION ALL
                 SELECT (SELECT {CLASS} FROM memories INDEXED BY memories_by_class
                         WHERE project IS ? AND state = 'current' AND {CLASS} > name ORDER BY {CLASS} LIMIT 1)
                 FROM classes WHERE name IS NOT NULL)
             SELECT name FROM classes WHERE name != ''"
        );
        self.0.column(&sql, [project])
    }
}

fn read(row: &Row<'_>) -> Result<MemorySummary> {
    let (num, kind, pinned, points, repeats, updated, origin, subsystem, is_closed) =
        row.try_into()?;
    let importance = Importance::nearest(<u8>::into(points));
    let standing = Standing { kind, pinned, importance, repeats, updated };
    Ok(MemorySummary { num, standing, origin, subsystem, is_closed, has_more: false })
}
