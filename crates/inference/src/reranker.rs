//! A cross-encoder: it reads a query and a passage together and says how well they fit.

use std::path::Path;

use rayon::prelude::*;

use crate::Result;
use crate::bert::{Bert, Pooling};
use crate::dense::Dense;
use crate::wordpiece::Punctuation;

/// `[CLS]` and two `[SEP]`.
const MARKERS: usize = 3;

/// A BERT model with a head that gives one score.
pub struct Reranker {
    bert: Bert,
    pooler: Dense,
    classifier: Dense,
    max_tokens: usize,
}

impl Reranker {
    /// Loads the model in a Hugging Face folder.
    pub fn open(folder: &Path) -> Result<Self> {
        let bert = Bert::open(folder)?;
        let pooler = Dense::load(bert.file(), "bert.pooler.dense", bert.width(), bert.width())?;
        let classifier = Dense::load(bert.file(), "classifier", bert.width(), 1)?;
        Ok(Self { bert, pooler, classifier, max_tokens: 0 }.with_max_tokens(160))
    }

    /// Cuts each pair at this many word pieces instead of 160. Time grows in proportion.
    #[must_use]
    pub fn with_max_tokens(self, max_tokens: usize) -> Self {
        Self { max_tokens: max_tokens.min(self.bert.longest_input()), ..self }
    }

    /// A logit for each passage, higher for a better answer: about -11 to 11 in the default model.
    pub fn score(&self, query: &str, passages: &[&str]) -> Result<Vec<f32>> {
        let room = self.max_tokens.saturating_sub(MARKERS);
        let query = self.pieces(query, room / 2);
        let score = |passage: &&str| {
            let input = self.bert.input(&query, Some(&self.pieces(passage, room - query.len())));
            let encoded = self.bert.encode(&[input], Pooling::First)?;
            let pooled: Vec<f32> = self.pooler.apply(&encoded).map(f32::tanh).collect();
            let score: f32 = self.classifier.apply(&pooled).sum();
            if score.is_finite() {
                Ok(score)
            } else {
                Err(self.bert.file().unusable("its weights are damaged"))
            }
        };
        passages.par_iter().with_max_len(1).map(score).collect()
    }

    fn pieces(&self, text: &str, most: usize) -> Vec<u32> {
        // Far more than a piece takes, so that a huge passage is not tokenized only to be cut.
        const BYTES_PER_PIECE: usize = 64;
        let text = &text[..text.floor_char_boundary(most * BYTES_PER_PIECE)];
        let mut ids = self.bert.vocabulary().tokenize(text, Punctuation::Keep);
        ids.truncate(most);
        ids
    }
}
