//! DeBERTa v3: a BERT whose attention knows how far apart two tokens are, not where each stands.

use std::path::Path;

use rayon::prelude::*;

use super::config::{Config, Family};
use super::layer::Layer;
use super::linear::Norm;
use crate::Result;
use crate::tensors::{Tensor, Tensors};

pub(crate) struct Deberta {
    file: Tensors,
    config: Config,
    words: Tensor,
    word_norm: Norm,
    /// A row for each distance, with zero in the middle.
    distances: Tensor,
    distance_norm: Norm,
    layers: Vec<Layer>,
}

impl Deberta {
    /// Loads `config.json` and `model.safetensors` from `folder`.
    pub(crate) fn open(folder: &Path) -> Result<Self> {
        let config = Config::read(&folder.join("config.json"), Family::Deberta)?;
        let file = Tensors::open(&folder.join("model.safetensors"))?;
        let width = config.hidden_size;
        let table = |name, rows| file.shaped(&format!("deberta.{name}.weight"), &[rows, width]);
        let norm =
            |name| Norm::load(&file, &format!("deberta.{name}"), width, config.layer_norm_eps);
        Ok(Self {
            words: table("embeddings.word_embeddings", config.vocab_size)?,
            word_norm: norm("embeddings")?,
            distances: table("encoder.rel_embeddings", 2 * config.position_buckets)?,
            distance_norm: norm("encoder")?,
            layers: (0..config.num_hidden_layers)
                .into_par_iter()
                .map(|layer| Layer::load(&file, &format!("deberta.encoder.layer.{layer}"), &config))
                .collect::<Result<_>>()?,
            file,
            config,
        })
    }

    pub(crate) fn file(&self) -> &Tensors {
        &self.file
    }

    pub(crate) fn width(&self) -> usize {
        self.config.hidden_size
    }

    /// Past this many tokens the model groups distances by their logarithm, which is not done here.
    pub(crate) fn longest_input(&self) -> usize {
        self.config.position_buckets / 2
    }

    /// The vector of the first token of each input, end to end.
    pub(crate) fn encode(&self, inputs: &[Vec<u32>]) -> Result<Vec<f32>> {
        let lengths: Vec<usize> = inputs.iter().map(Vec::len).collect();
        let Some(&longest) = lengths.iter().max() else { return Ok(Vec::new()) };
        if longest > self.longest_input() {
            return Err(self.file.unusable(format!("it cannot read {longest} tokens")));
        }
        let zero = self.config.position_buckets;
        let reach = zero + 1 - longest..zero + longest;
        let distances = self.rows(&self.distances, &self.distance_norm, reach)?;
        let ids = inputs.iter().flatten().map(|&id| id as usize);
        let mut tokens = self.rows(&self.words, &self.word_norm, ids)?;
        for (number, layer) in (1..).zip(&self.layers) {
            let keep = if number == self.layers.len() { 1 } else { usize::MAX };
            tokens = layer
                .apply(&tokens, &lengths, keep, Some(&distances))
                .map_err(|error| self.file.unusable(error))?;
        }
        Ok(tokens)
    }

    fn rows(
        &self,
        table: &Tensor,
        norm: &Norm,
        at: impl Iterator<Item = usize>,
    ) -> Result<Vec<f32>> {
        let rows: Vec<_> = at.map(|at| self.file.row(table, at)).collect::<Result<_>>()?;
        Ok(norm.apply(rows.concat(), &[]))
    }
}
