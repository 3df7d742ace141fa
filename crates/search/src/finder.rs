//! One search over the archive and the memories, for every surface.

use keepwell_model::Memory;
use keepwell_store::{MemoryFilter, SessionFilter};

use crate::index::Index;
use crate::query::opening;
use crate::request::Request;
use crate::results::{KEYWORDS_ONLY, SHALLOW, or_warn};
use crate::unstored::Unstored;
use crate::{Error, Hit, Layer, Models, Query, Result, Search, SearchMeta, SearchResults, when};

impl Search<'_> {
    /// Finds the sessions, memories and tasks that match a query best.
    ///
    /// Of what is not yet indexed it reads only the newest, and says how much it passed over. It
    /// writes nothing.
    pub fn find(&self, query: &Query) -> Result<SearchResults> {
        let layer = query.layer()?;
        self.workspace.check_editors(&query.filter)?;
        let SessionFilter { project, since, until, .. } = query.filter.clone();
        let here = query.place.as_ref().filter(|place| Some(&place.project) == project.as_ref());
        let memories = MemoryFilter {
            outer: here.map(|place| place.outer.clone()).unwrap_or_default(),
            project,
            since,
            until,
            agent: query.agent.clone(),
            kind: query.kind,
            history: query.history,
            tasks: true,
            ..MemoryFilter::default()
        };
        let place = query.place.as_ref().filter(|_| layer != Some(Layer::Sessions));
        let published = place.map(|place| self.workspace.published(place)).unwrap_or_default();
        let (mut unstored, mut warnings) = (published.memories, published.skipped);
        unstored.retain(|memory| memories.passes(memory));
        let models = Models::new(self.workspace);
        let sessions = SessionFilter { shared: !query.own_sessions, ..query.filter.clone() };
        let embedder = if query.literal { Ok(None) } else { models.embedder(query.no_wait) };
        let embedder = or_warn(embedder, KEYWORDS_ONLY, &mut warnings).flatten();
        let reranker =
            query.deep.then(|| or_warn(models.reranker(), SHALLOW, &mut warnings)).flatten();
        let text = query.checked_text()?;
        let mention = when::mentioned(text, query.now, || self.workspace.zone());
        let mut found = self.look_up(Request {
            query,
            text,
            access: self.access,
            sessions: (layer != Some(Layer::Memories)).then_some(&sessions),
            memories: (layer != Some(Layer::Sessions)).then_some(&memories),
            unstored: Unstored::new(&unstored, self.store)?,
            partial: query.no_wait,
            mention: mention.as_ref(),
            embedder: embedder.as_deref(),
            reranker: reranker.as_ref(),
        })?;
        found.meta.warnings.splice(..0, warnings);
        let SearchMeta { elsewhere, unread, unembedded, .. } = found.meta;
        tracing::debug!(hits = found.results.len(), elsewhere, unread, unembedded, "searched");
        Ok(found)
    }

    /// The current memories that share the most telling words with `text`, best first. No model is used.
    ///
    /// An index that is far behind is brought up to date first, so it must not run inside a write.
    pub fn memories_like(
        &self,
        text: &str,
        filter: &MemoryFilter,
        limit: usize,
    ) -> Result<Vec<Memory>> {
        let query = Query { limit, loose: true, ..Query::new(opening(text)) };
        let request = Request {
            query: &query,
            text: &query.text,
            access: self.access,
            sessions: None,
            memories: Some(filter),
            unstored: Unstored::default(),
            partial: false,
            mention: None,
            embedder: None,
            reranker: None,
        };
        let index = Index::of(self.workspace);
        let found = match index.search(self.store, &request) {
            Err(Error::Behind | Error::Damaged(_)) => {
                index.update(self.store, true, |_, _| {})?;
                self.look_up(request)?
            }
            found => found?,
        };
        Ok(found.results.iter().filter_map(Hit::memory).cloned().collect())
    }

    fn look_up(&self, request: Request<'_>) -> Result<SearchResults> {
        let index = Index::of(self.workspace);
        match index.search(self.store, &request) {
            Err(Error::Behind) => {
                let mut found = index.search(self.store, &Request { partial: true, ..request })?;
                // If no turn was passed over, the end of a long one was.
                found.meta.unread = found.meta.unread.max(1);
                Ok(found)
            }
            found => found,
        }
    }
}
