//! Reading findings, and dismissing them.

use keepwell_findings::{Body, Correction, FindingKind, Keys, Repeated, Said};
use keepwell_model::{Citation, ProjectId, SessionId, Time};
use rusqlite::{Row, named_params};

use crate::macros::{read_view, row_number};
use crate::sessions::IN_PROJECT;
use crate::{Result, SessionNum};

/// How many of a project's latest corrections are compared with one another.
const MAX_CORRECTIONS: usize = 300;

row_number! {
    /// A finding's number in this store. It changes when the finding is derived again.
    FindingNum
}

read_view! {
    /// The findings that have not been dismissed.
    Findings, findings
}

/// A finding, with the session that shows it.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct StoredFinding {
    /// The hash of its words.
    pub id: String,
    /// Its turn.
    pub cite: Citation,
    /// Its session's project.
    pub project: Option<ProjectId>,
    /// The folder that its paths are relative to.
    pub cwd: Option<String>,
    /// When it came about, or else when its session last changed.
    pub at: Option<Time>,
    /// What it says.
    pub body: Body,
}

/// What choosing needs to know of a finding.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct KeyedFinding {
    /// Its number.
    pub num: FindingNum,
    /// Its session.
    pub session: SessionNum,
    /// The branch that its session was last on.
    pub branch: Option<String>,
    /// When it came about.
    pub at: Option<Time>,
    /// What it is about.
    pub keys: Keys,
    /// Its vector, if that was made by the method that was asked for.
    pub vector: Option<Vec<u8>>,
}

/// A correction that stands, with each time that it was said.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct StandingCorrection {
    /// The latest saying.
    pub finding: StoredFinding,
    /// The earlier ones, latest first.
    pub earlier: Vec<StoredFinding>,
    /// In how many sessions it was said.
    pub times: usize,
    /// Whether it reverses one of the earlier ones.
    pub reverses: bool,
}

/// Which findings are meant. The default is all of them.
#[derive(Debug, Clone, Copy, Default)]
pub struct FindingFilter<'a> {
    /// Only this project's.
    pub project: Option<&'a ProjectId>,
    /// Only those of this kind.
    pub kind: Option<FindingKind>,
    /// Only this session's.
    pub session: Option<&'a SessionId>,
    /// None of this session's, or of its subagents'.
    pub except: Option<&'a SessionId>,
    /// Only those whose id begins so.
    pub id: Option<&'a str>,
    /// Only the outcomes in which the user turned a reply down.
    pub turned_down: bool,
}

const COLUMNS: &str = "f.id, s.id, f.turn, s.project, s.cwd, coalesce(f.at, s.updated), f.body";

impl Findings<'_> {
    /// The finding with this number.
    pub fn get(&self, num: FindingNum) -> Result<Option<StoredFinding>> {
        let sql = format!(
            "SELECT {COLUMNS} FROM {} AND f.num = ? AND (SELECT intact FROM checked_findings WHERE num = f.num)",
            self.tables()
        );
        Ok(self.0.row(&sql, [num], read)?.flatten())
    }

    /// The latest findings that pass a filter, latest first.
    pub fn list(&self, filter: FindingFilter<'_>, limit: usize) -> Result<Vec<StoredFinding>> {
        let sql = format!(
            "SELECT {COLUMNS} FROM ({}) l CROSS JOIN checked_findings f ON f.num = l.num AND f.intact
             CROSS JOIN sessions s ON s.num = f.session ORDER BY l.at DESC, f.num DESC",
            self.latest(filter, limit)
        );
        Ok(self.filtered(&sql, filter, read)?.into_iter().flatten().collect())
    }

    /// The keys of the latest findings that pass a filter, with the vectors that `method` made.
    pub fn keyed(
        &self,
        filter: FindingFilter<'_>,
        method: &str,
        limit: usize,
    ) -> Result<Vec<KeyedFinding>> {
        let sql = format!(
            "SELECT l.num, l.session, l.branch, l.at, k.keys, k.vector, d.method FROM ({}) l
             CROSS JOIN finding_keys k ON k.finding = l.num CROSS JOIN derivations d ON d.session = l.session",
            self.latest(filter, limit)
        );
        self.filtered(&sql, filter, |row| {
            let is_comparable = row.get_ref(6)?.as_str().is_ok_and(|made_by| made_by == method);
            Ok(KeyedFinding {
                num: FindingNum(row.get(0)?),
                session: row.get(1)?,
                branch: row.get(2)?,
                at: row.get(3)?,
                keys: Keys::from_bytes(row.get_ref(4)?.as_blob().unwrap_or_default()),
                vector: if is_comparable { row.get(5)? } else { None },
            })
        })
    }

    /// The latest corrections that pass a filter, latest first.
    pub fn corrections(&self, filter: FindingFilter<'_>) -> Result<Vec<StoredFinding>> {
        self.list(FindingFilter { kind: Some(FindingKind::Correction), ..filter }, MAX_CORRECTIONS)
    }

    /// The corrections of a project that last or recur: the most often said first, then the latest.
    pub fn standing_corrections(&self, project: &ProjectId) -> Result<Vec<StandingCorrection>> {
        let all =
            self.corrections(FindingFilter { project: Some(project), ..Default::default() })?;
        let said: Vec<_> = all.iter().filter_map(StoredFinding::said).collect();
        let standing = |Repeated { latest, earlier, times, reverses }| StandingCorrection {
            finding: all[latest].clone(),
            earlier: Vec::from_iter(earlier.into_iter().map(|at| all[at].clone())),
            times,
            reverses,
        };
        Ok(keepwell_findings::standing(&said).into_iter().map(standing).collect())
    }

    /// Keeps a finding, and any with its words in its project, from ever being read again.
    pub fn dismiss(&self, finding: &StoredFinding) -> Result<()> {
        let values = (&finding.id, &finding.cite.session, &finding.project);
        self.0
            .execute("INSERT OR REPLACE INTO dismissed_findings VALUES (?, ?, ?)", values)
            .map(drop)
    }

    fn tables(&self) -> String {
        format!(
            "{} s CROSS JOIN findings f ON f.session = s.num WHERE NOT EXISTS (
                 SELECT 1 FROM dismissed_findings x WHERE x.id = f.id AND (x.project = s.project OR x.session = s.id))",
            self.1.sessions("")
        )
    }

    /// Selects from the index alone, so that no text is sorted.
    fn latest(&self, filter: FindingFilter<'_>, limit: usize) -> String {
        let turned_down =
            if filter.turned_down { r#"instr(f.body, '"turned_down":{')"# } else { "1" };
        // Within an `OR` it would have SQLite look at every session.
        let session = if filter.session.is_some() { "s.id = :session" } else { ":session IS NULL" };
        format!(
            "SELECT f.num, f.session, s.branch, coalesce(f.at, s.updated) AS at FROM {} AND {IN_PROJECT}
               AND (:kind IS NULL OR f.kind = :kind) AND {session}
               AND (:except IS NULL OR (s.id != :except AND s.parent IS NOT :except))
               AND (:id IS NULL OR instr(f.id, :id) = 1) AND {turned_down}
             ORDER BY 4 DESC, 1 DESC LIMIT {}",
            self.tables(),
            i64::try_from(limit).unwrap_or(i64::MAX)
        )
    }

    fn filtered<T>(
        &self,
        sql: &str,
        FindingFilter { project, kind, session, except, id, .. }: FindingFilter<'_>,
        read: impl FnMut(&Row<'_>) -> Result<T>,
    ) -> Result<Vec<T>> {
        let params = named_params! {
            ":project": project, ":kind": kind, ":session": session, ":except": except, ":id": id,
        };
        self.0.rows(sql, params, read)
    }
}

impl StoredFinding {
    /// Its correction, if it is one.
    pub fn correction(&self) -> Option<&Correction> {
        if let Body::Correction(correction) = &self.body { Some(correction) } else { None }
    }

    /// Its correction, with where and when that was said.
    pub fn said(&self) -> Option<Said<'_>> {
        Some(Said { correction: self.correction()?, session: &self.cite.session, at: self.at })
    }
}

/// A body that another version of the method wrote may not parse. It is about to be derived again.
fn read(row: &Row<'_>) -> Result<Option<StoredFinding>> {
    let (id, session, turn, project, cwd, at, body): (_, SessionId, _, _, _, _, String) =
        row.try_into()?;
    let finding = |body| StoredFinding { id, cite: session.cite(turn), project, cwd, at, body };
    Ok(serde_json::from_str(&body).ok().map(finding))
}
