//! Turns the settings of a provider into the service that is called.

use keepwell_editors::Machine;
use keepwell_providers::{ApiKey, Service};

use crate::{Error, Result};

/// What a provider's settings fall back on.
#[derive(Clone, Copy)]
pub struct Usual {
    /// Its address.
    pub url: &'static str,
    /// Its model.
    pub model: Option<&'static str>,
    /// The variable that holds its key.
    pub key_variable: Option<&'static str>,
}

impl Usual {
    /// Ollama's.
    pub const OLLAMA: Self =
        Self { url: "http://localhost:11434", model: None, key_variable: None };
    /// OpenAI's.
    pub const OPENAI: Self = Self {
        url: "https://api.openai.com/v1",
        model: None,
        key_variable: Some("OPENAI_API_KEY"),
    };

    /// The same, with a model.
    pub const fn with_model(self, model: &'static str) -> Self {
        Self { model: Some(model), ..self }
    }
}

/// Where a provider is and what it is asked for. What is unset is the provider's usual value.
#[derive(Debug, Clone, Default)]
pub struct Endpoint {
    /// Its address.
    pub url: Option<String>,
    /// The model.
    pub model: Option<String>,
    /// The environment variable that holds its key. The key itself is never saved.
    pub key_variable: Option<String>,
}

impl Endpoint {
    /// Its address.
    pub fn url(&self, usual: Usual) -> &str {
        self.url.as_deref().unwrap_or(usual.url)
    }

    /// Its model.
    pub fn model(&self, usual: Usual) -> Option<&str> {
        self.model.as_deref().or(usual.model)
    }

    /// A vendor's key goes to another address only if the user names it.
    pub fn key_variable(&self, usual: Usual) -> Option<&str> {
        let vendors = self.url(usual).trim_end_matches('/') == usual.url;
        self.key_variable.as_deref().or(usual.key_variable.filter(|_| vendors))
    }

    /// The service that it describes, as the settings of `section`.
    pub fn service(&self, section: &str, machine: &Machine, usual: Usual) -> Result<Service> {
        self.check()?;
        let model =
            self.model(usual).ok_or_else(|| Error::BadEndpoint { section: section.to_string() })?;
        let key = self.key_variable(usual).map(|name| {
            let key = machine.var(name).and_then(ApiKey::new);
            key.ok_or_else(|| Error::ModelNotSet { name: name.to_string() })
        });
        Ok(Service { url: self.url(usual).into(), model: model.into(), key: key.transpose()? })
    }

    /// Refuses what cannot work, and keeps a key that was given by mistake out of the settings.
    pub fn check(&self) -> Result<()> {
        let is_name =
            |name: &str| name.bytes().all(|c| matches!(c, b'A'..=b'Z' | b'0'..=b'9' | b'_'));
        let problem = match self {
            Self { url: Some(url), .. }
                if !url.starts_with("http://") && !url.starts_with("https://") =>
            {
                "a provider's URL must start with http:// or https://"
            }
            Self { key_variable: Some(name), .. } if !is_name(name) => {
                "give the name of the variable that holds the key, such as OPENAI_API_KEY, not the key"
            }
            _ => return Ok(()),
        };
        Err(Error::KeyMissing(problem.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_vendors_key_goes_only_to_the_vendor() {
        assert_eq!(Endpoint::default().key_variable(Usual::OPENAI), Some("OPENAI_API_KEY"));
        let elsewhere =
            Endpoint { url: Some("https://llm.example/v1".into()), ..Endpoint::default() };
        assert_eq!(elsewhere.key_variable(Usual::OPENAI), None);
    }
}
