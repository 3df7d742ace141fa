//! Model requests, each counted once.

use std::ops::RangeInclusive;

use keepwell_model::{Billing, Request, SessionId, Time, Tokens, ToolUse};
use rusqlite::{Params, Row, params};
use xxhash_rust::xxh3::{xxh3_64_with_seed, xxh3_128};

use crate::macros::read_view;
use crate::{Result, SessionNum, SourceNum};

/// No request is this large, and sums of figures up to it cannot overflow.
const MAX_TOKENS: u64 = 1 << 40;

/// A call's id is taken to be random, and so to mark a fork's copy, from this length on.
const RANDOM_ID_BYTES: usize = 16;

/// The columns that [`read`] takes, in `usage` and in `usage_sums`, but for the time.
const USED: &str =
    "session, nullif(model, ''), input, output, cache_read, cache_write, cache_write_1h, reasoning,
    nullif(tier, ''), nullif(region, ''), web_searches, summed, reported_usd";

read_view! {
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

/// The requests that a session made in one hour, to one model and on the same terms.
#[derive(Debug, Clone)]
pub struct Summed<'a> {
    /// What they used together, as of the first of them.
    pub used: Used<'a>,
    /// How many there are.
    pub requests: u64,
    /// The hour, counted from 1970.
    pub hour: i64,
    /// No request is later.
    pub last: Option<Time>,
    /// The length of every prompt is within these bounds.
    pub prompts: RangeInclusive<u64>,
}

/// One call of a tool.
#[derive(Debug, Clone)]
pub struct Called<'a> {
    /// When.
    pub at: Option<Time>,
    /// The tool.
    pub name: &'a str,
    /// What it shares with its copies in forks, if they can be told.
    pub identity: Option<i64>,
    /// Whether its output reports a failure.
    pub failed: bool,
}

impl Usage<'_> {
    /// Calls `visit` for every request of one session, or of all.
    pub fn each_request(
        &self,
        session: Option<SessionNum>,
        visit: impl FnMut(Used<'_>),
    ) -> Result<()> {
        self.each_where(
            if session.is_some() { "session = ?" } else { "? IS NULL" },
            [session],
            visit,
        )
    }

    /// Calls `visit` for every sum. Requests without a time are in those of the hour -1.
    pub fn each_sum(&self, mut visit: impl FnMut(Summed<'_>)) -> Result<()> {
        let sql = format!(
            "SELECT {USED}, first, requests, hour, last, least_prompt, most_prompt FROM {}",
            self.1.of_sessions("usage_sums")
        );
        self.0.each(&sql, [], |row| {
            visit(Summed {
                used: read(row)?,
                requests: row.get(14)?,
                hour: row.get(15)?,
                last: row.get(16)?,
                prompts: row.get(17)?..=row.get(18)?,
            });
            Ok(())
        })
    }

    /// Calls `visit` for each of the requests that make up a session's sums for an hour.
    pub fn each_in_hour(
        &self,
        session: SessionNum,
        hour: i64,
        visit: impl FnMut(Used<'_>),
    ) -> Result<()> {
        let condition = match hour {
            0.. => "session = ?1 AND at >= ?2 * 3600000 AND at < (?2 + 1) * 3600000",
            _ => "session = ?1 AND coalesce(at, ?2) < 0",
        };
        self.each_where(condition, (session, hour), visit)
    }

    fn each_where(
        &self,
        condition: &str,
        params: impl Params,
        mut visit: impl FnMut(Used<'_>),
    ) -> Result<()> {
        let sql = format!(
            "SELECT {USED}, at FROM {} WHERE counted AND {condition}",
            self.1.of_sessions("usage")
        );
        self.0.each(&sql, params, |row| read(row).map(&mut visit))
    }

    /// Calls `visit` for every tool call in the current epoch of a session.
    pub fn each_tool_call(
        &self,
        session: SessionNum,
        mut visit: impl FnMut(Called<'_>),
    ) -> Result<()> {
        let sql = format!(
            "SELECT at, name, identity, failed FROM {} WHERE session = ? AND NOT replaced",
            self.1.of_sessions("tool_calls")
        );
        self.0.each(&sql, [session], |row| {
            visit(Called {
                at: row.get(0)?,
                name: row.get_ref(1)?.as_str().unwrap_or_default(),
                identity: row.get(2)?,
                failed: row.get(3)?,
            });
            Ok(())
        })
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
        // A key that is made from the native id needs its tag as much as the session does.
        let key = match request.key.strip_prefix(id.native()) {
            Some(rest) => format!("{}{rest}", id.origin()),
            None => format!("{}:{}", id.editor(), request.key),
        };
        let key = xxh3_128(key.as_bytes()).to_be_bytes();
        let [input, output, read, write, write_1h, reasoning] = [
            tokens.input,
            tokens.output,
            tokens.cache_read,
            tokens.cache_write,
            tokens.cache_write_1h,
            tokens.reasoning,
        ]
        .map(|count| count.min(MAX_TOKENS));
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

/// What a call with this digest of its input shares with its copies, and with no other call.
pub(crate) fn identity(call: &ToolUse, digest: i64) -> Option<i64> {
    let id = call.call_id.as_ref().filter(|id| id.len() >= RANDOM_ID_BYTES)?;
    Some(xxh3_64_with_seed(id.as_bytes(), digest.cast_unsigned()).cast_signed())
}

fn read<'a>(row: &'a Row<'_>) -> Result<Used<'a>> {
    Ok(Used {
        session: row.get(0)?,
        model: row.get_ref(1)?.as_str().ok(),
        tokens: Tokens {
            input: row.get(2)?,
            output: row.get(3)?,
            cache_read: row.get(4)?,
            cache_write: row.get(5)?,
            cache_write_1h: row.get(6)?,
            reasoning: row.get(7)?,
        },
        billing: Billing {
            tier: row.get(8)?,
            region: row.get(9)?,
            web_searches: row.get::<_, u64>(10)?.try_into().unwrap_or(u32::MAX),
            summed: row.get(11)?,
        },
        reported_usd: row.get(12)?,
        at: row.get(13)?,
    })
}
