//! One search from end to end, and the steps of it that read the store.

use std::cmp::Reverse;

use foldhash::{HashMap, HashSet};
use keepwell_model::{Memory, Message};
use keepwell_store::{MemoryFilter, MemoryNum, SessionNum, Store};

use crate::entry::{Owner, memory_text};
use crate::index::guarded;
use crate::keywords::{Candidate, Keywords};
use crate::query::Query;
use crate::rank::{Passage, Ranker, STRONG_COVERAGE};
use crate::scope::{Place, Scope};
use crate::snapshot::Snapshot;
use crate::{Found, Hit, Index, Request, Result, SessionHit, Snippet, Subject};

/// How many candidates beyond the limit have their turns scored in context.
const SHORTLIST_MARGIN: usize = 40;

/// How many texts are read in vain for an exact match that was not demanded by quotes.
const MOST_MISSES: usize = 100;

/// How many of the hits in other projects are confirmed in the store. The rest are taken on trust.
const CONFIRMED_ELSEWHERE: usize = 20;

impl Index {
    /// Finds the sessions and memories that match a request best.
    pub fn search(&self, store: &Store, request: &Request<'_>) -> Result<Found> {
        let query =
            if request.loose { Query::like(request.text) } else { Query::parse(request.text) };
        if query.clauses.is_empty() {
            return Ok(Found::default());
        }
        guarded(|| {
            let snapshot = Snapshot::open(self, store, request.hurried)?;
            let scope = Scope::of(request, store)?;
            let keywords = Keywords::find(&query, &snapshot, &scope)?;
            let ranker = Ranker::new(&keywords, &snapshot);
            let search = Search { store, request, query: &query, keywords: &keywords, ranker };
            store.read(|| Ok(Found { unread: snapshot.unread, ..search.run()? }))
        })
    }
}

struct Search<'a> {
    store: &'a Store,
    request: &'a Request<'a>,
    query: &'a Query,
    keywords: &'a Keywords<'a>,
    ranker: Ranker<'a>,
}

/// A turn or memory as the store has it.
enum Stored {
    Turn(Message),
    Memory(Box<Memory>),
}

impl Stored {
    fn text(&self) -> std::borrow::Cow<'_, str> {
        match self {
            Self::Turn(message) => message.readable(),
            Self::Memory(memory) => memory_text(memory).into(),
        }
    }
}

impl Search<'_> {
    fn run(&self) -> Result<Found> {
        let Request { limit, each_turn, .. } = *self.request;
        let filter = self.request.memories.clone().unwrap_or_default();
        let passages =
            self.best(&self.shortlist(Place::Here), &filter, limit.saturating_add(1), each_turn)?;
        let hits = passages
            .iter()
            .take(limit)
            .filter_map(|passage| self.hit(passage, &filter).transpose());
        Ok(Found {
            hits: hits.collect::<Result<_>>()?,
            more: passages.len() > limit,
            elsewhere: self.elsewhere(&MemoryFilter { project: None, ..filter.clone() })?,
            ..Found::default()
        })
    }

    fn shortlist(&self, place: Place) -> Vec<Candidate> {
        let mut candidates = self.ranker.shortlist(place);
        candidates.retain(|candidate| candidate.promise > 0 || !self.query.has_quotes());
        candidates
    }

    fn elsewhere(&self, filter: &MemoryFilter) -> Result<usize> {
        let mut candidates = self.shortlist(Place::Elsewhere);
        candidates
            .retain(|candidate| candidate.coverage >= STRONG_COVERAGE || candidate.promise > 0);
        let count = candidates.len();
        if !self.query.has_quotes() {
            candidates.retain(|candidate| candidate.owner.is_memory());
        }
        candidates.truncate(CONFIRMED_ELSEWHERE);
        let refuted = candidates.len() - self.best(&candidates, filter, usize::MAX, false)?.len();
        // If none of the likeliest has the phrase, the others hardly will.
        Ok(if self.query.has_quotes() && refuted == candidates.len() { 0 } else { count - refuted })
    }

    /// Up to `wanted` passages, best first. It reads on down the candidates until it has them.
    fn best(
        &self,
        mut candidates: &[Candidate],
        filter: &MemoryFilter,
        wanted: usize,
        each_turn: bool,
    ) -> Result<Vec<Passage>> {
        let mut best = Vec::new();
        let mut batch = wanted.saturating_add(SHORTLIST_MARGIN);
        while best.len() < wanted && !candidates.is_empty() {
            let (next, rest) = candidates.split_at(batch.min(candidates.len()));
            let mut passages = Vec::new();
            for passage in self.ranker.passages(next) {
                if !passage.source.owner().is_memory() || self.read(&passage, filter)?.is_some() {
                    passages.push(passage);
                }
            }
            self.verify(&mut passages, filter, wanted, each_turn)?;
            passages.retain(|passage| passage.score.exact > 0 || !self.query.has_quotes());
            passages.sort_unstable_by(Passage::order);
            let mut owners = HashSet::default();
            passages.retain(|passage| each_turn || owners.insert(passage.source.owner()));
            best.append(&mut passages);
            (candidates, batch) = (rest, batch.saturating_mul(4));
        }
        best.sort_unstable_by(Passage::order);
        best.truncate(wanted);
        Ok(best)
    }

    /// Counts the exact matches of the passages that could be among the `wanted` best.
    fn verify(
        &self,
        passages: &mut [Passage],
        filter: &MemoryFilter,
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
            if kept_promise >= wanted || (misses >= MOST_MISSES && !self.query.has_quotes()) {
                break;
            }
            let hit = (passage.source.owner(), if each_turn { passage.turn } else { 0 });
            let proven = proven.entry(hit).or_default();
            if *proven >= promise(passage) {
                continue;
            }
            let Some(stored) = self.read(passage, filter)? else { continue };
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
                misses += 1;
            }
        }
        Ok(())
    }

    /// What the store has of a passage, unless it is gone or filtered out.
    fn read(&self, passage: &Passage, filter: &MemoryFilter) -> Result<Option<Stored>> {
        let owner = passage.source.owner();
        Ok(if owner.is_memory() {
            let memory = self.store.memories().by_num(MemoryNum(owner.num()), filter)?;
            memory.map(|memory| Stored::Memory(memory.into()))
        } else {
            let turn = self.store.messages().get(SessionNum(owner.num()), passage.turn)?;
            turn.map(|turn| Stored::Turn(turn.message))
        })
    }

    fn hit(&self, passage: &Passage, filter: &MemoryFilter) -> Result<Option<Hit>> {
        let Some(stored) = self.read(passage, filter)? else { return Ok(None) };
        let text = match &stored {
            Stored::Memory(memory) => memory.note.text.as_str().into(),
            Stored::Turn(message) => message.readable(),
        };
        let checks = self.keywords.promising(passage.clauses).filter(|_| passage.score.exact > 0);
        let exact =
            checks.filter_map(|check| check.exact.find(&text)).max_by_key(|range| range.len());
        let snippet = Snippet::cut(&text, self.query, exact);
        let subject = match stored {
            Stored::Memory(memory) => Subject::Memory(memory),
            Stored::Turn(Message { role, at, tool, .. }) => {
                let num = SessionNum(passage.source.owner().num());
                let Some(session) = self.store.sessions().by_num(num)? else { return Ok(None) };
                let tool = tool.and_then(|tool| tool.name);
                Subject::Session(SessionHit { session, turn: passage.turn, role, tool, at }.into())
            }
        };
        Ok(Some(Hit { subject, snippet, score: passage.score }))
    }
}
