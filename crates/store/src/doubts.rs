//! The few memories that review has to look at. Each query has an index of just those.

use keepwell_model::{Key, MemoryId, ProjectId, Time};

use crate::Result;
use crate::macros::read_view;

read_view! {
    /// The memories that are in doubt, in a project and everywhere, or in all projects.
    Doubts, doubts
}

/// That the memory called `m` holds in the project `?1`, if that is given, at the time `?2`.
fn holds(m: &str) -> String {
    format!(
        "{m}.state = 'current' AND ({m}.expires IS NULL OR {m}.expires > ?2)
         AND (?1 IS NULL OR {m}.project IS NULL OR {m}.project = ?1)"
    )
}

impl Doubts<'_> {
    /// The conflicts and likely duplicates, the latest first, each as (label, newer, older).
    pub fn rivals(&self, project: Option<&ProjectId>) -> Result<Vec<(Key, MemoryId, MemoryId)>> {
        let (memories, newer, older) = (self.table(), holds("n"), holds("o"));
        let sql = format!(
            "SELECT g.label, n.id, o.id FROM relations g INDEXED BY relations_flagged
             CROSS JOIN {memories} n ON n.id = g.source CROSS JOIN {memories} o ON o.id = g.target
             WHERE g.state = 'current' AND g.label IN ('contradicts', 'duplicates')
               AND (?1 IS NULL OR g.project IS NULL OR g.project = ?1)
               AND {newer} AND {older} AND n.kind != 'task' AND o.kind != 'task'
             ORDER BY g.revision DESC"
        );
        self.0.rows(&sql, (project, Time::now()), |row| Ok(row.try_into()?))
    }

    /// Those that were changed in two places at once, and the decisions to look at again.
    pub fn unsettled(&self, project: Option<&ProjectId>) -> Result<Vec<MemoryId>> {
        let sql = format!(
            "SELECT m.id FROM (
                 SELECT id FROM memories INDEXED BY memories_concurrent WHERE concurrent
                 UNION SELECT replaced_by FROM memories INDEXED BY memories_shadowed WHERE shadowed
                 UNION SELECT id FROM memories INDEXED BY memories_to_revisit WHERE status = 'revisit'
             ) u CROSS JOIN {} m ON m.id = u.id WHERE {}",
            self.table(),
            holds("m")
        );
        self.0.column(&sql, (project, Time::now()))
    }

    /// The latest of those that may be about files, each with the number of its last change.
    pub fn with_files(
        &self,
        project: Option<&ProjectId>,
        before_change: Option<u64>,
        limit: usize,
    ) -> Result<Vec<(MemoryId, u64)>> {
        let sql = format!(
            "SELECT m.id, w.change FROM memories w INDEXED BY memories_with_files
             CROSS JOIN {} m ON m.num = w.num
             WHERE w.state = 'current' AND (w.files != '[]' OR (w.origin = 'imported' AND instr(w.text, '/')))
               AND w.change < ?3 AND w.project = coalesce(?1, w.project) AND {} AND m.kind != 'task'
             ORDER BY w.change DESC LIMIT ?4",
            self.table(),
            holds("m")
        );
        let before = before_change.map_or(i64::MAX, u64::cast_signed);
        self.0.rows(&sql, (project, Time::now(), before, limit), |row| Ok(row.try_into()?))
    }

    /// The latest of those that were stale when last looked at, and have not changed since.
    pub fn noted_stale(&self, project: Option<&ProjectId>, limit: usize) -> Result<Vec<MemoryId>> {
        let sql = format!(
            "SELECT m.id FROM stale_revisions s CROSS JOIN revisions r ON r.num = s.revision
             CROSS JOIN {} m ON m.id = r.record
             WHERE m.revision = s.revision AND {} ORDER BY s.revision DESC LIMIT ?3",
            self.table(),
            holds("m")
        );
        self.0.column(&sql, (project, Time::now(), limit))
    }

    /// Notes whether a memory was found to be stale.
    pub fn note_stale(&self, id: MemoryId, is_stale: bool) -> Result<()> {
        let sql = "DELETE FROM stale_revisions WHERE revision IN (SELECT num FROM revisions WHERE record = ?)";
        self.0.execute(sql, [id])?;
        if is_stale {
            let sql =
                "INSERT INTO stale_revisions (revision) SELECT revision FROM memories WHERE id = ?";
            self.0.execute(sql, [id])?;
        }
        Ok(())
    }

    fn table(&self) -> String {
        self.1.records("", "memories")
    }
}
