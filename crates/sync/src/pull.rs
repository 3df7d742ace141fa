//! Bringing the ledger up to date with the remote, and taking in the rows that are new.

use std::collections::{HashMap, HashSet};

use keepwell_model::text::one_line;
use keepwell_model::{ProjectId, Redactor, Version};
use keepwell_remotes as remotes;
use keepwell_remotes::rows::{HostRow, ProjectRow, RevisionRow, SessionRow, TombstoneRow};
use keepwell_remotes::{Digest, Entry, Row, Table, Typed};
use keepwell_store::{Filing, Line, Refusal};
use keepwell_workspace::{HOST_NAME_BYTES, Stage};

use crate::link::{Link, PAGE, about, listed, row_id};
use crate::shapes::{malformed, parse};
use crate::{Error, Limits, Result, shapes};

/// How many buckets are listed at once.
const BUCKETS: usize = 32;

/// Takes in a row, and says what to note of it.
pub(crate) type Take<'a, R> = fn(&mut Link<'a>, R) -> Result<Line>;

impl<'a> Link<'a> {
    /// Takes in all that is new but the bodies of sessions, purges first.
    pub(crate) fn pull_all(mut self, limits: &Limits) -> Result<Self> {
        let digests = self.digests(limits)?;
        self.pull_tombstones(&digests)?;
        self.pull_records(&digests)?;
        if !limits.memories_only {
            self.pull_headers(&digests)?;
        }
        Ok(self)
    }

    fn digests(&mut self, limits: &Limits) -> Result<Vec<Digest>> {
        let mut tables = Table::COMPARED.to_vec();
        tables.retain(|table| *table != Table::Sessions || !limits.memories_only);
        Ok(self.remote.digests(&tables, &self.me.addressed())?)
    }

    /// Purges here what the user has purged elsewhere, and drops what teammates have.
    fn pull_tombstones(&mut self, digests: &[Digest]) -> Result<()> {
        self.pull(digests, Self::take_tombstone)?;
        let unheeded = self.ledger.unheeded_tombstones()?;
        if !unheeded.is_empty() {
            let _no_ingest = self.pause_ingest()?;
            self.workspace.store().erasure().honour_tombstones(&unheeded)?;
            self.report.received.tombstones += unheeded.len();
        }
        Ok(())
    }

    fn pull_records(&mut self, digests: &[Digest]) -> Result<()> {
        self.pull(digests, Self::take_host)?;
        self.pull(digests, Self::take_project)?;
        self.pull(digests, Self::take_revision)
    }

    fn pull_headers(&mut self, digests: &[Digest]) -> Result<()> {
        self.pull(digests, Self::take_header)
    }

    fn pull<R: Typed>(&mut self, digests: &[Digest], take: Take<'a, R>) -> Result<()> {
        let (table, store) = (R::TABLE, self.workspace.store());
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
        let store = self.workspace.store();
        store.write(|| {
            noted.values().try_for_each(|gone| {
                if let (Table::Sessions, Ok(session)) = (table, gone.subject.parse()) {
                    store.incoming().withdraw(&session, gone.mine)?;
                }
                self.ledger.strike(table.as_str(), gone)
            })
        })?;
        Ok(entries)
    }

    /// Takes in one row. One that cannot be read is named, and not asked for again.
    pub(crate) fn receive<R: Typed>(&mut self, row: Row, take: Take<'a, R>) -> Result<()> {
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
            let dropped = self.workspace.store().records().withdraw(&row.purged, teammate)?;
            self.report.received.tombstones += usize::from(dropped > 0);
        }
        Ok(Line { mine: teammate.is_none(), ..about(row.purged) })
    }

    fn take_host(&mut self, row: HostRow) -> Result<Line> {
        let (teammate, name) = (self.me.teammate(&row.head), one_line(&row.name, HOST_NAME_BYTES));
        self.workspace.store().learn_host(
            parse(&row.head.host)?,
            &self.workspace.admission().text(&name),
            teammate.as_deref(),
        )?;
        Ok(Line { mine: teammate.is_none(), ..about(row.head.host) })
    }

    fn take_project(&mut self, row: ProjectRow) -> Result<Line> {
        let project = shapes::project(&row.head).ok_or_else(|| malformed("it has no project"))?;
        let (store, admission) = (self.workspace.store(), self.workspace.admission());
        let passed = self.is_excluded(Some(&project))?;
        if !passed {
            store
                .projects()
                .register_named(&project, &admission.text(&one_line(&row.name, 200)))?;
        }
        Ok(Line { passed, mine: self.me.teammate(&row.head).is_none(), ..about(project) })
    }

    pub(crate) fn take_revision(&mut self, row: RevisionRow) -> Result<Line> {
        let store = self.workspace.store();
        let mut version = shapes::version(&row, self.me.teammate(&row.head))?;
        let today = shapes::project(&row.head);
        let line = Line {
            mine: !version.revision.teammate,
            record: Some(version.record.to_string()),
            passed: self.is_excluded(today.as_ref())?
                || self.is_excluded(version.body.project())?,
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
            let today = store.projects().register(today)?;
            // On a teammate's word, a project that I have yet to begin would be one that I share.
            if version.revision.teammate {
                version.body.move_to(today);
            } else {
                store.membership().change(None, |it| it.merge(then, &today, false))?;
            }
        }
        // A row that holds an erased value counts as unsent, so that the cut one takes its place.
        let line = match line.mine && self.holds_erased(&version)? {
            true => Line { subject: String::new(), ..line },
            false => line,
        };
        let absorbed = match self.workspace.admission().version(store, version)? {
            Ok(version) => store.records().absorb(vec![version])?,
            Err(Refusal::Invalid(why)) => return Err(malformed(why).into()),
            Err(Refusal::Purged(_)) => return Ok(line),
            Err(Refusal::Excluded(_)) => return Ok(Line { passed: true, ..line }),
        };
        self.report.received.revisions += absorbed.added;
        absorbed.refused.first().map_or(Ok(line), |(_, why)| Err(malformed(why).into()))
    }

    pub(crate) fn take_header(&mut self, row: SessionRow) -> Result<Line> {
        if self.me.overlooks(&row.head) {
            return Ok(Line::default());
        }
        let (store, teammate) = (self.workspace.store(), self.me.teammate(&row.head));
        let heading = self.renamed(shapes::heading(row, teammate)?)?;
        let line =
            Line { mine: heading.teammate.is_none(), turns: heading.turns, ..about(&heading.id) };
        let Ok((heading, _)) = self.workspace.admission().heading(store, heading)? else {
            return Ok(Line { passed: true, ..line });
        };
        self.report.received.sessions += usize::from(store.incoming().announce(&heading)?);
        Ok(line)
    }

    fn holds_erased(&self, version: &Version) -> Result<bool> {
        let erased = self.workspace.store().tombstones().erased_values()?;
        let cut_by = |redactor: &Redactor| {
            let mut body = version.body.clone();
            body.redact(redactor).ok().map(|()| body)
        };
        let plain = Redactor::default();
        Ok(!erased.is_empty() && cut_by(&plain.erasing(erased)) != cut_by(&plain))
    }

    /// Whether admission would refuse all of a project, so that not even its name is to be stored.
    fn is_excluded(&self, project: Option<&ProjectId>) -> Result<bool> {
        let filing = Filing { project: project.cloned(), ..Filing::default() };
        Ok(self.workspace.admission().filing(self.workspace.store(), filing)?.is_err())
    }
}
