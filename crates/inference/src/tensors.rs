//! Model files: tensors mapped from a safetensors file, and the JSON beside them.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};

use memmap2::Mmap;
use rten_simd::f16;
use safetensors::tensor::Metadata;
use safetensors::{Dtype, SafeTensors};
use serde::de::DeserializeOwned;

use crate::{Error, Result};

/// Maps `file` into memory. Its writers may write past the part that is read, or rename another
/// over it, but must never rewrite that part or shorten the file.
#[expect(unsafe_code, reason = "no safe interface can stop another process changing a mapped file")]
pub fn map(file: &File) -> io::Result<Mmap> {
    // SAFETY: Keepwell maps only files that it changes in the ways described above.
    unsafe { Mmap::map(file) }
}

pub(crate) fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    let text = std::fs::read_to_string(path).map_err(Error::io(path))?;
    serde_json::from_str(text.trim_start_matches('\u{feff}'))
        .map_err(|error| Error::unusable(path, error))
}

/// A safetensors file.
pub(crate) struct Tensors {
    path: PathBuf,
    bytes: Mmap,
    data_start: usize,
    header: Metadata,
}

/// Where a tensor lies in its file.
pub(crate) struct Tensor {
    pub(crate) shape: Vec<usize>,
    dtype: Dtype,
    range: Range<usize>,
}

impl Tensors {
    pub(crate) fn open(path: &Path) -> Result<Self> {
        let bytes = File::open(path).and_then(|file| map(&file)).map_err(Error::io(path))?;
        let (length, header) =
            SafeTensors::read_metadata(&bytes).map_err(|error| Error::unusable(path, error))?;
        Ok(Self { path: path.into(), bytes, data_start: size_of::<u64>() + length, header })
    }

    pub(crate) fn unusable(&self, reason: impl std::fmt::Display) -> Error {
        Error::unusable(&self.path, reason)
    }

    /// A value from the header's free-form part.
    pub(crate) fn note(&self, key: &str) -> Option<&str> {
        self.header.metadata().as_ref()?.get(key).map(String::as_str)
    }

    pub(crate) fn has(&self, name: &str) -> bool {
        self.header.info(name).is_some()
    }

    pub(crate) fn find(&self, name: &str) -> Result<Tensor> {
        let info = self
            .header
            .info(name)
            .ok_or_else(|| self.unusable(format!("it has no tensor {name}")))?;
        let (start, end) = info.data_offsets;
        let range = self.data_start + start..self.data_start + end;
        Ok(Tensor { shape: info.shape.clone(), dtype: info.dtype, range })
    }

    /// The tensor called `name`, which must have this shape.
    pub(crate) fn shaped(&self, name: &str, shape: &[usize]) -> Result<Tensor> {
        let tensor = self.find(name)?;
        if tensor.shape != shape {
            return Err(
                self.unusable(format!("{name} has the shape {:?}, not {shape:?}", tensor.shape))
            );
        }
        Ok(tensor)
    }

    pub(crate) fn bytes(&self, tensor: &Tensor) -> &[u8] {
        &self.bytes[tensor.range.clone()]
    }

    /// All the values of the tensor called `name`, which must have this shape.
    pub(crate) fn floats(&self, name: &str, shape: &[usize]) -> Result<Vec<f32>> {
        let tensor = self.shaped(name, shape)?;
        self.decode(tensor.dtype, self.bytes(&tensor))
    }

    /// One row of a matrix, read without touching the rest.
    pub(crate) fn row(&self, matrix: &Tensor, index: usize) -> Result<Vec<f32>> {
        let rows = matrix.shape.first().filter(|&&rows| index < rows);
        let rows = rows.ok_or_else(|| self.unusable(format!("a tensor lacks row {index}")))?;
        let size = matrix.range.len() / rows;
        self.decode(matrix.dtype, &self.bytes(matrix)[index * size..][..size])
    }

    fn decode(&self, dtype: Dtype, bytes: &[u8]) -> Result<Vec<f32>> {
        fn each<const N: usize>(bytes: &[u8], value: impl Fn([u8; N]) -> f32) -> Vec<f32> {
            bytes.as_chunks().0.iter().copied().map(value).collect()
        }
        Ok(match dtype {
            Dtype::F16 => each(bytes, |bytes| f16::from_bits(u16::from_le_bytes(bytes)).to_f32()),
            Dtype::F32 => each(bytes, f32::from_le_bytes),
            Dtype::F64 => each(bytes, |bytes| f64::from_le_bytes(bytes) as f32),
            Dtype::I8 => each(bytes, |bytes| i8::from_le_bytes(bytes).into()),
            Dtype::I32 => each(bytes, |bytes| i32::from_le_bytes(bytes) as f32),
            Dtype::I64 => each(bytes, |bytes| i64::from_le_bytes(bytes) as f32),
            other => return Err(self.unusable(format!("it holds {other} numbers"))),
        })
    }
}
