//! One search over the archive and the memories, for every surface.

mod doubts;
mod results;
mod upkeep;

use keepwell_model::{Kind, Memory, Role, Time, limits, named_enum};
use keepwell_search::{Found, Request, Subject};
use keepwell_store::MemoryFilter;

pub use keepwell_search::{Score, Snippet};

pub use self::results::{Hit, Item, SearchMeta, SearchResults, SessionHit};
pub(crate) use self::upkeep::examine;
use self::upkeep::indexing;
use crate::models::or_warn;
use crate::{Error, IngestOptions, Keepwell, Progress, Result, SessionFilter};

/// What a warning says is done in place of what could not be.
const KEYWORDS_ONLY: &str = "searching by keywords only";
const SHALLOW: &str = "searching without --deep";

named_enum! {
    /// One of the two things that a search covers.
    pub enum Layer as "layer" {
        /// The archive.
        Sessions = "sessions",
        /// Memories and tasks.
        Memories = "memories",
    }
}

/// What to search for, and where. Start from [`Query::new`].
#[derive(Debug, Clone)]
pub struct Query {
    /// Any text. What stands in double quotes must occur as it is.
    pub text: String,
    /// Which sessions. Its project and times apply to memories too; global ones pass any project.
    pub filter: SessionFilter,
    /// Only sessions, or only memories. A filter that only one of them can pass does the same.
    pub only: Option<Layer>,
    /// Only turns of these roles, unless it is empty.
    pub roles: Vec<Role>,
    /// Only the input and output of this tool.
    pub tool: Option<String>,
    /// Only memories of this kind.
    pub kind: Option<Kind>,
    /// Who is asking: of the memories in the agent scope, only this agent's are found.
    pub agent: Option<String>,
    /// Whether memories that were replaced or have expired are found too.
    pub history: bool,
    /// Where the caller is, and so which working tree says whether a memory is stale.
    pub place: Option<crate::Place>,
    /// The most results to give.
    pub limit: usize,
    /// Whether each turn is a result, rather than only the best of each session.
    pub each_turn: bool,
    /// Whether `text` was not written as a query, like a prompt. Nothing in it is then required,
    /// and what lies past the limit on a query's length is ignored, not refused.
    pub loose: bool,
    /// Whether the caller cannot wait for the index or the network, like a hook.
    pub hurried: bool,
    /// Whether only words count, and no model is asked what they mean.
    pub literal: bool,
    /// Whether the reranker reads the best results again, which takes about a second.
    pub deep: bool,
    /// The moment that "last week" and the like are counted from.
    pub now: Time,
}

impl Query {
    /// Asks for the ten best results of all projects.
    pub fn new(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            filter: SessionFilter::default(),
            only: None,
            roles: Vec::new(),
            tool: None,
            kind: None,
            agent: None,
            history: false,
            place: None,
            limit: 10,
            each_turn: false,
            loose: false,
            hurried: false,
            literal: false,
            deep: false,
            now: Time::now(),
        }
    }

    pub(crate) fn checked_text(&self) -> Result<&str> {
        let (text, limit) = (self.text.trim(), limits::QUERY_BYTES);
        match text.len() {
            _ if self.loose => Ok(opening(text)),
            0 => Err(Error::Invalid("the query is empty".into())),
            length if length > limit => {
                Err(Error::Invalid(format!("the query has {length} bytes; the limit is {limit}")))
            }
            _ => Ok(text),
        }
    }

    /// The one layer that can pass the filters, unless both can.
    pub(crate) fn layer(&self) -> Result<Option<Layer>> {
        let sessions = self.only == Some(Layer::Sessions)
            || !(self.roles.is_empty() && self.filter.editors.is_empty())
            || self.tool.is_some()
            || self.filter.branch.is_some();
        let memories = self.only == Some(Layer::Memories) || self.kind.is_some();
        match (sessions, memories) {
            (true, true) => Err(Error::Invalid(
                "nothing can pass these filters: only sessions have an editor, a branch, a role \
                 or a tool, and only memories have a kind"
                    .into(),
            )),
            (true, false) => Ok(Some(Layer::Sessions)),
            (false, memories) => Ok(memories.then_some(Layer::Memories)),
        }
    }
}

impl Keepwell {
    /// Finds the sessions, memories and tasks that match a query best.
    pub fn search(&self, query: &Query) -> Result<SearchResults> {
        self.answer_with_doubts(query, &|_| {})
    }

    /// Searches for someone who can wait and watch: an empty archive is filled first.
    pub fn search_patiently(
        &self,
        query: &Query,
        progress: &(dyn Fn(Progress) + Sync),
    ) -> Result<SearchResults> {
        query.checked_text()?;
        if query.layer()? != Some(Layer::Memories) && self.store.messages().last()?.0 == 0 {
            self.ingest(IngestOptions::default(), progress)?;
        }
        self.answer_with_doubts(query, progress)
    }

    fn answer(&self, query: &Query, progress: &dyn Fn(Progress)) -> Result<SearchResults> {
        let (text, layer) = (query.checked_text()?, query.layer()?);
        let sessions = self.visible(&query.filter)?;
        let memories = MemoryFilter {
            project: sessions.project.clone(),
            hidden: sessions.hidden.clone(),
            since: sessions.since,
            until: sessions.until,
            agent: query.agent.clone(),
            kind: query.kind,
            history: query.history,
            tasks: true,
            ..MemoryFilter::default()
        };
        let mut warnings = Vec::new();
        let embedder = if query.literal { Ok(None) } else { self.embedder(query.hurried) };
        let embedder = or_warn(embedder, KEYWORDS_ONLY, &mut warnings).flatten();
        let reranker =
            query.deep.then(|| or_warn(self.reranker(), SHALLOW, &mut warnings)).flatten();
        let request = Request {
            text,
            sessions: (layer != Some(Layer::Memories)).then_some(sessions),
            memories: (layer != Some(Layer::Sessions)).then_some(memories),
            roles: &query.roles,
            tool: query.tool.as_deref(),
            limit: query.limit,
            each_turn: query.each_turn,
            loose: query.loose,
            hurried: query.hurried,
            now: Some((query.now, self.zone())),
            embedder: embedder.as_deref(),
            reranker: reranker.as_ref(),
        };
        let mut found = self.look_up(request.clone(), progress)?;
        if found.unembedded > 0 && !query.hurried && !self.embeds_remotely() {
            // The models may be new, or shared with a home that fetched them.
            if or_warn(self.embed(progress), KEYWORDS_ONLY, &mut warnings).is_some() {
                found = self.look_up(request, progress)?;
            }
        }
        for (failure, instead) in [
            (found.embedder_failure.take(), KEYWORDS_ONLY),
            (found.reranker_failure.take(), SHALLOW),
        ] {
            or_warn(failure.map_or(Ok(()), Err), instead, &mut warnings);
        }
        Ok(SearchResults::new(found, warnings))
    }

    /// The current memories that share the most telling words with `text`, best first.
    ///
    /// No model is used. It may bring the index up to date, so it must not run inside a write.
    pub fn memories_like(
        &self,
        text: &str,
        filter: &MemoryFilter,
        limit: usize,
    ) -> Result<Vec<(Memory, Score)>> {
        let memories = Some(MemoryFilter { hidden: self.hidden_projects()?, ..filter.clone() });
        let request =
            Request { sessions: None, memories, limit, loose: true, ..Request::new(opening(text)) };
        let hits = self.look_up(request, &|_| {})?.hits.into_iter();
        let memory = |hit: keepwell_search::Hit| match hit.subject {
            Subject::Memory(memory) => Some((*memory, hit.score)),
            Subject::Session(_) => None,
        };
        Ok(hits.filter_map(memory).collect())
    }

    /// Searches, after mending the index if it needs that and there is time.
    fn look_up(&self, request: Request<'_>, progress: &dyn Fn(Progress)) -> Result<Found> {
        use keepwell_search::Error::{Behind, Damaged};
        let (index, store) = (self.index(), &self.store);
        match index.search(store, &request) {
            Err(Behind) => index.update(store, true, indexing(progress))?,
            Err(Damaged(_)) if !request.hurried => {
                index.rebuild(store, true, indexing(progress))?
            }
            found => return Ok(found?),
        };
        // An ingest may be running, and would keep a patient search waiting until it ends.
        Ok(index.search(store, &Request { hurried: true, ..request })?)
    }
}

/// As much of a text as a query may have.
fn opening(text: &str) -> &str {
    &text[..text.floor_char_boundary(limits::QUERY_BYTES)]
}
