//! Fetches the default models from the Hugging Face hub.
//!
//! A file is one GET of its public address. The `hf-hub` crate would add a second HTTP stack and
//! a cache of its own, and cannot check a file against a digest that was fixed beforehand.

use std::fs;
use std::path::Path;

use keepwell_inference::{Models, Table};

use crate::download::{Expected, Site};
use crate::{Error, Result};

/// A model on the hub, and the files of it that are needed.
pub struct Model {
    /// Its name on the hub.
    pub name: &'static str,
    /// The commit that its files are taken from, so that a publisher's later change breaks nothing.
    revision: &'static str,
    /// The weights come last, so that their presence means a whole model.
    files: &'static [ModelFile],
}

struct ModelFile {
    name: &'static str,
    bytes: u64,
    sha256: &'static str,
}

const VOCABULARY: ModelFile = ModelFile {
    name: "vocab.txt",
    bytes: 231_508,
    sha256: "07eced375cec144d27c900241f3e339478dec958f92fddbc551f295c992038a3",
};

const fn config(bytes: u64, sha256: &'static str) -> ModelFile {
    ModelFile { name: "config.json", bytes, sha256 }
}

const fn tokenizer(bytes: u64, sha256: &'static str) -> ModelFile {
    ModelFile { name: "tokenizer.json", bytes, sha256 }
}

const fn weights(bytes: u64, sha256: &'static str) -> ModelFile {
    ModelFile { name: "model.safetensors", bytes, sha256 }
}

/// The sentence encoder that the default table is distilled from.
pub const ENCODER: Model = Model {
    name: "sentence-transformers/all-MiniLM-L6-v2",
    revision: "1110a243fdf4706b3f48f1d95db1a4f5529b4d41",
    files: &[
        config(612, "953f9c0d463486b10a6871cc2fd59f223b2c70184f49815e7efbcab5d8908b41"),
        VOCABULARY,
        weights(90_868_376, "53aa51172d142c89d9012cce15ae4d6cc0ca6895895114379cacb4fab128d9db"),
    ],
};

/// The sentence encoder for a table of many languages.
pub const MULTILINGUAL_ENCODER: Model = Model {
    name: "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2",
    revision: "e8f8c211226b894fcb81acc59f3b34ba3efd5f42",
    files: &[
        config(645, "6300193cb75e01cf80c96decef7187dfb33094d97cc1490b7ead6ff134476e4e"),
        tokenizer(9_081_518, "2c3387be76557bd40970cec13153b3bbf80407865484b209e655e5e4729076b8"),
        weights(470_641_600, "eaa086f0ffee582aeb45b36e34cdd1fe2d6de2bef61f8a559a1bbc9bd955917b"),
    ],
};

/// The default reranker.
pub const RERANKER: Model = Model {
    name: "cross-encoder/ms-marco-MiniLM-L6-v2",
    revision: "233902d25c440f23af6f7d6e94d2946bac0bee0a",
    files: &[
        config(794, "380e02c93f431831be65d99a4e7e5f67c133985bf2e77d9d4eba46847190bacc"),
        VOCABULARY,
        weights(90_870_598, "821d1aa69520101d6e0737f78a042ae25b19e5cb9160701909d10434f4aeb0ae"),
    ],
};

/// The model that says whether two sentences contradict each other.
pub const ENTAILMENT: Model = Model {
    name: "cross-encoder/nli-deberta-v3-xsmall",
    revision: "a150876415327c80daeff35ca6f68f5ed8cf5c24",
    files: &[
        config(1_053, "8d9f07bf7ba54a6fc3b1962483056f94c39dcf188db4cf61843e1c88f94b2342"),
        tokenizer(8_656_624, "5124ef2ead1a10a717703bc436de7f353da76d6340e4587719b42b1693707964"),
        weights(283_353_172, "4e4fc4977f8d29d2a164255c8f69b9d6c158deeb309bb5e70445b94666ccd9e9"),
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

    /// Downloads whatever `folder` lacks of a model, or holds damaged.
    pub fn download(&self, model: &Model, folder: &Path, progress: Progress<'_>) -> Result<()> {
        fs::create_dir_all(folder).map_err(Error::write(folder))?;
        let (mut before, total) = (0, model.files.iter().map(|file| file.bytes).sum());
        for file in model.files {
            if !file.is_intact(folder) {
                let address = format!("{}/resolve/{}/{}", model.name, model.revision, file.name);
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
        revision: "c0ffee",
        files: &[weights(3, "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad")],
    };

    fn download(mock: &Mock, folder: &Path) -> Result<()> {
        Hub::new(Some(&format!("{}/", mock.url()))).download(&ABC, folder, &|_, _, _| {})
    }

    #[test]
    fn every_model_is_pinned_to_a_commit_and_every_file_to_a_digest() {
        let is_hex = |text: &str, digits| {
            text.len() == digits && text.bytes().all(|byte| byte.is_ascii_hexdigit())
        };
        for model in [ENCODER, MULTILINGUAL_ENCODER, RERANKER, ENTAILMENT] {
            assert!(is_hex(model.revision, 40), "{}", model.name);
            assert!(model.files.iter().all(|file| is_hex(file.sha256, 64)), "{}", model.name);
        }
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
                "404 Not Found for owner/abc/resolve/c0ffee/model.safetensors",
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
        assert_eq!(mock.requests()[0].path, "/owner/abc/resolve/c0ffee/model.safetensors");

        fs::write(folder.path().join("model.safetensors"), "abd").unwrap();
        assert!(!ABC.is_intact(folder.path()));
        download(&mock, folder.path()).unwrap();
        assert!(ABC.is_intact(folder.path()));
    }
}
