//! Taking back from others a memory that was given a narrower audience.
//!
//! What was sent cannot be addressed anew. So those revisions get tombstones, on which the remote
//! and every other store drop them, and live on under new ids, which go only to the new audience.

use keepwell_model::{RecordId, Version};

use crate::purge::rewritten;
use crate::{Access, Records, Result};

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
