//! Fetches a table of model prices.

use std::time::Duration;

use crate::{Error, Result, http};

/// Where LiteLLM publishes its table.
pub const LITELLM: &str =
    "https://raw.githubusercontent.com/BerriAI/litellm/main/model_prices_and_context_window.json";

/// The largest table that is read. LiteLLM's is about a tenth of it.
const MAX_BYTES: u64 = 64_000_000;

const TIMEOUT: Duration = Duration::from_secs(120);

/// The text at `url`.
pub fn fetch(url: &str) -> Result<String> {
    let host = http::host(url);
    // What begins over TLS is not to be redirected out of it.
    let config = http::config(url).https_only(url.starts_with("https://"));
    let agent: ureq::Agent = config.timeout_global(Some(TIMEOUT)).build().into();
    let response = agent.get(url).call().map_err(|error| Error::unreachable(host, error))?;
    if !response.status().is_success() {
        return Err(Error::refused(host, &response.status().to_string()));
    }
    let text = response.into_body().into_with_config().limit(MAX_BYTES).read_to_string();
    let text = text.map_err(|error| Error::unusable(host, error))?;
    Ok(text.trim_start_matches('\u{feff}').to_owned())
}
