//! One search from end to end, and the steps of it that read the store.

use std::cmp::Reverse;
use std::collections::hash_map::Entry;

use foldhash::{HashMap, HashSet};
use keepwell_model::{Cautions, Kind, Message};
use keepwell_store::{MemoryFilter, ResolvedFilter, Retired, SessionNum, Store, Turn};

use crate::answer::Answers;
use crate::bm25::Voice;
use crate::candidates::Candidate;
use crate::entry::Owner;
use crate::index::{Index, guarded};
use crate::keywords::Keywords;
use crate::meaning::Probe;
use crate::parse::ParsedQuery;
use crate::rank::{Passage, Ranker, STRONG};
use crate::request::Request;
use crate::results::{KEYWORDS_ONLY, SHALLOW, or_warn};
use crate::scope::{Place, Scope};
use crate::snapshot::Snapshot;
use crate::stored::{Stored, StoredTexts};
use crate::threads::beside;
use crate::words::{Words, fold};
use crate::{
    Error, Hit, Item, Query, Result, SearchMeta, SearchResults, SessionHit, Snippet, deep, meaning,
    phrasing, repeats, snippet, spelling,
};

/// How many candidates beyond the limit have their turns scored in context.
const SHORTLIST_MARGIN: usize = 40;

/// How many texts are read in vain for an exact match that was not demanded by quotes.
const MAX_MISSES: usize = 100;

/// A long text counts as one more of those for each so many bytes.
const MISS_BYTES: usize = 4_000;

/// How many of the hits in other projects are confirmed in the store. The rest are taken on trust.
const CONFIRMED_ELSEWHERE: usize = 20;

/// How many texts of tools are read to see whether they repeat one another.
const MAX_COMPARED: usize = 100;

/// How many unknown words of a query are tried as misspellings.
const MAX_MISSPELT: usize = 3;

impl Index {
    /// Finds the sessions and memories that match a request best.
    ///
    /// A model that fails is done without, and named in the answer.
    pub(crate) fn search(&self, store: &Store, request: &Request<'_>) -> Result<SearchResults> {
        let mut query = if request.query.loose {
            ParsedQuery::like(request.text)
        } else {
            ParsedQuery::parse(request.text)
        };
        if query.clauses.is_empty() {
            return Ok(SearchResults::default());
        }
        if let Some(mention) = request.mention {
            query.mark_time(&mention.words);
        }
        let table = request.embedder.and_then(|embedder| embedder.table());
        guarded(|| {
            // The table, the vectors and the postings are megabytes each, so two are read at a time.
            let (related, opened) =
                beside(table.map(|table| || meaning::relate(&query, table)), || {
                    let snapshot =
                        Snapshot::open(self, store, request.partial)?.with(request.unstored)?;
                    let scope = Scope::of(request, store)?;
                    let probe = Probe::of(request, &query, &snapshot, self, store)?;
                    Ok::<_, Error>((snapshot, scope, probe))
                });
            let (snapshot, scope, probe) = opened?;
            for (clause, related) in related.into_iter().flatten() {
                query.clauses[clause].related = related;
            }
            let unembedded = probe.as_ref().map_or(0, Probe::missing);
            let mut meta =
                SearchMeta { unread: snapshot.unread, unembedded, ..SearchMeta::default() };
            let (near, matched) = beside(probe.map(|probe| || probe.scan(&scope)), || {
                Keywords::find(&query, &snapshot, &scope)
            });
            let near = or_warn(near.transpose(), KEYWORDS_ONLY, &mut meta.warnings);
            let near = near.flatten().unwrap_or_default();
            let (keywords, candidates) = matched?;
            let ceiling = request.embedder.map_or(1.0, meaning::ceiling);
            let ranker = Ranker::new(candidates, &keywords, &near, ceiling, &scope);
            let search = Run {
                store,
                request,
                query: &query,
                snapshot: &snapshot,
                scope: &scope,
                keywords: &keywords,
                ranker,
                texts: StoredTexts::new(store, request),
            };
            store.read(|| search.run(meta))
        })
    }
}

struct Run<'a> {
    store: &'a Store,
    request: &'a Request<'a>,
    query: &'a ParsedQuery,
    snapshot: &'a Snapshot,
    scope: &'a Scope<'a>,
    keywords: &'a Keywords<'a>,
    ranker: Ranker<'a>,
    texts: StoredTexts<'a>,
}

impl Run<'_> {
    fn run(&self, mut meta: SearchMeta) -> Result<SearchResults> {
        let Query { limit, each_turn, .. } = *self.request.query;
        let filter = self.resolve(self.request.memories)?;
        let candidates = self.shortlist(|candidate| candidate.place == Place::Here);
        let mut passages = self.best(&candidates, &filter, limit.saturating_add(1), each_turn)?;
        self.weigh_phrasing(&mut passages, &filter)?;
        match self.deepen(&mut passages, &filter) {
            failed @ Err(Error::Model(_)) => _ = or_warn(failed, SHALLOW, &mut meta.warnings),
            other => other?,
        }
        if !each_turn {
            passages = self.one_each(passages, &filter)?;
        }
        let hits = passages.iter().take(limit).filter_map(|it| self.hit(it, &filter).transpose());
        let results = hits.collect::<Result<_>>()?;
        meta.more = passages.len() > limit;
        meta.suggestion = self.suggestion(&filter)?;
        meta.elsewhere = self.elsewhere()?;
        Ok(SearchResults { results, meta })
    }

    /// The best passage of each session and memory. A session that has only what a tool printed in
    /// a better one goes after the other strong hits.
    fn one_each(&self, passages: Vec<Passage>, filter: &ResolvedFilter) -> Result<Vec<Passage>> {
        let (mut listed, mut printed) = (HashSet::default(), HashSet::default());
        let (mut best, mut repeated, mut compared) = (Vec::new(), Vec::new(), 0);
        for passage in passages {
            if listed.contains(&passage.source.owner()) {
                continue;
            }
            if repeats::may_repeat(passage.source)
                && best.len() < self.request.query.limit
                && compared < MAX_COMPARED
                && let Some(stored) = self.texts.read(passage.source, passage.turn, filter)?
            {
                compared += 1;
                if !printed.insert(repeats::fingerprint(&stored.text(), self.query)) {
                    repeated.push(passage);
                    continue;
                }
            }
            // A weak turn does not stand for a session that has a strong one, repeated or not.
            let is_outdone =
                |it: &Passage| it.source.owner() == passage.source.owner() && !it.score.is_weak();
            if !(passage.score.is_weak() && repeated.iter().any(is_outdone)) {
                listed.insert(passage.source.owner());
                best.push(passage);
            }
        }
        repeated.retain(|passage| listed.insert(passage.source.owner()));
        let strong =
            best.iter().rposition(|it| !it.score.is_weak()).map_or(best.len(), |last| last + 1);
        best.splice(strong..strong, repeated);
        Ok(best)
    }

    fn shortlist(&self, wanted: impl Fn(&Candidate) -> bool) -> Vec<Candidate> {
        let quotes = self.query.has_quotes();
        self.ranker.shortlist(|candidate| wanted(candidate) && (candidate.promise > 0 || !quotes))
    }

    fn resolve(&self, filter: Option<&MemoryFilter>) -> Result<ResolvedFilter> {
        let resolved = filter.map(|it| self.store.memories(self.request.access).resolve(it));
        Ok(resolved.transpose()?.unwrap_or_default())
    }

    fn elsewhere(&self) -> Result<usize> {
        let mut candidates = self.shortlist(|it| {
            it.place == Place::Elsewhere && (it.coverage >= STRONG || it.promise > 0)
        });
        let count = candidates.len();
        if !self.query.has_quotes() {
            candidates.retain(|candidate| candidate.owner.is_memory());
        }
        candidates.truncate(CONFIRMED_ELSEWHERE);
        let anywhere = self.request.memories.filter(|_| !candidates.is_empty());
        let anywhere = anywhere.map(|here| MemoryFilter { project: None, ..here.clone() });
        let confirmed =
            self.best(&candidates, &self.resolve(anywhere.as_ref())?, usize::MAX, false)?;
        let refuted = candidates.len() - owners(&confirmed);
        // If none of the likeliest has the phrase, the others hardly will.
        Ok(if self.query.has_quotes() && refuted == candidates.len() { 0 } else { count - refuted })
    }

    /// Passages, best first. It reads on down the candidates until they make `wanted` hits.
    fn best(
        &self,
        mut candidates: &[Candidate],
        filter: &ResolvedFilter,
        wanted: usize,
        each_turn: bool,
    ) -> Result<Vec<Passage>> {
        let mut best = Vec::new();
        let mut batch = wanted.saturating_add(SHORTLIST_MARGIN);
        // No later step looks further down one session's turns.
        let most = wanted.max(phrasing::PASSAGES).max(deep::PASSAGES);
        while (if each_turn { best.len() } else { owners(&best) }) < wanted
            && !candidates.is_empty()
        {
            let (next, rest) = candidates.split_at(batch.min(candidates.len()));
            let mut passages = Vec::new();
            for passage in self.ranker.passages(next, most) {
                if !passage.source.owner().is_memory()
                    || self.texts.read(passage.source, 0, filter)?.is_some()
                {
                    passages.push(passage);
                }
            }
            self.weigh_history(&mut passages)?;
            self.verify(&mut passages, filter, wanted, each_turn)?;
            passages.retain(|passage| passage.score.exact > 0 || !self.query.has_quotes());
            best.append(&mut passages);
            (candidates, batch) = (rest, batch.saturating_mul(4));
        }
        best.sort_unstable_by(Passage::order);
        Ok(best)
    }

    /// Discounts the turns that were rewound, and drops those that a later reading repeats.
    fn weigh_history(&self, passages: &mut Vec<Passage>) -> Result<()> {
        let mut sessions = HashMap::default();
        for owner in passages.iter().map(|it| it.source.owner()).filter(|it| !it.is_memory()) {
            if let Entry::Vacant(entry) = sessions.entry(owner) {
                let messages = self.store.messages(self.request.access);
                entry.insert(messages.retired(SessionNum(owner.num()))?);
            }
        }
        passages.retain_mut(|passage| {
            let turns = sessions.get(&passage.source.owner()).map_or(&[][..], Vec::as_slice);
            let found = turns.binary_search_by_key(&passage.turn, |(turn, _)| *turn).ok();
            if found.is_some() {
                passage.score.discount();
            }
            found.is_none_or(|found| turns[found].1 != Retired::Reread)
        });
        Ok(())
    }

    /// Adds to the best passages what the order of their words is worth, and sorts them again.
    fn weigh_phrasing(&self, passages: &mut [Passage], filter: &ResolvedFilter) -> Result<()> {
        for Passage { source, turn, clauses, score, .. } in
            passages.iter_mut().take(phrasing::PASSAGES)
        {
            if phrasing::is_possible(*clauses)
                && let Some(stored) = self.texts.read(*source, *turn, filter)?
            {
                score.phrasing =
                    Voice::of(*source).turn * phrasing::score(&stored.text(), self.keywords);
                score.total += score.phrasing;
            }
        }
        passages.sort_by(Passage::order);
        Ok(())
    }

    /// Adds the reranker's opinion of the best passages, if there is one, and sorts them again.
    fn deepen(&self, passages: &mut [Passage], filter: &ResolvedFilter) -> Result<()> {
        let Some(reranker) = self.request.reranker else { return Ok(()) };
        let chosen = deep::choose(passages, self.request.query.each_turn);
        let mut excerpts = Vec::new();
        for Passage { source, turn, .. } in chosen.iter().map(|&position| &passages[position]) {
            let stored = self.texts.read(*source, *turn, filter)?;
            let text = stored.as_deref().map(Stored::text).unwrap_or_default();
            excerpts.push(snippet::excerpt(&text, self.query, deep::EXCERPT_BYTES));
        }
        for (position, deep) in
            chosen.into_iter().zip(deep::scores(reranker, self.request.text, &excerpts)?)
        {
            let score = &mut passages[position].score;
            (score.deep, score.total) = (deep, score.total + deep);
        }
        passages.sort_unstable_by(Passage::order);
        Ok(())
    }

    /// The query with the words that nothing has, and no model knows, replaced by likelier ones.
    fn suggestion(&self, filter: &ResolvedFilter) -> Result<Option<String>> {
        let table = self.request.embedder.and_then(|embedder| embedder.table());
        let unknown = self.keywords.unknown.iter().filter(|_| !self.request.query.loose);
        let unknown = unknown.map(|clause| fold(&clause.typed));
        let mut suggestion = self.request.text.to_owned();
        for word in
            unknown.filter(|word| !table.is_some_and(|it| it.knows(word))).take(MAX_MISSPELT)
        {
            let typed =
                Words::of(&suggestion).find(|typed| fold(&suggestion[typed.range.clone()]) == word);
            if let Some(typed) = typed
                && let Some(meant) = self.meant(&word, filter)?
            {
                suggestion.replace_range(typed.range, &meant);
            }
        }
        Ok((suggestion != self.request.text).then_some(suggestion))
    }

    /// A word much like `word`, from a text that this search may show.
    fn meant(&self, word: &str, filter: &ResolvedFilter) -> Result<Option<String>> {
        for term in spelling::near_terms(word, self.snapshot)? {
            for segment in &self.snapshot.segments {
                let postings = segment.postings(&term)?;
                if postings.is_empty() {
                    continue;
                }
                let entries = segment.entries()?;
                for (doc, _) in postings {
                    let entry = entries.entry(doc);
                    if self.scope.place(entry.source, || entry) == Some(Place::Here)
                        && let Some(stored) = self.texts.read(entry.source, entry.turn, filter)?
                        && let Some(meant) = spelling::spelt_in(&stored.text(), &term)
                    {
                        return Ok(Some(meant));
                    }
                }
            }
        }
        Ok(None)
    }

    /// Counts the exact matches of the passages that could be among the `wanted` best.
    fn verify(
        &self,
        passages: &mut [Passage],
        filter: &ResolvedFilter,
        wanted: usize,
        each_turn: bool,
    ) -> Result<()> {
        let promise = |passage: &Passage| self.keywords.promising(passage.clauses).count() as u32;
        let mut promising: Vec<_> =
            passages.iter_mut().filter(|passage| promise(passage) > 0).collect();
        promising.sort_unstable_by(|a, b| a.order(b));
        promising.sort_by_cached_key(|passage| Reverse(promise(passage)));

        let mut proven: HashMap<(Owner, u32), u32> = HashMap::default();
        let (mut kept_promise, mut misses) = (0, 0);
        for passage in promising {
            if kept_promise >= wanted || (misses >= MAX_MISSES && !self.query.has_quotes()) {
                break;
            }
            let hit = (passage.source.owner(), if each_turn { passage.turn } else { 0 });
            let proven = proven.entry(hit).or_default();
            if *proven >= promise(passage) {
                continue;
            }
            let Some(stored) = self.texts.read(passage.source, passage.turn, filter)? else {
                continue;
            };
            let text = stored.text();
            let checks = self.keywords.promising(passage.clauses);
            let passed: Vec<_> = checks.filter(|check| check.exact.find(&text).is_some()).collect();
            if passed.iter().any(|check| check.quoted) || !self.query.has_quotes() {
                passage.score.exact = passed.len() as u32;
            }
            *proven = passage.score.exact.max(*proven);
            if passage.score.exact == promise(passage) {
                kept_promise += 1;
            } else {
                misses += 1 + text.len() / MISS_BYTES;
            }
        }
        Ok(())
    }

    fn hit(&self, passage: &Passage, filter: &ResolvedFilter) -> Result<Option<Hit>> {
        let Some(stored) = self.texts.read(passage.source, passage.turn, filter)? else {
            return Ok(None);
        };
        let text = match &*stored {
            Stored::Memory(memory) => memory.note.text.as_str().into(),
            Stored::Turn(turn) => turn.message.readable(),
        };
        let checks = self.keywords.promising(passage.clauses).filter(|_| passage.score.exact > 0);
        let exact =
            checks.filter_map(|check| check.exact.find(&text)).max_by_key(|range| range.len());
        let weak = self.is_weak(passage, &stored.text());
        let Query { each_turn, loose, .. } = *self.request.query;
        let mut snippet = Snippet::cut(&text, self.query, exact.clone());
        let item = match Stored::clone(&stored) {
            Stored::Memory(task) if task.note.kind == Kind::Task => Item::Task(task),
            Stored::Memory(memory) => Item::Memory(memory),
            Stored::Turn(found) => {
                let num = SessionNum(passage.source.owner().num());
                let Some(session) = self.store.sessions(self.request.access).by_num(num)? else {
                    return Ok(None);
                };
                let mut answer = None;
                if !each_turn && !loose {
                    let messages = self.store.messages(self.request.access);
                    let findings = self.store.findings(self.request.access);
                    let answers =
                        Answers { messages, findings, query: self.query, keywords: self.keywords };
                    (snippet, answer) = answers.snippet((num, &session.id), &found, exact)?;
                }
                let Turn { message: Message { role, at, tool, .. }, rewound, .. } = found;
                Item::Session(Box::new(SessionHit {
                    answer: answer.map(|turn| session.id.cite(turn)),
                    cite: session.id.cite(passage.turn),
                    id: session.id,
                    parent: session.parent,
                    title: session.title,
                    project: session.project,
                    branch: session.branch,
                    teammate: session.teammate,
                    role,
                    rewound,
                    tool: tool.and_then(|tool| tool.name),
                    at: at.or(session.updated),
                }))
            }
        };
        Ok(Some(Hit { item, snippet, weak, cautions: Cautions::default(), score: passage.score }))
    }

    /// Whether a passage with this text is unlikely to be what was asked for.
    fn is_weak(&self, passage: &Passage, text: &str) -> bool {
        if passage.score.exact > 0 {
            return false;
        }
        // The parts of an identifier, strewn over a text, are not that identifier.
        let mut clauses = passage.nearby_clauses;
        for (bit, clause) in self.keywords.clauses.iter().enumerate() {
            if passage.clauses & 1 << bit != 0 && !clause.is_together_in(text) {
                clauses &= !(1 << bit);
            }
        }
        passage.score.is_weak() || self.keywords.lacks_name(clauses)
    }
}

/// How many sessions and memories some passages belong to.
fn owners(passages: &[Passage]) -> usize {
    passages.iter().map(|passage| passage.source.owner()).collect::<HashSet<_>>().len()
}
