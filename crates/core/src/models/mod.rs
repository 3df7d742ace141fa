//! The models behind search by meaning: fetching them, loading them and checking them.
//!
//! Search needs none of them. Whatever goes wrong here costs it a warning, never its answer.

mod provider;

use std::path::{Path, PathBuf};

use keepwell_inference::{Embedder, Models, Reranker, Table};
use keepwell_providers::hub::{self, Hub, Step};
use keepwell_store::private::{self, Lock};
use schemars::JsonSchema;
use serde::Serialize;

pub use self::provider::EmbeddingProvider;
pub(crate) use self::provider::EmbeddingsConfig;
use crate::{Check, Error, Keepwell, Progress, Result, Stage};

/// Left in the home when the worker is to fetch the models.
const WANTED: &str = "models.wanted";

/// What a failure of that fetch goes by.
const FETCH_TASK: &str = "models fetch";

/// The state of one model.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(tag = "state", rename_all = "lowercase")]
pub enum ModelState {
    /// It is there, or configured.
    Ready {
        /// What it is called.
        name: String,
    },
    /// It has not been fetched.
    Missing,
    /// The settings turn it off.
    Off,
    /// It cannot be used.
    Broken {
        /// Why.
        reason: String,
    },
}

/// Which models search has.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct ModelStatus {
    /// Where local models are kept.
    pub folder: PathBuf,
    /// What turns text into vectors.
    pub embeddings: ModelState,
    /// What a deep search uses.
    pub reranker: ModelState,
}

impl ModelStatus {
    /// Whether there is nothing to fetch.
    pub fn is_complete(&self) -> bool {
        ![&self.embeddings, &self.reranker].contains(&&ModelState::Missing)
    }
}

impl Keepwell {
    /// Which models search has. It neither reads them through nor calls a provider.
    pub fn models(&self) -> ModelStatus {
        let models = self.local_models();
        let embeddings = match self.config.embeddings.provider {
            EmbeddingProvider::Off => Ok(ModelState::Off),
            EmbeddingProvider::Local => models.table().map_err(Error::from).map(|table| {
                table.map_or(ModelState::Missing, |table| ModelState::Ready {
                    name: table.name().into(),
                })
            }),
            _ => self.provider_name().map(|name| ModelState::Ready { name }),
        };
        let reranker =
            models.has_reranker().then(|| ModelState::Ready { name: hub::RERANKER.name.into() });
        ModelStatus {
            folder: models.folder().into(),
            embeddings: embeddings
                .unwrap_or_else(|error| ModelState::Broken { reason: error.to_string() }),
            reranker: reranker.unwrap_or(ModelState::Missing),
        }
    }

    /// Downloads and prepares those of the default models that are missing or damaged.
    pub fn fetch_models(&self, progress: &(dyn Fn(Progress) + Sync)) -> Result<ModelStatus> {
        let (models, hub) = (self.local_models(), Hub::new(self.machine().var("HF_ENDPOINT")));
        let report = |step, done, total| {
            let stage =
                if step == Step::Downloading { Stage::Downloading } else { Stage::Distilling };
            progress(Progress { stage, done, total });
        };
        // A folder of sound models may be shared and read-only, so nothing is written until needed.
        if !matches!(sound_table(&models), Ok(Some(_))) {
            let _alone = lock(&models)?;
            if !matches!(sound_table(&models), Ok(Some(_))) {
                hub.fetch_table(&models, &report)?;
            }
        }
        if !matches!(sound_reranker(&models), Ok(true)) {
            let _alone = lock(&models)?;
            hub.fetch_reranker(&models, &report)?;
        }
        self.home.clear_failure(FETCH_TASK);
        self.update_index(progress)?;
        Ok(self.models())
    }

    /// Makes the static vectors from a Model2Vec model or a BERT sentence encoder in `folder`.
    pub fn prepare_model(
        &self,
        folder: &Path,
        progress: &(dyn Fn(Progress) + Sync),
    ) -> Result<ModelStatus> {
        let folder =
            dunce::canonicalize(self.machine().expand(folder)).map_err(Error::on(folder))?;
        let (models, label) =
            (self.local_models(), folder.file_name().unwrap_or_default().to_string_lossy());
        let report = |done, total| progress(Progress { stage: Stage::Distilling, done, total });
        let alone = lock(&models)?;
        Table::prepare(&folder, &label, &models.table_path(), &report)
            .map_err(|error| Error::Invalid(error.to_string()))?;
        drop(alone);
        self.update_index(progress)?;
        Ok(self.models())
    }

    /// Has the worker fetch the default models in its next round.
    pub fn request_models(&self) -> Result<()> {
        private::open(&self.home.join(WANTED))?;
        Ok(())
    }

    /// What turns text into vectors, if anything does. One who is `hurried` gets no provider.
    pub(crate) fn embedder(&self, hurried: bool) -> Result<Option<Box<dyn Embedder + '_>>> {
        Ok(match self.config.embeddings.provider {
            EmbeddingProvider::Off => None,
            EmbeddingProvider::Local => {
                self.local_models().table()?.map(|table| Box::new(table) as _)
            }
            _ if hurried => None,
            _ => Some(Box::new(self.remote_embedder()?)),
        })
    }

    /// The model of a deep search.
    pub(crate) fn reranker(&self) -> Result<Reranker> {
        self.local_models().reranker()?.ok_or(Error::NoReranker)
    }

    fn local_models(&self) -> Models {
        let folder = self.config.models.as_ref().map(|folder| self.machine().expand(folder));
        Models::new(folder.unwrap_or_else(|| self.home.join("models")))
    }
}

/// The value, or else a warning that says what is done `instead`, why, and how to mend it.
pub(crate) fn or_warn<T, E: Into<Error>>(
    result: Result<T, E>,
    instead: &str,
    warnings: &mut Vec<String>,
) -> Option<T> {
    let error = match result {
        Ok(value) => return Some(value),
        Err(error) => error.into(),
    };
    let mend = error.hint().map(|hint| format!("; {hint}")).unwrap_or_default();
    warnings.push(format!("{instead}: {error}{mend}"));
    None
}

/// The worker's job. It tries once for each request, or every round could download in vain.
pub(crate) fn fetch_if_wanted(keepwell: &Keepwell) -> Result<()> {
    if std::fs::remove_file(keepwell.home.join(WANTED)).is_ok()
        && let Err(error) = keepwell.fetch_models(&|_| {})
    {
        keepwell
            .home
            .record_failure(FETCH_TASK, &format!("{error}; `keepwell models fetch` tries again"))?;
    }
    Ok(())
}

fn lock(models: &Models) -> Result<Lock> {
    private::create_dir(models.folder())?;
    Ok(Lock::wait(&models.folder().join("fetch.lock"))?)
}

fn sound_table(models: &Models) -> Result<Option<Table>> {
    let table = models.table()?;
    table.as_ref().map(Table::verify).transpose()?;
    Ok(table)
}

fn sound_reranker(models: &Models) -> Result<bool> {
    let folder = models.reranker_folder();
    let present = models.reranker()?.is_some();
    if present && !hub::RERANKER.is_intact(&folder) {
        let reason = "its content does not match its checksum".into();
        return Err(keepwell_inference::Error::Unusable { path: folder, reason }.into());
    }
    Ok(present)
}

/// Reads the local models through, and calls the provider if there is one, for `doctor`.
pub(crate) fn examine(keepwell: &Keepwell) -> Result<Vec<Check>> {
    const FETCH: &str = "`keepwell models fetch` downloads it";
    let models = keepwell.local_models();
    let embeddings = match keepwell.config.embeddings.provider {
        EmbeddingProvider::Off => Check::pass("embeddings", "off; search uses keywords only"),
        EmbeddingProvider::Local => match sound_table(&models) {
            Ok(Some(table)) => Check::pass("embeddings", format!("{} is sound", table.name())),
            Ok(None) => Check::warn("embeddings", "no model, so search uses keywords only", FETCH),
            Err(error) => Check::failed_with("embeddings", &error),
        },
        _ => provider::examine(keepwell),
    };
    let reranker = match sound_reranker(&models) {
        Ok(true) => Check::pass("reranker", format!("{} is sound", hub::RERANKER.name)),
        Ok(false) => Check::warn("reranker", "no model, so --deep changes nothing", FETCH),
        Err(error) => Check::failed_with("reranker", &error),
    };
    Ok(vec![embeddings, reranker])
}
