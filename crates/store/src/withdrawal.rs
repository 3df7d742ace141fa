//! Taking back from others a memory that was given a narrower audience, and giving up what they
//! take back.
//!
//! What was sent cannot be addressed anew. So such revisions get tombstones, on which the remote
//! and every other store drop them, and live on under new ids, which go only to the new audience.

use std::collections::BTreeSet;

use keepwell_model::{RecordId, RevisionId, Version};

use crate::purge::rewritten;
use crate::{Access, Erasure, Records, Result, Store};

/// The key in `meta` of text that changes whenever a teammate takes something back.
pub(crate) const WITHDRAWN: &str = "withdrawn";

impl Records<'_> {
    /// Does so for each memory whose audience has narrowed since the last time.
    pub fn withdraw_narrowed(&self) -> Result<()> {
        for record in self.0.column::<RecordId>("SELECT record FROM withdrawals", [])? {
            self.0.write(|| {
                let history = self.0.revisions(Access::ALL).history(record)?;
                let audience = Version::current(&history).map(|current| current.body.audience());
                let sql =
                    "SELECT subject FROM ledger WHERE source = 'revisions' AND mine AND record = ?";
                let sent: Vec<String> = self.0.column(sql, [record])?;
                let (erased, written) = rewritten(history, |version| {
                    let is_wider = Some(version.body.audience()) < audience;
                    let was_sent = sent.contains(&version.revision.id.to_string());
                    (is_wider && was_sent).then(|| version.body.clone())
                });
                self.take_in(written)?;
                self.erase(erased)?;
                self.0.execute("DELETE FROM withdrawals WHERE record = ?", [record])
            })?;
        }
        Ok(())
    }
}

impl Erasure<'_> {
    /// Notes that rows of a teammate's went. They leave no tombstone, since they may come again.
    pub(crate) fn note_withdrawal(&self) -> Result<()> {
        self.0.set_meta(WITHDRAWN, &RevisionId::random())?;
        self.0.renew_generation()
    }

    /// Drops from a copy of `live` what teammates have taken back since, and nothing of the user's.
    ///
    /// All their sessions go, since one that `live` still has may have lost turns or words. If the
    /// copy is restored, its next sync brings what is still shared.
    pub fn follow_withdrawals(&self, live: &Store) -> Result<()> {
        let Some(mark) = live.meta::<String>(WITHDRAWN)? else { return Ok(()) };
        if self.0.meta::<String>(WITHDRAWN)?.as_ref() == Some(&mark) {
            return Ok(());
        }
        let theirs = "SELECT id FROM revisions WHERE teammate";
        let kept = BTreeSet::from_iter(live.column::<String>(theirs, [])?);
        self.0.write(|| {
            let held = BTreeSet::from_iter(self.0.column::<String>(theirs, [])?);
            for id in held.difference(&kept) {
                let sql = "DELETE FROM revisions WHERE id = ? RETURNING record";
                for record in self.0.column::<RecordId>(sql, [id])? {
                    self.0.current().refresh(record)?;
                }
                let sql =
                    "DELETE FROM ledger WHERE subject = ? AND source = 'revisions' AND NOT mine";
                self.0.execute(sql, [id])?;
            }
            self.0.execute("DELETE FROM sessions WHERE teammate IS NOT NULL", [])?;
            self.0.execute("DELETE FROM ledger WHERE source = 'sessions' AND NOT mine", [])?;
            self.0.set_meta(WITHDRAWN, &mark)?;
            self.0.renew_generation()
        })
    }
}
