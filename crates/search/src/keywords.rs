//! What the index has of a query's words, and BM25 over sessions.
//!
//! Only turns are indexed. A session's counts are summed from its turns while the query runs, so a
//! session that grows is never indexed again.

use foldhash::HashMap;
use tantivy::DocId;

use crate::bm25::{idf, saturated};
use crate::candidates::Candidates;
use crate::parse::{Clause, Exact, ParsedQuery};
use crate::scope::Scope;
use crate::snapshot::{Segment, Snapshot};
use crate::tally::{Clauses, Matches, Postings, Tally, Worth};
use crate::{Result, threads};

/// Of a longer query, only so many of the rarest clauses count.
pub(crate) const MAX_CLAUSES: usize = Clauses::BITS as usize;

/// A related word is of no use if it is in more than one text of so many, and in more than so many.
const COMMON_RELATED: usize = 50;

/// What having all the parts of a name is worth, beside having it whole.
const BY_PARTS: f32 = 0.5;

/// What a word counts for if it only says when.
const TIME_WORD: f32 = 0.3;

/// A name in more texts than this is ordinary vocabulary, unless it is the rarest thing asked for.
const COMMON_NAME: usize = 20;

/// So many postings are worth a second thread.
pub(crate) const MANY_POSTINGS: usize = 30_000;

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
    /// What they match in each segment that has any of them.
    pub(crate) tallies: Vec<Tally<'a>>,
    /// By clause.
    worths: Vec<Worth>,
    pub(crate) checks: Vec<Check<'a>>,
    /// The clauses that no text has.
    pub(crate) unknown: Vec<&'a Clause>,
}

impl<'a> Keywords<'a> {
    pub(crate) fn find(
        query: &'a ParsedQuery,
        snapshot: &'a Snapshot,
        scope: &Scope<'_>,
    ) -> Result<(Self, Candidates)> {
        let clauses = rarest(query, snapshot)?;
        let frequency = |clause| snapshot.segments.iter().map(|it| frequency(clause, it)).sum();
        let frequencies: Vec<usize> =
            clauses.iter().copied().map(frequency).collect::<Result<_>>()?;

        let counted = || clauses.iter().copied().zip(frequencies.iter().copied());
        // A word that no text has says no more of the query than the rarest that one has.
        let scores = || counted().map(|(it, count)| weight(it) * idf(count.max(1), snapshot.len()));
        let total: f32 = scores().sum();
        let mut keywords = Self {
            tallies: Vec::new(),
            worths: scores().map(|score| Worth { score, share: score / total }).collect(),
            checks: checks(query, &clauses, &frequencies),
            unknown: counted().filter(|(_, frequency)| *frequency == 0).map(|it| it.0).collect(),
            clauses,
        };
        let is_much = scope.session_count > 0 && frequencies.iter().sum::<usize>() >= MANY_POSTINGS;
        let tallies = threads::map(&snapshot.segments, is_much, |it| keywords.tally(it, scope));
        keywords.tallies =
            tallies.into_iter().filter_map(Result::transpose).collect::<Result<_>>()?;
        let candidates = keywords.candidates(scope);
        Ok((keywords, candidates))
    }

    fn tally(&self, segment: &'a Segment, scope: &Scope<'_>) -> Result<Option<Tally<'a>>> {
        // Hooks and saves look for memories alone, and most segments have only turns.
        if scope.session_count == 0 && !segment.has_memories()? {
            return Ok(None);
        }
        let matches = self.clauses.iter().map(|clause| matches(clause, segment));
        let promise = |clauses| self.promising(clauses).count() as u32;
        Tally::of(segment, matches.collect::<Result<_>>()?, &self.worths, promise, scope)
    }

    /// Each owner with the best of its turns, and with its score as a session.
    fn candidates(&self, scope: &Scope<'_>) -> Candidates {
        let mut candidates = Candidates::default();
        for stretch in self.tallies.iter().flat_map(|tally| &tally.stretches) {
            candidates.join(&stretch.candidate);
        }
        for (bit, clause) in self.clauses.iter().enumerate() {
            let mut counts = HashMap::default();
            let mut add = |part: fn(&Matches) -> &Postings| {
                let postings = self.tallies.iter().map(|tally| part(&tally.matches[bit]));
                for &(owner, count) in postings.flat_map(|postings| &postings.sessions) {
                    *counts.entry(owner).or_insert(0.0) += count;
                }
                counts.len()
            };
            let rarity = weight(clause) * idf(add(|it| &it.direct), scope.session_count);
            add(|it| &it.related);
            for (owner, count) in counts {
                if let Some(candidate) = candidates.get_mut(owner) {
                    candidate.session += rarity * saturated(count, scope.relative_length(owner));
                }
            }
        }
        candidates
    }

    /// The share of the query that these clauses make up.
    pub(crate) fn coverage(&self, mut clauses: Clauses) -> f32 {
        let mut coverage = 0.0;
        while clauses != 0 {
            coverage += self.worths[clauses.trailing_zeros() as usize].share;
            clauses &= clauses - 1;
        }
        coverage.min(1.0)
    }

    /// Whether a text with these clauses lacks a name that the query turns on: one that is at
    /// least as rare as its other words. Asked about Redis, a text on another cache is no answer.
    pub(crate) fn lacks_name(&self, clauses: Clauses) -> bool {
        let mean = 1.0 / self.clauses.len() as f32;
        (0..).zip(self.clauses.iter().zip(&self.worths)).any(|(bit, (clause, worth))| {
            clause.is_name && !clause.tells_time && worth.share >= mean && clauses & 1 << bit == 0
        })
    }

    /// The checks that a text with these clauses may pass.
    pub(crate) fn promising(&self, clauses: Clauses) -> impl Iterator<Item = &Check<'a>> {
        self.checks.iter().filter(move |check| check.needs & !clauses == 0)
    }
}

fn weight(clause: &Clause) -> f32 {
    if clause.tells_time { TIME_WORD } else { 1.0 }
}

/// The clauses that count: all, or the rarest of those that some text has.
fn rarest<'a>(query: &'a ParsedQuery, snapshot: &Snapshot) -> Result<Vec<&'a Clause>> {
    if query.clauses.len() <= MAX_CLAUSES {
        return Ok(query.clauses.iter().collect());
    }
    let mut clauses = Vec::new();
    for clause in &query.clauses {
        let frequency = clause.terms().next().map_or(Ok(0), |term| snapshot.frequency(term))?;
        clauses.push(((!clause.is_quoted(), frequency == 0, frequency), clause));
    }
    clauses.sort_by_key(|(order, _)| *order);
    Ok(clauses.into_iter().take(MAX_CLAUSES).map(|(_, clause)| clause).collect())
}

fn checks<'a>(
    query: &'a ParsedQuery,
    clauses: &[&'a Clause],
    frequencies: &[usize],
) -> Vec<Check<'a>> {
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

/// How many documents of a segment have a clause. The dictionary knows, if that is by one term.
fn frequency(clause: &Clause, segment: &Segment) -> Result<usize> {
    let each = clause.whole.iter().chain(&clause.forms).map(|term| segment.frequency(term));
    let frequencies = each.filter(|it| !matches!(it, Ok(0))).collect::<Result<Vec<_>>>()?;
    if clause.parts.is_empty() && frequencies.len() <= 1 {
        return Ok(frequencies.iter().sum());
    }
    Ok(postings(clause, segment)?.len())
}

fn matches(clause: &Clause, segment: &Segment) -> Result<Matches> {
    let (direct, related) = (postings(clause, segment)?, related(clause, segment)?);
    Ok(Matches { direct: Postings::new(direct), related: Postings::new(related) })
}

/// The documents of a segment that have a clause, in order, and how often each has it.
fn postings(clause: &Clause, segment: &Segment) -> Result<Vec<(DocId, f32)>> {
    let mut postings = match &clause.whole {
        Some(whole) => segment.postings(whole)?,
        None => Vec::new(),
    };
    for form in &clause.forms {
        let others = segment.postings(form)?;
        if !others.is_empty() {
            // A stem's count includes the word as it was typed, so it goes first and is kept.
            postings.splice(..0, others);
            postings.sort_by_key(|(doc, _)| *doc);
            postings.dedup_by_key(|(doc, _)| *doc);
        }
    }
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
fn related(clause: &Clause, segment: &Segment) -> Result<Vec<(DocId, f32)>> {
    let most = (segment.len() as usize / COMMON_RELATED).max(COMMON_RELATED);
    let mut postings = Vec::new();
    for (term, worth) in &clause.related {
        let rare = segment.postings_if_rare(term, most)?;
        postings.extend(rare.into_iter().map(|(doc, _)| (doc, *worth)));
    }
    // The closest words come first, and the sort is stable.
    postings.sort_by_key(|(doc, _)| *doc);
    postings.dedup_by_key(|(doc, _)| *doc);
    Ok(postings)
}
