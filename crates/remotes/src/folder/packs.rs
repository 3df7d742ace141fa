//! The packs of a folder as tables: finding rows, adding them and erasing them.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;
use std::{mem, slice};

use rayon::prelude::*;

use super::directory::{Directory, Unread, failure};
use super::pack::{Erased, Index, Stored};
use super::query::Query;
use super::reader::{Found, Reader};
use super::segment::{Change, Encoded, Segment, Stamp};
use super::view::View;
use crate::{Filter, Result, Row, Table};

/// How many bytes of rows may wait to be written.
const MAX_STAGED_BYTES: usize = 64 << 20;

/// How many packs a message names.
const MAX_NAMED: usize = 5;

pub(super) struct Packs {
    pub(super) reader: Reader,
    pub(super) view: View,
    pub(super) unread: Unread,
    /// The names of the placeholders that a read has needed.
    pub(super) missed: BTreeSet<String>,
    /// What is still to be written, by session.
    staged: BTreeMap<Option<String>, Vec<Change>>,
    staged_bytes: usize,
}

pub(super) fn is_of_sessions(table: Table) -> bool {
    table.columns().iter().any(|column| column.name == "session")
}

impl Packs {
    /// None of them, until they are loaded.
    pub(super) fn new(directory: Directory) -> Self {
        let (view, unread, missed, staged, staged_bytes) = Default::default();
        Self { reader: Reader::new(directory), view, unread, missed, staged, staged_bytes }
    }

    pub(super) fn directory(&self) -> &Directory {
        &self.reader.directory
    }

    pub(super) fn load(&mut self) -> Result<()> {
        let (packs, unread) = self.directory().load()?;
        (self.view, self.unread) = (View::of(packs.into_iter().map(Arc::new).collect()), unread);
        self.missed.clear();
        Ok(())
    }

    /// The segments of the packs that are not whole, as far as their indexes are known.
    pub(super) fn cut_short(&self) -> Vec<Stored> {
        self.unread.values().flatten().flat_map(Stored::all_in).collect()
    }

    /// Later than those that are cut short too, so that an erasure covers them.
    pub(super) fn next_stamp(&self) -> Stamp {
        let cut = self.unread.values().flatten().map(|pack| pack.index.stamp);
        cut.fold(self.view.stamp(), Stamp::max).next()
    }

    /// Names the packs that reads have had to do without.
    pub(super) fn left_out(&self) -> Vec<String> {
        let cut =
            self.named(self.unread.keys()).map(|it| format!("what has not arrived whole: {it}"));
        let missed = self.named(&self.missed).map(|it| format!("what is not downloaded: {it}"));
        cut.into_iter().chain(missed).collect()
    }

    /// Some packs and where they are, for a message. Nothing if there are none.
    pub(super) fn named<'a>(&self, names: impl IntoIterator<Item = &'a String>) -> Option<String> {
        let mut names = names.into_iter().map(String::as_str);
        let first = Vec::from_iter(names.by_ref().take(MAX_NAMED)).join(", ");
        let more = match names.count() {
            0 => String::new(),
            more => format!(" and {more} more"),
        };
        (!first.is_empty()).then(|| format!("{first}{more} in {}", self.directory().path.display()))
    }

    /// Visits the rows that pass a filter. `visit` can read them only if `reads` is set.
    ///
    /// Rows that would have to be read from a placeholder are left out, a session's all together.
    pub(super) fn scan(
        &mut self,
        table: Table,
        filter: &Filter,
        reads: bool,
        mut visit: impl FnMut(&mut Reader, &Found) -> Result<()>,
    ) -> Result<()> {
        let query = Query::new(table, filter)?;
        let reads = reads || query.needs_rows();
        let mut groups = vec![&self.view.records];
        if is_of_sessions(table) {
            let named = self.view.sessions.iter().filter(|(it, _)| query.allows("session", it));
            groups = named.map(|(_, history)| &history.chain).collect();
        }
        for segments in groups {
            for found in self.reader.latest(segments, table, |id| query.allows("id", id))? {
                let needed = match (reads, &found.stored.session) {
                    (false, _) => &[][..],
                    (true, Some(_)) => &segments[..],
                    (true, None) => slice::from_ref(&found.stored),
                };
                if needed.iter().all(Stored::is_here) {
                    if self.reader.passes(&found, &query)? {
                        visit(&mut self.reader, &found)?;
                    }
                } else if query.passes_key(found.key(), found.stored.session.as_deref()) {
                    let absent = needed.iter().filter(|stored| !stored.is_here());
                    self.missed.extend(absent.map(|stored| stored.pack.name.clone()));
                }
            }
        }
        Ok(())
    }

    pub(super) fn stage(&mut self, table: Table, rows: Vec<Row>) -> Result<()> {
        for row in rows {
            self.staged_bytes += row.size();
            let session = row.get(table, "session").as_str().map(String::from);
            self.staged.entry(session).or_default().push(Change::put(table, row));
        }
        if self.staged_bytes > MAX_STAGED_BYTES { self.flush() } else { Ok(()) }
    }

    pub(super) fn put(&mut self, table: Table, rows: &[Row]) -> Result<()> {
        if is_of_sessions(table) {
            // A row takes the place of any that has its id, in whichever session.
            let stays: HashSet<_> =
                rows.iter().map(|row| (row.id(), row.get(table, "session").as_str())).collect();
            let (ids, mut moved) = (Filter::all().any("id", rows.iter().map(Row::id)), Vec::new());
            self.scan(table, &ids, false, |_, found| {
                let (id, session) = (&found.key().id, &found.stored.session);
                if !stays.contains(&(id.as_str(), session.as_deref())) {
                    moved.push((session.clone(), Change::removal(table, id.clone())));
                }
                Ok(())
            })?;
            for (session, removal) in moved {
                self.staged.entry(session).or_default().push(removal);
            }
        }
        self.stage(table, rows.into())?;
        self.flush()
    }

    /// Writes what is staged, as one pack.
    pub(super) fn flush(&mut self) -> Result<()> {
        if self.staged.is_empty() {
            return Ok(());
        }
        self.staged_bytes = 0;
        let (stamp, view) = (self.next_stamp(), &self.view);
        let encode = |(session, changes): (Option<String>, Vec<Change>)| match session
            .as_deref()
            .and_then(|session| view.head(session))
        {
            Some(head) => head.followed_by(stamp).encode(changes),
            None => Segment::whole(session, stamp).encode(changes),
        };
        let encoded: std::io::Result<Vec<_>> =
            mem::take(&mut self.staged).into_par_iter().map(encode).collect();
        self.write(stamp, &Erased::default(), &encoded.map_err(failure(&self.directory().path))?)
    }

    /// Notes that the rows which pass a filter are erased, and says whether there were any.
    ///
    /// A session that loses some is written anew with the rest. The old bytes are for `sweep`.
    pub(super) fn erase(&mut self, tables: &[Table], filter: &Filter) -> Result<bool> {
        let queries = tables.iter().map(|table| Query::new(*table, filter));
        let (of_sessions, of_records): (Vec<_>, Vec<_>) = (queries.collect::<Result<Vec<_>>>()?)
            .into_iter()
            .partition(|query| is_of_sessions(query.table));
        let stamp = self.next_stamp();
        let (mut erased, mut segments) = (Erased::default(), Vec::new());

        let records = self.view.records.clone();
        let removal = |found: Found| Change::removal(found.table, found.key().id.clone());
        let removals =
            Vec::from_iter(self.matches(&records, &of_records)?.into_iter().map(removal));
        if !removals.is_empty() {
            segments.push(self.encode(Segment::whole(None, stamp), removals)?);
        }

        let is_named =
            |session: &&String| of_sessions.iter().any(|it| it.allows("session", session));
        for session in Vec::from_iter(self.view.sessions.keys().filter(is_named).cloned()) {
            // What does not count, or not yet, has bytes too.
            let history = &self.view.sessions[&session];
            let (all, chain) = (history.all.clone(), history.chain.clone());
            if self.matches(&all, &of_sessions)?.is_empty() {
                continue;
            }
            let rest = self.rows_of(&chain, &of_sessions)?;
            if !rest.is_empty() {
                segments.push(self.encode(Segment::whole(Some(session.clone()), stamp), rest)?);
            }
            erased.sessions.insert(session, stamp);
        }

        // A pack that is cut short cannot be written anew with the rest, which is sent again.
        let cut = self.cut_short();
        for query in of_sessions.iter().chain(&of_records) {
            for found in self.reader.versions(&cut, query.table, |id| query.allows("id", id))? {
                if query.passes_key(found.key(), found.stored.session.as_deref()) {
                    erased.packs.insert(found.stored.pack.name.clone());
                }
            }
        }

        let has_erased =
            !segments.is_empty() || !erased.sessions.is_empty() || !erased.packs.is_empty();
        if has_erased {
            self.write(stamp, &erased, &segments)?;
        }
        Ok(has_erased)
    }

    /// All that a session's chain comes to, but for the rows that pass one of the queries.
    pub(super) fn rows_of(&mut self, chain: &[Stored], but: &[Query<'_>]) -> Result<Vec<Change>> {
        let mut rows = Vec::new();
        for &table in Table::ALL {
            let query = but.iter().find(|query| query.table == table);
            for found in self.reader.latest(chain, table, |_| true)? {
                let goes = query.map(|query| self.reader.passes(&found, query)).transpose()?;
                if found.key().hash.is_some() && goes != Some(true) {
                    rows.push(self.reader.change(&found)?);
                }
            }
        }
        Ok(rows)
    }

    pub(super) fn encode(&self, segment: Segment, changes: Vec<Change>) -> Result<Encoded> {
        segment.encode(changes).map_err(failure(&self.directory().path))
    }

    pub(super) fn write(&mut self, stamp: Stamp, erased: &Erased, all: &[Encoded]) -> Result<()> {
        let index = Index::new(stamp, erased, all).map_err(failure(&self.directory().path))?;
        self.view = self.view.with(self.directory().write(index, all)?);
        Ok(())
    }

    /// The rows that pass one of the queries: for records the latest versions, else any.
    fn matches(&mut self, segments: &[Stored], queries: &[Query<'_>]) -> Result<Vec<Found>> {
        let mut matches = Vec::new();
        for query in queries {
            let wanted = |id: &str| query.allows("id", id);
            let candidates = match is_of_sessions(query.table) {
                true => self.reader.versions(segments, query.table, wanted)?,
                false => self.reader.latest(segments, query.table, wanted)?,
            };
            for found in candidates {
                if self.reader.passes(&found, query)? {
                    matches.push(found);
                }
            }
        }
        Ok(matches)
    }
}
