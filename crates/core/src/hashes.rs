//! Searching for a commit by its hash.

use crate::{Authorship, Hit, Item, Keepwell, Layer, Query, Result, SearchResults};

impl Keepwell {
    /// Where a query is a commit's hash, puts the sessions behind that commit before what was `found`.
    ///
    /// Words alone would miss them: a session prints only the start of a hash, and a rebase changes it.
    pub(crate) fn with_commit_first(
        &self,
        query: &Query,
        mut found: SearchResults,
    ) -> Result<SearchResults> {
        if query.layer()? == Some(Layer::Memories)
            || !query.roles.is_empty()
            || query.tool.is_some()
        {
            return Ok(found);
        }
        let (place, hash) = (query.place.as_ref(), query.text.trim());
        let behind = self.archive().sessions_of_hash(place, hash, &query.filter, query.limit)?;
        found.results.retain(|hit| match &hit.item {
            Item::Session(hit) if query.each_turn => behind.iter().all(|it| it.cite != hit.cite),
            Item::Session(hit) => behind.iter().all(|it| it.id != hit.id),
            _ => true,
        });
        let hit = |Authorship { session, cite, at, how, .. }| {
            Hit::of_call(session, cite, at, &format!("Behind commit {hash}: {how}"))
        };
        found.results.splice(..0, behind.into_iter().map(hit));
        found.meta.more |= found.results.len() > query.limit;
        found.results.truncate(query.limit);
        Ok(found)
    }
}
