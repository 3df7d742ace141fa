//! Embeddings from a provider, in place of the local table.

use keepwell_inference::{Embedder, Vector};
use keepwell_model::Redactor;
use keepwell_providers::Service;
use keepwell_providers::embeddings::{Api, RemoteEmbedder};
use keepwell_workspace::{Check, EmbeddingProvider, Endpoint, Usual, Workspace};

use crate::{Error, ModelStatus, Models, Result};

const SECTION: &str = "embeddings";

fn api(provider: EmbeddingProvider) -> Option<(Api, Usual)> {
    match provider {
        EmbeddingProvider::Local | EmbeddingProvider::Off => None,
        EmbeddingProvider::Ollama => {
            Some((Api::Ollama, Usual::OLLAMA.with_model("nomic-embed-text")))
        }
        EmbeddingProvider::OpenAi => {
            Some((Api::OpenAi, Usual::OPENAI.with_model("text-embedding-3-small")))
        }
    }
}

impl<'a> Models<'a> {
    /// Changes what turns text into vectors. A provider is tried first, and must answer.
    ///
    /// The next ingest, or round of the worker, embeds everything again.
    pub fn use_embeddings(
        workspace: &mut Workspace,
        provider: EmbeddingProvider,
        endpoint: &Endpoint,
    ) -> Result<ModelStatus> {
        if let Some((api, usual)) = api(provider) {
            let service = endpoint.service(SECTION, workspace.machine(), usual)?;
            Models::new(workspace).learn_dimensions(api, &service)?;
        }
        workspace.set_endpoint(SECTION, endpoint)?;
        workspace.set("embeddings.provider", provider)?;
        Ok(Models::new(workspace).status())
    }

    /// Whether embedding is a call to a provider, and too slow for more than a query.
    pub fn embeds_remotely(&self) -> bool {
        api(self.config.embeddings.provider).is_some()
    }

    pub(super) fn provider_name(&self) -> Result<String> {
        let (_, service) = self.embedding_service()?;
        Ok(format!("{} at {service}", service.model))
    }

    pub(super) fn remote_embedder(&self) -> Result<impl Embedder + use<'a>> {
        let (api, service) = self.embedding_service()?;
        let known = self.store.meta::<String>(&dimensions_key(&service))?;
        let dimensions = match known.and_then(|dimensions| dimensions.parse().ok()) {
            Some(dimensions) => dimensions,
            None => RemoteEmbedder::dimensions_of(api, &service)?,
        };
        Ok(Redacting {
            embedder: RemoteEmbedder::new(api, service, dimensions),
            redactor: self.workspace.redactor(),
        })
    }

    /// Notes the length of the provider's vectors, so that no search has to ask for it.
    pub(crate) fn note_dimensions(&self) -> Result<()> {
        if self.embeds_remotely() {
            let (api, service) = self.embedding_service()?;
            if self.store.meta::<String>(&dimensions_key(&service))?.is_none() {
                self.learn_dimensions(api, &service)?;
            }
        }
        Ok(())
    }

    fn embedding_service(&self) -> Result<(Api, Service)> {
        let config = &self.config.embeddings;
        let (api, usual) = api(config.provider).ok_or_else(|| Error::NoEmbeddingProvider)?;
        Ok((api, config.endpoint().service(SECTION, self.workspace.machine(), usual)?))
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

impl<'a> Models<'a> {
    pub(super) fn examine_provider(&self) -> Check {
        let try_out = || {
            self.note_dimensions()?;
            self.remote_embedder()?.embed_query("test")?;
            self.provider_name()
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
}
