//! BERT's two kinds of weights: dense layers, run on 8-bit integers, and layer norms.

use rten_gemm::{
    GemmError, GemmExecutor, GemmInputA, GemmInputB, GemmOptions, PackedBMatrix, QuantParams,
};
use rten_simd::SimdOp;
use rten_tensor::Matrix;
use rten_vecmath::{MinMax, Normalize, NormalizeOptions, Sum, SumSquareSub};

use crate::Result;
use crate::simd::{nearest_byte, quantise, vectorised};
use crate::tensors::Tensors;

type IntegerGemm = GemmExecutor<u8, i8, i32>;

/// `input × weights + bias`. Weights are quantised by output and inputs by row, which is about
/// twice as fast as floats and moves a reranker's score by about one percent.
pub(super) struct Linear {
    weights: PackedBMatrix<i8>,
    /// What one integer step of each output's weights is worth.
    steps: Vec<f32>,
    bias: Vec<f32>,
    inputs: usize,
}

impl Linear {
    /// Loads the layers called `names`, which read the same input, as one with all their outputs.
    pub(super) fn load(
        file: &Tensors,
        names: &[String],
        inputs: usize,
        outputs: usize,
    ) -> Result<Self> {
        let gemm = IntegerGemm::new();
        // Without VNNI, x86 adds pairs of products in 16 bits, which 8-bit weights can overflow.
        let limit = if gemm.may_saturate() { 63.0 } else { 127.0 };
        let (mut bytes, mut steps, mut bias) = (Vec::new(), Vec::new(), Vec::new());
        for name in names {
            let weights = file.shaped(&format!("{name}.weight"), &[outputs, inputs])?;
            for output in 0..outputs {
                steps.push(quantise(&file.row(&weights, output)?, limit, &mut bytes));
            }
            bias.extend(file.floats(&format!("{name}.bias"), &[outputs])?);
        }
        let weights: Vec<i8> = bytes.into_iter().map(u8::cast_signed).collect();
        let weights =
            gemm.prepack_b(Matrix::from_data([steps.len(), inputs], &weights[..]).transposed());
        Ok(Self { weights, steps, bias, inputs })
    }

    pub(super) fn apply(&self, rows: &[f32]) -> Result<Vec<f32>, GemmError> {
        let (count, outputs) = (rows.len() / self.inputs, self.bias.len());
        let mut bytes = vec![0; rows.len()];
        let (steps, zeros): (Vec<f32>, Vec<u8>) = rows
            .chunks_exact(self.inputs)
            .zip(bytes.chunks_exact_mut(self.inputs))
            .map(|(row, bytes)| quantise_unsigned(row, bytes))
            .unzip();
        let mut sums = vec![0; count * outputs];
        IntegerGemm::new().gemm(
            &mut sums,
            GemmInputA::Unpacked(Matrix::from_data([count, self.inputs], &bytes[..])),
            GemmInputB::Packed(&self.weights),
            GemmOptions {
                a_quant: Some(QuantParams { zero_point: &zeros }),
                ..GemmOptions::default()
            },
        )?;
        let mut out = vec![0.0; sums.len()];
        vectorised(
            #[inline(always)]
            || {
                let rows = out.chunks_exact_mut(outputs).zip(sums.chunks_exact(outputs));
                for ((out, sums), row_step) in rows.zip(steps) {
                    for (((out, &sum), step), bias) in
                        out.iter_mut().zip(sums).zip(&self.steps).zip(&self.bias)
                    {
                        *out = sum as f32 * row_step * step + bias;
                    }
                }
            },
        );
        Ok(out)
    }
}

/// Spreads `row` over the range of a byte. Returns what a step is worth, and the byte for zero.
fn quantise_unsigned(row: &[f32], bytes: &mut [u8]) -> (f32, u8) {
    let (min, max) = MinMax::new(row).dispatch();
    let (min, max) = (min.min(0.0), max.max(0.0));
    // One step is spare, because both zero and the values are rounded.
    let step = ((max - min) / 254.0).max(f32::MIN_POSITIVE);
    let (inverse, zero) = (step.recip(), (-min / step).ceil());
    vectorised(
        #[inline(always)]
        || {
            for (byte, value) in bytes.iter_mut().zip(row) {
                *byte = nearest_byte(value * inverse + zero);
            }
        },
    );
    (step, zero as u8)
}

/// Layer normalisation.
pub(super) struct Norm {
    weight: Vec<f32>,
    bias: Vec<f32>,
    epsilon: f32,
}

impl Norm {
    pub(super) fn load(file: &Tensors, name: &str, width: usize, epsilon: f32) -> Result<Self> {
        let part = |part| file.floats(&format!("{name}.LayerNorm.{part}"), &[width]);
        Ok(Self { weight: part("weight")?, bias: part("bias")?, epsilon })
    }

    /// Adds `residual`, if there is any, to `rows` and normalises each row.
    pub(super) fn apply(&self, mut rows: Vec<f32>, residual: &[f32]) -> Vec<f32> {
        rows.iter_mut().zip(residual).for_each(|(value, residual)| *value += residual);
        for row in rows.chunks_exact_mut(self.weight.len()) {
            let mean = Sum::new(row).dispatch() / row.len() as f32;
            let variance = SumSquareSub::new(row, mean).dispatch() / row.len() as f32;
            let options = NormalizeOptions {
                pre_scale_bias: mean,
                scale: (variance + self.epsilon).sqrt().recip(),
                element_scale: Some(&self.weight),
                bias: 0.0,
                element_bias: Some(&self.bias),
            };
            Normalize::new_mut(row, options).dispatch();
        }
        rows
    }
}
