//! The secrets that each family of sessions has shown, so that they go wherever it repeats them.
//!
//! A family is a session with its subagents. Admission cuts those that are known already. One that
//! becomes known later leaves its family *unswept* until all that is stored of it has been searched.

use keepwell_model::{SeenSecrets, SessionId};

use crate::macros::view;
use crate::{Result, SourceNum};

/// Whether the session `s` is of the family whose head is `head`.
const IN_FAMILY: &str = "(s.id = head OR s.parent = head)";

view! {
    /// The hashes of those secrets.
    Repeats, repeats
}

impl Repeats<'_> {
    /// Those of a session's family. Only a damaged row fails to give its own.
    pub(crate) fn of_family(&self, session: &SessionId) -> Result<SeenSecrets> {
        let sql = format!(
            "SELECT h.hashes FROM (SELECT coalesce(parent, id) AS head FROM sessions WHERE id = ?)
             CROSS JOIN sessions s ON {IN_FAMILY} CROSS JOIN sources k ON k.session = s.num
             CROSS JOIN seen_secrets h ON h.source = k.num ORDER BY k.num"
        );
        let rows = self.0.rows(&sql, [session], |row| Ok(row.get::<_, String>(0).ok()))?;
        Ok(rows
            .iter()
            .flatten()
            .flat_map(|hashes| serde_json::from_str::<SeenSecrets>(hashes))
            .collect())
    }

    /// Keeps those that are known at a source's end.
    pub(crate) fn keep(&self, source: SourceNum, seen: &SeenSecrets) -> Result<()> {
        if !seen.is_empty() {
            let sql = "INSERT INTO seen_secrets (source, hashes) VALUES (?1, ?2)
                       ON CONFLICT DO UPDATE SET hashes = ?2, swept = 0 WHERE hashes != ?2";
            self.0.execute(sql, (source, serde_json::json!(seen).to_string()))?;
        }
        Ok(())
    }

    /// The sessions of the families that are unswept.
    pub fn unswept(&self) -> Result<Vec<SessionId>> {
        self.unswept_among("seen_secrets")
    }

    /// The same, less the families whose sweep was cut short. It does not look at every family.
    pub fn with_news(&self) -> Result<Vec<SessionId>> {
        self.unswept_among("(SELECT source FROM seen_secrets WHERE NOT swept)")
    }

    fn unswept_among(&self, seen: &str) -> Result<Vec<SessionId>> {
        let sql = format!(
            "WITH heads AS MATERIALIZED (
                 SELECT DISTINCT coalesce(s.parent, s.id) AS head FROM {seen} h
                 CROSS JOIN sources k ON k.num = h.source CROSS JOIN sessions s ON s.num = k.session)
             SELECT s.id FROM heads CROSS JOIN sessions s ON {IN_FAMILY} WHERE EXISTS (
                 SELECT 1 FROM sessions s CROSS JOIN sources k ON k.session = s.num
                 LEFT JOIN seen_secrets h ON h.source = k.num WHERE {IN_FAMILY} AND h.swept IS NOT 1)"
        );
        self.0.column(&sql, [])
    }

    /// Whether a source has been searched for just these.
    pub(crate) fn is_swept(&self, source: SourceNum, seen: &SeenSecrets) -> Result<bool> {
        let sql = "SELECT 1 FROM seen_secrets WHERE source = ? AND hashes = ? AND swept";
        Ok(self.0.value::<bool>(sql, (source, serde_json::json!(seen).to_string()))?.is_some())
    }

    /// Notes that it has.
    pub(crate) fn note_swept(&self, source: SourceNum, seen: &SeenSecrets) -> Result<()> {
        let sql = "INSERT OR REPLACE INTO seen_secrets (source, hashes, swept)
                   SELECT num, ?2, 1 FROM sources WHERE num = ?1";
        self.0.execute(sql, (source, serde_json::json!(seen).to_string())).map(drop)
    }
}
