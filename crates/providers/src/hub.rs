//! Fetches the default models from the Hugging Face hub.
//!
//! A file is one GET of its public address. The `hf-hub` crate would add a second HTTP stack and
//! a cache of its own, and cannot check a file against a digest that was fixed beforehand.

use std::fs;
use std::path::Path;

use keepwell_inference::{Models, Reranker, Table};

use crate::download::{Expected, Site};
use crate::{Error, Result};

/// A model on the hub, and the files of it that are needed.
pub struct Model {
    /// Its name on the hub.
    pub name: &'static str,
    /// The weights come last, so that their presence means a whole model.
    files: &'static [ModelFile],
}

struct ModelFile {
    name: &'static str,
    /// Its size; for a file with no digest, the most that it may have.
    bytes: u64,
    sha256: Option<&'static str>,
}

/// Publishers touch up `config.json` now and then, so it is checked against the weights instead.
const CONFIG: ModelFile = ModelFile { name: "config.json", bytes: 16_000, sha256: None };

const VOCABULARY: ModelFile = ModelFile {
    name: "vocab.txt",
    bytes: 231_508,
    sha256: Some("07eced375cec144d27c900241f3e339478dec958f92fddbc551f295c992038a3"),
};

const fn weights(bytes: u64, sha256: &'static str) -> ModelFile {
    ModelFile { name: "model.safetensors", bytes, sha256: Some(sha256) }
}

/// The sentence encoder that the default table is distilled from.
pub const ENCODER: Model = Model {
    name: "sentence-transformers/all-MiniLM-L6-v2",
    files: &[
        CONFIG,
        VOCABULARY,
        weights(90_868_376, "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db"),
    ],
};

/// The sentence encoder for a table of many languages.
pub const MULTILINGUAL_ENCODER: Model = Model {
    name: "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    files: &[
        CONFIG,
        ModelFile {
            name: "tokenizer.json",
            bytes: 9_081_518,
            sha256: Some("2c3387be76557bd40970cec13153b3bbf80407865484b209e655e5e4729076b8"),
        },
        weights(470_641_600, "eaa086f0ffee582aeb45b36e34cdd1fe2d6de2bef61f8a559a1bbc9bd955917b"),
    ],
};

/// The default reranker.
pub const RERANKER: Model = Model {
    name: "cross-encoder/ms-marco-MiniLM-L6-v2",
    files: &[
        CONFIG,
        VOCABULARY,
        weights(90_870_598, "821d1aa69520101d6e0737f78a042ae25b19e5cb9160701909d10434f4aeb0ae"),
    ],
};

/// A slow part of a fetch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// Counted in bytes of one model.
    Downloading,
    /// Counted in word pieces.
    Distilling,
}

/// What is being done, with how much of it is done and how much there is.
pub type Progress<'a> = &'a (dyn Fn(Step, u64, u64) + Sync);

/// Hugging Face, or a mirror of it.
pub struct Hub(Site);

impl Hub {
    /// The hub at `endpoint`, which is the value of `HF_ENDPOINT` if the user has set that.
    pub fn new(endpoint: Option<&str>) -> Self {
        Self(Site::new(endpoint.unwrap_or("https://huggingface.co")))
    }

    /// Downloads an `encoder`, distils it into the table of `models`, and deletes it again.
    pub fn fetch_table(
        &self,
        encoder: &Model,
        models: &Models,
        progress: Progress<'_>,
    ) -> Result<Table> {
        let folder = models.folder().join("encoder");
        self.download(encoder, &folder, progress)?;
        // An unfinished fetch of another encoder may have left its vocabulary.
        if !encoder.files.iter().any(|file| file.name == VOCABULARY.name) {
            _ = fs::remove_file(folder.join(VOCABULARY.name));
        }
        let table =
            Table::prepare(&folder, encoder.label(), &models.table_path(), &|done, total| {
                progress(Step::Distilling, done, total)
            })?;
        keepwell_system::remove(&folder).map_err(Error::write(&folder))?;
        Ok(table)
    }

    /// Downloads whatever `models` lacks of the [`RERANKER`], or holds damaged.
    pub fn fetch_reranker(&self, models: &Models, progress: Progress<'_>) -> Result<Reranker> {
        let folder = models.reranker_folder();
        self.download(&RERANKER, &folder, progress)?;
        Ok(Reranker::open(&folder)?)
    }

    fn download(&self, model: &Model, folder: &Path, progress: Progress<'_>) -> Result<()> {
        fs::create_dir_all(folder).map_err(Error::write(folder))?;
        let (mut before, total) = (0, model.files.iter().map(|file| file.bytes).sum());
        for file in model.files {
            if file.sha256.is_none() || !file.is_intact(folder) {
                let address = format!("{}/resolve/main/{}", model.name, file.name);
                let whole = self.0.file(&address, file.expected(), folder, &|done, _| {
                    progress(Step::Downloading, before + done, total)
                })?;
                let path = folder.join(file.name);
                keepwell_system::persist(whole, &path).map_err(Error::write(&path))?;
                // Not every system flushes a folder, and a file that went missing is fetched again.
                let _ = fs::File::open(folder).and_then(|folder| folder.sync_all());
            }
            before += file.bytes;
        }
        Ok(())
    }
}

impl Model {
    /// Its name without its owner's, which the name of its table starts with.
    pub fn label(&self) -> &'static str {
        self.name.rsplit('/').next().unwrap_or_default()
    }

    /// Whether `folder` holds exactly this model. It reads every byte.
    pub fn is_intact(&self, folder: &Path) -> bool {
        self.files.iter().all(|file| file.is_intact(folder))
    }
}

impl ModelFile {
    fn is_intact(&self, folder: &Path) -> bool {
        self.expected().matches(&folder.join(self.name))
    }

    fn expected(&self) -> Expected<'static> {
        Expected { bytes: self.bytes, sha256: self.sha256 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::mock::{Mock, Reply};

    const ABC: Model = Model {
        name: "owner/abc",
        files: &[weights(3, "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad")],
    };

    fn download(mock: &Mock, folder: &Path) -> Result<()> {
        Hub::new(Some(&format!("{}/", mock.url()))).download(&ABC, folder, &|_, _, _| {})
    }

    #[test]
    fn a_bad_download_leaves_nothing_behind() {
        let folder = tempfile::tempdir().unwrap();
        for (reply, expected) in [
            (Reply::bytes("abc").cut_at(2), "was cut off"),
            (Reply::bytes("abd"), "does not match its checksum"),
            (Reply::bytes("abc and more"), "does not match its checksum"),
            (
                Reply::bytes("").status(404),
                "404 Not Found for owner/abc/resolve/main/model.safetensors",
            ),
        ] {
            let error = download(&Mock::answering([reply]), folder.path()).unwrap_err().to_string();
            assert!(error.contains(expected), "{error}");
            assert_eq!(folder.path().read_dir().unwrap().count(), 0);
        }
    }

    #[test]
    fn only_a_missing_or_damaged_file_is_downloaded() {
        let (folder, mock) = (tempfile::tempdir().unwrap(), Mock::answering([Reply::bytes("abc")]));
        download(&mock, folder.path()).unwrap();
        download(&mock, folder.path()).unwrap();
        assert_eq!(mock.requests().len(), 1);
        assert_eq!(mock.requests()[0].path, "/owner/abc/resolve/main/model.safetensors");

        fs::write(folder.path().join("model.safetensors"), "abd").unwrap();
        assert!(!ABC.is_intact(folder.path()));
        download(&mock, folder.path()).unwrap();
        assert!(ABC.is_intact(folder.path()));
    }
}
