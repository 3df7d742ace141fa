//! Flagging the memories among some results, and putting the newer side of a conflict first.

use crate::{Hit, Keepwell, Progress, Query, Result, SearchResults};

/// How far past the limit the newer side of a conflict is looked for.
const FURTHER: usize = 30;

impl Keepwell {
    pub(super) fn answer_with_doubts(
        &self,
        query: &Query,
        progress: &dyn Fn(Progress),
    ) -> Result<SearchResults> {
        let id = |hit: &Hit| hit.memory().map(|memory| memory.id);
        let mut found = self.answer(query, progress)?;
        let ids: Vec<_> = found.results.iter().filter_map(id).collect();
        let mut is_cut_off = false;
        for &memory in &ids {
            let conflicts = self.store.graph().conflicts(memory)?;
            is_cut_off |= conflicts.iter().any(|(newer, _)| !ids.contains(newer));
        }
        if is_cut_off && found.meta.more {
            let limit = query.limit.saturating_add(FURTHER);
            found.results = self.answer(&Query { limit, ..query.clone() }, progress)?.results;
        }
        self.newer_first(&mut found.results, id)?;
        found.results.truncate(query.limit);

        let memories: Vec<_> = found.results.iter().filter_map(Hit::memory).collect();
        let cautions = self.cautions_within(&memories, query.place.as_ref(), query.hurried)?;
        let hits = found.results.iter_mut().filter(|hit| hit.memory().is_some());
        hits.zip(cautions).for_each(|(hit, cautions)| hit.cautions = cautions);
        Ok(found)
    }
}
