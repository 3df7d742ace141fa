//! The kept sources: editors' own text, redacted, and how far each has been read.

use std::borrow::Cow;

use keepwell_editors::{Reader, Syntax};
use keepwell_model::{Fidelity, Redactor, SeenSecrets, SessionId};
use rusqlite::{Row, params};

use crate::checksums::intact;
use crate::macros::{read_view, row_number};
use crate::packed::{Chunk, primer, unpack, unpack_after};
use crate::{Access, Error, Frontier, Packer, Result, SessionNum};

row_number! {
    /// A kept source's number in this store.
    SourceNum
}

read_view! {
    /// The kept sources.
    Sources, sources
}

/// Where a source came from, and what reads it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Provenance {
    /// Its session.
    pub session: SessionId,
    /// Its strand of that session; empty for the main one.
    pub strand: String,
    /// How much of the session it holds.
    pub fidelity: Fidelity,
    /// The name of its format.
    pub format: String,
    /// The version of the parser.
    pub version: u32,
    /// The file that it was last read from.
    pub path: String,
    /// The parser before it had read anything.
    pub seed: String,
}

impl Provenance {
    /// The reader that stands at the start of the source.
    pub fn reader(&self) -> Result<Reader> {
        let unknown = || Error::damaged(format!("no reader knows the format {}", self.format));
        let format = keepwell_editors::format(&self.format).ok_or_else(unknown)?;
        format.reader(&self.seed).map_err(Error::Reader)
    }
}

/// How far a source has been read.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Position {
    /// In bytes, before redaction.
    pub bytes: u64,
    /// A hash of those bytes, which tells whether a file still begins with them.
    pub hash: u64,
    /// In lines.
    pub lines: u64,
    /// The parser at that point.
    pub state: String,
}

/// One copy of one strand of a session.
#[derive(Debug, Clone)]
pub struct StoredSource {
    /// Its number.
    pub num: SourceNum,
    /// Where it came from.
    pub provenance: Provenance,
    /// How far it has been read.
    pub position: Position,
    /// The last turn that it was lined up with.
    pub turn: u32,
    /// Whether it was imported after a better copy, and supplies no epoch.
    pub aside: bool,
}

/// A stretch of a source as it is kept, and so as it was admitted.
#[derive(Debug)]
pub struct SourceText(String);

impl SourceText {
    /// The text.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<SourceText> for String {
    fn from(text: SourceText) -> Self {
        text.0
    }
}

const COLUMNS: &str = "
    SELECT k.num, s.id, k.strand, k.fidelity, k.format, k.version, k.path, k.seed,
           k.bytes, k.hash, k.lines, k.state, k.turn, k.aside";

impl Sources<'_> {
    /// The newest copy of a strand, which supplies its current epoch.
    pub fn lead(&self, session: &SessionId, strand: &str) -> Result<Option<StoredSource>> {
        let sql = self
            .select("WHERE s.id = ? AND k.strand = ? AND NOT k.aside ORDER BY k.num DESC LIMIT 1");
        self.0.row(&sql, (session, strand), read)
    }

    /// For each strand of a session, the copy that holds most of its current epoch.
    pub fn fullest(&self, session: &SessionId) -> Result<Vec<StoredSource>> {
        let sql = self
            .select("WHERE s.id = ? AND NOT k.aside ORDER BY k.strand, k.turn DESC, k.num DESC");
        let mut copies = self.0.rows(&sql, [session], read)?;
        copies.dedup_by(|a, b| a.provenance.strand == b.provenance.strand);
        Ok(copies)
    }

    /// Every copy of every strand of a session, oldest first.
    pub fn of(&self, session: &SessionId) -> Result<Vec<StoredSource>> {
        self.0.rows(&self.select("WHERE s.id = ? ORDER BY k.num"), [session], read)
    }

    /// Each format that is kept, with the earliest version of its parser that read any.
    pub fn versions(&self) -> Result<Vec<(String, u32)>> {
        self.0.rows("SELECT format, min(version) FROM sources GROUP BY 1", [], |row| {
            Ok(row.try_into()?)
        })
    }

    /// The sources of a format that an earlier version of its parser read, oldest first.
    ///
    /// Those that were fetched from a remote are left to the machine that sent them.
    pub fn outdated(&self, format: &str, version: u32) -> Result<Vec<StoredSource>> {
        let sql = self
            .select("WHERE k.format = ? AND k.version < ? AND s.copy = 'original' AND NOT k.lossy ORDER BY k.num");
        self.0.rows(&sql, (format, version), read)
    }

    /// Marks every source as outdated.
    pub fn outdate_all(&self) -> Result<()> {
        self.0.execute("UPDATE sources SET version = 0", []).map(drop)
    }

    /// How many stretches a source's text is kept in.
    pub fn stretches(&self, source: SourceNum) -> Result<usize> {
        Ok(self
            .0
            .value("SELECT count(*) FROM source_chunks WHERE source = ?", [source])?
            .unwrap_or(0))
    }

    /// Calls `visit` with each stretch of a source's text, in order. Each ends with a whole line.
    pub fn text<E: From<Error>>(
        &self,
        source: SourceNum,
        visit: impl FnMut(SourceText) -> Result<(), E>,
    ) -> Result<(), E> {
        self.text_after(source, Frontier::default(), visit)
    }

    /// The same for the stretches beyond a frontier.
    pub(crate) fn text_after<E: From<Error>>(
        &self,
        source: SourceNum,
        after: Frontier,
        mut visit: impl FnMut(SourceText) -> Result<(), E>,
    ) -> Result<(), E> {
        let chunks = format!(
            "SELECT c.num, k.chunks FROM {} k LEFT JOIN source_chunks c ON k.num = c.source WHERE k.num = ? ORDER BY c.num",
            self.1.of_sessions("sources")
        );
        let listed: Vec<(Option<u64>, i64)> =
            self.0.rows(&chunks, [source], |row| Ok(row.try_into()?))?;
        let chunks: Vec<_> = listed.iter().filter_map(|(chunk, _)| *chunk).collect();
        if listed.first().is_some_and(|(_, expected)| *expected != chunks.len() as i64) {
            return Err(Error::damaged("a source has lost a part").into());
        }
        for chunk in chunks.into_iter().filter(|chunk| *chunk > after.chunk) {
            visit(SourceText(self.0.read(|| self.chunk(chunk))?))?;
        }
        Ok(())
    }

    fn select(&self, rest: &str) -> String {
        format!(
            "{COLUMNS} FROM {} k JOIN {} s ON s.num = k.session {rest}",
            intact("sources", "sources"),
            intact(&self.1.sessions(""), "sessions")
        )
    }

    /// The text of one stretch.
    pub(crate) fn chunk(&self, num: u64) -> Result<String> {
        let sql = "SELECT k.session, c.primer, c.frame FROM checked_source_chunks c JOIN sources k ON k.num = c.source WHERE c.num = ? AND c.intact";
        let found: Option<(SessionNum, Option<String>, Vec<u8>)> =
            self.0.row(sql, [num], |row| Ok(row.try_into()?))?;
        let (session, turns, frame) =
            found.ok_or_else(|| Error::damaged("a source has lost a part"))?;
        let Some(turns) = turns else { return unpack(&frame) };
        let text = |turn| self.0.messages(Access::ALL).stored_text(session, turn);
        let turns: Vec<u32> = serde_json::from_str(&turns).map_err(Error::damaged)?;
        let texts = turns.into_iter().map(text).collect::<Result<Vec<_>>>()?;
        unpack_after(&primer(texts.iter().flatten()), &frame)
    }

    /// Puts another text, standing alone, in the place of a stretch.
    pub(crate) fn rewrite(&self, num: u64, text: &str, packer: &mut Packer) -> Result<()> {
        let sql = "UPDATE source_chunks SET primer = NULL, frame = ? WHERE num = ?";
        self.0.execute(sql, (packer.chunk(text)?.frame, num)).map(drop)
    }

    /// Makes a session's sources stand alone, so that its turns may be changed.
    pub(crate) fn unprime(&self, session: SessionNum, packer: &mut Packer) -> Result<()> {
        let sql = "SELECT c.num FROM source_chunks c JOIN sources k ON k.num = c.source WHERE k.session = ? AND c.primer IS NOT NULL";
        let primed = self.0.column(sql, [session])?;
        primed.into_iter().try_for_each(|num| match self.chunk(num) {
            // It cannot be read as it is either, and a repair takes it from elsewhere.
            Err(error) if error.is_damage() => self
                .0
                .execute("UPDATE source_chunks SET primer = NULL, frame = x'' WHERE num = ?", [num])
                .map(drop),
            text => self.rewrite(num, &text?, packer),
        })
    }

    /// Notes that a source's file is now at `path`.
    pub fn moved(&self, source: SourceNum, path: &str) -> Result<()> {
        self.0.execute("UPDATE sources SET path = ? WHERE num = ?", (path, source)).map(drop)
    }

    pub(crate) fn add(&self, session: SessionNum, from: &Provenance) -> Result<SourceNum> {
        self.0.execute(
            "INSERT INTO sources (session, host, strand, fidelity, format, version, path, seed,
                                  bytes, hash, lines, turn, state)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, 0, 0, 0, 0, '')",
            params![
                session,
                self.0.host_num,
                from.strand,
                from.fidelity,
                from.format,
                from.version,
                from.path,
                from.seed
            ],
        )?;
        Ok(SourceNum(self.0.connection.last_insert_rowid().cast_unsigned()))
    }

    pub(crate) fn turn(&self, source: SourceNum) -> Result<u32> {
        Ok(self.0.value("SELECT turn FROM sources WHERE num = ?", [source])?.unwrap_or(0))
    }

    /// Puts this text, standing alone, in the place of all of a source's.
    pub(crate) fn replace(&self, source: SourceNum, chunks: &[Chunk]) -> Result<()> {
        self.0.execute("DELETE FROM source_chunks WHERE source = ?", [source])?;
        self.keep(source, chunks, None)
    }

    /// Adds to a source's text. `turns` are those of the batch, which may have primed it.
    pub(crate) fn keep(
        &self,
        source: SourceNum,
        chunks: &[Chunk],
        turns: Option<&[u32]>,
    ) -> Result<()> {
        for Chunk { frame, primed } in chunks {
            let turns = primed.then(|| turns.expect("only a batch that is lined up is primed"));
            self.0.execute(
                "INSERT INTO source_chunks (source, primer, frame) VALUES (?, ?, ?)",
                (source, turns.map(|turns| serde_json::json!(turns).to_string()), frame),
            )?;
        }
        Ok(())
    }

    pub(crate) fn advance(&self, source: SourceNum, to: &Position, turn: u32) -> Result<()> {
        self.0.execute(
            "UPDATE sources SET bytes = ?, hash = ?, lines = ?, state = ?, turn = ? WHERE num = ?",
            params![to.bytes, to.hash.cast_signed(), to.lines, to.state, turn, source],
        )?;
        Ok(())
    }

    /// Drops a copy that `successor` holds all of.
    pub(crate) fn absorb(
        &self,
        copy: &StoredSource,
        successor: SourceNum,
        session: SessionNum,
    ) -> Result<()> {
        let usage = self.0.usage(Access::ALL);
        usage.hand_over((session, &copy.provenance.session), copy.num, successor, &[])?;
        self.0.execute("DELETE FROM sources WHERE num = ?", [copy.num]).map(drop)
    }

    /// Readies a source to be parsed again from its start, dropping the requests it gave before.
    pub fn rewind(&self, source: SourceNum) -> Result<()> {
        self.0.execute(
            "DELETE FROM usage WHERE source = ?1 AND session = (SELECT session FROM sources WHERE num = ?1)",
            [source],
        )?;
        self.0.execute("UPDATE sources SET turn = 0 WHERE num = ?", [source]).map(drop)
    }

    /// Notes that `version` of its parser has read all of a source.
    pub fn upgraded(&self, source: SourceNum, version: u32) -> Result<()> {
        self.0.execute("UPDATE sources SET version = ? WHERE num = ?", (version, source)).map(drop)
    }
}

fn read(row: &Row<'_>) -> Result<StoredSource> {
    Ok(StoredSource {
        num: row.get(0)?,
        provenance: Provenance {
            session: row.get(1)?,
            strand: row.get(2)?,
            fidelity: row.get(3)?,
            format: row.get(4)?,
            version: row.get(5)?,
            path: row.get(6)?,
            seed: row.get(7)?,
        },
        position: Position {
            bytes: row.get(8)?,
            hash: row.get::<_, i64>(9)?.cast_unsigned(),
            lines: row.get(10)?,
            state: row.get(11)?,
        },
        turn: row.get(12)?,
        aside: row.get(13)?,
    })
}

/// Redacts the next stretch of a source, of whose session `seen` has the secrets so far.
pub(crate) fn in_session<'a>(
    redactor: &Redactor,
    text: &'a str,
    json: bool,
    seen: &mut SeenSecrets,
) -> Cow<'a, str> {
    if json { redactor.json_in_session(text, seen) } else { redactor.text_in_session(text, seen) }
}

/// Whether the sources of a format are JSON, which must stay valid.
pub(crate) fn is_json(format: &str) -> bool {
    keepwell_editors::format(format).is_none_or(|it| it.syntax == Syntax::Json)
}

/// A text without what `redactor` finds, if it has any of that.
pub(crate) fn censored(redactor: &Redactor, text: &str, json: bool) -> Option<String> {
    changed(if json { redactor.json(text) } else { redactor.text(text) })
}

/// A redacted text, unless it is as it was.
pub(crate) fn changed(text: Cow<'_, str>) -> Option<String> {
    match text {
        Cow::Owned(changed) => Some(changed),
        Cow::Borrowed(_) => None,
    }
}
