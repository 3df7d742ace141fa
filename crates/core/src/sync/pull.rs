//! Bringing the ledger up to date with the remote, and taking in the rows that are new.

use std::collections::{HashMap, HashSet};

use keepwell_model::text::one_line;
use keepwell_model::{ProjectId, SessionId};
use keepwell_remotes::rows::{HostRow, ProjectRow, RevisionRow, SessionRow, TombstoneRow};
use keepwell_remotes::{self as remotes, Digest, Entry, Row, Table, Typed};
use keepwell_store::Line;

use super::Limits;
use super::hosts::NAME_BYTES;
use super::link::{Link, PAGE, about, listed, row_id};
use super::shapes::{self, malformed, parse};
use crate::{Error, Result, Stage};

/// How many buckets are listed at once.
const BUCKETS: usize = 32;

/// Takes in a row, and says what to note of it.
pub(super) type Take<'a, R> = fn(&mut Link<'a>, R) -> Result<Line>;

impl<'a> Link<'a> {
    pub(super) fn digests(&mut self, limits: &Limits) -> Result<Vec<Digest>> {
        let mut tables = Table::COMPARED.to_vec();
        tables.retain(|table| *table != Table::Sessions || !limits.memories_only);
        Ok(self.remote.digests(&tables, &self.me.addressed())?)
    }

    /// Purges here what the user has purged elsewhere, and drops what teammates have.
    pub(super) fn pull_tombstones(&mut self, digests: &[Digest]) -> Result<()> {
        self.pull(digests, Self::take_tombstone)?;
        let unheeded = self.ledger.unheeded_tombstones()?;
        if !unheeded.is_empty() {
            let _no_ingest = self.pause_ingest()?;
            self.keepwell.honour_tombstones(&unheeded)?;
            self.report.received.tombstones += unheeded.len();
        }
        Ok(())
    }

    pub(super) fn pull_records(&mut self, digests: &[Digest]) -> Result<()> {
        self.pull(digests, Self::take_host)?;
        self.pull(digests, Self::take_project)?;
        self.pull(digests, Self::take_revision)
    }

    pub(super) fn pull_headers(&mut self, digests: &[Digest]) -> Result<()> {
        self.pull(digests, Self::take_header)
    }

    fn pull<R: Typed>(&mut self, digests: &[Digest], take: Take<'a, R>) -> Result<()> {
        let (table, store) = (R::TABLE, &self.keepwell.store);
        let mut noted = self.ledger.digests(table.as_str())?;
        let theirs = digests.iter().filter(|digest| digest.table == table);
        let changed = theirs.filter(|it| noted.remove(&it.bucket) != Some((it.rows, it.sum)));
        let mut buckets: Vec<_> = changed.map(|digest| digest.bucket).collect();
        buckets.extend(noted.into_keys());

        for (round, some) in buckets.chunks(BUCKETS).enumerate() {
            self.advance(Stage::Receiving, round * BUCKETS, buckets.len());
            for entries in self.compare(table, some)?.chunks(PAGE) {
                let ids = entries.iter().map(|entry| &*entry.id);
                let mut rows = self.remote.get(table, &self.me.addressed().any("id", ids))?;
                let wanted: HashSet<_> = entries.iter().map(|it| (&it.author, &it.id)).collect();
                rows.retain(|row| {
                    let Entry { author, id, .. } = row.entry();
                    wanted.contains(&(&author, &id))
                });
                store.write(|| rows.into_iter().try_for_each(|row| self.receive(row, take)))?;
            }
        }
        Ok(())
    }

    /// Strikes the lines of these buckets whose rows are gone, and names the rows that are new.
    fn compare(&mut self, table: Table, buckets: &[i64]) -> Result<Vec<Entry>> {
        let mut noted = HashMap::new();
        for bucket in buckets {
            let lines = self.ledger.bucket(table.as_str(), *bucket)?.into_iter();
            noted.extend(lines.map(|line| ((line.author.clone(), line.id.clone()), line)));
        }
        let filter = self.me.addressed().any("bucket", buckets.iter().copied());
        let mut entries = self.remote.list(table, &filter)?;
        entries.retain(|entry| {
            let line = noted.remove(&(entry.author.clone(), entry.id.clone()));
            line.is_none_or(|line| (line.bucket, line.hash) != (entry.bucket, entry.hash))
        });
        let store = &self.keepwell.store;
        store.write(|| {
            noted.values().try_for_each(|gone| {
                if let (Table::Sessions, Ok(session)) = (table, gone.subject.parse()) {
                    store.copies().withdraw(&session, gone.mine)?;
                }
                self.ledger.strike(table.as_str(), gone)
            })
        })?;
        Ok(entries)
    }

    /// Takes in one row. One that cannot be read is named, and not asked for again.
    pub(super) fn receive<R: Typed>(&mut self, row: Row, take: Take<'a, R>) -> Result<()> {
        let (table, entry) = (R::TABLE, row.entry());
        let line = match R::from_row(row).map_err(Error::from).and_then(|row| take(self, row)) {
            Ok(line) => line,
            Err(Error::Remote(remotes::Error::Malformed(why))) => {
                let Entry { author, id, .. } = &entry;
                let problem = one_line(&format!("{table} {id} by {author}: {why}"), 300);
                self.report.skipped.push(problem.clone());
                Line { problem: Some(problem), ..Line::default() }
            }
            Err(error) => return Err(error),
        };
        Ok(self.ledger.note(table.as_str(), &listed(entry, line))?)
    }

    fn take_tombstone(&mut self, row: TombstoneRow) -> Result<Line> {
        let teammate = self.me.teammate(&row.head);
        if let Some(teammate) = &teammate {
            let dropped = self.keepwell.store.revisions().withdraw(&row.purged, teammate)?;
            self.report.received.tombstones += usize::from(dropped > 0);
        }
        Ok(Line { mine: teammate.is_none(), ..about(row.purged) })
    }

    fn take_host(&mut self, row: HostRow) -> Result<Line> {
        let (teammate, name) = (self.me.teammate(&row.head), one_line(&row.name, NAME_BYTES));
        self.keepwell.store.learn_host(parse(&row.head.host)?, &name, teammate.as_deref())?;
        Ok(Line { mine: teammate.is_none(), ..about(row.head.host) })
    }

    fn take_project(&mut self, row: ProjectRow) -> Result<Line> {
        let project = shapes::project(&row.head).ok_or_else(|| malformed("it has no project"))?;
        self.keepwell.store.projects().register(&project, &one_line(&row.name, 200))?;
        Ok(Line { mine: self.me.teammate(&row.head).is_none(), ..about(project) })
    }

    pub(super) fn take_revision(&mut self, row: RevisionRow) -> Result<Line> {
        let store = &self.keepwell.store;
        let mut version = shapes::version(&row, self.me.teammate(&row.head))?;
        let today = shapes::project(&row.head);
        let line = Line {
            mine: !version.revision.teammate,
            record: Some(version.record.to_string()),
            passed: self.is_hidden(today.as_ref()) || self.is_hidden(version.body.project()),
            ..about(version.revision.id)
        };
        // A machine of theirs that had not yet heard of their purge may have sent it again.
        let purged = |id: &str| {
            let tombstone = row_id(&row.head.person, id);
            self.ledger.has(Table::Tombstones.as_str(), &row.head.author, &tombstone)
        };
        if line.passed || purged(&row.record)? || purged(&row.revision)? {
            return Ok(line);
        }
        // The sender knows its project by a newer name than the revision does.
        if let (Some(then), Some(today)) = (version.body.project(), &today)
            && then != today
            && store.projects().get(then)?.is_none()
        {
            let today = store.projects().register(today, today.last_part())?;
            // On a teammate's word, a project that I have yet to begin would be one that I share.
            if version.revision.teammate {
                version.body.move_to(today);
            } else {
                store.projects().register(then, then.last_part())?;
                store.projects().merge(then, &today)?;
            }
        }
        version.body.redact(&self.keepwell.redactor).map_err(malformed)?;
        let absorbed = store.revisions().absorb([version])?;
        self.report.received.revisions += absorbed.added;
        absorbed.refused.first().map_or(Ok(line), |(_, why)| Err(malformed(why).into()))
    }

    pub(super) fn take_header(&mut self, row: SessionRow) -> Result<Line> {
        if self.me.overlooks(&row.head) {
            return Ok(Line::default());
        }
        let (store, teammate) = (&self.keepwell.store, self.me.teammate(&row.head));
        let mut heading = shapes::heading(row, teammate)?;
        heading.redact(&*store.erasure().redactor_for(&heading.id, &self.keepwell.redactor)?);
        let passed = self.is_hidden(heading.project.as_ref()) || self.is_barred(&heading.id)?;
        if !passed && store.copies().announce(&heading)? {
            self.report.received.sessions += 1;
        }
        let mine = heading.teammate.is_none();
        Ok(Line { mine, passed, turns: heading.turns, ..about(heading.id) })
    }

    pub(super) fn is_hidden(&self, project: Option<&ProjectId>) -> bool {
        project.is_some_and(|project| self.hidden.contains(project))
    }

    pub(super) fn is_barred(&self, session: &SessionId) -> Result<bool> {
        Ok(self.keepwell.store.archive().bars(session)?)
    }
}
