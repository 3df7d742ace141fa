//! One transformer layer: self-attention, then a feed-forward network.

use rten_gemm::{GemmError, GemmExecutor, GemmInputA, GemmInputB, GemmOptions};
use rten_simd::{SimdOp, SimdUnaryOp};
use rten_tensor::Matrix;
use rten_vecmath::{Gelu, Softmax};

use super::config::{Config, Family};
use super::linear::{Linear, Norm};
use crate::Result;
use crate::tensors::Tensors;

pub(super) struct Layer {
    /// Gives each token its query, key and value, side by side.
    project: Linear,
    merge: Linear,
    attention_norm: Norm,
    expand: Linear,
    contract: Linear,
    output_norm: Norm,
    width: usize,
    head_width: usize,
}

impl Layer {
    pub(super) fn load(file: &Tensors, name: &str, config: &Config) -> Result<Self> {
        let (width, wide) = (config.hidden_size, config.intermediate_size);
        let dense = |part, inputs, outputs| {
            Linear::load(file, &[format!("{name}.{part}.dense")], inputs, outputs)
        };
        let norm = |part| Norm::load(file, &format!("{name}.{part}"), width, config.layer_norm_eps);
        let suffix = if config.family == Family::Deberta { "_proj" } else { "" };
        let projections =
            ["query", "key", "value"].map(|part| format!("{name}.attention.self.{part}{suffix}"));
        Ok(Self {
            project: Linear::load(file, &projections, width, width)?,
            merge: dense("attention.output", width, width)?,
            attention_norm: norm("attention.output")?,
            expand: dense("intermediate", width, wide)?,
            contract: dense("output", wide, width)?,
            output_norm: norm("output")?,
            width,
            head_width: width / config.num_attention_heads,
        })
    }

    /// Transforms `tokens`, which holds sequences of these `lengths` end to end, with no padding.
    /// Only the first `keep` tokens of each sequence are computed and returned.
    ///
    /// `distances` is DeBERTa's: a vector for each distance between two tokens, zero in the middle.
    pub(super) fn apply(
        &self,
        tokens: &[f32],
        lengths: &[usize],
        keep: usize,
        distances: Option<&[f32]>,
    ) -> Result<Vec<f32>, GemmError> {
        let projected = self.project.apply(tokens)?;
        let distances = distances.map(|distances| self.project.apply(distances)).transpose()?;
        let (mut attended, mut residual) =
            (Vec::with_capacity(tokens.len()), Vec::with_capacity(tokens.len()));
        let mut start = 0;
        for &length in lengths {
            let kept = length.min(keep);
            attended.extend(self.attend(
                &projected[3 * start..],
                length,
                kept,
                distances.as_deref(),
            )?);
            residual.extend_from_slice(&tokens[start..][..kept * self.width]);
            start += length * self.width;
        }
        let tokens = self.attention_norm.apply(self.merge.apply(&attended)?, &residual);
        let mut expanded = self.expand.apply(&tokens)?;
        Gelu {}.map_mut(&mut expanded);
        Ok(self.output_norm.apply(self.contract.apply(&expanded)?, &tokens))
    }

    /// What the first `kept` tokens of one sequence gather from all its `length` tokens.
    fn attend(
        &self,
        projected: &[f32],
        length: usize,
        kept: usize,
        distances: Option<&[f32]>,
    ) -> Result<Vec<f32>, GemmError> {
        let Self { width, head_width, .. } = *self;
        let gemm = GemmExecutor::<f32>::new();
        let multiply = |out: &mut [f32], a: Matrix, b: Matrix, alpha| {
            let options = GemmOptions { alpha, ..GemmOptions::default() };
            gemm.gemm(out, GemmInputA::Unpacked(a), GemmInputB::Unpacked(b), options)
        };
        // With distances a weight is the sum of three products, and is scaled down for that.
        let products = if distances.is_some() { 3 } else { 1 };
        let scale = ((products * head_width) as f32).sqrt().recip();
        let mut out = vec![0.0; kept * width];
        let (mut weights, mut gathered) = (vec![0.0; kept * length], vec![0.0; kept * head_width]);
        for head in (0..width).step_by(head_width) {
            let queries = self.columns(&projected[head..], kept);
            let keys = self.columns(&projected[width + head..], length);
            multiply(&mut weights, queries, keys.transposed(), scale)?;
            if let Some(distances) = distances {
                let (span, zero) = (2 * length - 1, distances.len() / (3 * width) / 2);
                let near = &distances[(zero + 1 - length) * 3 * width + head..];
                let (mut by_query, mut by_key) = (vec![0.0; kept * span], vec![0.0; length * span]);
                let (as_queries, as_keys) =
                    (self.columns(near, span), self.columns(&near[width..], span));
                multiply(&mut by_query, queries, as_keys.transposed(), scale)?;
                multiply(&mut by_key, keys, as_queries.transposed(), scale)?;
                for (query, row) in weights.chunks_exact_mut(length).enumerate() {
                    for (key, weight) in row.iter_mut().enumerate() {
                        let distance = query + length - 1 - key;
                        *weight +=
                            by_query[query * span + distance] + by_key[key * span + distance];
                    }
                }
            }
            for row in weights.chunks_exact_mut(length) {
                Softmax::new_mut(row).dispatch();
            }
            let values = self.columns(&projected[2 * width + head..], length);
            multiply(&mut gathered, Matrix::from_data([kept, length], &weights[..]), values, 1.0)?;
            for (out, gathered) in
                out.chunks_exact_mut(width).zip(gathered.chunks_exact(head_width))
            {
                out[head..][..head_width].copy_from_slice(gathered);
            }
        }
        Ok(out)
    }

    /// One head's columns of so many projected rows, starting where `projected` does.
    fn columns<'a>(&self, projected: &'a [f32], rows: usize) -> Matrix<'a> {
        Matrix::from_slice_with_strides([rows, self.head_width], projected, [3 * self.width, 1])
            .expect("every row has a query, a key and a value")
    }
}
