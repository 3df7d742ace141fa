//! The steps by which the index catches up. Each commit holds the position that it has reached.

use std::mem;
use std::path::Path;
use std::sync::mpsc::Receiver;

use keepwell_store::private::Lock;
use keepwell_store::{Access, MessageNum, Numbered, Store};
use tantivy::directory::INDEX_WRITER_LOCK;
use tantivy::indexer::{IndexWriterOptions, LogMergePolicy};
use tantivy::{Index, IndexWriter, Term};

use crate::entry::{Entry, Owner, TEXT};
use crate::position::{Position, until};
use crate::segment::SegmentBuilder;
use crate::{Error, Result, entry};

/// Segments with more turns are left as they are: a search hardly gains by merging them.
const LARGEST_MERGED: usize = 30_000;

/// About how much text is read from the store at a time.
const BYTES_AT_ONCE: usize = 1 << 20;

/// Deletes the entries of the memories that changed after `position`.
///
/// It uses its writer up, since tantivy would apply the deletions to segments added later.
pub(crate) fn delete_changed(
    mut writer: IndexWriter,
    store: &Store,
    position: &Position,
) -> Result<()> {
    store.memories(Access::ALL).each_changed(position.change, |num, _| {
        writer.delete_term(Term::from_field_text(TEXT, &entry::marker(Owner::memory(num))));
        Ok::<_, Error>(())
    })?;
    commit(&mut writer, position)?;
    Ok(writer.wait_merging_threads()?)
}

/// Drafts what the store gained from `position` to `now`, and hands over each draft with the
/// position that it reaches.
pub(crate) fn draft_between(
    store: &Store,
    mut position: Position,
    now: &Position,
    progress: &mut dyn FnMut(u64, u64),
    hand_over: impl Fn(SegmentBuilder, &Position) -> Result<()>,
) -> Result<()> {
    let mut draft = SegmentBuilder::default();
    store.memories(Access::ALL).each_changed(position.change, |num, memory| {
        if let Some(entry) = Entry::of_memory(num, &memory) {
            draft.add(entry, &entry::memory_text(&memory));
        }
        if draft.is_full() { hand_over(mem::take(&mut draft), &position) } else { Ok(()) }
    })?;
    position.change = now.change;

    let (first, total) = (position.message, position.behind(now).turns);
    while position.message < now.message {
        let turns = turns_after(store, MessageNum(position.message))?;
        if turns.is_empty() {
            // The last turns were purged.
            position.message = now.message;
        }
        for found in turns {
            if let Some(entry) = Entry::of_turn(&found) {
                draft.add(entry, &found.turn.message.readable());
            }
            position.message = found.num.0;
            progress((position.message - first).min(total), total);
            if draft.is_full() {
                hand_over(mem::take(&mut draft), &position)?;
            }
        }
    }
    hand_over(draft, &position)
}

/// The next few turns. While a read is open, the log of an ingest beside it cannot start again.
fn turns_after(store: &Store, last: MessageNum) -> Result<Vec<Numbered>> {
    let (mut turns, mut bytes) = (Vec::new(), 0);
    store.messages(Access::ALL).each_after(last, |found| {
        bytes += size_of::<Numbered>() + found.turn.message.text.len();
        turns.push(found);
        Ok::<_, Error>(until(bytes >= BYTES_AT_ONCE))
    })?;
    Ok(turns)
}

/// Writes and commits drafts as they come, so that a kill undoes little.
pub(crate) fn commit_each(
    mut writer: IndexWriter,
    drafts: Receiver<(SegmentBuilder, Position)>,
) -> Result<()> {
    for (draft, position) in drafts {
        if !draft.is_empty() {
            writer.add_segment(draft.write(writer.index())?.meta().clone())?;
        }
        commit(&mut writer, &position)?;
    }
    Ok(writer.wait_merging_threads()?)
}

fn commit(writer: &mut IndexWriter, position: &Position) -> Result<()> {
    let mut commit = writer.prepare_commit()?;
    commit.set_payload(&serde_json::json!(position).to_string());
    Ok(commit.commit().map(drop)?)
}

/// A writer of the index in `dir`, for whoever holds Keepwell's lock on it.
pub(crate) fn writer(index: &Index, dir: &Path) -> Result<IndexWriter> {
    // tantivy does not wait for its own lock, and ends it only by closing the file. A program that
    // was being started just then has a copy of that file, and so the lock, for a moment longer.
    drop(Lock::wait(&dir.join(&INDEX_WRITER_LOCK.filepath))?);
    let options = IndexWriterOptions::builder().num_worker_threads(1).num_merge_threads(1);
    let writer = index.writer_with_options(options.build())?;
    let mut policy = LogMergePolicy::default();
    policy.set_min_layer_size(500);
    policy.set_max_docs_before_merge(LARGEST_MERGED);
    writer.set_merge_policy(Box::new(policy));
    Ok(writer)
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use super::*;

    /// `add_segment` is hidden from tantivy's documentation, so any release of it may change this.
    #[test]
    fn segments_that_are_handed_over_are_committed_and_merged() {
        const DRAFTS: u32 = 20;
        let folder = tempfile::tempdir().unwrap();
        let index = Index::create_in_dir(&folder, entry::schema()).unwrap();
        let (sender, drafts) = mpsc::channel();
        for turn in 0..DRAFTS {
            let mut draft = SegmentBuilder::default();
            draft.add(Entry::from_columns([0, turn, 0, 0]), "kestrel");
            sender.send((draft, Position::default())).unwrap();
        }
        drop(sender);
        commit_each(writer(&index, folder.path()).unwrap(), drafts).unwrap();

        let found = Index::open_in_dir(&folder).unwrap().reader().unwrap().searcher();
        let term = Term::from_field_text(TEXT, "kestrel");
        assert_eq!(found.doc_freq(&term).unwrap(), u64::from(DRAFTS));
        assert!(found.segment_readers().len() < DRAFTS as usize);
    }
}
