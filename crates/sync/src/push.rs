//! Sending tombstones and records, and erasing what was purged.

use std::collections::HashSet;
use std::{mem, slice};

use keepwell_model::{Audience, ErasedValue, ProjectId, SessionId, Time};
use keepwell_remotes::rows::{Head, HostRow, ProjectRow, RevisionRow, TombstoneRow};
use keepwell_remotes::{BATCH_BYTES, Table, Typed};
use keepwell_search::Models;
use keepwell_store::{Line, Unsent};
use keepwell_workspace::{Hosts, Projects, Stage};

use crate::link::{Link, PAGE, about, row_id};
use crate::{Result, shapes};

impl Link<'_> {
    pub(crate) fn push_tombstones(&mut self) -> Result<()> {
        if self.remote.is_read_only() {
            return Ok(());
        }
        for ids in self.ledger.unsent_tombstones()?.chunks(PAGE) {
            let row = |id: &String| {
                let mut head = self.head(id, Some(Time::now()));
                // A session's id can say what it was about, and teammates see its header go.
                // Nor is the hash of a leaked value any of their business.
                if id.parse::<SessionId>().is_ok() || id.parse::<ErasedValue>().is_ok() {
                    head.reader.clone_from(&self.me.person);
                }
                (TombstoneRow { head, purged: id.clone() }.into_row(), about(id))
            };
            self.send(Table::Tombstones, ids.iter().map(row).collect())?;
            self.report.sent.tombstones += ids.len();
        }
        Ok(())
    }

    /// Erases the user's rows of whatever has a tombstone.
    pub(crate) fn erase_purged(&mut self) -> Result<()> {
        if self.remote.is_read_only() {
            return Ok(());
        }
        let (store, ledger) = (self.workspace.store(), self.ledger);
        let strike = |table: Table, lines: &[Line]| {
            store.write(|| lines.iter().try_for_each(|line| ledger.strike(table.as_str(), line)))
        };
        for lines in ledger.purged(Table::Revisions.as_str())?.chunks(PAGE) {
            let ids = lines.iter().map(|line| &*line.id);
            self.remote.erase(Table::Revisions, &self.me.own().any("id", ids))?;
            strike(Table::Revisions, lines)?;
        }

        // A push that was cut off leaves a body with no header, so each new tombstone counts too.
        let (headers, new) =
            (ledger.purged(Table::Sessions.as_str())?, ledger.unsettled_tombstones()?);
        let subjects = headers.iter().chain(&new);
        let sessions: HashSet<SessionId> = subjects.flat_map(|line| line.subject.parse()).collect();
        for sessions in Vec::from_iter(sessions).chunks(PAGE) {
            self.erase_sessions(sessions)?;
        }
        strike(Table::Sessions, &headers)?;
        // Nor does the ledger know of a revision whose push was cut off, or whose file was.
        let others = new.iter().map(|line| &*line.subject);
        let others = Vec::from_iter(others.filter(|id| id.parse::<SessionId>().is_err()));
        for ids in others.chunks(PAGE) {
            let rows = ids.iter().map(|id| row_id(&self.me.person, id));
            self.remote.erase(Table::Revisions, &self.me.own().any("id", rows))?;
            let of_records = self.me.own().any("record", ids.iter().copied());
            self.remote.erase(Table::Revisions, &of_records)?;
        }
        let mark = |line| ledger.mark_sent(Table::Tombstones.as_str(), line, 0);
        Ok(store.write(|| new.iter().try_for_each(mark))?)
    }

    /// Erases those of these sessions that were sent.
    pub(crate) fn retract(&mut self, sessions: &[SessionId]) -> Result<()> {
        let table = Table::Sessions.as_str();
        for session in sessions {
            let name = self.workspace.store().aliases().on_remotes(session)?;
            let Head { author, id, .. } = self.head(name.as_str(), None);
            if self.ledger.has(table, &author, &id)? {
                self.erase_sessions(slice::from_ref(session))?;
                self.ledger.strike(table, &Line { author, id, ..Line::default() })?;
            }
        }
        Ok(())
    }

    /// Erases the user's rows of some sessions. The headers go last, as they say what is left.
    pub(crate) fn erase_sessions(&mut self, sessions: &[SessionId]) -> Result<()> {
        let filter = self.me.own().any("session", self.on_remote(sessions)?);
        Ok(self.remote.erase_all(&[Table::BODIES, &[Table::Sessions]].concat(), &filter)?)
    }

    /// Tells the remote of this machine, of renamed ones, and of projects that are going there.
    pub(crate) fn introduce<'p>(
        &mut self,
        projects: impl IntoIterator<Item = &'p ProjectId>,
    ) -> Result<()> {
        let (workspace, store) = (self.workspace, self.workspace.store());
        let mut hosts = store.renamed_hosts()?;
        if !self.introduced(Table::Hosts)?.contains(&store.host().to_string()) {
            hosts.retain(|host| *host != store.host());
            hosts.push(store.host());
        }
        for host in hosts {
            let (id, name) =
                (host.to_string(), Hosts::new(workspace).name(host)?.unwrap_or_default());
            let row = HostRow { head: Head { host: id.clone(), ..self.head(&id, None) }, name };
            self.send(Table::Hosts, vec![(row.clone().into_row(), about(id))])?;
            store.learn_host(host, &workspace.admission().text(&row.name), None)?;
        }

        let (known, mut rows) = (self.introduced(Table::Projects)?, Vec::new());
        for id in projects.into_iter().filter(|id| !known.contains(id.as_str())) {
            let head = Head { project: Some(id.to_string()), ..self.head(id.as_str(), None) };
            rows.push((
                ProjectRow { head, name: Projects::new(workspace).name(id)? }.into_row(),
                about(id),
            ));
        }
        self.send(Table::Projects, rows).map(drop)
    }

    fn introduced(&self, table: Table) -> Result<HashSet<String>> {
        let lines = self.ledger.lines(table.as_str())?.into_iter();
        Ok(lines.filter(|line| line.mine).map(|line| line.subject).collect())
    }

    pub(crate) fn push_revisions(&mut self, unsent: &[Unsent]) -> Result<()> {
        let wants_vectors = self.vectors && !unsent.is_empty();
        // A memory goes without its vector rather than not at all.
        let embedder =
            wants_vectors.then(|| Models::new(self.workspace).embedder(true).ok()?).flatten();
        let (mut batch, mut bytes) = (Vec::new(), 0);
        for (done, revision) in (1..).zip(unsent) {
            if let Some(mut row) = self.revision_row(revision)? {
                if let Some(embedder) = embedder.as_ref().filter(|_| row.shape == "memory") {
                    let vector = embedder.embed_passages(&[&row.text]).unwrap_or_default().pop();
                    row.embedding = vector.filter(|it| !it.is_zero()).map(|it| it.values());
                    row.embedder = row.embedding.as_ref().map(|_| embedder.name().into());
                }
                let line = Line { record: Some(row.record.clone()), ..about(revision.id) };
                let row = row.into_row();
                bytes += row.size();
                batch.push((row, line));
            }
            if bytes >= BATCH_BYTES || done == unsent.len() {
                self.report.sent.revisions +=
                    self.send(Table::Revisions, mem::take(&mut batch))?.len();
                self.advance(Stage::Sending, done, unsent.len());
                bytes = 0;
            }
        }
        Ok(())
    }

    /// The row of a revision, unless that has been purged meanwhile.
    fn revision_row(&self, unsent: &Unsent) -> Result<Option<RevisionRow>> {
        let mut head = self.head(&unsent.id.to_string(), None);
        head.project = unsent.project.as_ref().map(ProjectId::to_string);
        if unsent.audience != Audience::Team {
            head.reader.clone_from(&self.me.person);
        }
        let version = self.workspace.store().revisions(&self.access).get(unsent.id)?;
        version.map(|version| shapes::revision_row(head, version)).transpose()
    }
}
