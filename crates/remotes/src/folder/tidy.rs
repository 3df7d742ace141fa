//! Taking erased bytes out of a folder, and merging its small packs.
//!
//! Either is done by writing what still counts into a new pack. Any machine may, and two may at
//! once, since a second copy of a segment changes nothing.

use std::collections::{BTreeSet, HashMap};
use std::mem;
use std::sync::Arc;

use super::directory::{Directory, failure};
use super::pack::{Erased, Index, Pack, Stored};
use super::packs::{Packs, is_of_sessions};
use super::reader::{Found, latest_places};
use super::segment::Segment;
use crate::{Error, Result, Table};

/// A pack in which fewer bytes count is small.
const SMALL_BYTES: usize = 1 << 20;

/// How many small packs are merged at once.
const MERGE_AT: usize = 16;

/// The size at which a merge begins another pack. A purge writes again the packs that it touches.
const PACK_BYTES: usize = 8 << 20;

/// A chain with this many links is folded into one segment, once its session has rested.
const FOLD_AT: usize = 8;

/// A session has rested after this many writes to others.
const RESTED_WRITES: u64 = 32;

/// A chain with this many links is folded even if it has not.
const MAX_LINKS: usize = 256;

/// A larger chain is never folded, as that is done in memory.
const MAX_FOLDED_BYTES: usize = 16 << 20;

/// What still counts of one pack.
pub(super) struct Survey {
    pack: Arc<Pack>,
    sessions: Vec<Stored>,
    records: Vec<Found>,
    /// About how many bytes those take.
    bytes: usize,
    /// Whether it tells of an erasure that no later pack does.
    has_erasures: bool,
    /// Whether it holds something that was erased.
    is_tainted: bool,
}

impl Survey {
    fn counts(&self) -> bool {
        self.has_erasures || !self.sessions.is_empty() || !self.records.is_empty()
    }

    fn is_worth_merging(&self) -> bool {
        let size: usize = Stored::all_in(&self.pack).map(|stored| stored.bytes()).sum();
        self.counts() && self.bytes < SMALL_BYTES.max(size / 2)
    }
}

impl Packs {
    /// Sweeps and, when it is time, merges. Gives what the user should know.
    pub(super) fn tidy(&mut self) -> Result<Vec<String>> {
        let surveys = self.sweep()?;
        let is_stuck = |it: &&Survey| it.is_tainted && it.pack.file.is_none();
        let stuck = surveys.iter().find(is_stuck).map(|it| it.pack.name.clone());
        if here(surveys).filter(Survey::is_worth_merging).count() >= MERGE_AT {
            self.merge()?;
        }

        let (path, mut notes) = (self.directory().path.display(), self.left_out());
        notes.extend(stuck.map(|name| {
            format!("erasing purged text from {name} in {path}, which is not downloaded")
        }));
        if self.view.records.iter().any(|stored| stored.has(Table::Tombstones)) {
            let unknown = self.unread.iter().filter(|(_, pack)| pack.is_none());
            notes.extend(self.named(unknown.map(|(name, _)| name)).map(|names| {
                format!(
                    "what a purge may not have reached, as it cannot be read: {names}; \
                     delete any that stays so"
                )
            }));
        }
        Ok(notes)
    }

    /// Writes every pack into another directory, and only then deletes this one.
    ///
    /// There they count as if their machines had been writing to it all along.
    pub(super) fn move_to(&mut self, to: &Directory) -> Result<()> {
        let mut moved = BTreeSet::new();
        // The carrier may bring more meanwhile.
        loop {
            self.load()?;
            self.sweep()?;
            let absent = self.view.packs.iter().filter(|pack| pack.file.is_none());
            if let Some(names) = self.named(absent.map(|pack| &pack.name).chain(self.unread.keys()))
            {
                return Err(Error::Unreachable(format!(
                    "the key stays as it is until these are downloaded whole: {names}; \
                     delete any that is lost for good"
                )));
            }
            let new = self.view.packs.iter().filter(|pack| moved.insert(pack.name.clone()));
            let new = Vec::from_iter(new);
            if new.is_empty() {
                return self.directory().delete_all();
            }
            to.create()?;
            for pack in new {
                let segments = Stored::all_in(pack).map(|stored| self.reader.copy(&stored));
                let segments = segments.collect::<Result<Vec<_>>>()?;
                let index = Index::new(pack.index.stamp, &pack.index.erased, &segments);
                to.write(index.map_err(failure(&to.path))?, &segments)?;
            }
        }
    }

    /// Replaces every pack that holds something erased, and surveys what is left.
    pub(super) fn sweep(&mut self) -> Result<Vec<Survey>> {
        let present = self.view.packs.iter().map(|pack| &pack.name).chain(self.unread.keys());
        self.delete(present.filter(|it| self.view.erased.packs.contains(*it)).cloned().collect())?;
        let cut = self.tainted_and_cut_short()?;
        self.delete(cut)?;
        let surveys = self.survey()?;
        if !surveys.iter().any(|it| it.is_tainted && it.pack.file.is_some()) {
            return Ok(surveys);
        }
        for group in groups(here(surveys).filter(|it| it.is_tainted)) {
            let names = BTreeSet::from_iter(group.iter().map(|it| it.pack.name.clone()));
            self.rewrite(&group, &names)?;
            self.delete(names)?;
        }
        self.survey()
    }

    /// The packs that are not whole, and whose indexes tell of something erased.
    fn tainted_and_cut_short(&mut self) -> Result<BTreeSet<String>> {
        let cut = self.cut_short();
        let covered = cut.iter().filter(|stored| self.view.erased.covers(stored));
        let mut names = BTreeSet::from_iter(covered.map(|stored| stored.pack.name.clone()));
        let is_among = |table: &&Table| cut.iter().any(|stored| stored.has(**table));
        for &table in Table::ALL.iter().filter(|table| !is_of_sessions(**table)).filter(is_among) {
            let mut versions = self.reader.versions(&cut, table, |_| true)?;
            let count = versions.len();
            versions.extend(self.reader.versions(&self.view.records, table, |_| true)?);
            for (found, latest) in versions.iter().zip(latest_places(&versions)).take(count) {
                if is_erased(table, found.key().hash, versions[latest].key().hash) {
                    names.insert(found.stored.pack.name.clone());
                }
            }
        }
        Ok(names)
    }

    /// Packs are deleted only by the merge after the one that replaced them. A carrier that brought
    /// the deletion first would have other machines miss their rows, and send them again.
    fn merge(&mut self) -> Result<()> {
        let spent = here(self.survey()?).filter(|it| !it.counts());
        self.delete(spent.map(|it| it.pack.name.clone()).collect())?;
        self.fold()?;
        let mut groups = groups(here(self.survey()?).filter(Survey::is_worth_merging)).into_iter();
        groups.try_for_each(|group| self.rewrite(&group, &BTreeSet::new()))
    }

    /// Writes each long chain as one segment.
    fn fold(&mut self) -> Result<()> {
        let now = self.view.stamp();
        let is_due = |chain: &&Vec<Stored>| {
            let rested =
                chain.last().is_some_and(|it| now.writes_since(it.version) >= RESTED_WRITES);
            chain.len() >= if rested { FOLD_AT } else { MAX_LINKS }
                && chain.iter().all(Stored::is_here)
                && chain.iter().map(|it| it.bytes()).sum::<usize>() <= MAX_FOLDED_BYTES
        };
        let chains = self.view.sessions.values().map(|history| &history.chain);
        for chain in Vec::from_iter(chains.filter(is_due).cloned()) {
            let rows = self.rows_of(&chain, &[])?;
            let folded = self.encode(chain[chain.len() - 1].folded(), rows)?;
            self.write(self.next_stamp(), &Erased::default(), &[folded])?;
        }
        Ok(())
    }

    /// Writes what counts of some packs as one, which also says that those `destroyed` must go.
    fn rewrite(&mut self, group: &[Survey], destroyed: &BTreeSet<String>) -> Result<()> {
        let stamp = self.next_stamp();
        let sessions = group.iter().flat_map(|it| &it.sessions);
        let mut segments = sessions.map(|it| self.reader.copy(it)).collect::<Result<Vec<_>>>()?;
        let records = group.iter().flat_map(|it| &it.records);
        let records = records.map(|it| self.reader.change(it)).collect::<Result<Vec<_>>>()?;
        if !records.is_empty() {
            segments.push(self.encode(Segment::whole(None, stamp), records)?);
        }
        let mut erased = self.view.erased.clone();
        erased.packs.extend(destroyed.iter().cloned());
        self.write(stamp, &erased, &segments)
    }

    fn delete(&mut self, names: BTreeSet<String>) -> Result<()> {
        if !names.is_empty() {
            self.directory().delete(&names)?;
            self.view = self.view.without(&names);
            self.unread.retain(|name, _| !names.contains(name));
        }
        Ok(())
    }

    fn survey(&mut self) -> Result<Vec<Survey>> {
        let (mut told, mut surveys, mut places) = (Erased::default(), Vec::new(), HashMap::new());
        for pack in self.view.packs.iter().rev() {
            places.insert(&*pack.name, surveys.len());
            surveys.push(Survey {
                pack: pack.clone(),
                sessions: Vec::new(),
                records: Vec::new(),
                bytes: 0,
                has_erasures: told.add(&pack.index.erased),
                is_tainted: Stored::all_in(pack).any(|stored| self.view.erased.covers(&stored)),
            });
        }
        for history in self.view.sessions.values() {
            for stored in history.chain.iter().chain(&history.waiting) {
                let survey = &mut surveys[places[&*stored.pack.name]];
                survey.bytes += stored.bytes();
                survey.sessions.push(stored.clone());
            }
        }
        for &table in Table::ALL.iter().filter(|table| !is_of_sessions(**table)) {
            let versions = self.reader.versions(&self.view.records, table, |_| true)?;
            let latest = latest_places(&versions);
            let hashes = Vec::from_iter(versions.iter().map(|found| found.key().hash));
            for (at, found) in versions.into_iter().enumerate() {
                let survey = &mut surveys[places[&*found.stored.pack.name]];
                survey.is_tainted |= is_erased(table, hashes[at], hashes[latest[at]]);
                if latest[at] == at {
                    survey.bytes += found.stored.table_bytes(table).div_ceil(found.among());
                    survey.records.push(found);
                }
            }
        }
        Ok(surveys)
    }
}

/// Whether a version of a row must go, given its hash and that of the latest.
fn is_erased(table: Table, then: Option<i64>, now: Option<i64>) -> bool {
    // A revision is written again only to take words out of it.
    then.is_some() && then != now && (now.is_none() || table == Table::Revisions)
}

/// Those that are no placeholders.
fn here(surveys: Vec<Survey>) -> impl Iterator<Item = Survey> {
    surveys.into_iter().filter(|it| it.pack.file.is_some())
}

/// Cuts surveys into runs that each fill about one pack.
fn groups(surveys: impl Iterator<Item = Survey>) -> Vec<Vec<Survey>> {
    let (mut groups, mut group, mut bytes) = (Vec::new(), Vec::new(), 0);
    for survey in surveys {
        bytes += survey.bytes;
        group.push(survey);
        if bytes >= PACK_BYTES {
            groups.push(mem::take(&mut group));
            bytes = 0;
        }
    }
    groups.extend((!group.is_empty()).then_some(group));
    groups
}
