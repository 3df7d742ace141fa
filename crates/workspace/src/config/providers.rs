//! The sections of the settings that name a provider.

use std::path::PathBuf;

use keepwell_model::named_enum;
use serde::{Deserialize, Serialize};

use crate::endpoint::Endpoint;

/// Declares a section of the settings that has an [`Endpoint`] besides its own fields.
macro_rules! provider_config {
    ($(#[$meta:meta])* $type:ident { $($(#[$field_meta:meta])* $field:ident: $field_type:ty,)* }) => {
        $(#[$meta])*
        #[derive(Debug, Clone, Default, serde::Serialize, serde::Deserialize)]
        #[serde(default, deny_unknown_fields)]
        #[non_exhaustive]
        pub struct $type {
            $($(#[$field_meta])* pub $field: $field_type,)*
            /// The provider's address, if not its usual one.
            pub url: Option<String>,
            /// The model.
            pub model: Option<String>,
            /// The environment variable that holds the key.
            pub key_variable: Option<String>,
        }

        impl $type {
            /// Where the provider is, and what it is asked for.
            pub fn endpoint(&self) -> Endpoint {
                let Self { url, model, key_variable, .. } = self.clone();
                Endpoint { url, model, key_variable }
            }
        }
    };
}

provider_config! {
    /// Decision assistance.
    AssistConfig {
        /// Whether it may be used.
        enabled: bool,
    }
}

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

named_enum! {
    /// How a language model is reached.
    #[derive(Default)]
    pub enum LlmBackend as "backend" {
        /// The `claude` program, with the user's own login.
        #[default]
        Claude = "claude",
        /// The `codex` program, with the user's own login.
        Codex = "codex",
        /// Anthropic's API.
        Anthropic = "anthropic",
        /// An Ollama server.
        Ollama = "ollama",
        /// OpenAI, or any service with its API.
        OpenAi = "openai",
    }
}

provider_config! {
    /// The language model. It is asked only while capture is on, or by `reflect --llm`.
    LlmConfig {
        /// How it is reached.
        backend: LlmBackend,
        /// The `claude` program, if it is not on `PATH`.
        program: Option<PathBuf>,
        /// The most tokens to spend in a day.
        daily_tokens: DailyTokens,
    }
}

/// A cap on the tokens read and written in one day.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
#[serde(transparent)]
pub struct DailyTokens(pub u64);

impl Default for DailyTokens {
    fn default() -> Self {
        Self(200_000)
    }
}
