//! What a model adds to a query: words related to its words, and texts that lie near it.

use foldhash::HashSet;
use keepwell_inference::{Embedder, Table};
use keepwell_store::Store;

use crate::Result;
use crate::entry::Source;
use crate::index::Index;
use crate::language::{Language, is_stop_word};
use crate::parse::{Clause, ParsedQuery};
use crate::request::Request;
use crate::scope::{Place, Scope};
use crate::snapshot::{LONGEST_TAIL, Snapshot};
use crate::terms::term;
use crate::unstored::Unstored;
use crate::vectors::Vectors;
use crate::words::{Pieces, Shape, Words, fold};

/// The least cosine of two words that counts as a relation.
const RELATED: f32 = 0.3;

/// What a related word counts for at most, where the word itself counts 1.
const RELATED_WORTH: f32 = 0.7;

/// How many related words each word gets. A query with more words than the second needs none.
const MAX_RELATED: usize = 32;
const MAX_WORDS: usize = 12;

/// Among few texts the mean says little, so it is taken as if there were so many more, all at 0.
const PRIOR_TEXTS: f32 = 20.0;

/// A turn or memory, and how near it is to the query.
#[derive(Clone, Copy)]
pub(crate) struct Near {
    pub(crate) source: Source,
    pub(crate) turn: u32,
    /// 0 for the average text, and 1 for one with the query's very vector.
    pub(crate) similarity: f32,
}

/// The similarity past which more of it says little.
///
/// A table's vectors tell what a text is about, and no more. A large archive has many texts about
/// anything, and among those the words know better. A provider's model has read the sentences.
pub(crate) fn ceiling(embedder: &dyn Embedder) -> f32 {
    if embedder.table().is_some() { 0.25 } else { 0.75 }
}

/// For each ordinary word of a query, by its position, the words that a table holds to be like it.
pub(crate) fn relate(query: &ParsedQuery, table: &Table) -> Vec<(usize, Vec<(String, f32)>)> {
    let known = |(_, clause): &(usize, &Clause)| {
        clause.exact.is_none() && table.knows(&fold(&clause.typed))
    };
    let clauses: Vec<_> = query.clauses.iter().enumerate().filter(known).collect();
    if clauses.is_empty() || clauses.len() > MAX_WORDS {
        return Vec::new();
    }
    let words: Vec<_> = clauses.iter().map(|(_, clause)| fold(&clause.typed)).collect();
    let closest = |((position, clause), related): ((usize, &Clause), Vec<(&str, f32)>)| {
        let mut seen: HashSet<_> = clause.whole.iter().cloned().collect();
        let related = related.into_iter().filter(|(word, _)| !is_stop_word(word));
        let worth = |cosine| RELATED_WORTH * (cosine - RELATED) / (1.0 - RELATED);
        let terms = related.map(|(word, cosine)| (term(word), worth(cosine)));
        (position, terms.filter(|(term, _)| seen.insert(term.clone())).take(MAX_RELATED).collect())
    };
    clauses.into_iter().zip(table.related(&words, RELATED)).map(closest).collect()
}

/// All that it takes to find the texts that lie near a query.
pub(crate) struct Probe<'a> {
    sense: String,
    embedder: &'a dyn Embedder,
    vectors: Vectors,
    unstored: Unstored<'a>,
}

impl<'a> Probe<'a> {
    /// There is none without an embedder, or for a query that has no meaning to go by.
    pub(crate) fn of(
        request: &Request<'a>,
        query: &ParsedQuery,
        snapshot: &Snapshot,
        index: &Index,
        store: &Store,
    ) -> Result<Option<Self>> {
        let Some(embedder) = request.embedder else { return Ok(None) };
        let Some(sense) = sense(request.text, query, embedder, snapshot)? else { return Ok(None) };
        let vectors = Vectors::open(index, store, embedder, LONGEST_TAIL)?;
        Ok(Some(Self { sense, embedder, vectors, unstored: request.unstored }))
    }

    /// How many turns and changes to memories have no vector.
    pub(crate) fn missing(&self) -> u64 {
        self.vectors.missing
    }

    /// The texts in scope that are nearer to the query than the average one.
    ///
    /// Models differ in how alike they find unrelated texts. Counting from the mean evens that out.
    pub(crate) fn scan(self, scope: &Scope<'_>) -> Result<Vec<Near>> {
        let query = self.embedder.embed_query(&self.sense)?;
        let (mut near, mut memories) = (Vec::new(), HashSet::default());
        for (entry, row) in self.vectors.newest_first() {
            let owner = entry.source.owner();
            if (!owner.is_memory() || memories.insert(owner))
                && scope.place(entry.source, || entry) == Some(Place::Here)
            {
                near.push(Near {
                    source: entry.source,
                    turn: entry.turn,
                    similarity: query.similarity(row),
                });
            }
        }
        // A table is quick enough to embed them for each search, and sends them nowhere.
        if let Some(table) = self.embedder.table() {
            near.extend(self.unstored.entries().map(|(entry, text)| Near {
                source: entry.source,
                turn: entry.turn,
                similarity: query.similarity(table.embed(&text).as_bytes()),
            }));
        }
        let sum: f64 = near.iter().map(|near| f64::from(near.similarity)).sum();
        let mean = sum as f32 / (near.len() as f32 + PRIOR_TEXTS);
        near.retain_mut(|near| {
            near.similarity = (near.similarity - mean) / (1.0 - mean).max(f32::EPSILON);
            near.similarity > 0.0
        });
        Ok(near)
    }
}

/// Whether a table has a row for most of the longer grammar words of some language beside English.
fn is_multilingual(table: &Table) -> bool {
    Language::all().filter(|&language| language != Language::ENGLISH).any(|language| {
        let words = language.stop_words().filter(|word| word.chars().count() >= 4);
        let (known, unknown): (Vec<_>, Vec<_>) = words.partition(|word| table.knows(&fold(word)));
        known.len() > unknown.len()
    })
}

/// The text whose vector stands for a query, unless the query has no meaning to go by.
///
/// A table spells any word out of fragments, and the sum of those lies near other nonsense. So a
/// word is left out if neither the table nor the index has it.
fn sense(
    text: &str,
    query: &ParsedQuery,
    embedder: &dyn Embedder,
    snapshot: &Snapshot,
) -> Result<Option<String>> {
    let mut ordinary = query.clauses.iter().filter(|clause| clause.exact.is_none());
    let Some(table) = embedder.table() else { return Ok(ordinary.next().map(|_| text.to_owned())) };
    let language = query.language;
    let known = |word: &str| !language.is_stop_word(word) && table.knows(&fold(word));
    if (language != Language::ENGLISH || !text.is_ascii()) && is_multilingual(table) {
        let words = text.split_whitespace().filter(|word| !language.is_stop_word(word));
        return Ok(ordinary.next().map(|_| words.collect::<Vec<_>>().join(" ")));
    }
    if language != Language::ENGLISH || Words::of(text).any(|word| word.shape == Shape::Glyph) {
        // To a table that lacks a language, all its texts are alike: they have the same fragments.
        let words = Words::of(text).filter(|word| word.shape != Shape::Glyph);
        let kept: Vec<_> = words.map(|word| &text[word.range]).filter(|word| known(word)).collect();
        return Ok(ordinary.next().filter(|_| !kept.is_empty()).map(|_| kept.join(" ")));
    }
    let by_parts =
        |clause: &Clause| Pieces::of(&clause.typed).any(|piece| known(&clause.typed[piece]));
    if !ordinary.any(by_parts) {
        return Ok(None);
    }
    let mut kept = Vec::new();
    for word in Words::of(text).map(|word| &text[word.range]) {
        if table.knows(&fold(word)) || snapshot.frequency(&term(word))? > 0 {
            kept.push(word);
        }
    }
    Ok(Some(kept.join(" ")))
}
