//! Reading entities and relations. They are written as revisions.

use keepwell_model::{Entity, Key, MemoryId, Name, Node, ProjectId, RecordId, Relation, Time};
use rusqlite::Row;
use serde::Serialize;

use crate::Result;
use crate::macros::read_view;
use crate::revisions::read_json;

read_view! {
    /// The entities and relations.
    Graph, graph
}

/// An entity or a relation, with its id.
#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Stored<T> {
    /// Its id.
    pub id: RecordId,
    /// What its current revision says.
    #[serde(flatten)]
    pub body: T,
}

/// That the memory called `m` holds at the time `?2`.
const HOLDS: &str = "m.state = 'current' AND (m.expires IS NULL OR m.expires > ?2)";

impl Graph<'_> {
    /// The entities of a project and the global ones, or of all projects, by name.
    pub fn entities(&self, project: Option<&ProjectId>) -> Result<Vec<Stored<Entity>>> {
        let sql = self.select("entities", "ORDER BY g.key, g.project, r.counter DESC, r.id DESC");
        let mut entities = self.0.rows(&sql, [project], read_entity)?;
        entities.dedup_by(|a, b| a.body.name == b.body.name && a.body.project == b.body.project);
        Ok(entities)
    }

    /// The records of the entity with this name, the one that counts first.
    ///
    /// A project's own comes before a global one, and two machines may each have made a record.
    pub fn named(&self, name: &Name, project: Option<&ProjectId>) -> Result<Vec<Stored<Entity>>> {
        let sql = self.select(
            "entities",
            "AND g.key = ?2 ORDER BY g.project IS NOT ?1, r.counter DESC, r.id DESC",
        );
        self.0.rows(&sql, (project, name.key()), read_entity)
    }

    /// The relations of a project and the global ones, or of all projects, oldest first.
    pub fn relations(
        &self,
        project: Option<&ProjectId>,
        label: Option<&Key>,
    ) -> Result<Vec<Stored<Relation>>> {
        let sql = self.select("relations", "AND (?2 IS NULL OR g.label = ?2) ORDER BY r.num");
        self.0.rows(&sql, (project, label), read_relation)
    }

    /// Those that have an entity at either end, oldest first.
    pub fn of_entities(&self, project: Option<&ProjectId>) -> Result<Vec<Stored<Relation>>> {
        let rest = "AND g.id IN (SELECT id FROM relations WHERE source > 'entity:' AND source < 'entity;'
                           UNION SELECT id FROM relations WHERE target > 'entity:' AND target < 'entity;')
                    ORDER BY r.num";
        self.0.rows(&self.select("relations", rest), [project], read_relation)
    }

    /// Some of those whose ends both hold, the latest first; perhaps only the `automatic` or the others.
    pub fn latest(
        &self,
        project: Option<&ProjectId>,
        automatic: Option<bool>,
        offset: usize,
        limit: usize,
    ) -> Result<Vec<Stored<Relation>>> {
        let [offset, limit] = [offset, limit].map(|count| i64::try_from(count).unwrap_or(i64::MAX));
        let (memories, relations) =
            (self.1.records("", "memories"), self.1.records("", "relations"));
        let holds = |end: &str| {
            format!(
                "({end} GLOB 'entity:*' OR EXISTS (SELECT 1 FROM {memories} m WHERE m.id = {end} AND {HOLDS}))"
            )
        };
        let rest = format!(
            "AND g.id IN (
                 SELECT l.id FROM {relations} l
                 WHERE l.state = 'current' AND (?1 IS NULL OR l.project IS NULL OR l.project = ?1)
                   AND (?3 IS NULL OR ?3 = coalesce((SELECT body ->> 'automatic' FROM revisions WHERE num = l.revision), 0))
                   AND {} AND {}
                 ORDER BY l.revision DESC LIMIT ?4 OFFSET ?5)
             ORDER BY r.num DESC",
            holds("l.source"),
            holds("l.target")
        );
        let values = (project, Time::now(), automatic, limit, offset);
        self.0.rows(&self.select("relations", &rest), values, read_relation)
    }

    /// The relations that start or end at a node, oldest first.
    pub fn touching(
        &self,
        node: &Node,
        project: Option<&ProjectId>,
    ) -> Result<Vec<Stored<Relation>>> {
        let sql = self.select("relations", "AND (g.source = ?2 OR g.target = ?2) ORDER BY r.num");
        self.0.rows(&sql, (project, node.address()), read_relation)
    }

    /// The unconfirmed conflicts of a memory with others that still hold, each as (newer, older).
    pub fn conflicts(&self, id: MemoryId) -> Result<Vec<(MemoryId, MemoryId)>> {
        let sql = format!(
            "SELECT DISTINCT g.source, g.target
             FROM relations g CROSS JOIN {} m ON m.id = iif(g.source = ?1, g.target, g.source)
             WHERE (g.source = ?1 OR g.target = ?1) AND g.state = 'current' AND g.label = ?3 AND {HOLDS}
             ORDER BY m.updated DESC", self.1.records("", "memories")
        );
        self.0.rows(&sql, (id, Time::now(), Relation::contradicts()), |row| Ok(row.try_into()?))
    }

    /// The current rows of `table`, called `g`: those of the project `?1` and the global ones, or all.
    fn select(&self, table: &str, rest: &str) -> String {
        format!(
            "SELECT g.id, r.body, g.project FROM {} g JOIN checked_revisions r ON r.num = g.revision AND r.intact
         WHERE g.state = 'current' AND (?1 IS NULL OR g.project IS NULL OR g.project = ?1) {rest}",
            self.1.records("", table)
        )
    }
}

fn read_entity(row: &Row<'_>) -> Result<Stored<Entity>> {
    Ok(Stored { id: row.get(0)?, body: Entity { project: row.get(2)?, ..read_json(row, 1)? } })
}

fn read_relation(row: &Row<'_>) -> Result<Stored<Relation>> {
    Ok(Stored { id: row.get(0)?, body: Relation { project: row.get(2)?, ..read_json(row, 1)? } })
}
