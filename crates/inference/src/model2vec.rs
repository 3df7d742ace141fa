//! Reads a Model2Vec folder: `model.safetensors` and a WordPiece `tokenizer.json`.

use std::collections::HashMap;
use std::path::Path;

use serde::Deserialize;

use crate::tensors::{Tensors, read_json};
use crate::{Error, Result};

#[derive(Deserialize)]
struct Tokenizer {
    model: TokenizerModel,
}

#[derive(Deserialize)]
struct TokenizerModel {
    r#type: String,
    /// Its shape depends on the type.
    vocab: serde_json::Value,
}

pub(crate) fn recognises(weights: &Tensors) -> bool {
    weights.has("embeddings")
}

/// The model's pieces, and a row of values for each.
pub(crate) fn read(folder: &Path, file: &Tensors) -> Result<(Vec<String>, Vec<f32>)> {
    let pieces = pieces(&folder.join("tokenizer.json"))?;
    let embeddings = file.find("embeddings")?;
    // A model with a quantised vocabulary shares rows between pieces and weights each piece apart.
    let optional = |name| file.has(name).then(|| file.floats(name, &[pieces.len()])).transpose();
    let (mapping, weights) = (optional("mapping")?, optional("weights")?);
    let mut values = Vec::new();
    for id in 0..pieces.len() {
        let row = mapping.as_ref().map_or(id, |mapping| mapping[id] as usize);
        let weight = weights.as_ref().map_or(1.0, |weights| weights[id]);
        values.extend(file.row(&embeddings, row)?.iter().map(|value| value * weight));
    }
    Ok((pieces, values))
}

fn pieces(path: &Path) -> Result<Vec<String>> {
    let model = read_json::<Tokenizer>(path)?.model;
    if model.r#type != "WordPiece" {
        return Err(Error::unusable(
            path,
            format!("its tokenizer is {}, not WordPiece", model.r#type),
        ));
    }
    let ids = HashMap::<String, usize>::deserialize(model.vocab)
        .map_err(|error| Error::unusable(path, error))?;
    let mut pieces = vec![String::new(); ids.len()];
    for (piece, id) in ids {
        *pieces.get_mut(id).ok_or_else(|| Error::unusable(path, "its ids have gaps"))? = piece;
    }
    Ok(pieces)
}

#[cfg(test)]
mod tests {
    use safetensors::Dtype;
    use safetensors::tensor::TensorView;

    use super::*;
    use crate::{Table, Vector};

    const WORDPIECE: &str =
        r###"{"model": {"type": "WordPiece", "vocab": {"##s": 1, "cat": 0}}}"###;

    fn prepare(tokenizer: &str, tensors: &[(&str, Dtype, &[usize], &[u8])]) -> Result<Vector> {
        let folder = tempfile::tempdir().unwrap();
        let views = tensors.iter().map(|&(name, dtype, shape, bytes)| {
            (name, TensorView::new(dtype, shape.to_vec(), bytes).unwrap())
        });
        safetensors::serialize_to_file(views, None, &folder.path().join("model.safetensors"))
            .unwrap();
        std::fs::write(folder.path().join("tokenizer.json"), tokenizer).unwrap();
        Ok(Table::prepare(folder.path(), "m", &folder.path().join("table"), &|_, _| {})?
            .embed("cats"))
    }

    #[test]
    fn a_plain_model_keeps_its_vectors() {
        let rows = [3.0, 0.0, 0.0, 1.0].map(f32::to_le_bytes);
        let found = prepare(WORDPIECE, &[("embeddings", Dtype::F32, &[2, 2], rows.as_flattened())]);
        assert_eq!(found.unwrap(), Vector::new(&[3.0, 1.0]));
    }

    #[test]
    fn a_mapping_and_weights_are_applied() {
        let (mapping, weights) = ([1, 0].map(i64::to_le_bytes), [3.0, 1.0].map(f64::to_le_bytes));
        let tensors: [(_, _, &[usize], &[u8]); 3] = [
            ("embeddings", Dtype::I8, &[2, 2], &[1, 0, 0, 1]),
            ("mapping", Dtype::I64, &[2], mapping.as_flattened()),
            ("weights", Dtype::F64, &[2], weights.as_flattened()),
        ];
        assert_eq!(prepare(WORDPIECE, &tensors).unwrap(), Vector::new(&[1.0, 3.0]));
    }

    #[test]
    fn another_tokenizer_or_too_few_rows_is_named() {
        let one_row: [(_, _, &[usize], &[u8]); 1] = [("embeddings", Dtype::I8, &[1, 2], &[1, 0])];
        let error = |tokenizer| prepare(tokenizer, &one_row).unwrap_err().to_string();
        assert!(
            error(r#"{"model": {"type": "Unigram", "vocab": []}}"#)
                .ends_with("is Unigram, not WordPiece")
        );
        assert!(error(WORDPIECE).ends_with("a tensor lacks row 1"));
    }
}
