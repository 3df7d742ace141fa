//! The folder that holds the prepared models.

use std::path::{Path, PathBuf};

use crate::{Entailment, Reranker, Result, Table};

/// A folder of prepared models. Each appears in it whole or not at all.
#[derive(Clone, Debug)]
pub struct Models {
    folder: PathBuf,
}

impl Models {
    /// The models in `folder`, which need not exist.
    pub fn new(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into() }
    }

    /// The folder itself.
    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Where the static embeddings belong.
    pub fn table_path(&self) -> PathBuf {
        self.folder.join("table.safetensors")
    }

    /// Where the reranker's files belong.
    pub fn reranker_folder(&self) -> PathBuf {
        self.folder.join("reranker")
    }

    /// Where the entailment model's files belong.
    pub fn entailment_folder(&self) -> PathBuf {
        self.folder.join("entailment")
    }

    /// The static embeddings, if they have been prepared.
    pub fn table(&self) -> Result<Option<Table>> {
        let path = self.table_path();
        path.exists().then(|| Table::open(&path)).transpose()
    }

    /// Whether the reranker has been fetched. Its weights arrive last.
    pub fn has_reranker(&self) -> bool {
        self.reranker_folder().join("model.safetensors").exists()
    }

    /// The reranker, if it has been fetched.
    pub fn reranker(&self) -> Result<Option<Reranker>> {
        self.has_reranker().then(|| Reranker::open(&self.reranker_folder())).transpose()
    }

    /// Whether the entailment model has been fetched. Its weights arrive last.
    pub fn has_entailment(&self) -> bool {
        self.entailment_folder().join("model.safetensors").exists()
    }

    /// The entailment model, if it has been fetched.
    pub fn entailment(&self) -> Result<Option<Entailment>> {
        self.has_entailment().then(|| Entailment::open(&self.entailment_folder())).transpose()
    }
}
