//! Decision assistance: a hosted model's advice on an order of results, or on two notes.
//!
//! It is off until enabled, and even then used only where asked for. It never writes anything.

use keepwell_model::text::clip;
use keepwell_providers::decisions::{
    DecisionProvider, DecisionsApi, Judgement, MAX_CANDIDATES, MAX_CHARACTERS,
};
use keepwell_providers::http;
use keepwell_workspace::{Endpoint, Usual, Workspace};
use serde::Serialize;

use crate::{Assist, Error, Hit, Result};

const SECTION: &str = "assist";
const MODEL: &str = "typesafe/jev-1.13";
const OPENROUTER: Usual = Usual {
    url: "https://openrouter.ai/api/alpha/decisions",
    model: Some(MODEL),
    key_variable: Some("OPENROUTER_API_KEY"),
};

/// How decision assistance is set up.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct AssistStatus {
    /// Whether it may be used.
    pub enabled: bool,
    /// Where text would be sent.
    pub host: String,
    /// The one model that may answer.
    pub model: String,
    /// The variable that the key is read from, if one is needed.
    pub key_variable: Option<String>,
    /// Why a call could not be made now.
    pub problem: Option<String>,
}

impl Assist<'_> {
    /// How decision assistance is set up. Nothing is sent.
    pub fn status(&self) -> AssistStatus {
        let endpoint = self.config.assist.endpoint();
        AssistStatus {
            enabled: self.config.assist.enabled,
            host: http::host(endpoint.url(OPENROUTER)).into(),
            model: endpoint.model(OPENROUTER).unwrap_or(MODEL).into(),
            key_variable: endpoint.key_variable(OPENROUTER).map(Into::into),
            problem: endpoint
                .service(SECTION, self.workspace.machine(), OPENROUTER)
                .err()
                .map(|error| error.to_string()),
        }
    }

    /// Chooses the provider and model, without turning assistance on.
    pub fn configure(workspace: &mut Workspace, endpoint: &Endpoint) -> Result<()> {
        Ok(workspace.set_endpoint(SECTION, endpoint)?)
    }

    /// Allows or forbids decision assistance.
    pub fn enable(workspace: &mut Workspace, enabled: bool) -> Result<()> {
        Ok(workspace.set("assist.enabled", enabled)?)
    }

    /// The provider that the settings name, if assistance is enabled.
    pub fn provider(&self) -> Result<impl DecisionProvider + use<>> {
        if !self.config.assist.enabled {
            return Err(Error::AssistOff);
        }
        Ok(DecisionsApi(self.config.assist.endpoint().service(
            SECTION,
            self.workspace.machine(),
            OPENROUTER,
        )?))
    }

    /// Asks how two notes relate.
    pub fn judge(
        &self,
        provider: &dyn DecisionProvider,
        first: &str,
        second: &str,
    ) -> Result<Judgement> {
        Ok(provider.relate(&self.redactor.text(first), &self.redactor.text(second))?)
    }

    /// Asks for the probability that each candidate helps to answer `query`.
    pub fn weigh(
        &self,
        provider: &dyn DecisionProvider,
        query: &str,
        candidates: &[&str],
    ) -> Result<Vec<f64>> {
        let query = self.redactor.text(query);
        let share = MAX_CHARACTERS.saturating_sub(query.len()) / candidates.len().max(1);
        let fit = |text: &&str| clip(&self.redactor.text(text), share).into_owned();
        let candidates: Vec<_> = candidates.iter().map(fit).collect();
        Ok(provider
            .relevance(&query, &candidates.iter().map(String::as_str).collect::<Vec<_>>())?)
    }

    /// Puts the first results of a search in the provider's order. On an error they keep theirs.
    pub fn rerank(
        &self,
        provider: &dyn DecisionProvider,
        query: &str,
        hits: &mut [Hit],
    ) -> Result<()> {
        let hits = hits.chunks_mut(MAX_CANDIDATES).next().unwrap_or_default();
        let texts = hits
            .iter()
            .map(|hit| hit.memory().map_or(&*hit.snippet.text, |memory| &memory.note.text));
        let relevance = self.weigh(provider, query, &texts.collect::<Vec<_>>())?;
        let mut ranked: Vec<_> = relevance.into_iter().zip(hits.to_vec()).collect();
        // An exact match is not outranked on a model's say.
        ranked.sort_by(|a, b| b.1.score.exact.cmp(&a.1.score.exact).then(b.0.total_cmp(&a.0)));
        hits.iter_mut().zip(ranked).for_each(|(place, (_, hit))| *place = hit);
        Ok(())
    }
}
