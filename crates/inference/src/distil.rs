//! Distils a sentence encoder into static vectors, as Model2Vec does.
//!
//! Each word piece is encoded alone. The results are centred, narrowed by PCA, and weighted so
//! that common pieces count for little. The terms of the glossary join the vocabulary on the way.

use std::path::Path;
use std::sync::atomic::{AtomicU64, Ordering};

use rayon::prelude::*;

use crate::bert::{Bert, Pooling};
use crate::wordpiece::{Punctuation, WHOLE_WORD};
use crate::{Error, Result, glossary, pca};

const DIMENSIONS: usize = 256;

/// About the size of an English vocabulary.
const PIECES_PER_LANGUAGE: usize = 30_000;

/// Enough pieces to fill the matrix kernels, and few enough to stay in cache.
const BATCH: usize = 64;

/// The pieces of the encoder in `folder`, and a row of values for each.
pub(crate) fn distil(
    folder: &Path,
    progress: &(dyn Fn(u64, u64) + Sync),
) -> Result<(Vec<String>, Vec<f32>)> {
    let bert = Bert::open(folder)?;
    let listed = (0..).zip(bert.pieces()).filter(|(_, piece)| !piece.is_empty());
    let (mut pieces, mut inputs): (Vec<_>, Vec<_>) =
        listed.map(|(id, piece)| (piece.clone(), bert.input(&[id], None))).unzip();
    for (term, _) in glossary::entries() {
        pieces.push(format!("{WHOLE_WORD}{term}"));
        inputs.push(bert.input(&bert.vocabulary().tokenize(term, Punctuation::Keep), None));
    }
    let done = AtomicU64::new(0);
    let batches = inputs.par_chunks(BATCH).map(|batch| {
        let encoded = bert.encode(batch, Pooling::Mean);
        let count = batch.len() as u64;
        progress(done.fetch_add(count, Ordering::Relaxed) + count, inputs.len() as u64);
        encoded
    });
    let encoded = batches.collect::<Result<Vec<_>>>()?.concat();

    let dimensions = DIMENSIONS.min(bert.width());
    let mut values = pca::reduce(encoded, bert.width(), dimensions)
        .map_err(|error| Error::unusable(folder, error))?;
    // BERT lists markers and single characters, then the other pieces from the commonest down.
    let commonest = pieces.iter().position(|piece| piece == "the").unwrap_or(0);
    // A larger vocabulary interleaves several languages, and a word's rank in its own is what counts.
    let languages = (bert.pieces().len() / PIECES_PER_LANGUAGE).max(1);
    for (id, row) in values.chunks_exact_mut(dimensions).enumerate() {
        let weight = weight(id.saturating_sub(commonest) / languages + 2, inputs.len());
        row.iter_mut().for_each(|value| *value *= weight);
    }
    glossary::add_meanings(&pieces, &mut values);
    Ok((pieces, values))
}

/// The smooth inverse frequency of a piece, taking its frequency from its rank by Zipf's law.
fn weight(rank: usize, pieces: usize) -> f32 {
    const SMOOTHING: f32 = 1e-4;
    let frequency = (rank as f32 * (pieces as f32).ln()).recip();
    SMOOTHING / (SMOOTHING + frequency)
}
