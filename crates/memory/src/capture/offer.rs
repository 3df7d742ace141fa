//! The language models that the user has at hand, and what capture through each would cost.

use std::time::Duration;

use keepwell_archive::PriceList;
use keepwell_model::Time;
use keepwell_providers::http;
use keepwell_providers::llm::Ollama;
use keepwell_store::SessionFilter;
use keepwell_workspace::{Endpoint, LlmBackend, Usual};

use crate::llm::ANSWER_TOKENS;
use crate::{Capture, LanguageModel, Result};

/// How many days of sessions an estimate goes by.
const DAYS: u64 = 7;

/// What the programs' default models are priced as.
const CLAUDE_PRICED_AS: &str = "claude-haiku-5-5";
const CODEX_PRICED_AS: &str = "gpt-6.3-astra";

/// What Codex adds to each question, in tokens.
const CODEX_OVERHEAD: u64 = 4_500;

/// A way to turn capture on that needs no key and no set-up.
#[derive(Debug, Clone)]
#[non_exhaustive]
pub struct CaptureOffer {
    /// How the model is reached.
    pub backend: LlmBackend,
    /// What [`Capture::enable`] is to be given with that.
    pub endpoint: Endpoint,
    /// About how many tokens a day it would take, going by the last week; with no sessions in that,
    /// or too many, the daily cap.
    pub tokens_a_day: u64,
    /// What 30 such days cost at the API's prices: nothing on this machine, and none if unknown.
    pub usd_a_month: Option<f64>,
}

impl Capture<'_> {
    /// An Ollama that runs on this machine, and each program that has a login. No model is asked.
    pub fn offers(&self) -> Result<Vec<CaptureOffer>> {
        let llm = LanguageModel::new(self.workspace);
        let mut found = Vec::new();
        if let Some(url) = local_ollama(self.workspace.machine().var("OLLAMA_HOST"))
            && let Some(model) = Ollama::chat_models(&url).into_iter().next()
        {
            let endpoint = Endpoint { url: Some(url), model: Some(model), key_variable: None };
            found.push((LlmBackend::Ollama, endpoint, None, 0));
        }
        if llm.claude().is_logged_in() {
            found.push((LlmBackend::Claude, Endpoint::default(), Some(CLAUDE_PRICED_AS), 0));
        }
        if llm.codex().is_logged_in() {
            found.push((
                LlmBackend::Codex,
                Endpoint::default(),
                Some(CODEX_PRICED_AS),
                CODEX_OVERHEAD,
            ));
        }
        if found.is_empty() {
            return Ok(Vec::new());
        }

        let since = Some(Time::now().before(Duration::from_hours(DAYS * 24)));
        let week = self.plan_backfill(&SessionFilter { since, ..SessionFilter::default() })?;
        let (requests, cap) = (week.requests as u64, self.config.llm.daily_tokens.0);
        let offer = |(backend, endpoint, priced_as, overhead): (_, _, Option<&str>, u64)| {
            let tokens = week.tokens + requests * overhead;
            let tokens_a_day = if tokens == 0 { cap } else { tokens.div_ceil(DAYS).min(cap) };
            // With nothing to go by, a tenth of the tokens are taken to be written.
            let written =
                if tokens == 0 { 0.1 } else { (requests * ANSWER_TOKENS) as f64 / tokens as f64 };
            let per_token = match priced_as {
                Some(model) => self.price_per_token(model, written)?,
                None => Some(0.0),
            };
            let usd_a_month = per_token.map(|price| price * tokens_a_day as f64 * 30.0);
            Ok(CaptureOffer { backend, endpoint, tokens_a_day, usd_a_month })
        };
        found.into_iter().map(offer).collect()
    }

    /// The mean price of a model's tokens, if the share `written` of them is output.
    fn price_per_token(&self, model: &str, written: f64) -> Result<Option<f64>> {
        let listed = PriceList::new(self.workspace).list(&[model.to_owned()])?.pop();
        let rates = listed.and_then(|row| row.price).map(|quote| quote.price.standard());
        Ok(rates.map(|rates| (rates.input * (1.0 - written) + rates.output * written) / 1e6))
    }
}

/// Where Ollama listens, given `OLLAMA_HOST`, unless that is another machine.
fn local_ollama(host: Option<&str>) -> Option<String> {
    let Some(host) = host else { return Some(Usual::OLLAMA.url.into()) };
    let (scheme, host) =
        host.trim().trim_end_matches('/').split_once("://").unwrap_or(("", host.trim()));
    let (name, port) = match host.rsplit_once(':') {
        Some((name, port)) if !port.ends_with(']') => (name, format!(":{port}")),
        _ => (host, if scheme.is_empty() { ":11434".into() } else { String::new() }),
    };
    // These are addresses to listen on, which not every system can connect to.
    let name = if matches!(name, "" | "0.0.0.0" | "[::]") { "localhost" } else { name };
    let url = format!("{}://{name}{port}", if scheme.is_empty() { "http" } else { scheme });
    http::is_loopback(&url).then_some(url)
}

#[cfg(test)]
mod tests {
    #[test]
    fn ollama_is_looked_for_on_this_machine_only() {
        for (host, url) in [
            (None, Some("http://localhost:11434")),
            (Some("0.0.0.0"), Some("http://localhost:11434")),
            (Some(":8080"), Some("http://localhost:8080")),
            (Some("[::1]"), Some("http://[::1]:11434")),
            (Some("http://127.0.0.1:99/"), Some("http://127.0.0.1:99")),
            (Some("gpu.example:11434"), None),
        ] {
            assert_eq!(super::local_ollama(host).as_deref(), url, "{host:?}");
        }
    }
}
