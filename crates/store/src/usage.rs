//! Model requests, each counted once.

use std::ops::RangeInclusive;

use keepwell_model::{Billing, PlanLimit, Request, SessionId, Time, Tokens, ToolUse};
use rusqlite::{Params, Row, params};
use xxhash_rust::xxh3::{xxh3_64_with_seed, xxh3_128};

use crate::macros::read_view;
use crate::revisions::read_json;
use crate::{Result, SessionNum, SourceNum};

/// No request is this large, and sums of figures up to it cannot overflow.
const MAX_TOKENS: u64 = 1 << 40;

/// A call's id is taken to be random, and so to mark a fork's copy, from this length on.
const RANDOM_ID_BYTES: usize = 16;

/// The columns that [`read`] takes, in `usage` and in `usage_sums`, but for the time and turn.
const USED: &str =
    "session, nullif(model, ''), input, output, cache_read, cache_write, cache_write_1h, reasoning,
    nullif(tier, ''), nullif(region, ''), web_searches, summed, reported_usd, nullif(branch, '')";

/// What a request is stored under: a hash of the editor and its key.
pub(crate) type RequestId = [u8; 16];

read_view! {
    /// The model requests.
    Usage, usage
}

/// One request that counts.
#[derive(Debug, Clone, Default)]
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
    /// The branch that it was made on.
    pub branch: Option<&'a str>,
    /// The turn that it wrote, where its source shows that.
    pub turn: Option<u32>,
}

/// Where a request was read.
#[derive(Clone, Copy)]
pub(crate) struct Sighting<'a> {
    pub(crate) session: SessionNum,
    pub(crate) source: SourceNum,
    pub(crate) turn: Option<u32>,
    pub(crate) branch: Option<&'a str>,
    /// Whether the session has more than one epoch, so that an earlier sighting's turn may be gone.
    pub(crate) rewritten: bool,
}

/// The requests that a session made in one hour, to one model, on one branch and on the same terms.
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

/// One session's calls of one tool.
#[derive(Debug, Clone)]
pub struct ToolSum {
    /// The tool.
    pub name: String,
    /// How many there are.
    pub calls: u64,
    /// How many of them failed.
    pub failed: u64,
    /// When the first was made, unless any has no time.
    pub first: Option<Time>,
    /// When the last was.
    pub last: Option<Time>,
    /// The [`identity`](Called::identity) of each that has one.
    pub identities: Vec<i64>,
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

    /// Calls `visit` for every sum of one session, or of all. Requests without a time are in those
    /// of the hour -1.
    pub fn each_sum(
        &self,
        session: Option<SessionNum>,
        mut visit: impl FnMut(Summed<'_>),
    ) -> Result<()> {
        let sql = format!(
            "SELECT {USED}, first, NULL, requests, hour, last, least_prompt, most_prompt FROM {} WHERE {}",
            self.1.of_sessions("usage_sums"),
            if session.is_some() { "session = ?" } else { "? IS NULL" },
        );
        self.0.each(&sql, [session], |row| {
            visit(Summed {
                used: read(row)?,
                requests: row.get(16)?,
                hour: row.get(17)?,
                last: row.get(18)?,
                prompts: row.get(19)?..=row.get(20)?,
            });
            Ok(())
        })
    }

    /// Calls `visit` with an editor and the times of the first and the last request of a sum, for
    /// every sum of the user's own. A request without a time has that of its session.
    pub fn each_span(&self, mut visit: impl FnMut(&str, Time, Time)) -> Result<()> {
        let sql = format!(
            "SELECT s.editor, coalesce(u.first, s.updated), coalesce(u.last, s.updated)
             FROM usage_sums u CROSS JOIN {} s ON s.num = u.session WHERE s.teammate IS NULL",
            self.1.sessions("")
        );
        self.0.each(&sql, [], |row| {
            if let (Some(first), Some(last)) = (row.get(1)?, row.get(2)?) {
                visit(row.get_ref(0)?.as_str().unwrap_or_default(), first, last);
            }
            Ok(())
        })
    }

    /// Calls `visit` with an editor and what it recorded of the user's plan, for each request from
    /// `since` on that has such a record.
    pub fn each_limits(
        &self,
        since: Option<Time>,
        mut visit: impl FnMut(&str, Vec<PlanLimit>),
    ) -> Result<()> {
        let sql = format!(
            "SELECT s.editor, u.limits FROM usage u CROSS JOIN {} s ON s.num = u.session
             WHERE u.limits IS NOT NULL AND u.at >= coalesce(?, 0) AND s.teammate IS NULL",
            self.1.sessions("")
        );
        self.0.each(&sql, [since], |row| {
            visit(row.get_ref(0)?.as_str().unwrap_or_default(), read_json(row, 1)?);
            Ok(())
        })
    }

    /// Whether a session has recorded any limits of the plan.
    pub fn has_limits(&self, session: SessionNum) -> Result<bool> {
        let table = self.1.of_sessions("usage");
        let sql = format!("SELECT 1 FROM {table} WHERE session = ? AND limits IS NOT NULL");
        Ok(self.0.value::<bool>(&sql, [session])?.is_some())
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
            "SELECT {USED}, at, turn FROM {} WHERE counted AND {condition}",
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

    /// The same calls, added up by tool. There may be calls and no sums.
    pub fn tool_sums(&self, session: SessionNum) -> Result<Vec<ToolSum>> {
        let sql = format!(
            "SELECT name, calls, failed, first, last, identities FROM {} WHERE session = ?",
            self.1.of_sessions("tool_sums")
        );
        self.0.rows(&sql, [session], |row| {
            let (identities, _) = row.get_ref(5)?.as_blob().unwrap_or_default().as_chunks::<8>();
            Ok(ToolSum {
                name: row.get(0)?,
                calls: row.get(1)?,
                failed: row.get(2)?,
                first: row.get(3)?,
                last: row.get(4)?,
                identities: identities.iter().copied().map(i64::from_be_bytes).collect(),
            })
        })
    }

    /// Adds up a session's tool calls, if they have changed.
    pub(crate) fn sum_tool_calls(&self, session: SessionNum) -> Result<()> {
        if self.0.value::<bool>("SELECT 1 FROM tool_sums WHERE session = ?", [session])?.is_none() {
            let sum = "INSERT INTO tool_sums SELECT * FROM summed_tool_calls WHERE session = ?";
            self.0.execute(sum, [session])?;
        }
        Ok(())
    }

    /// Records one sighting of a request, by the rules on [`Request`].
    pub(crate) fn record(
        &self,
        id: &SessionId,
        request: &Request,
        Sighting { session, source, turn, branch, rewritten }: Sighting<'_>,
    ) -> Result<()> {
        let (Request { tokens, billing, .. }, key) = (request, request_id(id, request));
        let [input, output, read, write, write_1h, reasoning] = [
            tokens.input,
            tokens.output,
            tokens.cache_read,
            tokens.cache_write,
            tokens.cache_write_1h,
            tokens.reasoning,
        ]
        .map(|count| count.min(MAX_TOKENS));
        let seen: Option<(i64, u64, bool)> = self.0.row(
            "SELECT claim, input + output + cache_read + cache_write, turn IS NULL FROM usage WHERE id = ?",
            [key],
            |row| Ok(row.try_into()?),
        )?;
        if seen.is_none_or(|(_, total, _)| total < input + output + read + write) {
            self.0.execute(
                "INSERT INTO usage (id, session, source, host, claim, at, model, input, output, cache_read, cache_write,
                                    cache_write_1h, reasoning, tier, region, web_searches, summed, reported_usd, turn, branch)
                 VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17, ?18, ?19, ?20)
                 ON CONFLICT (id) DO UPDATE SET
                     model = coalesce(?7, model), input = ?8, output = ?9, cache_read = ?10, cache_write = ?11,
                     cache_write_1h = ?12, reasoning = ?13, tier = ?14, region = ?15, web_searches = ?16,
                     summed = ?17, reported_usd = ?18",
                params![
                    key, session, source, self.0.host_num, request.claim, request.at, request.model, input, output, read,
                    write, write_1h, reasoning, billing.tier, billing.region, billing.web_searches, billing.summed,
                    request.reported_usd, turn, branch,
                ],
            )?;
        }
        match seen {
            Some((claim, ..)) if request.claim < claim => self.0.execute(
                "UPDATE usage SET session = ?, source = ?, claim = ?, at = ?, turn = ?, branch = ? WHERE id = ?",
                params![session, source, request.claim, request.at, turn, branch, key],
            )?,
            // It stays with the first turn that it was seen with, for as long as its source has that.
            Some((.., unplaced)) if turn.is_some() && (unplaced || rewritten) => self.0.execute(
                "UPDATE usage SET turn = ?1 WHERE id = ?2 AND session = ?3 AND NOT EXISTS (
                     SELECT 1 FROM messages m WHERE m.session = ?3 AND m.turn = usage.turn
                       AND (m.replaced_in IS NULL OR m.retired = 'rewound'))",
                params![turn, key, session],
            )?,
            _ => 0,
        };
        if let Some(limits) = limits_json(&request.limits) {
            self.0.execute("UPDATE usage SET limits = ? WHERE id = ?", params![limits, key])?;
        }
        Ok(())
    }

    /// Makes the requests of one of a session's sources those of another, but for the `kept` ones.
    pub(crate) fn hand_over(
        &self,
        (session, id): (SessionNum, &SessionId),
        from: SourceNum,
        to: SourceNum,
        kept: &[Request],
    ) -> Result<()> {
        const MOVE: &str = "UPDATE usage SET source = ?1 WHERE session = ?2 AND source = ?3";
        self.0.execute(MOVE, (to, session, from))?;
        let move_back = format!("{MOVE} AND id = ?4");
        kept.iter().try_for_each(|it| {
            self.0.execute(&move_back, (from, session, to, request_id(id, it))).map(drop)
        })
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

/// What a request of the session `id` is stored under.
pub(crate) fn request_id(id: &SessionId, request: &Request) -> RequestId {
    // A key that is made from the native id needs its tag as much as the session does.
    let key = match request.key.strip_prefix(id.native()) {
        Some(rest) => format!("{}{rest}", id.origin()),
        None => format!("{}:{}", id.editor(), request.key),
    };
    xxh3_128(key.as_bytes()).to_be_bytes()
}

/// The column `limits`.
pub(crate) fn limits_json(limits: &[PlanLimit]) -> Option<String> {
    (!limits.is_empty()).then(|| serde_json::json!(limits).to_string())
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
        branch: row.get_ref(13)?.as_str().ok(),
        at: row.get(14)?,
        turn: row.get(15)?,
    })
}
