//! Searching a remote. Its own index finds candidates; they are then put into a scratch store and
//! ranked as any search is, so that phrases, meaning and every filter work as they do at home.

use std::collections::{BTreeSet, HashMap};

use keepwell_model::{Fidelity, Redactor, Scope};
use keepwell_remotes::rows::{MessageRow, RevisionRow, SessionRow};
use keepwell_remotes::{Filter, Search, Table, Test, Typed};

use super::fetch::copy_of;
use super::link::{Link, PAGE};
use super::shapes;
use crate::{Error, Home, Keepwell, Layer, Query, Result, SearchResults, SessionFilter};

/// How many candidates each result is chosen from, within the bounds below.
const CANDIDATES: usize = 20;
const FEWEST: usize = 200;
const MOST: usize = 2_000;

impl Keepwell {
    /// Finds what matches a query best among all that the user may read on the remote in use.
    pub fn search_remote(&self, query: &Query) -> Result<SearchResults> {
        let (text, layer) = (query.checked_text()?, query.layer()?);
        self.visible(&query.filter)?;
        let mut remote = self.open_remote()?;
        // Not in the home, where a crash would leave text that no purge knows of.
        let folder = tempfile::tempdir().map_err(Error::on(std::env::temp_dir()))?;
        let scratch =
            self.scratch(Home::at(&folder.path().join("home"), self.machine().clone()))?;
        let mut link = Link::open(&scratch, &mut *remote, "", &|_| {})?;
        link.hidden = self.hidden_projects()?;

        let limit = query.limit.saturating_mul(CANDIDATES).clamp(FEWEST, MOST);
        let words = Search { words: keepwell_search::plain_words(text), near: None, limit };
        if layer != Some(Layer::Sessions) {
            let near = link.vectors.then(|| self.direction(text)).flatten();
            link.gather_memories(self, query, &Search { near, ..words.clone() })?;
        }
        if layer != Some(Layer::Memories) {
            link.gather_turns(self, query, &words)?;
        }
        let skipped = link.report.skipped;

        scratch.update_index(&|_| {})?;
        let filter = SessionFilter { elsewhere: true, ..query.filter.clone() };
        let mut found = scratch.search(&Query { filter, ..query.clone() })?;
        found.meta.warnings.extend(skipped.iter().map(|row| format!("skipped {row}")));
        Ok(found)
    }

    /// An empty store with this one's settings and local models.
    fn scratch(&self, home: Home) -> Result<Self> {
        let mut config = self.config.clone();
        config.models.get_or_insert_with(|| self.home.join("models"));
        if self.embeds_remotely() {
            // Teammates' words are not the user's to send to a provider.
            config.embeddings.provider = crate::EmbeddingProvider::Local;
        }
        let Self { home, store, .. } = Self::open(home)?;
        let redactor = Redactor::new(&config.redact.patterns)?;
        let author = self.author().to_owned().into();
        Ok(Self { home, store: store.for_bulk()?, redactor, config, author })
    }

    /// The vector of a query, with the name of its model.
    fn direction(&self, text: &str) -> Option<(String, Vec<f32>)> {
        let embedder = self.embedder(true).ok()??;
        let vector = embedder.embed_query(text).ok().filter(|vector| !vector.is_zero())?;
        Some((embedder.name().into(), vector.values()))
    }
}

impl Link<'_> {
    /// Takes in the whole history of each record that has a matching revision, which may be an
    /// old one, unless it was purged at `home`.
    fn gather_memories(&mut self, home: &Keepwell, query: &Query, search: &Search) -> Result<()> {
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
        let purged = home.store.revisions().tombstones()?;
        records.retain(|record| purged.binary_search(record).is_err());

        let scratch = &self.keepwell.store;
        for records in Vec::from_iter(records).chunks(PAGE) {
            let filter = self.me.addressed().any("record", records.to_vec());
            let rows = self.remote.get(Table::Revisions, &filter)?;
            let take = |row| self.receive::<RevisionRow>(row, Self::take_revision);
            scratch.write(|| rows.into_iter().try_for_each(take))?;
        }
        Ok(())
    }

    /// Takes in the matching turns, each under the header of its session.
    fn gather_turns(&mut self, home: &Keepwell, query: &Query, search: &Search) -> Result<()> {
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
        self.keepwell.store.write(|| {
            for mut rows in copies.into_values() {
                let Some(last) = rows.messages.iter().max_by_key(|row| row.turn) else { continue };
                let header = rows.header.get_or_insert_with(|| stand_in(last)).clone();
                let Ok(id) = header.within.session.parse() else { continue };
                if !home.store.archive().bars(&id)?
                    && !self.is_hidden(shapes::project(&header.head).as_ref())
                {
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

/// As much of a filter as the rows of a session can be tested by.
pub(crate) fn narrowed(sessions: &SessionFilter) -> Filter {
    let mut filter = Filter::all();
    if let Some(project) = &sessions.project {
        filter = filter.is("project", project.as_str());
    }
    if !sessions.editors.is_empty() {
        filter = filter.any("editor", sessions.editors.clone());
    }
    let since = sessions.since.map(|time| Test::AtLeast(time.millis()));
    let until = sessions.until.map(|time| Test::Below(time.millis()));
    since.into_iter().chain(until).fold(filter, |filter, test| filter.and("at", test))
}
