//! Searching a remote. Its own index finds candidates; they are then put into a scratch store and
//! ranked as any search is, so that phrases, meaning and every filter work as they do at home.

use std::collections::{BTreeSet, HashMap};

use keepwell_model::{Fidelity, Scope};
use keepwell_remotes::rows::{MessageRow, RevisionRow, SessionRow};
use keepwell_remotes::{Filter, Search, Table, Typed};
use keepwell_search::{Layer, Models, Query};
use keepwell_workspace::{BUSY_TIMEOUT, EmbeddingProvider, Home, Workspace, narrowed};

use crate::fetch::copy_of;
use crate::link::{Link, PAGE, person};
use crate::{Error, Result, Syncer};

/// How many candidates each result is chosen from, within the bounds below.
const CANDIDATES: usize = 20;
const MIN_CANDIDATES: usize = 200;
const MAX_CANDIDATES: usize = 2_000;

/// What a remote has that may match a query. It is deleted when this is dropped.
pub struct Candidates {
    /// The store that holds it, which is yet to be indexed.
    pub workspace: Workspace,
    /// The rows that could not be read, and why.
    pub skipped: Vec<String>,
    _folder: tempfile::TempDir,
}

impl Syncer<'_> {
    /// Puts what may match a query, of all that the user may read on the remote in use, into a scratch store.
    pub fn gather(&self, query: &Query) -> Result<Candidates> {
        let (text, layer) = (query.checked_text()?, query.layer()?);
        self.workspace.check_editors(&query.filter)?;
        let mut remote = self.open()?;
        // Not in the home, where a crash would leave text that no purge knows of.
        let folder = tempfile::tempdir().map_err(Error::on(std::env::temp_dir()))?;
        let scratch =
            self.scratch(Home::at(&folder.path().join("home"), self.workspace.machine().clone()))?;
        let mut link = Link::open(&scratch, &mut *remote, "", &|_| {})?;

        let limit = query.limit.saturating_mul(CANDIDATES).clamp(MIN_CANDIDATES, MAX_CANDIDATES);
        let words = Search { words: keepwell_search::plain_words(text), near: None, limit };
        if layer != Some(Layer::Sessions) {
            let near = link.vectors.then(|| self.direction(text)).flatten();
            link.gather_memories(self.workspace, query, &Search { near, ..words.clone() })?;
        }
        if layer != Some(Layer::Memories) {
            link.gather_turns(self.workspace, query, &words)?;
        }
        let skipped = [link.report.skipped, link.remote.left_out()].concat();

        Ok(Candidates { workspace: scratch, skipped, _folder: folder })
    }

    /// An empty store with this one's settings and local models.
    pub(crate) fn scratch(&self, home: Home) -> Result<Workspace> {
        let mut config = self.config.clone();
        config.models.get_or_insert_with(|| self.home.join("models"));
        if Models::new(self.workspace).embeds_remotely() {
            // Teammates' words are not the user's to send to a provider.
            config.embeddings.provider = EmbeddingProvider::Local;
        }
        let remote = self.url().map(|url| url.to_string()).unwrap_or_default();
        config.author = Some(person(self.workspace, &remote)?);
        // It knows no checkouts, from which the rest of what is excluded follows.
        config.exclude.extend(self.access.hidden_projects().iter().map(ToString::to_string));
        Ok(Workspace::open_with(home, config, self.workspace.asker().clone(), BUSY_TIMEOUT)?
            .for_bulk()?)
    }

    /// The vector of a query, with the name of its model.
    fn direction(&self, text: &str) -> Option<(String, Vec<f32>)> {
        let embedder = Models::new(self.workspace).embedder(true).ok()??;
        let vector = embedder.embed_query(text).ok().filter(|vector| !vector.is_zero())?;
        Some((embedder.name().into(), vector.values()))
    }
}

impl Link<'_> {
    /// Takes in the whole history of each record that has a matching revision, which may be an
    /// old one, unless it was purged at `home`.
    fn gather_memories(&mut self, home: &Workspace, query: &Query, search: &Search) -> Result<()> {
        let mut filter = self.me.addressed().is("shape", "memory");
        if let Some(kind) = query.kind {
            filter = filter.is("kind", kind.as_str());
        }
        let filters = match &query.filter.project {
            Some(project) => vec![
                filter.clone().is("project", project.as_str()),
                filter.is("scope", Scope::Global.as_str()),
            ],
            None => vec![filter],
        };
        let mut records = BTreeSet::new();
        for filter in filters {
            let rows = self.remote.search(Table::Revisions, &filter, search)?;
            let record = |row: &_| Some(record_of(row)?.to_owned());
            records.extend(rows.iter().filter_map(record));
        }
        let purged = home.store().tombstones().all()?;
        records.retain(|record| purged.binary_search(record).is_err());

        let scratch = self.workspace.store();
        for records in Vec::from_iter(records).chunks(PAGE) {
            let filter = self.me.addressed().any("record", records.to_vec());
            let rows = self.remote.get(Table::Revisions, &filter)?;
            let take = |row| self.receive::<RevisionRow>(row, Self::take_revision);
            scratch.write(|| rows.into_iter().try_for_each(take))?;
        }
        Ok(())
    }

    /// Takes in the matching turns, each under the header of its session.
    fn gather_turns(&mut self, home: &Workspace, query: &Query, search: &Search) -> Result<()> {
        let mut filter = narrowed(&query.filter);
        if !query.roles.is_empty() {
            filter = filter.any("role", query.roles.iter().map(|role| role.as_str()));
        }
        let (mut copies, mut sessions) = (HashMap::new(), BTreeSet::new());
        for row in self.remote.search(Table::Messages, &filter, search)? {
            let Some(row) = self.unless_malformed("messages", MessageRow::from_row(row)) else {
                continue;
            };
            sessions.insert(row.within.session.clone());
            let turns = &mut copy_of(&mut copies, &row.head, &row.within).messages;
            if turns.iter().all(|other| other.turn != row.turn) {
                turns.push(MessageRow { part: 0, ..row });
            }
        }
        for sessions in Vec::from_iter(sessions).chunks(PAGE) {
            let filter = Filter::all().any("session", sessions.to_vec());
            let rows = self.remote.get(Table::Sessions, &filter)?;
            for row in rows.into_iter().flat_map(SessionRow::from_row) {
                copy_of(&mut copies, &row.head, &row.within).header.replace(row);
            }
        }
        self.workspace.store().write(|| {
            for mut rows in copies.into_values() {
                let Some(last) = rows.messages.iter().max_by_key(|row| row.turn) else { continue };
                let header = rows.header.get_or_insert_with(|| stand_in(last)).clone();
                let Ok(id) = header.within.session.parse() else { continue };
                if home.admission().session(home.store(), &id)?.is_ok() {
                    self.receive::<SessionRow>(header.into_row(), Self::take_header)?;
                    self.keep(rows)?;
                }
            }
            Ok(())
        })
    }
}

fn record_of(row: &keepwell_remotes::Row) -> Option<&str> {
    row.get(Table::Revisions, "record").as_str()
}

/// A header for a session that was shared only from some time after it began.
fn stand_in(last: &MessageRow) -> SessionRow {
    SessionRow {
        head: last.head.clone(),
        within: last.within.clone(),
        branches: "[]".into(),
        updated: last.head.at,
        turns: last.turn,
        epoch: last.epoch,
        fidelity: Fidelity::Full.to_string(),
        ..SessionRow::default()
    }
}
