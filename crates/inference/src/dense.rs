//! A layer of a model's head. It sees one row for each input, so it can afford to stay in floats.

use crate::Result;
use crate::tensors::Tensors;

pub(crate) struct Dense {
    weights: Vec<f32>,
    bias: Vec<f32>,
}

impl Dense {
    pub(crate) fn load(file: &Tensors, name: &str, inputs: usize, outputs: usize) -> Result<Self> {
        Ok(Self {
            weights: file.floats(&format!("{name}.weight"), &[outputs, inputs])?,
            bias: file.floats(&format!("{name}.bias"), &[outputs])?,
        })
    }

    pub(crate) fn apply(&self, input: &[f32]) -> impl Iterator<Item = f32> {
        let rows = self.weights.chunks_exact(input.len()).zip(&self.bias);
        rows.map(move |(row, bias)| bias + row.iter().zip(input).map(|(a, b)| a * b).sum::<f32>())
    }
}
