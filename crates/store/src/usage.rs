//! Model requests, each counted once.

use keepwell_model::{Billing, HostId, Request, SessionId, Time, Tokens};
use rusqlite::params;
use xxhash_rust::xxh3::xxh3_128;

use crate::{Result, SessionNum, SourceNum, view};

/// No request is this large, and sums of figures up to it cannot overflow.
const MOST_TOKENS: u64 = 1 << 40;

view! {
    /// The model requests.
    Usage, usage
}

/// One request that counts.
#[derive(Debug, Clone)]
pub struct Used<'a> {
    /// The session that made it.
    pub session: SessionNum,
    /// When.
    pub at: Option<Time>,
    /// The model, as the editor names it.
    pub model: Option<&'a str>,
    /// What it used.
    pub tokens: Tokens,
    /// What else bears on its price.
    pub billing: Billing,
    /// The editor's own estimate in dollars.
    pub reported_usd: Option<f64>,
}

/// One call of a tool.
#[derive(Debug, Clone)]
pub struct Called<'a> {
    /// The session that holds it.
    pub session: SessionNum,
    /// When.
    pub at: Option<Time>,
    /// The tool.
    pub name: &'a str,
    /// The editor's id of the call.
    pub call_id: Option<&'a str>,
    /// A digest of its input.
    pub digest: i64,
    /// Whether its output reports a failure.
    pub failed: bool,
}

impl Usage<'_> {
    /// Calls `visit` for every request of one session, or of all.
    pub fn each_request(
        &self,
        session: Option<SessionNum>,
        mut visit: impl FnMut(Used<'_>),
    ) -> Result<()> {
        let sql = format!(
            "SELECT session, at, model, input, output, cache_read, cache_write, cache_write_1h, reasoning,
                    tier, region, web_searches, summed, reported_usd
             FROM usage WHERE counted AND {}",
            if session.is_some() { "session = ?" } else { "? IS NULL" }
        );
        self.0.each(&sql, [session], |row| {
            visit(Used {
                session: row.get(0)?,
                at: row.get(1)?,
                model: row.get_ref(2)?.as_str().ok(),
                tokens: Tokens {
                    input: row.get(3)?,
                    output: row.get(4)?,
                    cache_read: row.get(5)?,
                    cache_write: row.get(6)?,
                    cache_write_1h: row.get(7)?,
                    reasoning: row.get(8)?,
                },
                billing: Billing {
                    tier: row.get(9)?,
                    region: row.get(10)?,
                    web_searches: row.get(11)?,
                    summed: row.get(12)?,
                },
                reported_usd: row.get(13)?,
            });
            Ok(())
        })
    }

    /// Calls `visit` for every tool call of a current epoch.
    pub fn each_tool_call(&self, mut visit: impl FnMut(Called<'_>)) -> Result<()> {
        let sql = "
            SELECT c.session, m.at, c.name, c.call_id, m.digest, coalesce(result.failed, 0)
            FROM tool_calls c JOIN messages m USING (session, turn)
            LEFT JOIN messages result ON result.session = c.session AND result.turn = c.result_turn
            WHERE m.replaced_in IS NULL";
        self.0.each(sql, [], |row| {
            visit(Called {
                session: row.get(0)?,
                at: row.get(1)?,
                name: row.get_ref(2)?.as_str().unwrap_or_default(),
                call_id: row.get_ref(3)?.as_str().ok(),
                digest: row.get(4)?,
                failed: row.get(5)?,
            });
            Ok(())
        })
    }

    /// The name of an installation, if it has one.
    pub fn host_name(&self, host: HostId) -> Result<Option<String>> {
        Ok(self.0.value::<Option<String>>("SELECT name FROM hosts WHERE id = ?", [host])?.flatten())
    }

    /// Records one sighting of a request, by the rules on [`Request`].
    pub(crate) fn record(
        &self,
        id: &SessionId,
        session: SessionNum,
        source: SourceNum,
        request: &Request,
    ) -> Result<()> {
        let Request { tokens, billing, .. } = request;
        let key = xxh3_128(format!("{}:{}", id.editor(), request.key).as_bytes()).to_be_bytes();
        let [input, output, read, write, write_1h, reasoning] = [
            tokens.input,
            tokens.output,
            tokens.cache_read,
            tokens.cache_write,
            tokens.cache_write_1h,
            tokens.reasoning,
        ]
        .map(|count| count.min(MOST_TOKENS));
        let seen: Option<(i64, u64)> = self.0.row(
            "SELECT claim, input + output + cache_read + cache_write FROM usage WHERE id = ?",
            [key],
            |row| Ok(row.try_into()?),
        )?;
        if seen.is_none_or(|(_, total)| total < input + output + read + write) {
            self.0.execute(
                "INSERT INTO usage (id, session, source, host, claim, at, model, input, output, cache_read, cache_write,
                                    cache_write_1h, reasoning, tier, region, web_searches, summed, reported_usd)
                 VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17, ?18)
                 ON CONFLICT (id) DO UPDATE SET
                     model = coalesce(?7, model), input = ?8, output = ?9, cache_read = ?10, cache_write = ?11,
                     cache_write_1h = ?12, reasoning = ?13, tier = ?14, region = ?15, web_searches = ?16,
                     summed = ?17, reported_usd = ?18",
                params![
                    key, session, source, self.0.host_num, request.claim, request.at, request.model, input, output, read,
                    write, write_1h, reasoning, billing.tier, billing.region, billing.web_searches, billing.summed,
                    request.reported_usd,
                ],
            )?;
        }
        if seen.is_some_and(|(claim, _)| request.claim < claim) {
            self.0.execute(
                "UPDATE usage SET session = ?, source = ?, claim = ?, at = ? WHERE id = ?",
                params![session, source, request.claim, request.at, key],
            )?;
        }
        Ok(())
    }

    /// Stops counting what another tool reported of a session, now that the editor's own is known.
    pub(crate) fn discount_imported(&self, session: SessionNum) -> Result<()> {
        self.0.execute(
            "UPDATE usage SET counted = 0
             WHERE session = ?1 AND source IN (SELECT num FROM sources WHERE session = ?1 AND fidelity = 'imported')",
            [session],
        )?;
        Ok(())
    }
}
