//! Turns the settings of a provider into the service that is called.

use keepwell_providers::{ApiKey, Service};

use crate::{Error, Keepwell, Result};

/// What a provider's settings fall back on.
#[derive(Clone, Copy)]
pub(crate) struct Usual {
    pub(crate) url: &'static str,
    pub(crate) model: Option<&'static str>,
    pub(crate) key_variable: Option<&'static str>,
}

impl Usual {
    pub(crate) const OLLAMA: Self =
        Self { url: "http://localhost:11434", model: None, key_variable: None };
    pub(crate) const OPENAI: Self = Self {
        url: "https://api.openai.com/v1",
        model: None,
        key_variable: Some("OPENAI_API_KEY"),
    };

    pub(crate) const fn with_model(self, model: &'static str) -> Self {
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
    pub(crate) fn url(&self, usual: Usual) -> &str {
        self.url.as_deref().unwrap_or(usual.url)
    }

    pub(crate) fn model(&self, usual: Usual) -> Option<&str> {
        self.model.as_deref().or(usual.model)
    }

    /// A vendor's key goes to another address only if the user names it.
    pub(crate) fn key_variable(&self, usual: Usual) -> Option<&str> {
        let vendors = self.url(usual).trim_end_matches('/') == usual.url;
        self.key_variable.as_deref().or(usual.key_variable.filter(|_| vendors))
    }

    /// Refuses what cannot work, and keeps a key that was given by mistake out of the settings.
    pub(crate) fn check(&self) -> Result<()> {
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
        Err(Error::Invalid(problem.into()))
    }
}

impl Keepwell {
    /// The service that the settings of `section` describe.
    pub(crate) fn service(
        &self,
        section: &str,
        endpoint: &Endpoint,
        usual: Usual,
    ) -> Result<Service> {
        endpoint.check()?;
        let model = endpoint
            .model(usual)
            .ok_or_else(|| Error::Invalid(format!("{section}.model is not set")))?;
        let key = endpoint.key_variable(usual).map(|name| {
            let key = self.machine().var(name).and_then(ApiKey::new);
            key.ok_or_else(|| Error::Invalid(format!("the variable {name} holds no key")))
        });
        Ok(Service { url: endpoint.url(usual).into(), model: model.into(), key: key.transpose()? })
    }

    /// Writes an endpoint to the settings of `section`, in place of the one there.
    pub(crate) fn set_endpoint(&mut self, section: &str, endpoint: &Endpoint) -> Result<()> {
        endpoint.check()?;
        let Endpoint { url, model, key_variable } = endpoint;
        for (name, value) in [("url", url), ("model", model), ("key_variable", key_variable)] {
            self.set(&format!("{section}.{name}"), value.as_deref())?;
        }
        Ok(())
    }

    /// Changes a setting, in the file and for this process.
    pub(crate) fn set(&mut self, key: &str, value: impl serde::Serialize) -> Result<()> {
        self.home.set(key, serde_json::json!(value))?;
        self.config = self.home.config()?;
        Ok(())
    }
}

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
            pub(crate) fn endpoint(&self) -> crate::Endpoint {
                let Self { url, model, key_variable, .. } = self.clone();
                crate::Endpoint { url, model, key_variable }
            }
        }
    };
}
pub(crate) use provider_config;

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
