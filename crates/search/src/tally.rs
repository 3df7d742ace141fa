//! Scoring the texts of one segment for a query's words.
//!
//! A segment at a time keeps the sums in the processor's cache, and lets threads share the work.

use std::ops::Range;

use tantivy::DocId;

use crate::Result;
use crate::bm25::{Voice, covered, saturated};
use crate::candidates::Candidate;
use crate::entry::Owner;
use crate::scope::Scope;
use crate::snapshot::{Entries, Segment};

/// A set of clauses, a bit for each.
pub(crate) type Clauses = u32;

/// The texts of a segment that have one clause, and those that have only a related word.
pub(crate) struct Matches {
    pub(crate) direct: Postings,
    pub(crate) related: Postings,
}

/// Some texts of a segment.
pub(crate) struct Postings {
    /// In order, each with how often it has something or, once tallied, what that adds to its score.
    pub(crate) texts: Vec<(DocId, f32)>,
    /// Once tallied: what they add to the counts of their sessions.
    pub(crate) sessions: Vec<(Owner, f32)>,
}

impl Postings {
    pub(crate) fn new(texts: Vec<(DocId, f32)>) -> Self {
        Self { texts, sessions: Vec::new() }
    }

    pub(crate) fn within(&self, docs: &Range<DocId>) -> &[(DocId, f32)] {
        let position = |bound| self.texts.partition_point(|&(doc, _)| doc < bound);
        &self.texts[position(docs.start)..position(docs.end)]
    }
}

/// Documents among which all that match are one owner's.
pub(crate) struct Stretch {
    pub(crate) docs: Range<DocId>,
    /// The owner, as far as these documents speak for it.
    pub(crate) candidate: Candidate,
}

/// What one segment has of a query.
pub(crate) struct Tally<'a> {
    pub(crate) entries: Entries<'a>,
    /// By clause.
    pub(crate) matches: Vec<Matches>,
    pub(crate) stretches: Vec<Stretch>,
}

/// What having a clause counts for.
#[derive(Clone, Copy)]
pub(crate) struct Worth {
    /// In the score of a text. Its related words share that.
    pub(crate) score: f32,
    /// As a share of the query. Rare words have more.
    pub(crate) share: f32,
}

/// A text that matches and is in scope, while its score is added up.
struct Text {
    stretch: u32,
    is_prose: bool,
    /// Its weights in its turn and in its session.
    weights: (f32, f32),
    relative_length: f32,
    score: f32,
    clauses: Clauses,
    coverage: f32,
}

/// Those texts, and by document the position of each.
struct Texts {
    list: Vec<Text>,
    positions: Vec<u32>,
}

/// The position of a document that is not among the texts.
const NOWHERE: u32 = u32::MAX;

impl<'a> Tally<'a> {
    /// Scores the texts in scope and drops the others, unless nothing matches at all.
    ///
    /// `promise` says how many exact matches a text with some clauses may have.
    pub(crate) fn of(
        segment: &'a Segment,
        matches: Vec<Matches>,
        worths: &[Worth],
        promise: impl Fn(Clauses) -> u32,
        scope: &Scope<'_>,
    ) -> Result<Option<Self>> {
        let docs = union(&matches, segment.len());
        if docs.is_empty() {
            return Ok(None);
        }
        let mut tally = Self { entries: segment.entries()?, matches, stretches: Vec::new() };
        let mut texts = tally.look_up(docs, scope);
        for (bit, (matches, worth)) in tally.matches.iter_mut().zip(worths).enumerate() {
            let clause = 1 << bit;
            texts.add(&mut matches.direct, worth.score, &tally.stretches, |text| {
                text.clauses |= clause;
                text.coverage += worth.share;
                true
            });
            // Related words count only in prose that lacks the clause itself.
            texts.add(&mut matches.related, worth.score, &tally.stretches, |text| {
                text.is_prose && text.clauses & clause == 0
            });
        }
        let each = texts.list.chunk_by(|a, b| a.stretch == b.stretch);
        for (Stretch { candidate: best, .. }, texts) in tally.stretches.iter_mut().zip(each) {
            for text in texts {
                let coverage = text.coverage.min(1.0);
                best.turn = best.turn.max(covered(text.score, coverage));
                best.coverage = best.coverage.max(coverage);
                best.promise = best.promise.max(promise(text.clauses));
            }
        }
        tally.stretches.retain(|stretch| stretch.candidate.turn > 0.0);
        Ok(Some(tally))
    }

    /// Reads what the index has of each text, once however many clauses it matches.
    fn look_up(&mut self, docs: Vec<DocId>, scope: &Scope<'_>) -> Texts {
        let mut positions = vec![NOWHERE; docs.last().map_or(0, |&last| last as usize + 1)];
        let (entries, mut list) = (&self.entries, Vec::with_capacity(docs.len()));
        for (doc, source) in entries.sources(docs) {
            let Some(place) = scope.place(source, || entries.entry(doc)) else { continue };
            match self.stretches.last_mut() {
                Some(last) if last.candidate.owner == source.owner() => last.docs.end = doc + 1,
                _ => self.stretches.push(Stretch {
                    docs: doc..doc + 1,
                    candidate: Candidate::new(source.owner(), place),
                }),
            }
            let length = entries.length(doc);
            let is_work = scope.is_work(source.owner());
            let voice = if is_work { Voice::at_work(source, length) } else { Voice::of(source) };
            positions[doc as usize] = list.len() as u32;
            list.push(Text {
                stretch: self.stretches.len() as u32 - 1,
                is_prose: source.is_prose(),
                weights: (voice.turn, voice.session),
                relative_length: length / voice.usual_length,
                score: 0.0,
                clauses: 0,
                coverage: 0.0,
            });
        }
        Texts { list, positions }
    }
}

/// The documents that have anything of a query, in order, in a segment of `len`.
fn union(matches: &[Matches], len: u32) -> Vec<DocId> {
    let mut words = vec![0u64; len.div_ceil(u64::BITS) as usize];
    for postings in matches.iter().flat_map(|it| [&it.direct, &it.related]) {
        for (doc, _) in &postings.texts {
            words[(doc / u64::BITS) as usize] |= 1 << (doc % u64::BITS);
        }
    }
    let mut docs = Vec::new();
    for (first, mut word) in (0..).step_by(u64::BITS as usize).zip(words) {
        while word != 0 {
            docs.push(first + word.trailing_zeros());
            word &= word - 1;
        }
    }
    docs
}

impl Texts {
    /// Turns counts into scores, for the texts that `admit` lets in.
    fn add(
        &mut self,
        postings: &mut Postings,
        worth: f32,
        stretches: &[Stretch],
        admit: impl Fn(&mut Text) -> bool,
    ) {
        let Postings { texts, sessions } = postings;
        texts.retain_mut(|(doc, value)| {
            let text = self.list.get_mut(self.positions[*doc as usize] as usize);
            let Some(text) = text.and_then(|text| admit(text).then_some(text)) else {
                return false;
            };
            let (count, (in_turn, in_session)) = (*value, text.weights);
            *value = in_turn * worth * saturated(count, text.relative_length);
            text.score += *value;
            let owner = stretches[text.stretch as usize].candidate.owner;
            match sessions.last_mut() {
                Some((last, sum)) if *last == owner => *sum += in_session * count,
                _ if owner.is_memory() => {}
                _ => sessions.push((owner, in_session * count)),
            }
            true
        });
    }
}
