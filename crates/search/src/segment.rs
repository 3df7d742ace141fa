//! Turning texts into a segment of the index.
//!
//! tantivy's own indexer has every word of a text folded, stemmed and compared with the ones that
//! it holds. Here that is done once for each spelling, and a word costs one lookup of a number.
//! The files are tantivy's, and so is all that happens to them afterwards.

use foldhash::HashMap;
use tantivy::directory::TerminatingWrite;
use tantivy::fastfield::FastFieldsWriter;
use tantivy::fieldnorm::{FieldNormReader, FieldNormsSerializer};
use tantivy::index::SegmentComponent::{FastFields, FieldNorms, Store};
use tantivy::postings::InvertedIndexSerializer;
use tantivy::store::{Compressor, StoreWriter};
use tantivy::{Index, Segment};
use xxhash_rust::xxh3::xxh3_64;

use crate::entry::{Entry, TEXT, marker};
use crate::language::Language;
use crate::terms::term;
use crate::words::Pieces;

/// What a draft holds at most. Together they keep it under about 100 MB.
const MAX_POSTINGS: usize = 6_000_000;
const MAX_SPELLINGS: usize = 800_000;

/// A segment while it is in memory.
#[derive(Default)]
pub(crate) struct SegmentBuilder {
    entries: Vec<Entry>,
    /// By entry: how many pieces its text has, in tantivy's one byte.
    lengths: Vec<u8>,
    /// The term of each spelling, end to end, and where each one ends.
    terms: String,
    ends: Vec<usize>,
    /// By the hash of a spelling: its number, and the position of its latest posting.
    known: HashMap<u64, (u32, u32)>,
    /// The number of a spelling and a text that has it, in the order of the texts.
    postings: Vec<(u32, Posting)>,
}

/// A text, and how often it has something.
#[derive(Clone, Copy, Default)]
struct Posting {
    doc: u16,
    count: u16,
}

impl SegmentBuilder {
    pub(crate) fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// Whether it must be written before any more is added.
    pub(crate) fn is_full(&self) -> bool {
        self.entries.len() > u16::MAX.into()
            || self.postings.len() >= MAX_POSTINGS
            || self.ends.len() >= MAX_SPELLINGS
    }

    /// Makes an entry findable by `text`.
    pub(crate) fn add(&mut self, entry: Entry, text: &str) {
        let doc = u16::try_from(self.entries.len()).expect("the draft is not full");
        let (first, mut length) = (self.postings.len() as u32, 0);
        let language = if entry.source.is_prose() { Language::of(text) } else { Language::ENGLISH };
        for piece in Pieces::of(text).map(|range| &text[range]) {
            length += 1;
            self.count(piece, term, doc, first);
            if language != Language::ENGLISH
                && let Some(stem) = language.tagged_stem(piece)
            {
                self.count(&stem, str::to_owned, doc, first);
            }
        }
        if entry.source.owner().is_memory() {
            let spelling = self.learn(&marker(entry.source.owner()));
            self.postings.push((spelling, Posting { doc, count: 1 }));
        }
        self.entries.push(entry);
        self.lengths.push(FieldNormReader::fieldnorm_to_id(length));
    }

    /// Counts a spelling for the text `doc`, whose postings begin at `first`.
    fn count(&mut self, piece: &str, term: impl Fn(&str) -> String, doc: u16, first: u32) {
        let (hash, next) = (xxh3_64(piece.as_bytes()), self.postings.len() as u32);
        let spelling = match self.known.get_mut(&hash) {
            Some((_, latest)) if *latest >= first => {
                let (_, posting) = &mut self.postings[*latest as usize];
                posting.count = posting.count.saturating_add(1);
                return;
            }
            Some((spelling, latest)) => {
                *latest = next;
                *spelling
            }
            None => {
                let spelling = self.learn(&term(piece));
                self.known.insert(hash, (spelling, next));
                spelling
            }
        };
        self.postings.push((spelling, Posting { doc, count: 1 }));
    }

    /// Gives a new spelling of `term` its number.
    fn learn(&mut self, term: &str) -> u32 {
        self.terms.push_str(term);
        self.ends.push(self.terms.len());
        self.ends.len() as u32 - 1
    }

    /// Writes the files of a segment, which is not yet part of any commit.
    pub(crate) fn write(self, index: &Index) -> tantivy::Result<Segment> {
        let segment = index.new_segment().with_max_doc(self.entries.len() as u32);
        let schema = index.schema();

        let mut columns =
            FastFieldsWriter::from_schema_and_tokenizer_manager(&schema, Default::default())?;
        // No field is stored, but tantivy expects an empty record for each document.
        let mut records =
            StoreWriter::new(segment.open_write(Store)?, Compressor::None, 1 << 14, false)?;
        for document in self.entries.iter().map(|entry| entry.document()) {
            columns.add_document(&document)?;
            records.store(&document, &schema)?;
        }
        records.close()?;
        let mut file = segment.open_write(FastFields)?;
        columns.serialize(&mut file, None)?;
        file.terminate()?;

        let mut lengths = FieldNormsSerializer::from_write(segment.open_write(FieldNorms)?)?;
        lengths.serialize_field(TEXT, &self.lengths)?;
        lengths.close()?;

        self.write_terms(&segment)?;
        Ok(segment)
    }

    fn write_terms(self, segment: &Segment) -> tantivy::Result<()> {
        let Self { terms, ends, postings, known, .. } = self;
        drop(known);
        let (terms, ranks) = ranked(&terms, &ends);

        // A counting sort by term, which leaves each term's postings in the order of the texts.
        let mut places = vec![0u32; terms.len() + 1];
        for (spelling, _) in &postings {
            places[ranks[*spelling as usize] as usize + 1] += 1;
        }
        for rank in 1..places.len() {
            places[rank] += places[rank - 1];
        }
        let mut sorted = vec![Posting::default(); postings.len()];
        for (spelling, posting) in postings {
            let place = &mut places[ranks[spelling as usize] as usize];
            sorted[*place as usize] = posting;
            *place += 1;
        }

        let mut files = InvertedIndexSerializer::open(segment)?;
        // The total and the lengths serve only tantivy's own ranking.
        let (mut field, mut start) = (files.new_field(TEXT, 0, None)?, 0);
        for (term, end) in terms.into_iter().zip(places) {
            // One text may have several spellings of a term.
            let texts = sorted[start..end as usize].chunk_by(|a, b| a.doc == b.doc);
            field.new_term(term.as_bytes(), texts.clone().count() as u32, true)?;
            for same in texts {
                let count = same.iter().map(|posting| u32::from(posting.count)).sum();
                field.write_doc(same[0].doc.into(), count, &[]);
            }
            field.close_term()?;
            start = end as usize;
        }
        field.close()?;
        Ok(files.close()?)
    }
}

/// The distinct terms in order, and for each spelling the position of its term among them.
fn ranked<'a>(terms: &'a str, ends: &[usize]) -> (Vec<&'a str>, Vec<u32>) {
    // Most comparisons are settled by the first eight bytes, without a look at the text.
    let opening = |term: &str| {
        (0..8).fold(0, |key, at| key << 8 | u64::from(*term.as_bytes().get(at).unwrap_or(&0)))
    };
    let starts = [0].iter().chain(ends);
    let spellings = starts.zip(ends).map(|(&start, &end)| &terms[start..end]).zip(0..);
    let mut order: Vec<_> = spellings.map(|(term, number)| (opening(term), term, number)).collect();
    order.sort_unstable();

    let (mut distinct, mut ranks) = (Vec::new(), vec![0; ends.len()]);
    for (_, term, number) in order {
        if distinct.last() != Some(&term) {
            distinct.push(term);
        }
        ranks[number] = distinct.len() as u32 - 1;
    }
    (distinct, ranks)
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeMap;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;
    use tantivy::postings::Postings;
    use tantivy::schema::IndexRecordOption::WithFreqs;
    use tantivy::{DocSet, SegmentReader, TERMINATED};

    use super::*;
    use crate::entry::schema;

    /// How often each text has each term, by what tantivy reads from the written segment.
    fn written(texts: &[String]) -> BTreeMap<(String, u32), u32> {
        let (index, mut draft) = (Index::create_in_ram(schema()), SegmentBuilder::default());
        texts.iter().for_each(|text| draft.add(Entry::from_columns([0; 4]), text));
        let reader = SegmentReader::open(&draft.write(&index).unwrap()).unwrap();
        let (field, mut counts) = (reader.inverted_index(TEXT).unwrap(), BTreeMap::new());
        let mut terms = field.terms().stream().unwrap();
        while let Some((term, found)) = terms.next() {
            let mut docs = field.read_postings_from_terminfo(found, WithFreqs).unwrap();
            while docs.doc() != TERMINATED {
                let term = String::from_utf8(term.into()).unwrap();
                counts.insert((term, docs.doc()), docs.term_freq());
                docs.advance();
            }
        }
        counts
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), cases: 24, ..Default::default() })]

        #[test]
        fn a_segment_holds_the_terms_of_its_texts(
            texts in prop::collection::vec("(([Rr]etr(y|ies)|longerthan[aé]{0,2}|本|ﾟ)[ ._]?){0,6}", 1..400),
        ) {
            let mut expected = BTreeMap::new();
            for (doc, text) in (0..).zip(&texts) {
                crate::terms(text).for_each(|(_, term)| *expected.entry((term, doc)).or_default() += 1);
            }
            prop_assert_eq!(written(&texts), expected);
        }
    }
}
