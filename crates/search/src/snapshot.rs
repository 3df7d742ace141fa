//! The index as one search sees it: the last commit, and in memory whatever the store has gained since.

use std::sync::Arc;

use foldhash::HashSet;
use keepwell_store::{Access, MessageNum, Store};
use tantivy::columnar::ColumnValues;
use tantivy::fieldnorm::FieldNormReader;
use tantivy::schema::IndexRecordOption;
use tantivy::{DocId, InvertedIndexReader, SegmentReader};

use crate::entry::{COLUMNS, Entry, MARKER, Owner, Source, TEXT};
use crate::index::Index;
use crate::position::{Position, until};
use crate::segment::SegmentBuilder;
use crate::unstored::Unstored;
use crate::{Error, Result, entry};

/// How many turns, and how many memories, a search reads of those not yet indexed.
pub(crate) const LONGEST_TAIL: u64 = 100;

/// How much of each of those turns a partial search reads.
const PARTIAL_BYTES: usize = 2_000;

/// Every segment that a search reads.
pub(crate) struct Snapshot {
    pub(crate) segments: Vec<Segment>,
    /// How many turns and changes to memories are in none of them.
    pub(crate) unread: u64,
}

/// Some entries, with their terms.
pub(crate) struct Segment {
    reader: SegmentReader,
    terms: Arc<InvertedIndexReader>,
    /// Memories that have changed since it was written.
    outdated: Arc<HashSet<Owner>>,
}

impl Snapshot {
    /// A `partial` snapshot has only the newest of what is not yet indexed.
    pub(crate) fn open(index: &Index, store: &Store, partial: bool) -> Result<Self> {
        let commit = index.last_commit(store)?;
        let now = Position::of(store)?;
        let (indexed, readers) = match commit {
            Some(commit) => (commit.position, commit.segments),
            None => (now.start(), Vec::new()),
        };
        let from = indexed.within(LONGEST_TAIL, &now);
        if from != indexed && !partial {
            return Err(Error::Behind);
        }
        let mut snapshot = Self { segments: Vec::new(), unread: indexed.behind(&from).total() };
        let (tail, changed) =
            if from == now { Default::default() } else { tail(store, &from, partial)? };
        let changed = Arc::new(changed);
        for reader in readers {
            snapshot.push(reader, Arc::clone(&changed))?;
        }
        if let Some(reader) = tail {
            snapshot.push(reader, Arc::default())?;
        }
        Ok(snapshot)
    }

    /// Adds a segment for the memories that no other can have.
    pub(crate) fn with(mut self, unstored: Unstored<'_>) -> Result<Self> {
        let mut entries = unstored.entries().peekable();
        if entries.peek().is_some() {
            let mut draft = SegmentBuilder::default();
            entries.for_each(|(entry, text)| draft.add(entry, &text));
            self.push(in_memory(draft)?, Arc::default())?;
        }
        Ok(self)
    }

    fn push(&mut self, reader: SegmentReader, outdated: Arc<HashSet<Owner>>) -> Result<()> {
        let terms = reader.inverted_index(TEXT).map_err(Error::damaged)?;
        self.segments.push(Segment { reader, terms, outdated });
        Ok(())
    }

    /// How many documents there are, deleted ones included.
    pub(crate) fn len(&self) -> usize {
        self.segments.iter().map(|segment| segment.len() as usize).sum()
    }

    /// How many documents have a term.
    pub(crate) fn frequency(&self, term: &str) -> Result<usize> {
        self.segments.iter().map(|segment| segment.frequency(term)).sum()
    }

    /// Terms that begin with `start`: the first `most` of each segment.
    pub(crate) fn completions(&self, start: &str, most: usize) -> Result<Vec<String>> {
        let mut found = Vec::new();
        for segment in &self.segments {
            let mut terms = segment.terms.terms().range().ge(start).into_stream()?;
            let enough = found.len() + most;
            while found.len() < enough
                && terms.advance()
                && terms.key().starts_with(start.as_bytes())
            {
                found.push(String::from_utf8_lossy(terms.key()).into_owned());
            }
        }
        Ok(found)
    }
}

impl Segment {
    /// How many documents it has, deleted ones included.
    pub(crate) fn len(&self) -> u32 {
        self.reader.max_doc()
    }

    /// How many documents have a term.
    pub(crate) fn frequency(&self, term: &str) -> Result<usize> {
        Ok(self.terms.terms().get(term)?.map_or(0, |found| found.doc_freq as usize))
    }

    /// The documents that have a term, in order, and how often each has it.
    pub(crate) fn postings(&self, term: &str) -> Result<Vec<(DocId, f32)>> {
        self.postings_if_rare(term, self.len() as usize)
    }

    /// The same, or nothing if there are more than `most`.
    pub(crate) fn postings_if_rare(&self, term: &str, most: usize) -> Result<Vec<(DocId, f32)>> {
        let found = self.terms.terms().get(term)?.filter(|found| found.doc_freq as usize <= most);
        let Some(found) = found else { return Ok(Vec::new()) };
        let mut blocks =
            self.terms.read_block_postings_from_terminfo(&found, IndexRecordOption::WithFreqs)?;
        let mut postings = Vec::with_capacity(found.doc_freq as usize);
        while !blocks.docs().is_empty() {
            let counts = blocks.freqs().iter().map(|&count| count as f32);
            postings.extend(blocks.docs().iter().copied().zip(counts));
            blocks.advance();
        }
        Ok(postings)
    }

    /// Whether any of its entries is a memory's.
    pub(crate) fn has_memories(&self) -> Result<bool> {
        let mut terms = self.terms.terms().range().ge(MARKER).into_stream()?;
        Ok(terms.advance() && terms.key().starts_with(MARKER.as_bytes()))
    }

    /// Its entries. Opening them takes longer than finding that no word matches.
    pub(crate) fn entries(&self) -> Result<Entries<'_>> {
        let open = || -> tantivy::Result<_> {
            let column = |name| Ok(self.reader.fast_fields().u64(name)?.values);
            let columns = COLUMNS.into_iter().map(column).collect::<tantivy::Result<_>>()?;
            Ok((self.reader.get_fieldnorms_reader(TEXT)?, columns))
        };
        let (lengths, columns) = open().map_err(Error::damaged)?;
        Ok(Entries { segment: self, lengths, columns })
    }
}

/// What a segment knows of each document beside its terms.
pub(crate) struct Entries<'a> {
    segment: &'a Segment,
    lengths: FieldNormReader,
    columns: Vec<Arc<dyn ColumnValues>>,
}

impl Entries<'_> {
    /// Those of some documents that are not gone, and whose each is.
    pub(crate) fn sources(&self, docs: Vec<DocId>) -> impl Iterator<Item = (DocId, Source)> {
        let mut sources = vec![0; docs.len()];
        self.columns[0].get_vals(&docs, &mut sources);
        let Segment { reader, outdated, .. } = self.segment;
        let all = docs.into_iter().zip(sources).map(|(doc, source)| (doc, Source(source as u32)));
        all.filter(|&(doc, source)| {
            !source.owner().is_memory()
                || !(reader.is_deleted(doc) || outdated.contains(&source.owner()))
        })
    }

    pub(crate) fn entry(&self, doc: DocId) -> Entry {
        Entry::from_columns(std::array::from_fn(|column| self.columns[column].get_val(doc) as u32))
    }

    /// Whose a document is, and which turn.
    pub(crate) fn turn(&self, doc: DocId) -> (Source, u32) {
        (Source(self.columns[0].get_val(doc) as u32), self.columns[1].get_val(doc) as u32)
    }

    /// Roughly how many terms a document has.
    pub(crate) fn length(&self, doc: DocId) -> f32 {
        self.lengths.fieldnorm(doc) as f32
    }
}

/// A segment of what came after `from`, and the memories that changed in that time.
fn tail(
    store: &Store,
    from: &Position,
    partial: bool,
) -> Result<(Option<SegmentReader>, HashSet<Owner>)> {
    let mut draft = SegmentBuilder::default();
    let mut add =
        |entry, text: &str| (!draft.is_full()).then(|| draft.add(entry, text)).ok_or(Error::Behind);
    let mut changed = HashSet::default();
    store.memories(Access::ALL).each_changed(from.change, |num, memory| {
        changed.insert(Owner::memory(num));
        if let Some(entry) = Entry::of_memory(num, &memory) {
            add(entry, &entry::memory_text(&memory))?;
        }
        Ok::<_, Error>(())
    })?;
    store.messages(Access::ALL).each_after(MessageNum(from.message), |found| {
        if let Some(entry) = Entry::of_turn(&found) {
            let text = found.turn.message.readable();
            let end = if partial { text.floor_char_boundary(PARTIAL_BYTES) } else { text.len() };
            add(entry, &text[..end])?;
        }
        Ok::<_, Error>(until(false))
    })?;

    Ok(((!draft.is_empty()).then(|| in_memory(draft)).transpose()?, changed))
}

fn in_memory(draft: SegmentBuilder) -> tantivy::Result<SegmentReader> {
    SegmentReader::open(&draft.write(&tantivy::Index::create_in_ram(entry::schema()))?)
}
