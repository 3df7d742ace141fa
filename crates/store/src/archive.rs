//! Writing to the archive, which only grows.
//!
//! A batch's turns are lined up against those that its strand already has. Turns that agree are
//! passed over, and turns beyond them are added. At the first that disagrees a new epoch begins:
//! the old turns from there on stay, marked as replaced. Appending to a log, reading a rewritten
//! file and rereading with a better parser are all this one operation.
//!
//! A rewind begins an epoch too, without the turns that the user left behind. Their source still
//! has them, so they go on being lined up, and reading it again changes nothing.

use std::collections::HashSet;

use keepwell_model::text::one_line;
use keepwell_model::{Fidelity, Message, Rewind, Rewound, Role, SessionId, Time};
use rusqlite::params;

use crate::macros::view;
use crate::packed::{LOST, Prepared};
use crate::usage::Sighting;
use crate::{
    Access, Admitted, Error, Filing, Position, Provenance, Result, SessionNum, SourceNum, Store,
    StoredSource, Stretch,
};

/// The most of a title or first prompt that a session's row holds, in bytes.
pub(crate) const TITLE_BYTES: usize = 200;

/// The turns that a strand's source is lined up against.
const IN_LINE: &str =
    "session = ?1 AND strand = ?2 AND (replaced_in IS NULL OR retired = 'rewound')";

view! {
    /// The archive, for writing.
    Archive, archive
}

/// Which source a batch belongs to.
#[derive(Debug, Clone, Copy)]
pub enum Start<'a> {
    /// It begins a new copy of its strand.
    Fresh,
    /// It begins a new copy, but only after so many turns that the strand has already.
    After(usize),
    /// It goes on with a source.
    Continuing(SourceNum),
    /// It is a whole new copy, which takes the place of this one if it only adds to it.
    Succeeding(&'a StoredSource),
}

/// A stretch of a source and all that was read from it, to be stored together or not at all.
#[derive(Debug)]
pub struct Batch<'a> {
    /// Where it came from.
    pub provenance: &'a Admitted<Provenance>,
    /// Which source it belongs to.
    pub start: Start<'a>,
    /// Its text, and what was read from that.
    pub stretch: &'a Stretch,
    /// How far the source has been read with it.
    pub position: &'a Position,
    /// What its session is filed by, unless the session has a project already.
    pub filing: &'a Admitted<Filing>,
}

/// What a batch changed.
#[derive(Debug, Clone, Copy)]
pub struct Appended {
    /// The source that it belongs to.
    pub source: SourceNum,
    /// How many turns were new.
    pub turns: usize,
    /// Whether they were the first of their session.
    pub new_session: bool,
    /// Whether they, or a rewind, began a new epoch.
    pub new_epoch: bool,
}

impl Archive<'_> {
    /// Stores a batch.
    pub fn append(&self, batch: &Batch<'_>) -> Result<Appended> {
        let (store, from) = (self.0, batch.provenance);
        store.write(|| {
            let mut session = Writer::open(store, from)?;
            let (source, mut cursor) = match batch.start {
                Start::Continuing(source) => (source, store.sources(Access::ALL).turn(source)?),
                Start::Fresh | Start::Succeeding(_) => {
                    (store.sources(Access::ALL).add(session.num, from)?, 0)
                }
                Start::After(turns) => {
                    let last = session.turns_after(0, turns)?.last().map_or(0, |it| it.turn);
                    (store.sources(Access::ALL).add(session.num, from)?, last)
                }
            };

            let (Stretch { turns: given, rewinds, .. }, epoch) = (batch.stretch, session.epoch);
            let (turn_before, branch_before) = (cursor, session.branch()?);
            let archived = session.turns_after(cursor, given.len() + 1)?;
            // A whole copy tells of all its rewinds, so one that it does not tell of was redone.
            let is_redone = |index| {
                matches!(batch.start, Start::Succeeding(_))
                    && !rewinds.iter().any(|rewind| rewind.covers(index))
            };
            let agrees = |(index, (old, new)): &(usize, (&Archived, &Prepared))| {
                (old.digest == new.digest || old.digest == LOST)
                    && !(old.rewound && is_redone(*index))
            };
            let agreed = archived.iter().zip(given).enumerate().take_while(agrees).count();
            for (old, new) in archived[..agreed].iter().zip(given) {
                if old.digest == LOST {
                    session.fill(old.turn, new)?;
                }
            }
            let new = &given[agreed..];
            let new_session = session.last_turn == 0 && !new.is_empty();
            if agreed < archived.len() && !new.is_empty() {
                session.diverge(archived[..agreed].last().map_or(cursor, |old| old.turn))?;
            }
            let (mut turns, mut rewinds) = (Vec::new(), rewinds.iter().peekable());
            for (index, turn) in given.iter().enumerate() {
                while let Some(rewind) = rewinds.next_if(|rewind| rewind.after <= index) {
                    session.rewind(rewind, cursor)?;
                }
                cursor = if index < agreed { archived[index].turn } else { session.add(turn)? };
                turns.push(cursor);
            }
            rewinds.try_for_each(|rewind| session.rewind(rewind, cursor))?;
            session.describe(batch, new)?;
            let new_epoch = session.epoch > epoch;
            if new_epoch {
                session.reopen()?;
            }

            // Read from its start, a source that names branches is on none until it does.
            let goes_on = turn_before > 0 || batch.stretch.header.branches.is_empty();
            let branch_before = branch_before.filter(|_| goes_on);
            session.charge(batch, source, branch_before, |after| match after.checked_sub(1) {
                Some(index) => turns.get(index).copied(),
                None => Some(turn_before).filter(|turn| *turn > 0),
            })?;
            store.usage(Access::ALL).sum_tool_calls(session.num)?;
            // An imported copy may be read again, long after the editor's own has come.
            if from.fidelity == Fidelity::Imported && session.fidelity > Fidelity::Imported {
                store.usage(Access::ALL).discount_imported(session.num)?;
            }
            store.sources(Access::ALL).keep(source, &batch.stretch.chunks, Some(&turns))?;
            store.sources(Access::ALL).advance(source, batch.position, cursor)?;
            batch.stretch.keep_learned(store, source)?;
            if let Start::Succeeding(copy) = batch.start
                && agreed == archived.len()
                && copy.provenance.format == from.format
                && copy.position.bytes <= batch.position.bytes
            {
                store.sources(Access::ALL).absorb(copy, source, session.num)?;
            }
            Ok(Appended { source, turns: new.len(), new_session, new_epoch })
        })
    }

    /// Stores a batch of a copy that must not lead, because its session has a better one.
    ///
    /// What was said in it and in no other copy becomes epoch 0, which search still finds.
    pub fn set_aside(&self, batch: &Batch<'_>) -> Result<Appended> {
        let (store, from) = (self.0, batch.provenance);
        store.write(|| {
            let mut session = Writer { epoch: 0, ..Writer::open(store, from)? };
            let source = match batch.start {
                Start::Continuing(source) => source,
                Start::Fresh | Start::After(_) | Start::Succeeding(_) => {
                    store.sources(Access::ALL).add(session.num, from)?
                }
            };
            let digests =
                store.column("SELECT digest FROM messages WHERE session = ?", [session.num])?;
            let (mut known, before) = (HashSet::<i64>::from_iter(digests), session.last_turn);
            for turn in &batch.stretch.turns {
                if matches!(turn.message.role, Role::User | Role::Assistant)
                    && known.insert(turn.digest)
                {
                    session.add(turn)?;
                }
            }
            let retire = "UPDATE messages SET replaced_in = 1 WHERE session = ? AND turn > ?";
            let turns = store.execute(retire, (session.num, before))?;
            store.execute(
                "UPDATE sessions SET last_turn = ? WHERE num = ?",
                (session.last_turn, session.num),
            )?;
            store.execute("UPDATE sources SET aside = 1 WHERE num = ?", [source])?;
            session.charge(batch, source, session.branch()?, |_| None)?;
            if session.fidelity > Fidelity::Imported {
                store.usage(Access::ALL).discount_imported(session.num)?;
            }
            store.sources(Access::ALL).keep(source, &batch.stretch.chunks, None)?;
            store.sources(Access::ALL).advance(source, batch.position, 0)?;
            batch.stretch.keep_learned(store, source)?;
            Ok(Appended { source, turns, new_session: false, new_epoch: false })
        })
    }
}

/// A turn that a source is lined up against.
struct Archived {
    turn: u32,
    digest: i64,
    rewound: bool,
}

/// One strand of a session while a batch is written to it.
struct Writer<'a> {
    store: &'a Store,
    strand: &'a str,
    num: SessionNum,
    epoch: u32,
    last_turn: u32,
    fidelity: Fidelity,
}

impl<'a> Writer<'a> {
    fn open(store: &'a Store, from: &'a Provenance) -> Result<Self> {
        let damaged = "SELECT 1 FROM checked_sessions WHERE id = ? AND NOT intact";
        if store.value::<bool>(damaged, [&from.session])?.is_some() {
            return Err(Error::damaged(format!("{}: its heading", from.session)));
        }
        take_over(store, &from.session)?;
        let select = "SELECT num, epoch, last_turn, fidelity FROM sessions WHERE id = ?";
        let (num, epoch, last_turn, fidelity) =
            match store.row(select, [&from.session], |row| Ok(row.try_into()?))? {
                Some(found) => found,
                None => {
                    store.execute(
                        "INSERT INTO sessions (id, host, editor, fidelity) VALUES (?, ?, ?, ?)",
                        params![
                            from.session,
                            store.host_num,
                            from.session.editor(),
                            Fidelity::Annotation
                        ],
                    )?;
                    (
                        SessionNum(store.connection.last_insert_rowid().cast_unsigned()),
                        1,
                        0,
                        Fidelity::Annotation,
                    )
                }
            };
        Ok(Self { store, strand: &from.strand, num, epoch, last_turn, fidelity })
    }

    /// The branch that the session was last on.
    fn branch(&self) -> Result<Option<String>> {
        self.store.value("SELECT branch FROM sessions WHERE num = ?", [self.num])
    }

    /// Records a batch's requests. `turn_at` gives the latest turn after so many of its messages.
    fn charge(
        &self,
        batch: &Batch<'_>,
        source: SourceNum,
        branch_before: Option<String>,
        turn_at: impl Fn(usize) -> Option<u32>,
    ) -> Result<()> {
        let last_branch = self.branch()?;
        for request in &batch.stretch.requests {
            let presumed = if request.after.is_some() { &branch_before } else { &last_branch };
            let sighting = Sighting {
                session: self.num,
                source,
                turn: request.after.and_then(&turn_at),
                branch: request.branch.as_deref().or(presumed.as_deref()),
                rewritten: self.epoch > 1,
            };
            self.store.usage(Access::ALL).record(&batch.provenance.session, request, sighting)?;
        }
        Ok(())
    }

    /// The strand's next turns.
    fn turns_after(&self, turn: u32, limit: usize) -> Result<Vec<Archived>> {
        let sql = format!(
            "SELECT turn, digest, replaced_in IS NOT NULL FROM messages
             WHERE {IN_LINE} AND turn > ?3 ORDER BY turn LIMIT ?4"
        );
        self.store.rows(&sql, params![self.num, self.strand, turn, limit], |row| {
            let (turn, digest, rewound) = row.try_into()?;
            Ok(Archived { turn, digest, rewound })
        })
    }

    /// Begins an epoch that shares the strand's turns up to `shared`.
    fn diverge(&mut self, shared: u32) -> Result<()> {
        let sql = format!(
            "UPDATE messages SET retired = iif(replaced_in IS NULL, NULL, 'abandoned'),
                                 replaced_in = coalesce(replaced_in, ?4)
             WHERE {IN_LINE} AND turn > ?3"
        );
        self.store.execute(&sql, params![self.num, self.strand, shared, self.epoch + 1])?;
        self.begin_epoch()
    }

    /// Begins an epoch without what the user left behind after the turn `last`, if that is news.
    fn rewind(&mut self, rewind: &Rewind, last: u32) -> Result<()> {
        const RETIRE: &str = "UPDATE messages SET replaced_in = ?3, retired = 'rewound'
                              WHERE session = ?1 AND replaced_in IS NULL";
        let (num, strand, next) = (self.num, self.strand, self.epoch + 1);
        let retired = match &rewind.what {
            Rewound::Turns(back) => self.store.execute(
                &format!(
                    "{RETIRE} AND turn IN (SELECT turn FROM messages WHERE {IN_LINE} AND turn <= ?4
                                           ORDER BY turn DESC LIMIT ?5 OFFSET ?6)"
                ),
                params![num, strand, next, last, back.len(), back.start],
            )?,
            Rewound::OtherStrands { kept_until, at } => self.store.execute(
                &format!("{RETIRE} AND strand != ?2 AND at > ?4 AND at < ?5"),
                params![num, strand, next, kept_until, at],
            )?,
        };
        if retired > 0 { self.begin_epoch() } else { Ok(()) }
    }

    /// Moves on to the epoch that some turns have just been marked as replaced in.
    fn begin_epoch(&mut self) -> Result<()> {
        self.epoch += 1;
        self.store.execute(
            "UPDATE tool_calls SET replaced = 1
             WHERE session = ?1 AND turn IN (SELECT turn FROM messages WHERE session = ?1 AND replaced_in = ?2)",
            params![self.num, self.epoch],
        )?;
        // A call that stays has lost its result if that was replaced.
        self.store.execute(
            "UPDATE tool_calls SET result_turn = NULL, failed = 0
             WHERE session = ?1 AND NOT replaced
               AND result_turn IN (SELECT turn FROM messages WHERE session = ?1 AND replaced_in = ?2)",
            params![self.num, self.epoch],
        )?;
        Ok(())
    }

    /// Takes the session's opening from its first current prompt, or a subagent's first turn.
    fn reopen(&self) -> Result<()> {
        let first = "SELECT turn FROM messages JOIN sessions s ON s.num = session
                     WHERE session = ? AND replaced_in IS NULL AND (role = 'user' OR s.parent IS NOT NULL)
                     ORDER BY turn LIMIT 1";
        let get = |turn| self.store.messages(Access::ALL).get(self.num, turn);
        let first = self.store.value(first, [self.num])?.map(get).transpose()?.flatten();
        let opening = first.map(|turn| one_line(&turn.message.text, TITLE_BYTES));
        let sql = "UPDATE sessions SET opening = ? WHERE num = ?";
        self.store.execute(sql, (opening, self.num)).map(drop)
    }

    /// Adds a turn, and gives its number.
    fn add(&mut self, turn: &Prepared) -> Result<u32> {
        self.last_turn += 1;
        let Prepared { message, digest, packed, touches } = turn;
        let tool = match message.role {
            Role::ToolResult => self.answer(message)?,
            _ => None,
        };
        self.store.execute(
            "INSERT INTO messages (session, turn, host, strand, epoch, role, at, model, tool, failed, digest, text, packed)
             VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
            params![
                self.num,
                self.last_turn,
                self.store.host_num,
                self.strand,
                self.epoch,
                message.role.as_str(),
                message.at,
                message.model,
                tool.as_deref().or(message.tool_name()),
                message.tool.as_ref().is_some_and(|tool| tool.failed),
                digest,
                packed.is_none().then_some(&message.text),
                packed.as_ref().map(|frame| &frame.0),
            ],
        )?;
        if let (Role::ToolCall, Some(call)) = (message.role, &message.tool) {
            self.store.execute(
                "INSERT INTO tool_calls (session, turn, host, name, call_id, at, identity)
                 VALUES (?, ?, ?, coalesce(?, ''), ?, ?, ?)",
                params![
                    self.num,
                    self.last_turn,
                    self.store.host_num,
                    call.name,
                    call.call_id,
                    message.at,
                    crate::usage::identity(call, *digest),
                ],
            )?;
        }
        for touch in touches {
            let insert = "INSERT OR IGNORE INTO touches VALUES (?, ?, ?, ?)";
            self.store
                .execute(insert, params![self.num, self.last_turn, touch.path, touch.changed])?;
        }
        Ok(self.last_turn)
    }

    /// Puts a turn in the place of the mark that stood for it.
    fn fill(&self, turn: u32, Prepared { message, digest, packed, .. }: &Prepared) -> Result<()> {
        self.store.execute(
            "UPDATE messages SET (role, at, model, failed, digest, text, packed) = (?3, ?4, ?5, ?6, ?7, ?8, ?9),
                 tool = coalesce((SELECT name FROM tool_calls WHERE session = ?1 AND result_turn = ?2), ?10)
             WHERE session = ?1 AND turn = ?2",
            params![
                self.num,
                turn,
                message.role,
                message.at,
                message.model,
                message.tool.as_ref().is_some_and(|tool| tool.failed),
                digest,
                packed.is_none().then_some(&message.text),
                packed.as_ref().map(|frame| &frame.0),
                message.tool_name(),
            ],
        )?;
        // The index has passed the mark.
        self.store.renew_generation()
    }

    /// Joins the turn being added to the call that it answers, and gives the name of the tool.
    ///
    /// Without an id, that is the oldest unanswered call since anyone last spoke.
    fn answer(&self, result: &Message) -> Result<Option<String>> {
        let call_id = result.tool.as_ref().and_then(|tool| tool.call_id.as_deref());
        let spoke = "SELECT turn FROM messages WHERE session = ? AND role IN ('user', 'assistant') ORDER BY turn DESC LIMIT 1";
        let after: u32 = match call_id {
            Some(_) => 0,
            None => self.store.value(spoke, [self.num])?.unwrap_or(0),
        };
        let call: Option<(u32, String)> = self.store.row(
            "SELECT c.turn, c.name FROM tool_calls c INDEXED BY tool_calls_unanswered JOIN messages m USING (session, turn)
             WHERE c.session = ? AND c.call_id IS ? AND c.result_turn IS NULL AND c.turn > ? AND m.replaced_in IS NULL
             ORDER BY c.turn LIMIT 1",
            params![self.num, call_id, after],
            |row| Ok(row.try_into()?),
        )?;
        let Some((turn, name)) = call else { return Ok(None) };
        let join =
            "UPDATE tool_calls SET result_turn = ?, failed = ? WHERE session = ? AND turn = ?";
        let failed = result.tool.as_ref().is_some_and(|tool| tool.failed);
        self.store.execute(join, params![self.last_turn, failed, self.num, turn])?;
        Ok(Some(name))
    }

    /// Brings the session's own row up to date.
    fn describe(&self, batch: &Batch<'_>, new: &[Prepared]) -> Result<()> {
        let Batch { stretch: Stretch { header, .. }, provenance, filing, .. } = batch;
        let project =
            filing.project.as_ref().map(|id| self.store.projects().register(id)).transpose()?;
        let messages = || new.iter().map(|turn| &turn.message);
        let times = || {
            messages().filter_map(|message| message.at).chain(header.started).chain(header.updated)
        };
        let bytes = |prose: bool| -> usize {
            let is_prose = |role| matches!(role, Role::User | Role::Assistant | Role::Summary);
            messages()
                .filter(|message| is_prose(message.role) == prose)
                .map(|message| message.text.len())
                .sum()
        };
        // A subagent has no user: what opens it is the task that it was given.
        let opens = |message: &&Message| message.role == Role::User || header.parent.is_some();
        let opening = messages().find(opens).map(|message| one_line(&message.text, TITLE_BYTES));
        let related = |native: &Option<String>| {
            native.as_ref().map(|id| SessionId::new(provenance.session.editor(), id))
        };
        let fidelity = if new.is_empty() && !self.strand.is_empty() {
            self.fidelity
        } else {
            self.fidelity.max(provenance.fidelity)
        };
        let (started, updated): (Option<Time>, _) = (times().min(), times().max());
        self.store.execute(
            "UPDATE sessions SET
                 epoch = ?2, last_turn = ?3, fidelity = ?4,
                 prose_bytes = prose_bytes + ?5, tool_bytes = tool_bytes + ?6,
                 started = coalesce(min(started, ?7), started, ?7), updated = coalesce(max(updated, ?8), updated, ?8),
                 project = coalesce(project, ?9), filed = coalesce(filed, ?9),
                 checkout = iif(project IS NULL, ?18, checkout), folder = iif(project IS NULL, ?19, folder),
                 cwd = coalesce(cwd, ?10), branch = coalesce(?11, branch),
                 parent = coalesce(parent, ?12), forked_from = coalesce(forked_from, ?13), agent = coalesce(?14, agent),
                 title = coalesce(?15, title), opening = coalesce(opening, ?16), scripted = max(scripted, ?17)
             WHERE num = ?1",
            params![
                self.num,
                self.epoch,
                self.last_turn,
                fidelity,
                bytes(true),
                bytes(false),
                started,
                updated,
                project,
                header.cwd,
                header.branches.last(),
                related(&header.parent),
                related(&header.forked_from),
                header.agent,
                header.title.as_deref().map(|title| one_line(title, TITLE_BYTES)).filter(|title| !title.is_empty()),
                opening,
                header.scripted,
                filing.checkout,
                filing.folder.as_ref().map(|folder| folder.to_string_lossy()),
            ],
        )?;
        for branch in &header.branches {
            self.store
                .execute("INSERT OR IGNORE INTO branches VALUES (?, ?)", (self.num, branch))?;
        }
        if self.fidelity == Fidelity::Imported && fidelity > Fidelity::Imported {
            self.store.usage(Access::ALL).discount_imported(self.num)?;
        }
        Ok(())
    }
}

/// Makes a session from elsewhere this store's own, now that its editor's file is here too.
fn take_over(store: &Store, session: &SessionId) -> Result<()> {
    store.incoming().drop_conversation(session)?;
    store.execute(
            "UPDATE sessions SET copy = 'original', teammate = NULL,
                 host = iif(copy = 'header' OR teammate IS NOT NULL, ?2, host),
                 fidelity = iif(copy = 'header', 'annotation', fidelity),
                 (last_turn, epoch) = (SELECT coalesce(max(turn), 0), max(1, coalesce(max(epoch), 1))
                                       FROM messages WHERE session = sessions.num)
             WHERE id = ?1 AND copy != 'original'",
            (session, store.host_num),
        )?;
    Ok(())
}
