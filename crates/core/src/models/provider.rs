//! Embeddings from a provider, in place of the local table.

use keepwell_inference::{Embedder, Vector};
use keepwell_model::{Redactor, named_enum};
use keepwell_providers::Service;
use keepwell_providers::embeddings::{Api, RemoteEmbedder};

use crate::services::{Usual, provider_config};
use crate::{Check, Endpoint, Error, Keepwell, ModelStatus, Result};

const SECTION: &str = "embeddings";

named_enum! {
    /// What turns text into vectors.
    #[derive(Default)]
    pub enum EmbeddingProvider as "embedding provider" {
        /// The static table, once it has been fetched.
        #[default]
        Local = "local",
        /// An Ollama server.
        Ollama = "ollama",
        /// OpenAI, or any service with its API.
        OpenAi = "openai",
        /// Nothing: search uses keywords only.
        Off = "off",
    }
}

provider_config! {
    /// What turns text into vectors.
    EmbeddingsConfig {
        /// Which provider.
        provider: EmbeddingProvider,
    }
}

impl EmbeddingProvider {
    fn api(self) -> Option<(Api, Usual)> {
        match self {
            Self::Local | Self::Off => None,
            Self::Ollama => Some((Api::Ollama, Usual::OLLAMA.with_model("nomic-embed-text"))),
            Self::OpenAi => Some((Api::OpenAi, Usual::OPENAI.with_model("text-embedding-3-small"))),
        }
    }
}

impl Keepwell {
    /// Changes what turns text into vectors. A provider is tried first, and must answer.
    ///
    /// The next ingest, or round of the worker, embeds everything again.
    pub fn use_embeddings(
        &mut self,
        provider: EmbeddingProvider,
        endpoint: &Endpoint,
    ) -> Result<ModelStatus> {
        if let Some((api, usual)) = provider.api() {
            self.learn_dimensions(api, &self.service(SECTION, endpoint, usual)?)?;
        }
        self.set_endpoint(SECTION, endpoint)?;
        self.set("embeddings.provider", provider)?;
        Ok(self.models())
    }

    /// Whether embedding is a call to a provider, and too slow for more than a query.
    pub(crate) fn embeds_remotely(&self) -> bool {
        self.config.embeddings.provider.api().is_some()
    }

    pub(super) fn provider_name(&self) -> Result<String> {
        let (_, service) = self.embedding_service()?;
        Ok(format!("{} at {service}", service.model))
    }

    pub(super) fn remote_embedder(&self) -> Result<impl Embedder + '_> {
        let (api, service) = self.embedding_service()?;
        let known = self.store.meta::<String>(&dimensions_key(&service))?;
        let dimensions = match known.and_then(|dimensions| dimensions.parse().ok()) {
            Some(dimensions) => dimensions,
            None => self.learn_dimensions(api, &service)?,
        };
        Ok(Redacting {
            embedder: RemoteEmbedder::new(api, service, dimensions),
            redactor: &self.redactor,
        })
    }

    fn embedding_service(&self) -> Result<(Api, Service)> {
        let config = &self.config.embeddings;
        let (api, usual) = config
            .provider
            .api()
            .ok_or_else(|| Error::Invalid("no embedding provider is set".into()))?;
        Ok((api, self.service(SECTION, &config.endpoint(), usual)?))
    }

    fn learn_dimensions(&self, api: Api, service: &Service) -> Result<usize> {
        let dimensions = RemoteEmbedder::dimensions_of(api, service)?;
        self.store.set_meta(&dimensions_key(service), &dimensions)?;
        Ok(dimensions)
    }
}

fn dimensions_key(service: &Service) -> String {
    format!("dimensions of {}", service.model)
}

/// Redacts queries on their way out. Passages come from the store, and so are redacted already.
struct Redacting<'a> {
    embedder: RemoteEmbedder,
    redactor: &'a Redactor,
}

impl Embedder for Redacting<'_> {
    fn name(&self) -> &str {
        self.embedder.name()
    }

    fn dimensions(&self) -> usize {
        self.embedder.dimensions()
    }

    fn embed_query(&self, query: &str) -> keepwell_inference::Result<Vector> {
        self.embedder.embed_query(&self.redactor.text(query))
    }

    fn embed_passages(&self, passages: &[&str]) -> keepwell_inference::Result<Vec<Vector>> {
        self.embedder.embed_passages(passages)
    }
}

pub(super) fn examine(keepwell: &Keepwell) -> Check {
    let try_out = || {
        keepwell.remote_embedder()?.embed_query("test")?;
        keepwell.provider_name()
    };
    match try_out() {
        Ok(name) => Check::pass(SECTION, format!("{name} answers")),
        Err(error) => Check::fail(
            SECTION,
            error.to_string(),
            "start the provider, or choose it again or another with `keepwell models use`",
        ),
    }
}
