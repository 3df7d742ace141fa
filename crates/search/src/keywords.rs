//! BM25 over turns and over sessions, a clause at a time.
//!
//! Only turns are indexed. A session's counts are summed from its turns while the query runs, so a
//! session that grows is never indexed again.

use keepwell_model::Role;
use tantivy::DocId;

use crate::Result;
use crate::entry::{Owner, Source};
use crate::query::{Clause, Exact, Query};
use crate::scope::{Place, Scope};
use crate::snapshot::{Segment, Snapshot};

/// A set of clauses, a bit for each.
pub(crate) type Clauses = u32;

/// Of a longer query, only so many of the rarest clauses count.
pub(crate) const MOST_CLAUSES: usize = Clauses::BITS as usize;

/// How slowly repeating a word stops adding to the score: BM25's `k1`.
const SATURATION: f32 = 1.2;

/// How much the length of a turn, and of a session, counts against it: BM25's `b`.
const TURN_LENGTH: f32 = 0.75;
const SESSION_LENGTH: f32 = 0.75;

/// What having all the parts of a name is worth, beside having it whole.
const BY_PARTS: f32 = 0.5;

/// A name in more texts than this is ordinary vocabulary, unless it is the rarest thing asked for.
const COMMON_NAME: usize = 20;

/// How much a role's words count.
struct Voice {
    /// In their own turn.
    turn: f32,
    /// In their session.
    session: f32,
    /// The length, in terms, at which a text is neither favoured nor held back. It is fixed, not
    /// a mean, so that archiving a huge log does not reorder everything else.
    usual_length: f32,
}

impl Voice {
    fn of(role: Option<Role>) -> Self {
        let (turn, session, usual_length) = match role {
            None => (1.0, 0.0, 60.0),
            Some(Role::User) => (1.0, 1.0, 120.0),
            Some(Role::Assistant | Role::Summary) => (0.6, 0.2, 120.0),
            Some(Role::Thinking | Role::ToolCall) => (0.4, 0.1, 120.0),
            Some(Role::ToolResult) => (0.3, 0.05, 240.0),
            Some(Role::Injected) => (0.2, 0.02, 240.0),
        };
        Self { turn, session, usual_length }
    }
}

/// A text that has a clause.
#[derive(Clone, Copy)]
pub(crate) struct Match {
    pub(crate) doc: u32,
    pub(crate) source: Source,
    /// What the clause adds to the text's score.
    pub(crate) score: f32,
}

/// A session or memory that matches.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Candidate {
    pub(crate) owner: Owner,
    pub(crate) place: Place,
    /// The score of its best turn.
    pub(crate) turn: f32,
    /// Its score as a whole; 0 for a memory.
    pub(crate) session: f32,
    /// The largest share of the query that one turn has.
    pub(crate) coverage: f32,
    /// The most exact matches that one turn may have.
    pub(crate) promise: u32,
}

/// Something to verify on the text of a turn that has these clauses.
pub(crate) struct Check<'a> {
    pub(crate) needs: Clauses,
    pub(crate) exact: &'a Exact,
    pub(crate) quoted: bool,
}

/// All that the index knows of a query's words.
pub(crate) struct Keywords<'a> {
    /// For each clause, the texts that have it.
    pub(crate) matches: Vec<Vec<Match>>,
    /// For each clause, its share of the query. Rare words have more.
    shares: Vec<f32>,
    pub(crate) checks: Vec<Check<'a>>,
    pub(crate) candidates: Vec<Candidate>,
}

impl<'a> Keywords<'a> {
    pub(crate) fn find(query: &'a Query, snapshot: &Snapshot, scope: &Scope<'_>) -> Result<Self> {
        let clauses = rarest(query, snapshot)?;
        let mut tally = Tally::new(snapshot, scope);
        let (mut matches, mut frequencies) = (Vec::new(), Vec::new());
        for (bit, clause) in clauses.iter().enumerate() {
            let postings = snapshot.segments.iter().map(|segment| postings(clause, segment));
            let postings = postings.collect::<Result<Vec<_>>>()?;
            let frequency = postings.iter().map(Vec::len).sum();
            matches.push(tally.add(1 << bit, &postings, frequency));
            frequencies.push(frequency);
        }

        // A word that no text has says no more of the query than the rarest that one has.
        let rarity = |&frequency: &usize| idf(frequency.max(1), snapshot.len() as usize);
        let total: f32 = frequencies.iter().map(rarity).sum();
        let mut keywords = Self {
            matches,
            shares: frequencies.iter().map(|frequency| rarity(frequency) / total).collect(),
            checks: checks(query, &clauses, &frequencies),
            candidates: Vec::new(),
        };
        keywords.candidates = tally.finish(&keywords);
        Ok(keywords)
    }

    /// The share of the query that these clauses make up.
    pub(crate) fn coverage(&self, mut clauses: Clauses) -> f32 {
        let mut coverage = 0.0;
        while clauses != 0 {
            coverage += self.shares[clauses.trailing_zeros() as usize];
            clauses &= clauses - 1;
        }
        coverage.min(1.0)
    }

    /// The checks that a text with these clauses may pass.
    pub(crate) fn promising(&self, clauses: Clauses) -> impl Iterator<Item = &Check<'a>> {
        self.checks.iter().filter(move |check| check.needs & !clauses == 0)
    }
}

/// Favours a text that has much of the query over one that repeats a little of it.
pub(crate) fn covered(score: f32, coverage: f32) -> f32 {
    score * (0.5 + 0.5 * coverage)
}

/// The scores of all texts and sessions, while they are added up.
struct Tally<'a> {
    snapshot: &'a Snapshot,
    scope: &'a Scope<'a>,
    /// By document: its score and its clauses.
    texts: Vec<(f32, Clauses)>,
    /// By owner: its position in `candidates`, counted from 1.
    positions: Vec<u32>,
    candidates: Vec<Candidate>,
}

impl<'a> Tally<'a> {
    fn new(snapshot: &'a Snapshot, scope: &'a Scope<'a>) -> Self {
        let texts = vec![(0.0, 0); snapshot.len() as usize];
        Self { snapshot, scope, texts, positions: Vec::new(), candidates: Vec::new() }
    }

    /// Adds a clause, given its postings in each segment.
    fn add(
        &mut self,
        clause: Clauses,
        postings: &[Vec<(DocId, f32)>],
        frequency: usize,
    ) -> Vec<Match> {
        let rarity = idf(frequency, self.snapshot.len() as usize);
        let mut matches = Vec::with_capacity(frequency);
        let mut counts = Vec::new();
        for (segment, postings) in self.snapshot.segments.iter().zip(postings) {
            for &(doc, count) in postings {
                let Some(source) = segment.source(doc) else { continue };
                let Some(place) = self.scope.place(source, || segment.entry(doc)) else { continue };
                let voice = Voice::of(source.role());
                let length = segment.length(doc) / voice.usual_length;
                let score = voice.turn * rarity * saturated(count, length, TURN_LENGTH);
                let doc = segment.base + doc;
                let text = &mut self.texts[doc as usize];
                *text = (text.0 + score, text.1 | clause);
                *slot(&mut counts, self.enter(source.owner(), place)) += voice.session * count;
                matches.push(Match { doc, source, score });
            }
        }

        let sessions = counts.iter().filter(|&&count: &&f32| count > 0.0).count();
        let rarity = idf(sessions, self.scope.session_count);
        for (candidate, count) in self.candidates.iter_mut().zip(counts) {
            let length = self.scope.relative_length(candidate.owner);
            candidate.session += rarity * saturated(count, length, SESSION_LENGTH);
        }
        matches
    }

    /// The position of an owner among the candidates, which it joins if it is new.
    fn enter(&mut self, owner: Owner, place: Place) -> usize {
        let position = slot(&mut self.positions, owner.slot());
        if *position == 0 {
            self.candidates.push(Candidate {
                owner,
                place,
                turn: 0.0,
                session: 0.0,
                coverage: 0.0,
                promise: 0,
            });
            *position = self.candidates.len() as u32;
        }
        *position as usize - 1
    }

    /// Gives each candidate the best of its turns.
    fn finish(mut self, keywords: &Keywords<'_>) -> Vec<Candidate> {
        for found in keywords.matches.iter().flatten() {
            let (score, clauses) = std::mem::take(&mut self.texts[found.doc as usize]);
            if clauses != 0 {
                let position = self.positions[found.source.owner().slot()];
                let candidate = &mut self.candidates[position as usize - 1];
                let coverage = keywords.coverage(clauses);
                candidate.turn = candidate.turn.max(covered(score, coverage));
                candidate.coverage = candidate.coverage.max(coverage);
                candidate.promise =
                    candidate.promise.max(keywords.promising(clauses).count() as u32);
            }
        }
        self.candidates
    }
}

/// An element of a table that grows to have it.
pub(crate) fn slot<T: Default + Clone>(table: &mut Vec<T>, index: usize) -> &mut T {
    if index >= table.len() {
        table.resize(index + 1, T::default());
    }
    &mut table[index]
}

fn idf(frequency: usize, among: usize) -> f32 {
    ((among.max(frequency) as f32 + 1.0) / (frequency as f32 + 0.5)).ln()
}

fn saturated(count: f32, relative_length: f32, length_weight: f32) -> f32 {
    let norm = 1.0 - length_weight + length_weight * relative_length;
    count * (SATURATION + 1.0) / (count + SATURATION * norm)
}

/// The clauses that count: all, or the rarest of those that some text has.
fn rarest<'a>(query: &'a Query, snapshot: &Snapshot) -> Result<Vec<&'a Clause>> {
    if query.clauses.len() <= MOST_CLAUSES {
        return Ok(query.clauses.iter().collect());
    }
    let mut clauses = Vec::new();
    for clause in &query.clauses {
        let frequency = clause.terms().next().map_or(Ok(0), |term| snapshot.frequency(term))?;
        clauses.push(((!clause.is_quoted(), frequency == 0, frequency), clause));
    }
    clauses.sort_by_key(|(order, _)| *order);
    Ok(clauses.into_iter().take(MOST_CLAUSES).map(|(_, clause)| clause).collect())
}

fn checks<'a>(query: &'a Query, clauses: &[&'a Clause], frequencies: &[usize]) -> Vec<Check<'a>> {
    let least = frequencies.iter().copied().filter(|&frequency| frequency > 0).min();
    let mut checks = Vec::new();
    for (bit, (clause, &frequency)) in clauses.iter().zip(frequencies).enumerate() {
        let quoted = clause.is_quoted();
        if let Some(exact) = &clause.exact
            && (quoted || frequency <= COMMON_NAME || Some(frequency) == least)
        {
            checks.push(Check { needs: 1 << bit, exact, quoted });
        }
    }
    let all = (0..clauses.len()).fold(0, |all, bit| all | 1 << bit);
    checks.extend(query.verbatim.iter().map(|exact| Check { needs: all, exact, quoted: false }));
    checks
}

/// The documents of a segment that have a clause, in order, and how often each has it.
fn postings(clause: &Clause, segment: &Segment) -> Result<Vec<(DocId, f32)>> {
    let mut postings = match &clause.whole {
        Some(whole) => segment.postings(whole)?,
        None => Vec::new(),
    };
    let Some((first, others)) = clause.parts.split_first() else { return Ok(postings) };

    let mut by_parts = segment.postings(first)?;
    for part in others {
        if by_parts.is_empty() {
            break;
        }
        let mut other = segment.postings(part)?.into_iter().peekable();
        by_parts.retain_mut(|(doc, count)| {
            while other.next_if(|(earlier, _)| earlier < doc).is_some() {}
            other
                .next_if(|(same, _)| same == doc)
                .map(|(_, times)| *count = count.min(times))
                .is_some()
        });
    }
    let worth = if clause.whole.is_some() { BY_PARTS } else { 1.0 };
    postings.extend(by_parts.into_iter().map(|(doc, count)| (doc, worth * count)));
    // The sort is stable, so a text that has the whole keeps that count.
    postings.sort_by_key(|(doc, _)| *doc);
    postings.dedup_by_key(|(doc, _)| *doc);
    Ok(postings)
}
