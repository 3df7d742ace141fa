//! Turning the copies of Keepwell's own text that format 1 archived into references.
//!
//! It reads the whole archive, which is too slow for the migration that a hook may set off. So it is
//! done before anything is ingested, purged or sent, a session at a time, and can be cut short.

use keepwell_model::text::one_line;
use keepwell_model::{Message, Role};

use crate::admission::OwnText;
use crate::archive::TITLE_BYTES;
use crate::erasure::CENSORED;
use crate::sources::is_json;
use crate::{Access, Erasure, Error, Frontier, Packer, Result, SessionNum};

/// The key in `meta` of the last session that is still to be looked at.
const PENDING: &str = "own-copies";

impl Erasure<'_> {
    /// Puts references in the place of every such copy, unless that has been done.
    pub fn replace_own_copies(&self) -> Result<()> {
        let Some(last) = self.0.meta::<String>(PENDING)? else { return Ok(()) };
        let sql = "SELECT num FROM sessions WHERE num <= CAST(? AS INTEGER) ORDER BY num DESC";
        let mut packer = Packer::default();
        for session in self.0.column::<SessionNum>(sql, [last])? {
            // Most sessions have none, and those need no lock.
            let outcome = self.0.read(|| self.refer(session, None)).and_then(|has_copies| {
                let replace = || {
                    self.refer(session, Some(&mut packer))?;
                    self.0.execute(CENSORED, [session])?;
                    self.0.renew_generation()?;
                    self.0.set_meta(PENDING, &(session.0 - 1).to_string())
                };
                if has_copies { self.0.write(replace) } else { Ok(()) }
            });
            match outcome {
                Err(Error::Damaged(_)) => {
                    tracing::warn!(session = session.0, "passed over a damaged session")
                }
                outcome => outcome?,
            }
        }
        self.0.execute("DELETE FROM meta WHERE key = ?", [PENDING]).map(drop)
    }

    /// Whether a session has such copies. Given a packer, it replaces them.
    fn refer(&self, session: SessionNum, mut packer: Option<&mut Packer>) -> Result<bool> {
        let (sources, copies) = (self.0.sources(Access::ALL), self.0.copies(Access::ALL));
        let (mut own_text, mut has_copies) = (OwnText::default(), false);
        let sql = "SELECT c.num, k.format FROM sources k JOIN source_chunks c ON c.source = k.num
                   WHERE k.session = ? ORDER BY k.num, c.num";
        let chunks: Vec<(u64, String)> = self.0.rows(sql, [session], |row| Ok(row.try_into()?))?;
        for (chunk, format) in chunks {
            if let Some(text) = own_text.source(&sources.chunk(chunk)?, is_json(&format)) {
                let Some(packer) = &mut packer else { return Ok(true) };
                sources.rewrite(chunk, &text, packer)?;
            }
        }

        let mut turns = Vec::new();
        copies.each_turn(session, Frontier::default(), |turn| {
            turns.push(turn);
            Ok::<_, Error>(())
        })?;
        let opening = |turn: &Message| one_line(&turn.text, TITLE_BYTES);
        let prompt = turns.iter().position(|it| it.message.role == Role::User);
        let openers = [0].into_iter().chain(prompt).filter(|at| *at < turns.len());
        let openers: Vec<_> = openers.map(|at| (at, opening(&turns[at].message))).collect();
        for at in own_text.placed_turns(&mut turns, &copies.calls(session, Frontier::default())?) {
            has_copies = true;
            let Some(packer) = &mut packer else { break };
            let (turn, message) = (turns[at].turn, &turns[at].message);
            self.rewrite_turn(session, turn, Message::new(message.role, &*message.text), packer)?;
            for (_, old) in openers.iter().filter(|(opener, _)| *opener == at) {
                let sql = "UPDATE sessions SET opening = ? WHERE num = ? AND opening = ?";
                self.0.execute(sql, (opening(message), session, old))?;
            }
        }
        Ok(has_copies)
    }
}
