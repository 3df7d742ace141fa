//! A BERT encoder, run straight from a Hugging Face folder on rten's matrix kernels.
//!
//! The models come as safetensors, which hold weights and no graph. candle can run those, but
//! takes twice as long as a reranked search may.

mod config;
mod deberta;
mod layer;
mod linear;

use std::path::Path;

use rayon::prelude::*;

use self::config::{Config, Family};
pub(crate) use self::deberta::Deberta;
use self::layer::Layer;
use self::linear::Norm;
use crate::tensors::{Tensor, Tensors};
use crate::wordpiece::{self, Vocabulary};
use crate::{Error, Result, unigram};

/// One or two texts as the model reads them, markers included.
pub(crate) struct Input {
    ids: Vec<u32>,
    /// Where the second text starts.
    second: usize,
}

/// How the vectors of an input's tokens become one.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Pooling {
    First,
    Mean,
}

pub(crate) struct Bert {
    file: Tensors,
    config: Config,
    pieces: Vec<String>,
    hash_table: Vec<u8>,
    start_marker: u32,
    end_marker: u32,
    words: Tensor,
    positions: Tensor,
    segments: Tensor,
    norm: Norm,
    layers: Vec<Layer>,
}

impl Bert {
    /// Loads `config.json`, `model.safetensors` and `vocab.txt`, or else a SentencePiece
    /// `tokenizer.json`, from `folder`.
    pub(crate) fn open(folder: &Path) -> Result<Self> {
        let config = Config::read(&folder.join("config.json"), Family::Bert)?;
        let (list, tokenizer) = (folder.join("vocab.txt"), folder.join("tokenizer.json"));
        let (pieces, vocabulary) = if list.exists() || !tokenizer.exists() {
            (wordpiece::read_pieces(&list)?, list)
        } else {
            let mut pieces = unigram::read_pieces(&tokenizer)?;
            // The matrix may have rows that no piece uses.
            let spare = config.vocab_size.saturating_sub(pieces.len()).min(pieces.len());
            pieces.resize(pieces.len() + spare, String::new());
            (pieces, tokenizer)
        };
        let hash_table = wordpiece::hash_table(&pieces);
        let marker = |marker| {
            let id = Vocabulary::new(&hash_table).id(marker);
            id.ok_or_else(|| Error::unusable(&vocabulary, format!("it lacks {marker}")))
        };
        let (start_marker, end_marker) = (marker("[CLS]")?, marker("[SEP]")?);

        let file = Tensors::open(&folder.join("model.safetensors"))?;
        // A model with a head on top keeps its encoder under this prefix.
        let prefix = if file.has("bert.embeddings.word_embeddings.weight") { "bert." } else { "" };
        let width = config.hidden_size;
        let table = |name, rows| {
            file.shaped(&format!("{prefix}embeddings.{name}_embeddings.weight"), &[rows, width])
        };
        Ok(Self {
            words: table("word", pieces.len())?,
            positions: table("position", config.max_position_embeddings)?,
            segments: table("token_type", 2)?,
            norm: Norm::load(&file, &format!("{prefix}embeddings"), width, config.layer_norm_eps)?,
            layers: (0..config.num_hidden_layers)
                .into_par_iter()
                .map(|layer| Layer::load(&file, &format!("{prefix}encoder.layer.{layer}"), &config))
                .collect::<Result<_>>()?,
            file,
            config,
            pieces,
            hash_table,
            start_marker,
            end_marker,
        })
    }

    pub(crate) fn file(&self) -> &Tensors {
        &self.file
    }

    pub(crate) fn width(&self) -> usize {
        self.config.hidden_size
    }

    pub(crate) fn longest_input(&self) -> usize {
        self.config.max_position_embeddings
    }

    pub(crate) fn pieces(&self) -> &[String] {
        &self.pieces
    }

    pub(crate) fn vocabulary(&self) -> Vocabulary<'_> {
        Vocabulary::new(&self.hash_table)
    }

    pub(crate) fn input(&self, first: &[u32], second: Option<&[u32]>) -> Input {
        let mut ids = [&[self.start_marker], first, &[self.end_marker]].concat();
        if let Some(second) = second {
            ids.extend(second.iter().chain([&self.end_marker]));
        }
        Input { ids, second: first.len() + 2 }
    }

    /// A vector for each input, end to end.
    pub(crate) fn encode(&self, inputs: &[Input], pooling: Pooling) -> Result<Vec<f32>> {
        let lengths: Vec<usize> = inputs.iter().map(|input| input.ids.len()).collect();
        let mut tokens = self.embed(inputs)?;
        for (number, layer) in (1..).zip(&self.layers) {
            let only_first = pooling == Pooling::First && number == self.layers.len();
            let keep = if only_first { 1 } else { usize::MAX };
            tokens = layer
                .apply(&tokens, &lengths, keep, None)
                .map_err(|error| self.file.unusable(error))?;
        }
        if pooling == Pooling::First {
            return Ok(tokens);
        }
        let mut tokens = tokens.chunks_exact(self.width());
        let mut means = vec![0.0; inputs.len() * self.width()];
        for (mean, length) in means.chunks_exact_mut(self.width()).zip(lengths) {
            for token in tokens.by_ref().take(length) {
                mean.iter_mut().zip(token).for_each(|(mean, value)| *mean += value / length as f32);
            }
        }
        Ok(means)
    }

    /// The vector with which each token enters the first layer.
    fn embed(&self, inputs: &[Input]) -> Result<Vec<f32>> {
        let (mut words, mut places) = (Vec::new(), Vec::new());
        for input in inputs {
            for (at, &id) in input.ids.iter().enumerate() {
                words.extend(self.file.row(&self.words, id as usize)?);
                let position = self.file.row(&self.positions, at)?;
                let segment = self.file.row(&self.segments, (at >= input.second).into())?;
                places.extend(
                    position.iter().zip(segment).map(|(position, segment)| position + segment),
                );
            }
        }
        Ok(self.norm.apply(words, &places))
    }
}
