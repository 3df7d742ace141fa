//! Flagging the memories among some results, and putting the newer side of a conflict first.

use keepwell_search::{Hit, Query, Search, SearchResults};

use crate::{Memories, Result};

/// How far past the limit the newer side of a conflict is looked for.
const FURTHER: usize = 30;

impl Memories<'_> {
    /// Searches, with the cautions of each memory that is found, and the newer side of a conflict first.
    pub fn search(&self, query: &Query) -> Result<SearchResults> {
        let mut found = self.rank(query)?;
        let memories: Vec<_> = found.results.iter().filter_map(Hit::memory).collect();
        let cautions = self.cautions_within(&memories, query.place.as_ref(), query.no_wait)?;
        let hits = found.results.iter_mut().filter(|hit| hit.memory().is_some());
        hits.zip(cautions).for_each(|(hit, cautions)| hit.cautions = cautions);
        Ok(found)
    }

    /// The same without the cautions, which may take git, for a caller who shows few of the results.
    pub fn rank(&self, query: &Query) -> Result<SearchResults> {
        let search = Search::new(self.workspace);
        let id = |hit: &Hit| hit.memory().map(|memory| memory.id);
        let mut found = search.find(query)?;
        let ids: Vec<_> = found.results.iter().filter_map(id).collect();
        let mut is_cut_off = false;
        for &memory in &ids {
            let conflicts = self.store.graph(self.access).conflicts(memory)?;
            is_cut_off |= conflicts.iter().any(|(newer, _)| !ids.contains(newer));
        }
        if is_cut_off && found.meta.more {
            let limit = query.limit.saturating_add(FURTHER);
            found.results = search.find(&Query { limit, ..query.clone() })?.results;
        }
        self.newer_first(&mut found.results, id)?;
        found.results.truncate(query.limit);
        Ok(found)
    }
}
