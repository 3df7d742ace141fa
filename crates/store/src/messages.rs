//! Reading the turns of sessions.

use std::ops::{ControlFlow, Range};

use keepwell_editors::Attachment;
use keepwell_model::{Message, Role, Time, ToolUse, named_enum};
use rusqlite::{Row, params};
use schemars::JsonSchema;
use serde::Serialize;

use crate::checksums::{checked, intact};
use crate::macros::{read_view, row_number};
use crate::packed::{LOST, unpack};
use crate::{DAMAGED, EXCLUDED, Error, Result, SessionNum};

row_number! {
    /// A turn's number among all the turns in this store, in the order they were archived.
    MessageNum
}

read_view! {
    /// The turns of sessions.
    Messages, messages
}

named_enum! {
    /// Why a turn is no longer current, where it is not that its source was rewritten.
    pub enum Retired as "reason for retiring a turn" {
        /// The user went back to before it.
        Rewound = "rewound",
        /// The same, and its source has been rewritten since.
        Abandoned = "abandoned",
        /// A better parser has given its words again. It stays only to be cited.
        Reread = "reread",
    }
}

/// A turn of a session.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Turn {
    /// Its number in the session.
    pub turn: u32,
    /// What it says.
    #[serde(flatten)]
    pub message: Message,
    /// The first epoch that no longer has it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub replaced_in: Option<u32>,
    /// Whether the user took it back, by going back to an earlier point.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub rewound: bool,
}

/// A turn with its place in the store.
#[derive(Debug, Clone)]
pub struct Numbered {
    /// Its number in the store.
    pub num: MessageNum,
    /// Its session.
    pub session: SessionNum,
    /// The turn.
    pub turn: Turn,
    /// Whether a later reading of its source has given its words again.
    pub reread: bool,
}

/// Where a turn stands, without its text.
#[derive(Debug, Clone)]
pub struct Marker {
    /// Its number in the session.
    pub turn: u32,
    /// Who wrote it.
    pub role: Role,
    /// When.
    pub at: Option<Time>,
    /// Whether it belongs to the epoch that was asked for.
    pub in_epoch: bool,
    /// How it begins, if it is a prompt.
    pub opening: Option<String>,
    /// The turn with its output, if it is a tool's input.
    pub result: Option<u32>,
}

const COLUMNS: &str = "SELECT num, session, turn, replaced_in, role, at, model, tool, failed, text, packed, withheld, digest, intact, retired";

const IN_EPOCH: &str = "session = ?1 AND epoch <= ?2 AND (replaced_in IS NULL OR replaced_in > ?2)";

impl Messages<'_> {
    /// One turn, of whichever epoch.
    pub fn get(&self, session: SessionNum, turn: u32) -> Result<Option<Turn>> {
        self.0.row(&self.select("WHERE session = ? AND turn = ?"), (session, turn), |row| {
            Ok(read(row)?.turn)
        })
    }

    /// Calls `visit` for the turns of an epoch, starting at the number `from`, until it has enough.
    pub fn each_in_epoch(
        &self,
        session: SessionNum,
        epoch: u32,
        from: u32,
        mut visit: impl FnMut(Turn) -> ControlFlow<()>,
    ) -> Result<()> {
        let sql = self.select(&format!("WHERE {IN_EPOCH} AND turn >= ?3 ORDER BY turn"));
        self.until(&sql, params![session, epoch, from], |found| Ok::<_, Error>(visit(found.turn)))
    }

    /// The first `limit` prompts and replies among some turns, in order: the current ones, or
    /// those that were `replaced_in` one epoch.
    pub fn dialogue(
        &self,
        session: SessionNum,
        replaced_in: Option<u32>,
        turns: Range<u32>,
        limit: usize,
    ) -> Result<Vec<Turn>> {
        let sql = self.select(
            "WHERE session = ? AND replaced_in IS ? AND turn >= ? AND turn < ?
               AND role IN ('user', 'assistant') ORDER BY turn LIMIT ?",
        );
        let params = params![session, replaced_in, turns.start, turns.end, limit];
        self.0.rows(&sql, params, |row| Ok(read(row)?.turn))
    }

    /// The turns of every epoch of a session, in order.
    pub fn markers(&self, session: SessionNum, epoch: u32) -> Result<Vec<Marker>> {
        let sql = format!(
            "SELECT turn, role, m.at, {IN_EPOCH}, iif(role = 'user', substr(text, 1, 200), NULL), result_turn
             FROM {} m LEFT JOIN tool_calls USING (session, turn) WHERE session = ?1 ORDER BY turn", self.table()
        );
        self.0.rows(&sql, (session, epoch), |row| {
            let (turn, role, at, in_epoch, opening, result) = row.try_into()?;
            Ok(Marker { turn, role, at, in_epoch, opening, result })
        })
    }

    /// The number of the turn that stands `back` turns before `turn` in an epoch, or of its first.
    pub fn before(&self, session: SessionNum, epoch: u32, turn: u32, back: u32) -> Result<u32> {
        let sql = format!(
            "SELECT min(turn) FROM (SELECT turn FROM messages WHERE {IN_EPOCH} AND turn < ?3 ORDER BY turn DESC LIMIT ?4)"
        );
        Ok(self.0.value(&sql, params![session, epoch, turn, back])?.unwrap_or(turn))
    }

    /// How many turns of an epoch have the number `from` or a later one.
    pub fn count(&self, session: SessionNum, epoch: u32, from: u32) -> Result<usize> {
        let sql = format!("SELECT count(*) FROM messages WHERE {IN_EPOCH} AND turn >= ?3");
        Ok(self.0.value(&sql, params![session, epoch, from])?.unwrap_or(0))
    }

    /// The numbers in a span that no turn has here.
    pub fn missing(&self, session: SessionNum, turns: Range<u32>) -> Result<Vec<u32>> {
        let sql =
            "SELECT turn FROM messages WHERE session = ? AND turn >= ? AND turn < ? ORDER BY turn";
        let held: Vec<u32> = self.0.column(sql, params![session, turns.start, turns.end])?;
        Ok(turns.filter(|turn| *turn > 0 && held.binary_search(turn).is_err()).collect())
    }

    /// The last current turn of this role, up to the number `turn`.
    pub fn last_by(&self, session: SessionNum, role: Role, turn: u32) -> Result<Option<Turn>> {
        let sql = self.select("WHERE session = ? AND role = ? AND turn <= ? AND replaced_in IS NULL ORDER BY turn DESC LIMIT 1");
        self.0.row(&sql, params![session, role, turn], |row| Ok(read(row)?.turn))
    }

    /// The turns of a session that were rewound or read again, in order.
    pub fn retired(&self, session: SessionNum) -> Result<Vec<(u32, Retired)>> {
        let sql = format!(
            "SELECT turn, retired FROM messages INDEXED BY messages_retired
             WHERE session = (SELECT num FROM {} WHERE num = ?) AND retired IS NOT NULL ORDER BY turn",
            self.1.sessions("")
        );
        self.0.rows(&sql, [session], |row| Ok(row.try_into()?))
    }

    /// Whether a session has called a tool whose name ends so. Clients put the server's name first.
    pub fn has_call(&self, session: SessionNum, ending: &str) -> Result<bool> {
        let sql = "SELECT 1 FROM tool_calls WHERE session = ? AND name LIKE '%' || ?";
        Ok(self.0.value::<bool>(sql, (session, ending))?.is_some())
    }

    /// The number of the last turn ever archived.
    pub fn last(&self) -> Result<MessageNum> {
        Ok(self
            .0
            .value("SELECT seq FROM sqlite_sequence WHERE name = 'messages'", [])?
            .unwrap_or_default())
    }

    /// Calls `visit` for the turns archived after `num`, in order, until it has enough.
    pub fn each_after<E: From<Error>>(
        &self,
        num: MessageNum,
        visit: impl FnMut(Numbered) -> Result<ControlFlow<()>, E>,
    ) -> Result<(), E> {
        self.until(&self.select("WHERE num > ? ORDER BY num"), params![num], visit)
    }

    /// Calls `visit` for the tools' inputs and outputs in a span of numbers, in order, if they were
    /// archived here and are of no attachment.
    pub fn each_tool_turn<E: From<Error>>(
        &self,
        after: MessageNum,
        last: MessageNum,
        visit: impl FnMut(Numbered) -> Result<ControlFlow<()>, E>,
    ) -> Result<(), E> {
        let sql = self.select(
            "WHERE num > ? AND num <= ? AND role IN ('tool-call', 'tool-result') AND strand NOT LIKE 'file:%'
               AND +session IN (SELECT num FROM sessions WHERE copy = 'original') ORDER BY num",
        );
        self.until(&sql, params![after, last], visit)
    }

    /// Whether the result of a tool in a session points to the attachment that has this strand.
    pub fn points_to(&self, session: SessionNum, strand: &str) -> Result<bool> {
        let mut found = false;
        let sql = self.select("WHERE session = ? AND role = 'tool-result'");
        self.until(&sql, params![session], |it| {
            found = Attachment::is_named_in(strand, &it.turn.message.text);
            Ok::<_, Error>(if found { ControlFlow::Break(()) } else { ControlFlow::Continue(()) })
        })?;
        Ok(found)
    }

    /// Calls `visit` for the prompts, answers and summaries after `num` and up to `last`, in order.
    pub fn each_prose<E: From<Error>>(
        &self,
        num: MessageNum,
        last: MessageNum,
        visit: impl FnMut(Numbered) -> Result<ControlFlow<()>, E>,
    ) -> Result<(), E> {
        let prose = "role IN ('user', 'assistant', 'summary')";
        let sql = self.select(&format!("WHERE num > ? AND num <= ? AND {prose} ORDER BY num"));
        self.until(&sql, params![num, last], visit)
    }

    /// The text of a turn as it is stored, withheld or not, which its source was compressed with.
    pub(crate) fn stored_text(&self, session: SessionNum, turn: u32) -> Result<Option<String>> {
        let sql = "SELECT text, packed FROM messages WHERE session = ? AND turn = ?";
        // The source has a checksum of its own, and may not need the bytes that are damaged.
        self.0.row(sql, (session, turn), |row| {
            let plain = row.get_ref(0)?.as_bytes().unwrap_or_default();
            let text = |_| Ok(String::from_utf8_lossy(plain).into_owned());
            row.get_ref(1)?.as_blob().map_or_else(text, unpack)
        })
    }

    fn table(&self) -> String {
        intact(&self.1.of_sessions("messages"), "messages")
    }

    fn select(&self, rest: &str) -> String {
        format!("{COLUMNS} FROM {} {rest}", checked(&self.1.of_sessions("messages"), "messages"))
    }

    fn until<E: From<Error>>(
        &self,
        sql: &str,
        params: &[&dyn rusqlite::ToSql],
        mut visit: impl FnMut(Numbered) -> Result<ControlFlow<()>, E>,
    ) -> Result<(), E> {
        let mut statement = self.0.connection.prepare_cached(sql).map_err(Error::from)?;
        for found in statement.query_and_then(params, read).map_err(Error::from)? {
            if visit(found?)?.is_break() {
                break;
            }
        }
        Ok(())
    }
}

fn read(row: &Row<'_>) -> Result<Numbered> {
    let Some(message) = checked_message(row)? else {
        let (turn, message) = (row.get(2).unwrap_or(0), Message::new(Role::Injected, DAMAGED));
        let (turn, session) = (
            Turn { turn, message, replaced_in: None, rewound: false },
            row.get(1).unwrap_or_default(),
        );
        return Ok(Numbered { num: row.get(0)?, session, turn, reread: false });
    };
    let retired: Option<Retired> = row.get(14)?;
    let rewound = matches!(retired, Some(Retired::Rewound | Retired::Abandoned));
    Ok(Numbered {
        reread: retired == Some(Retired::Reread),
        num: row.get(0)?,
        session: row.get(1)?,
        turn: Turn { turn: row.get(2)?, message, replaced_in: row.get(3)?, rewound },
    })
}

/// What a turn says, unless it is damaged. From column 4 on, the row has those of [`COLUMNS`].
pub(crate) fn checked_message(row: &Row<'_>) -> Result<Option<Message>> {
    let Some(text) = text_at(row, [4, 12, 9, 10, 13]) else { return Ok(None) };
    let (role, text) = (row.get(4)?, if row.get(11)? { EXCLUDED.into() } else { text });
    let tool = ToolUse { name: row.get(7)?, call_id: None, failed: row.get(8)? };
    let tool = matches!(role, Role::ToolCall | Role::ToolResult).then_some(tool);
    Ok(Some(Message { role, text, at: row.get(5)?, model: row.get(6)?, tool }))
}

/// The text of a turn, unless it is damaged. From column 1 on, the row has `role`, `digest`,
/// `text`, `packed` and `intact`.
pub(crate) fn checked_text(row: &Row<'_>) -> Option<String> {
    text_at(row, [1, 2, 3, 4, 5])
}

fn text_at(row: &Row<'_>, [role, digest, text, packed, intact]: [usize; 5]) -> Option<String> {
    row.get::<_, bool>(intact).ok()?.then_some(())?;
    let packed = row.get_ref(packed).ok()?.as_blob();
    let text: String = packed.map_or_else(|_| row.get(text).ok(), |frame| unpack(frame).ok())?;
    // Only the digest tells of damage from before the row had a checksum.
    let (message, digest) =
        (Message::new(row.get(role).ok()?, text), row.get::<_, i64>(digest).ok()?);
    (digest == LOST || digest == message.digest()).then_some(message.text)
}
