//! Finding the calls that bear on a file, a line or a commit, without reading the others.
//!
//! The store keeps a few hashes for each call that wrote, committed or opened something. They only
//! say where to look: the call itself is then read. Sessions that have grown since they were
//! scanned are scanned in memory, so that an answer never depends on the index being current.

use std::path::Path;

use foldhash::HashMap;
use keepwell_model::path::resolve;
use keepwell_store::{Access, Scanned, SessionNum, Unscanned};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::edits::Edit;
use super::history::SHORT_HASH;
use super::shipped::{READING_TOOLS, Shipped};
use super::text::{DISTINCTIVE, weight};
use crate::{Archive, Error, Result};

/// Of an edit's distinctive lines, one in so many is a clue, and so is its longest.
const LINE_SAMPLING: i64 = 8;

/// How many clues are stored in one transaction.
const BATCH: usize = 20_000;

/// A call with so many turns after it will not be answered any more.
const MAX_OPEN_TURNS: u32 = 200;

/// Something by which a call is found.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Clue(i64);

impl Clue {
    /// It wrote to a file with this name, in a folder with this name if the path has one.
    pub(super) fn file(path: &Path) -> Self {
        let parts = Vec::from_iter(path.iter().rev().take(2).map(|part| part.as_encoded_bytes()));
        Self::of(1, &parts.join(&b'/'))
    }

    /// It wrote this line, which is without its layout.
    pub(super) fn line(line: &[u8]) -> Self {
        Self::of(2, line)
    }

    /// It made a commit whose hash begins as this one does.
    pub(super) fn commit(hash: &str) -> Self {
        Self::of(3, hash.get(..SHORT_HASH).unwrap_or(hash).as_bytes())
    }

    /// It made a commit with this subject.
    pub(super) fn subject(subject: &str) -> Self {
        Self::of(4, subject.as_bytes())
    }

    /// It made a commit on this branch.
    pub(super) fn branch(name: &str) -> Self {
        Self::of(5, name.as_bytes())
    }

    /// It opened a pull request with this number.
    pub(super) fn pull_request(number: u32) -> Self {
        Self::of(6, &number.to_le_bytes())
    }

    fn of(kind: u64, bytes: &[u8]) -> Self {
        // Six bytes are enough, and SQLite stores no more than it needs.
        Self(xxh3_64_with_seed(bytes, kind).cast_signed() >> 16)
    }

    fn of_edit(edit: &Edit, cwd: &str) -> Vec<Self> {
        let path = resolve(cwd, &edit.path);
        let name = Path::new(path.file_name().unwrap_or_default());
        let lines = || edit.new.lines().filter(|line| weight(line) >= DISTINCTIVE);
        let sampled = lines().map(Self::line).filter(|clue| clue.0 % LINE_SAMPLING == 0);
        let longest = lines().max_by_key(|line| line.len()).map(Self::line);
        sampled.chain(longest).chain([Self::file(&path), Self::file(name)]).collect()
    }

    fn of_shipped(Shipped { commits, pull_requests }: &Shipped) -> Vec<Self> {
        let mut clues =
            Vec::from_iter(pull_requests.iter().map(|it| Self::pull_request(it.number)));
        for commit in commits {
            clues.push(Self::subject(&commit.subject));
            clues.extend(commit.hash.as_deref().map(Self::commit));
            clues.extend(commit.branch.as_deref().map(Self::branch));
        }
        clues
    }
}

/// The clues of the whole archive.
pub(super) struct Clues<'a> {
    archive: Archive<'a>,
    /// Those that are not stored yet.
    unstored: HashMap<Clue, Vec<(SessionNum, u32)>>,
}

impl<'a> Clues<'a> {
    pub(super) fn of(archive: Archive<'a>) -> Result<Self> {
        let mut unstored = HashMap::<_, Vec<_>>::default();
        for behind in archive.store.clues().unscanned()? {
            for (turn, key) in archive.scan(behind)?.clues {
                unstored.entry(Clue(key)).or_default().push((behind.session, turn));
            }
        }
        Ok(Self { archive, unstored })
    }

    /// The sessions and turns of about `limit` calls that have a clue.
    pub(super) fn calls(&self, clue: Clue, limit: usize) -> Result<Vec<(SessionNum, u32)>> {
        let mut calls = self.archive.store.tool_calls(self.archive.access).with(clue.0, limit)?;
        calls.extend(self.unstored.get(&clue).into_iter().flatten().take(limit));
        calls.sort_unstable();
        calls.dedup();
        Ok(calls)
    }
}

impl Archive<'_> {
    /// Notes what new tool calls wrote and committed, so that blame need not read them to find out.
    pub fn update_clues(&self) -> Result<()> {
        let (whole, clues) = (Archive { access: Access::ALL, ..*self }, self.store.clues());
        let generation = self.store.generation()?;
        let (mut batch, mut count) = (Vec::new(), 0);
        for behind in clues.unscanned()? {
            let scanned = whole.scan(behind)?;
            count += scanned.clues.len();
            batch.push(scanned);
            if count >= BATCH {
                clues.save(&batch, &generation)?;
                (batch, count) = (Vec::new(), 0);
            }
        }
        Ok(clues.save(&batch, &generation)?)
    }

    fn scan(&self, of: Unscanned) -> Result<Scanned> {
        let mut scanned = Scanned { of, clues: Vec::new(), resume_at: of.last_turn + 1 };
        let Some(session) = self.store.sessions(self.access).by_num(of.session)? else {
            return Ok(scanned);
        };
        let cwd = session.cwd.as_deref().unwrap_or_default();
        self.store.tool_calls(self.access).each(of.session, of.from, READING_TOOLS, |call| {
            if call.result.is_none() && call.turn + MAX_OPEN_TURNS > of.last_turn {
                scanned.resume_at = scanned.resume_at.min(call.turn);
            }
            let mut clues = Clue::of_shipped(&self.shipped_by(&session, &call)?);
            clues.extend(Edit::all(&call.message).iter().flat_map(|it| Clue::of_edit(it, cwd)));
            scanned.clues.extend(clues.iter().map(|clue| (call.turn, clue.0)));
            Ok::<_, Error>(())
        })?;
        Ok(scanned)
    }
}
