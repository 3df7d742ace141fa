//! The models behind search by meaning and the finding of conflicts: fetching them, loading them
//! and checking them.
//!
//! Search needs none of them. Whatever goes wrong here costs it a warning, never its answer.

mod provider;

use std::path::{Path, PathBuf};

use keepwell_inference::{Embedder, Models as LocalModels, Reranker, Table};
use keepwell_model::Coded;
use keepwell_providers::hub;
use keepwell_providers::hub::{Hub, Step};
use keepwell_store::private;
use keepwell_store::private::Lock;
use keepwell_workspace::{Check, EmbeddingProvider, Progress, Stage};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Error, Models, Result};

/// Left in the home when the worker is to fetch the models.
const WANTED: &str = "models.wanted";

/// What a failure of that fetch goes by.
const FETCH_TASK: &str = "models fetch";

/// What a failure of the entailment model goes by.
const ENTAILMENT_TASK: &str = "entailment";

/// What the local table of vectors can be made from.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Encoder {
    /// A small model for English.
    #[default]
    English,
    /// A larger one, which also finds a text by a question in another language.
    Multilingual,
}

impl Encoder {
    fn model(self) -> &'static hub::Model {
        match self {
            Self::English => &hub::ENCODER,
            Self::Multilingual => &hub::MULTILINGUAL_ENCODER,
        }
    }
}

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
    /// What judges whether two memories conflict.
    pub entailment: ModelState,
}

impl ModelStatus {
    /// Whether there is nothing to fetch.
    pub fn is_complete(&self) -> bool {
        ![&self.embeddings, &self.reranker, &self.entailment].contains(&&ModelState::Missing)
    }
}

impl<'a> Models<'a> {
    /// Which models search has. It neither reads them through nor calls a provider.
    pub fn status(&self) -> ModelStatus {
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
        let state = |model: &hub::Model, is_there| match is_there {
            true => ModelState::Ready { name: model.name.into() },
            false => ModelState::Missing,
        };
        ModelStatus {
            folder: models.folder().into(),
            embeddings: embeddings
                .unwrap_or_else(|error| ModelState::Broken { reason: error.to_string() }),
            reranker: state(&hub::RERANKER, models.has_reranker()),
            entailment: state(&hub::ENTAILMENT, models.has_entailment()),
        }
    }

    /// Downloads and prepares those of the default models that are missing or damaged.
    pub fn fetch(&self, progress: &(dyn Fn(Progress) + Sync)) -> Result<ModelStatus> {
        self.fetch_with(None, progress)
    }

    /// Like [`Self::fetch`], but a table that is not made from `encoder`, if one is named, is replaced.
    pub fn fetch_with(
        &self,
        encoder: Option<Encoder>,
        progress: &(dyn Fn(Progress) + Sync),
    ) -> Result<ModelStatus> {
        let (models, hub) =
            (self.local_models(), Hub::new(self.workspace.machine().var("HF_ENDPOINT")));
        let report = |step, done, total| {
            let stage =
                if step == Step::Downloading { Stage::Downloading } else { Stage::Distilling };
            progress(Progress { stage, done, total });
        };
        // A folder of sound models may be shared and read-only, so nothing is written until needed.
        let label = encoder.map_or("", |encoder| encoder.model().label());
        let is_there =
            || matches!(sound_table(&models), Ok(Some(it)) if it.name().starts_with(label));
        if !is_there() {
            let _alone = lock(&models)?;
            if !is_there() {
                hub.fetch_table(encoder.unwrap_or_default().model(), &models, &report)?;
            }
        }
        for (model, folder) in [
            (&hub::RERANKER, models.reranker_folder()),
            (&hub::ENTAILMENT, models.entailment_folder()),
        ] {
            if !model.is_intact(&folder) {
                let _alone = lock(&models)?;
                hub.download(model, &folder, &report)?;
            }
        }
        self.home.clear_failure(FETCH_TASK);
        self.home.clear_failure(ENTAILMENT_TASK);

        Ok(self.status())
    }

    /// Makes the static vectors from a Model2Vec model or a BERT sentence encoder in `folder`.
    pub fn prepare(
        &self,
        folder: &Path,
        progress: &(dyn Fn(Progress) + Sync),
    ) -> Result<ModelStatus> {
        let folder = dunce::canonicalize(self.workspace.machine().expand(folder))
            .map_err(Error::on(folder))?;
        let (models, label) =
            (self.local_models(), folder.file_name().unwrap_or_default().to_string_lossy());
        let report = |done, total| progress(Progress { stage: Stage::Distilling, done, total });
        let alone = lock(&models)?;
        Table::prepare(&folder, &label, &models.table_path(), &report)
            .map_err(|error| Error::BadModel(error.to_string()))?;
        drop(alone);

        Ok(self.status())
    }

    /// Has the worker fetch the default models in its next round.
    pub fn request(&self) -> Result<()> {
        private::open(&self.home.join(WANTED))?;
        Ok(())
    }

    /// What turns text into vectors, if anything does. With `no_wait`, that is no provider.
    pub fn embedder(&self, no_wait: bool) -> Result<Option<Box<dyn Embedder + 'a>>> {
        Ok(match self.config.embeddings.provider {
            EmbeddingProvider::Off => None,
            EmbeddingProvider::Local => {
                self.local_models().table()?.map(|table| Box::new(table) as _)
            }
            _ if no_wait => None,
            _ => Some(Box::new(self.remote_embedder()?)),
        })
    }

    /// Whether the entailment model has been fetched.
    pub fn has_entailment(&self) -> bool {
        self.local_models().has_entailment()
    }

    /// For each premise and hypothesis, the probability that they contradict each other.
    ///
    /// It loads a transformer, so no hook may call it. There is no answer if the model is missing
    /// or fails; a failure is recorded.
    pub fn contradictions(&self, pairs: &[(&str, &str)]) -> Option<Vec<f32>> {
        let model = self.local_models().entailment().transpose()?;
        let found = model.and_then(|model| model.contradictions(pairs));
        self.home.attempt(ENTAILMENT_TASK, found).ok().flatten()
    }

    /// The model of a deep search.
    pub(crate) fn reranker(&self) -> Result<Reranker> {
        self.local_models().reranker()?.ok_or(Error::NoReranker)
    }

    fn local_models(&self) -> LocalModels {
        let folder =
            self.config.models.as_ref().map(|folder| self.workspace.machine().expand(folder));
        LocalModels::new(folder.unwrap_or_else(|| self.home.join("models")))
    }
}

fn lock(models: &LocalModels) -> Result<Lock> {
    private::create_dir(models.folder())?;
    Ok(Lock::wait(&models.folder().join("fetch.lock"))?)
}

fn sound_table(models: &LocalModels) -> Result<Option<Table>> {
    let table = models.table()?;
    table.as_ref().map(Table::verify).transpose()?;
    Ok(table)
}

impl<'a> Models<'a> {
    /// The worker's job. It tries once for each request, or every round could download in vain.
    pub fn fetch_if_wanted(&self) -> Result<()> {
        if std::fs::remove_file(self.home.join(WANTED)).is_ok()
            && let Err(error) = self.fetch(&|_| {})
        {
            self.home.record_fault(
                FETCH_TASK,
                error.code(),
                &format!("{error}; `keepwell models fetch` tries again"),
            )?;
        }
        Ok(())
    }
}

impl<'a> Models<'a> {
    /// Reads the local models through, and calls the provider if there is one, for `doctor`.
    pub fn examine(&self) -> Result<Vec<Check>> {
        const FETCH: &str = "`keepwell models fetch` downloads it";
        let models = self.local_models();
        let embeddings = match self.config.embeddings.provider {
            EmbeddingProvider::Off => Check::pass("embeddings", "off; search uses keywords only"),
            EmbeddingProvider::Local => match sound_table(&models) {
                Ok(Some(table)) => Check::pass("embeddings", format!("{} is sound", table.name())),
                Ok(None) => {
                    Check::warn("embeddings", "no model, so search uses keywords only", FETCH)
                }
                Err(error) => Check::failed_with("embeddings", &error),
            },
            _ => self.examine_provider(),
        };
        let check = |name, model: &hub::Model, folder: PathBuf, is_there: bool, without: &str| {
            if !is_there {
                Check::warn(name, format!("no model, so {without}"), FETCH)
            } else if model.is_intact(&folder) {
                Check::pass(name, format!("{} is sound", model.name))
            } else {
                let reason = "its content does not match its checksum".into();
                Check::failed_with(
                    name,
                    &keepwell_inference::Error::Unusable { path: folder, reason },
                )
            }
        };
        let reranker = check(
            "reranker",
            &hub::RERANKER,
            models.reranker_folder(),
            models.has_reranker(),
            "--deep changes nothing",
        );
        let entailment = check(
            ENTAILMENT_TASK,
            &hub::ENTAILMENT,
            models.entailment_folder(),
            models.has_entailment(),
            "conflicts are found by rules alone",
        );
        Ok(vec![embeddings, reranker, entailment])
    }
}
