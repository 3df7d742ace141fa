//! Static embeddings: a vector for each word piece, in one file that is mapped rather than read.

use std::collections::HashMap;
use std::io::{self, Write};
use std::path::Path;

use safetensors::Dtype;
use safetensors::tensor::TensorView;
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::simd::{quantise, vectorised};
use crate::tensors::{Tensor, Tensors};
use crate::wordpiece::{self, Punctuation, Vocabulary};
use crate::{Error, Result, Vector, distil, model2vec, thesaurus, vector};

/// A static embedding model. A text's vector is the normalised sum of its pieces' rows.
///
/// The file is safetensors: `vocabulary` is a hash table from piece to row, and each of `rows` is
/// laid out like a [`Vector`], with the piece's weight folded into its scale. `words` has
/// the spelling of each piece that is a word.
pub struct Table {
    file: Tensors,
    vocabulary: Tensor,
    rows: Tensor,
    words: Tensor,
    pub(crate) dimensions: usize,
    pub(crate) name: String,
}

impl Table {
    /// Opens a table written by [`Table::prepare`] or [`Table::create`].
    pub fn open(path: &Path) -> Result<Self> {
        let file = Tensors::open(path)?;
        let (vocabulary, rows) = (file.find("vocabulary")?, file.find("rows")?);
        let dimensions = match rows.shape[..] {
            [_, size] if size > Vector::size(0) => size - Vector::size(0),
            _ => return Err(file.unusable("its rows are empty")),
        };
        let name = file.note("name").ok_or_else(|| file.unusable("it has no name"))?.to_owned();
        let words = file.shaped("words", &[rows.shape[0], thesaurus::WIDTH])?;
        Ok(Self { file, vocabulary, rows, words, dimensions, name })
    }

    /// Makes a table at `path` from the model in `folder`: a Model2Vec model is converted, and a
    /// BERT sentence encoder is distilled. `progress` is told the pieces done and their total.
    pub fn prepare(
        folder: &Path,
        label: &str,
        path: &Path,
        progress: &(dyn Fn(u64, u64) + Sync),
    ) -> Result<Self> {
        let weights = Tensors::open(&folder.join("model.safetensors"))?;
        let (pieces, values) = if model2vec::recognises(&weights) {
            model2vec::read(folder, &weights)?
        } else {
            distil::distil(folder, progress)?
        };
        Self::create(path, label, &pieces, &values)
    }

    /// Writes a table at `path`, all or nothing. `values` holds a row for each of `pieces`.
    pub fn create(
        path: &Path,
        label: &str,
        pieces: &[impl AsRef<str>],
        values: &[f32],
    ) -> Result<Self> {
        if values.is_empty() || !values.len().is_multiple_of(pieces.len()) {
            return Err(Error::unusable(path, "the vectors do not match the vocabulary"));
        }
        let dimensions = values.len() / pieces.len();
        let mut rows = Vec::with_capacity(pieces.len() * Vector::size(dimensions));
        for row in values.chunks_exact(dimensions) {
            let step = quantise(row, 127.0, &mut rows);
            rows.extend(step.to_le_bytes());
        }
        let vocabulary = wordpiece::hash_table(pieces);
        let words = thesaurus::spellings(pieces);
        let name = format!("{label}{}", digest([&vocabulary, &rows, &words]));
        let write = || -> io::Result<()> {
            let view =
                |shape, bytes| TensorView::new(Dtype::U8, shape, bytes).map_err(io::Error::other);
            let tensors = [
                ("vocabulary", view(vec![vocabulary.len()], &vocabulary)?),
                ("rows", view(vec![pieces.len(), Vector::size(dimensions)], &rows)?),
                ("words", view(vec![pieces.len(), thesaurus::WIDTH], &words)?),
            ];
            let notes = HashMap::from([("name".to_owned(), name)]);
            let folder = path.parent().unwrap_or(Path::new("."));
            std::fs::create_dir_all(folder)?;
            let mut file = tempfile::NamedTempFile::new_in(folder)?;
            file.write_all(
                &safetensors::serialize(tensors, Some(notes)).map_err(io::Error::other)?,
            )?;
            file.as_file().sync_all()?;
            keepwell_system::persist(file, path)?;
            // Not every system flushes a folder, and a table that went missing is made again.
            let _ = std::fs::File::open(folder).and_then(|folder| folder.sync_all());
            Ok(())
        };
        write().map_err(Error::io(path))?;
        Self::open(path)
    }

    /// Reads the whole table and checks it against the digest that ends its name.
    pub fn verify(&self) -> Result<()> {
        let tensors = [&self.vocabulary, &self.rows, &self.words].map(|it| self.file.bytes(it));
        if self.name.ends_with(&digest(tensors)) {
            Ok(())
        } else {
            Err(self.file.unusable("its content does not match its checksum"))
        }
    }

    /// Whether a lower-case word has a row of its own, rather than being spelt out of fragments.
    pub fn knows(&self, word: &str) -> bool {
        self.row_of(word).is_some()
    }

    /// For each lower-case word, the words with a cosine of at least `least` to it, nearest first.
    pub fn related(&self, words: &[String], least: f32) -> Vec<Vec<(&str, f32)>> {
        let given = words.iter().map(|word| self.row_of(word).unwrap_or_default());
        let spellings = self.file.bytes(&self.words).chunks_exact(thesaurus::WIDTH);
        thesaurus::nearest(&given.collect::<Vec<_>>(), spellings.zip(self.each_row()), least)
    }

    fn row_of(&self, word: &str) -> Option<&[u8]> {
        let id = Vocabulary::new(self.file.bytes(&self.vocabulary)).word(word.as_bytes())?;
        self.each_row().nth(id as usize)
    }

    fn each_row(&self) -> impl Iterator<Item = &[u8]> {
        self.file.bytes(&self.rows).chunks_exact(Vector::size(self.dimensions))
    }

    /// The vector of `text`.
    pub fn embed(&self, text: &str) -> Vector {
        let ids =
            Vocabulary::new(self.file.bytes(&self.vocabulary)).tokenize(text, Punctuation::Drop);
        let (rows, size) = (self.file.bytes(&self.rows), Vector::size(self.dimensions));
        let mut sum = vec![0.0; self.dimensions];
        vectorised(
            #[inline(always)]
            || {
                for id in ids {
                    let start = id as usize * size;
                    let (values, scale) =
                        vector::split(rows.get(start..start + size).unwrap_or_default());
                    for (sum, &value) in sum.iter_mut().zip(values) {
                        *sum += f32::from(value as i8) * scale;
                    }
                }
            },
        );
        Vector::new(&sum)
    }
}

/// Ends a table's name, so that two tables share a name only if they give the same vectors.
fn digest(tensors: [&[u8]; 3]) -> String {
    let hash = tensors.into_iter().fold(0, |seed, bytes| xxh3_64_with_seed(bytes, seed));
    format!("-{:08x}", hash as u32)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn create(path: &Path, weight: f32) -> Table {
        let values = [weight, 0.0, 0.0, 1.0, 5.0, 5.0];
        Table::create(path, "tiny", &["pnpm", "the", "."], &values).unwrap()
    }

    #[test]
    fn a_text_is_the_weighted_sum_of_its_words() {
        let folder = tempfile::tempdir().unwrap();
        let table = create(&folder.path().join("table"), 3.0);
        assert_eq!(table.embed("The PNPM."), Vector::new(&[3.0, 1.0]));
        assert!(table.embed("... yarn").is_zero());
    }

    #[test]
    fn other_vectors_mean_another_name() {
        let folder = tempfile::tempdir().unwrap();
        let name = |weight| create(&folder.path().join("table"), weight).name;
        assert_eq!(name(3.0), name(3.0));
        assert_ne!(name(3.0), name(4.0));
    }

    #[test]
    fn any_damage_is_an_error_or_harmless() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("table");
        let good = create(&path, 3.0).embed("the pnpm");
        let whole = std::fs::read(&path).unwrap();
        for at in 0..whole.len() {
            std::fs::write(&path, &whole[..at]).unwrap();
            assert!(Table::open(&path).is_err(), "cut at {at}");

            let mut flipped = whole.clone();
            flipped[at] ^= 0x41;
            std::fs::write(&path, flipped).unwrap();
            if let Ok(table) = Table::open(&path) {
                assert!(table.embed("the pnpm") == good || table.verify().is_err(), "flip at {at}");
            }
        }
    }
}
