//! The shape of an encoder, from its `config.json`.

use std::path::Path;

use serde::Deserialize;

use crate::tensors::read_json;
use crate::{Error, Result};

/// The kinds of encoder that can be run.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) enum Family {
    #[default]
    Bert,
    Deberta,
}

#[derive(Deserialize)]
pub(super) struct Config {
    #[serde(skip)]
    pub(super) family: Family,
    model_type: String,
    hidden_act: String,
    pub(super) hidden_size: usize,
    pub(super) intermediate_size: usize,
    pub(super) num_attention_heads: usize,
    pub(super) num_hidden_layers: usize,
    pub(super) max_position_embeddings: usize,
    pub(super) layer_norm_eps: f32,
    #[serde(default)]
    pub(super) vocab_size: usize,
    /// How many distances DeBERTa tells apart in each direction.
    #[serde(default)]
    pub(super) position_buckets: usize,
}

impl Config {
    pub(super) fn read(path: &Path, family: Family) -> Result<Self> {
        let config = Self { family, ..read_json(path)? };
        let Self { model_type, hidden_act, .. } = &config;
        let expected = if family == Family::Bert { "bert" } else { "deberta-v2" };
        if model_type != expected || hidden_act != "gelu" {
            let found = format!("it is {model_type} with {hidden_act}, not {expected} with gelu");
            return Err(Error::unusable(path, found));
        }
        let sizes = [config.hidden_size, config.intermediate_size, config.num_hidden_layers];
        if sizes.contains(&0) || !config.hidden_size.is_multiple_of(config.num_attention_heads) {
            return Err(Error::unusable(path, "its sizes are impossible"));
        }
        Ok(config)
    }
}
