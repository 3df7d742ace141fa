//! A cross-encoder that reads a premise and a hypothesis, and says whether both can be true.

use std::path::Path;

use rayon::prelude::*;
use rten_simd::{SimdOp, SimdUnaryOp};
use rten_vecmath::{Gelu, Softmax};

use crate::bert::Deberta;
use crate::dense::Dense;
use crate::sentencepiece::SentencePiece;
use crate::{Error, Result};

/// `[CLS]` and two `[SEP]`.
const MARKERS: usize = 3;

/// Contradiction, entailment and neutral, in that order.
const CLASSES: usize = 3;

/// How many pairs one thread takes through the layers together.
const BATCH: usize = 4;

/// A DeBERTa model that was trained on natural language inference.
pub struct Entailment {
    encoder: Deberta,
    tokenizer: SentencePiece,
    start_marker: u32,
    end_marker: u32,
    pooler: Dense,
    classifier: Dense,
}

impl Entailment {
    /// Loads the model in a Hugging Face folder.
    pub fn open(folder: &Path) -> Result<Self> {
        let vocabulary = folder.join("tokenizer.json");
        let (tokenizer, encoder) =
            rayon::join(|| SentencePiece::open(&vocabulary), || Deberta::open(folder));
        let (tokenizer, encoder) = (tokenizer?, encoder?);
        let marker = |marker| {
            let id = tokenizer.id(marker);
            id.ok_or_else(|| Error::unusable(&vocabulary, format!("it lacks {marker}")))
        };
        let (file, width) = (encoder.file(), encoder.width());
        Ok(Self {
            start_marker: marker("[CLS]")?,
            end_marker: marker("[SEP]")?,
            pooler: Dense::load(file, "pooler.dense", width, width)?,
            classifier: Dense::load(file, "classifier", width, CLASSES)?,
            encoder,
            tokenizer,
        })
    }

    /// For each premise and hypothesis, the probability that they contradict each other.
    ///
    /// Each should be a sentence. Of a longer text, about the first 60 pieces are read.
    pub fn contradictions(&self, pairs: &[(&str, &str)]) -> Result<Vec<f32>> {
        let judge = |pairs: &[(&str, &str)]| -> Result<Vec<f32>> {
            let inputs: Vec<_> = pairs.iter().map(|&pair| self.input(pair)).collect();
            let encoded = self.encoder.encode(&inputs)?;
            encoded.chunks_exact(self.encoder.width()).map(|it| self.contradiction(it)).collect()
        };
        Ok(pairs.par_chunks(BATCH).map(judge).collect::<Result<Vec<_>>>()?.concat())
    }

    fn input(&self, (premise, hypothesis): (&str, &str)) -> Vec<u32> {
        let room = self.encoder.longest_input().saturating_sub(MARKERS) / 2;
        let mut ids = vec![self.start_marker];
        for text in [premise, hypothesis] {
            ids.extend(self.tokenizer.tokenize(text).into_iter().take(room));
            ids.push(self.end_marker);
        }
        ids
    }

    fn contradiction(&self, encoded: &[f32]) -> Result<f32> {
        let mut pooled: Vec<f32> = self.pooler.apply(encoded).collect();
        Gelu {}.map_mut(&mut pooled);
        let mut classes: Vec<f32> = self.classifier.apply(&pooled).collect();
        if !classes.iter().all(|logit| logit.is_finite()) {
            return Err(self.encoder.file().unusable("its weights are damaged"));
        }
        Softmax::new_mut(&mut classes).dispatch();
        Ok(classes[0])
    }
}
