//! BM25 over turns and over sessions, a clause at a time.
//!
//! Only turns are indexed. A session's counts are summed from its turns while the query runs, so a
//! session that grows is never indexed again.

use keepwell_model::Role;
use tantivy::DocId;

use crate::Result;
use crate::candidates::{Candidates, slot};
use crate::entry::Source;
use crate::query::{Clause, Exact, Query};
use crate::scope::Scope;
use crate::snapshot::{Segment, Snapshot};

/// A set of clauses, a bit for each.
pub(crate) type Clauses = u32;

/// Of a longer query, only so many of the rarest clauses count.
pub(crate) const MOST_CLAUSES: usize = Clauses::BITS as usize;

/// How slowly repeating a word stops adding to the score: BM25's `k1`.
const SATURATION: f32 = 0.9;

/// How much the length of a turn or session counts against it: BM25's `b`.
const LENGTH: f32 = 0.6;

/// A related word is of no use if it is in more than one text of so many, and in more than so many.
const COMMON_RELATED: usize = 50;

/// What having all the parts of a name is worth, beside having it whole.
const BY_PARTS: f32 = 0.5;

/// What a word counts for if it only says when.
const TIME_WORD: f32 = 0.3;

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

/// How much the words of a text count, for who wrote it.
pub(crate) fn loudness(source: Source) -> f32 {
    Voice::of(source.role()).turn
}

impl Voice {
    fn of(role: Option<Role>) -> Self {
        let (turn, session, usual_length) = match role {
            None => (1.0, 0.0, 60.0),
            Some(Role::User) => (1.0, 1.0, 120.0),
            Some(Role::Assistant | Role::Summary) => (0.6, 0.07, 120.0),
            Some(Role::Thinking | Role::ToolCall) => (0.4, 0.05, 120.0),
            Some(Role::ToolResult) => (0.3, 0.04, 240.0),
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

/// The texts that have a clause, and those that have only a related word.
#[derive(Default)]
pub(crate) struct Matches {
    pub(crate) direct: Vec<Match>,
    pub(crate) related: Vec<Match>,
}

/// For each segment, some documents in order, and how often each has something.
type Postings = Vec<Vec<(DocId, f32)>>;

/// Something to verify on the text of a turn that has these clauses.
pub(crate) struct Check<'a> {
    pub(crate) needs: Clauses,
    pub(crate) exact: &'a Exact,
    pub(crate) quoted: bool,
}

/// All that the index knows of a query's words.
pub(crate) struct Keywords<'a> {
    /// The clauses that count.
    pub(crate) clauses: Vec<&'a Clause>,
    /// For each clause, what it matches.
    pub(crate) matches: Vec<Matches>,
    /// For each clause, its share of the query. Rare words have more.
    shares: Vec<f32>,
    pub(crate) checks: Vec<Check<'a>>,
    /// The clauses that no text has.
    pub(crate) unknown: Vec<&'a Clause>,
}

impl<'a> Keywords<'a> {
    pub(crate) fn find(
        query: &'a Query,
        snapshot: &Snapshot,
        scope: &Scope<'_>,
    ) -> Result<(Self, Candidates)> {
        let clauses = rarest(query, snapshot)?;
        let mut tally = Tally::new(snapshot, scope);
        let (mut matches, mut frequencies, mut worths) = (Vec::new(), Vec::new(), Vec::new());
        for (bit, clause) in clauses.iter().enumerate() {
            let postings = snapshot.segments.iter().map(|segment| postings(clause, segment));
            let postings = postings.collect::<Result<Vec<_>>>()?;
            let frequency: usize = postings.iter().map(Vec::len).sum();
            let weight = if clause.tells_time { TIME_WORD } else { 1.0 };
            // A word that no text has says no more of the query than the rarest that one has.
            let worth = weight * idf(frequency.max(1), snapshot.len() as usize);
            matches.push(tally.add(
                1 << bit,
                &postings,
                &related(clause, snapshot)?,
                worth,
                weight,
            ));
            frequencies.push(frequency);
            worths.push(worth);
        }

        let total: f32 = worths.iter().sum();
        let unknown = clauses.iter().zip(&frequencies).filter(|(_, frequency)| **frequency == 0);
        let keywords = Self {
            matches,
            shares: worths.iter().map(|worth| worth / total).collect(),
            checks: checks(query, &clauses, &frequencies),
            unknown: unknown.map(|(clause, _)| *clause).collect(),
            clauses,
        };
        let candidates = tally.finish(&keywords);
        Ok((keywords, candidates))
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
    candidates: Candidates,
    /// By candidate: how often it has the clause that is being added.
    counts: Vec<f32>,
}

impl<'a> Tally<'a> {
    fn new(snapshot: &'a Snapshot, scope: &'a Scope<'a>) -> Self {
        let texts = vec![(0.0, 0); snapshot.len() as usize];
        Self { snapshot, scope, texts, candidates: Candidates::default(), counts: Vec::new() }
    }

    /// Adds a clause with its `worth` in a text, which its related words share, and its `weight`.
    fn add(
        &mut self,
        clause: Clauses,
        direct: &Postings,
        related: &Postings,
        worth: f32,
        weight: f32,
    ) -> Matches {
        let direct = self.score(direct, worth, clause, true);
        let sessions = self.counts.iter().filter(|&&count| count > 0.0).count();
        let related = self.score(related, worth, clause, false);

        let rarity = weight * idf(sessions, self.scope.session_count);
        for (candidate, count) in self.candidates.list.iter_mut().zip(self.counts.drain(..)) {
            candidate.session +=
                rarity * saturated(count, self.scope.relative_length(candidate.owner));
        }
        Matches { direct, related }
    }

    /// Scores the texts in scope. Related words count only in prose that lacks the clause itself.
    fn score(
        &mut self,
        postings: &Postings,
        rarity: f32,
        clause: Clauses,
        direct: bool,
    ) -> Vec<Match> {
        let mut matches = Vec::with_capacity(postings.iter().map(Vec::len).sum());
        for (segment, postings) in self.snapshot.segments.iter().zip(postings) {
            for &(doc, count) in postings {
                let Some(source) = segment.source(doc).filter(|it| direct || it.is_prose()) else {
                    continue;
                };
                let Some(place) = self.scope.place(source, || segment.entry(doc)) else { continue };
                let text = &mut self.texts[(segment.base + doc) as usize];
                if text.1 & clause != 0 {
                    continue;
                }
                let voice = Voice::of(source.role());
                let score = voice.turn
                    * rarity
                    * saturated(count, segment.length(doc) / voice.usual_length);
                *text = (text.0 + score, if direct { text.1 | clause } else { text.1 });
                let candidate = self.candidates.enter(source.owner(), place);
                *slot(&mut self.counts, candidate) += voice.session * count;
                matches.push(Match { doc: segment.base + doc, source, score });
            }
        }
        matches
    }

    /// Gives each candidate the best of its turns.
    fn finish(mut self, keywords: &Keywords<'_>) -> Candidates {
        for found in keywords.matches.iter().flat_map(|it| [&it.direct, &it.related]).flatten() {
            let (score, clauses) = std::mem::take(&mut self.texts[found.doc as usize]);
            if score > 0.0
                && let Some(candidate) = self.candidates.get_mut(found.source.owner())
            {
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

fn idf(frequency: usize, among: usize) -> f32 {
    ((among.max(frequency) as f32 + 1.0) / (frequency as f32 + 0.5)).ln()
}

fn saturated(count: f32, relative_length: f32) -> f32 {
    let norm = 1.0 - LENGTH + LENGTH * relative_length;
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

/// The documents that have a word related to a clause, and what the closest of those counts for.
fn related(clause: &Clause, snapshot: &Snapshot) -> Result<Postings> {
    let mut related = Vec::new();
    for segment in &snapshot.segments {
        let most = (segment.len() as usize / COMMON_RELATED).max(COMMON_RELATED);
        let mut postings = Vec::new();
        for (term, worth) in &clause.related {
            postings.extend(
                segment.postings_if_rare(term, most)?.into_iter().map(|(doc, _)| (doc, *worth)),
            );
        }
        // The closest words come first, and the sort is stable.
        postings.sort_by_key(|(doc, _)| *doc);
        postings.dedup_by_key(|(doc, _)| *doc);
        related.push(postings);
    }
    Ok(related)
}
