//! Whole sessions on their way to other stores, with their turns' numbers and epochs.

use keepwell_model::{
    Billing, Fidelity, HostId, Message, ProjectId, Request, SessionId, Time, Tokens,
};
use rusqlite::Row;

use crate::checksums::{checked, intact};
use crate::macros::read_view;
use crate::messages::checked_message;
use crate::revisions::read_json;
use crate::{Error, Frontier, Result, SessionNum, SourceNum, StoredSource};

read_view! {
    /// The sessions, for sync.
    Copies, copies
}

/// All that the archive says of a session as a whole.
#[derive(Debug, Clone)]
#[expect(missing_docs, reason = "the fields are those of `Session`")]
pub struct Heading {
    pub id: SessionId,
    pub host: HostId,
    pub project: Option<ProjectId>,
    pub fidelity: Fidelity,
    pub epoch: u32,
    pub turns: u32,
    pub started: Option<Time>,
    pub updated: Option<Time>,
    pub parent: Option<SessionId>,
    pub forked_from: Option<SessionId>,
    pub agent: Option<String>,
    pub branch: Option<String>,
    pub branches: Vec<String>,
    pub cwd: Option<String>,
    pub title: Option<String>,
    pub opening: Option<String>,
    pub teammate: Option<String>,
}

/// A turn, with its place among the epochs.
#[derive(Debug, Clone)]
pub struct PlacedTurn {
    /// Its number.
    pub turn: u32,
    /// Its strand.
    pub strand: String,
    /// The first epoch that has it.
    pub epoch: u32,
    /// The first that no longer does.
    pub replaced_in: Option<u32>,
    /// What it says.
    pub message: Message,
}

/// A call of a tool.
#[derive(Debug, Clone)]
pub struct Call {
    /// The turn of its input.
    pub turn: u32,
    /// The tool.
    pub name: String,
    /// The editor's id of the call.
    pub call_id: Option<String>,
    /// The turn of its output.
    pub result_turn: Option<u32>,
    /// When it was made.
    pub at: Option<Time>,
    /// Whether its output reports a failure.
    pub failed: bool,
}

/// A model request. Its key is the hash that it is stored under, in hexadecimal.
#[derive(Debug, Clone)]
pub struct Charge {
    /// The request.
    pub request: Request,
    /// The source that it was read from.
    pub source: SourceNum,
    /// Whether it counts.
    pub counted: bool,
}

/// The body of a session, as it came from elsewhere.
#[derive(Debug, Clone, Default)]
pub struct Contents {
    /// Its turns, in order.
    pub turns: Vec<PlacedTurn>,
    /// Its calls of tools.
    pub calls: Vec<Call>,
    /// Its requests.
    pub charges: Vec<Charge>,
    /// Its sources in order, each with its frames, unless some did not come whole.
    pub sources: Option<Vec<(StoredSource, Vec<Vec<u8>>)>>,
}

impl Copies<'_> {
    /// A session's heading, and a number that rises whenever anything of the session changes.
    pub fn heading(&self, session: SessionNum) -> Result<Option<(Heading, i64)>> {
        let sql = format!("
            SELECT s.id, h.id, project, fidelity, epoch, last_turn, started, updated, parent, forked_from, agent, branch,
                   (SELECT json_group_array(name) FROM branches WHERE session = s.num), cwd, title, opening,
                   s.teammate, version
            FROM {} s JOIN hosts h ON h.num = s.host WHERE s.num = ?", intact(&self.1.sessions(""), "sessions"));
        self.0.row(&sql, [session], |row| {
            let heading = Heading {
                id: row.get(0)?,
                host: row.get(1)?,
                project: row.get(2)?,
                fidelity: row.get(3)?,
                epoch: row.get(4)?,
                turns: row.get(5)?,
                started: row.get(6)?,
                updated: row.get(7)?,
                parent: row.get(8)?,
                forked_from: row.get(9)?,
                agent: row.get(10)?,
                branch: row.get(11)?,
                branches: read_json(row, 12)?,
                cwd: row.get(13)?,
                title: row.get(14)?,
                opening: row.get(15)?,
                teammate: row.get(16)?,
            };
            Ok((heading, row.get(17)?))
        })
    }

    /// Calls `visit` for the turns of every epoch that lie beyond a frontier, in order.
    pub fn each_turn<E: From<Error>>(
        &self,
        session: SessionNum,
        after: Frontier,
        mut visit: impl FnMut(PlacedTurn) -> Result<(), E>,
    ) -> Result<(), E> {
        let sql = format!("SELECT turn, strand, epoch, replaced_in, role, at, model, tool, failed, text, packed, withheld, digest, intact
             FROM {} WHERE session = ? AND turn > ? ORDER BY turn", checked(&self.1.of_sessions("messages"), "messages"));
        self.0.each(&sql, (session, after.turn), |row| visit(read_turn(row)?))
    }

    /// A session's calls of tools that were made or answered beyond a frontier.
    pub fn calls(&self, session: SessionNum, after: Frontier) -> Result<Vec<Call>> {
        let sql = format!(
            "SELECT turn, name, call_id, result_turn, at, failed FROM {}
             WHERE session = ?1 AND turn >= ?3 AND (turn > ?2 OR result_turn > ?2)",
            self.1.of_sessions("tool_calls")
        );
        self.0.rows(&sql, (session, after.turn, after.call), |row| {
            let (turn, name, call_id, result_turn, at, failed) = row.try_into()?;
            Ok(Call { turn, name, call_id, result_turn, at, failed })
        })
    }

    /// A session's requests beyond a frontier.
    pub fn charges(&self, session: SessionNum, after: Frontier) -> Result<Vec<Charge>> {
        let sql = format!("SELECT lower(hex(id)), claim, at, model, input, output, cache_read, cache_write, cache_write_1h,
                          reasoning, tier, region, web_searches, summed, reported_usd, source, counted,
                          branch, coalesce(limits, '[]')
                   FROM {} WHERE session = ?1 AND {}", self.1.of_sessions("usage"), after.later_requests());
        self.0.rows(&sql, (session, after.request), |row| {
            let request = Request {
                key: row.get(0)?,
                claim: row.get(1)?,
                at: row.get(2)?,
                model: row.get(3)?,
                tokens: Tokens {
                    input: row.get(4)?,
                    output: row.get(5)?,
                    cache_read: row.get(6)?,
                    cache_write: row.get(7)?,
                    cache_write_1h: row.get(8)?,
                    reasoning: row.get(9)?,
                },
                billing: Billing {
                    tier: row.get(10)?,
                    region: row.get(11)?,
                    web_searches: row.get(12)?,
                    summed: row.get(13)?,
                },
                reported_usd: row.get(14)?,
                after: None,
                branch: row.get(17)?,
                limits: read_json(row, 18)?,
            };
            Ok(Charge { request, source: row.get(15)?, counted: row.get(16)? })
        })
    }
}

fn read_turn(row: &Row<'_>) -> Result<PlacedTurn> {
    let message =
        checked_message(row)?.ok_or_else(|| Error::damaged("a turn is not as it was stored"))?;
    Ok(PlacedTurn {
        turn: row.get(0)?,
        strand: row.get(1)?,
        epoch: row.get(2)?,
        replaced_in: row.get(3)?,
        message,
    })
}
