//! The language model that capture and `reflect` ask, and the daily cap on what they spend.

mod replacements;
mod tidying;

use std::time::Duration;

use keepwell_model::Time;
use keepwell_providers::llm::{
    Answer, Anthropic, ClaudeCode, Codex, Llm, Ollama, OpenAi, Question, REASONING_ROOM, ROOM,
};
use keepwell_providers::{Error as ProviderError, http};
use keepwell_workspace::{Endpoint, LlmBackend, Usual, Workspace};
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use crate::{Error, LanguageModel, Result};

const SECTION: &str = "llm";

/// Where the day and its tokens are kept, as `2026-03-01 1234`.
const SPENT: &str = "llm tokens";

/// Where the model is named that has needed room to reason.
const REASONER: &str = "llm reasoner";

/// Where the end of a wait is kept, with the model whose service asked for it.
const BUSY: &str = "llm busy";

/// What an answer is expected to take.
pub(crate) const ANSWER_TOKENS: u64 = 500;

const CLAUDE_MODEL: &str = "haiku";
const ANTHROPIC: Usual = Usual {
    url: "https://api.anthropic.com",
    model: Some("claude-haiku-4-5"),
    key_variable: Some("ANTHROPIC_API_KEY"),
};

/// What an API's settings fall back on. A program is no API.
fn usual(backend: LlmBackend) -> Option<Usual> {
    match backend {
        LlmBackend::Claude | LlmBackend::Codex => None,
        LlmBackend::Anthropic => Some(ANTHROPIC),
        LlmBackend::Ollama => Some(Usual::OLLAMA),
        LlmBackend::OpenAi => Some(Usual::OPENAI),
    }
}

impl LanguageModel<'_> {
    /// Chooses the language model, without asking it anything.
    pub fn choose(
        workspace: &mut Workspace,
        backend: LlmBackend,
        endpoint: &Endpoint,
    ) -> Result<()> {
        if usual(backend).is_some_and(|usual| endpoint.model(usual).is_none()) {
            return Err(Error::ModelUnnamed { backend: backend.to_string() });
        }
        workspace.set_endpoint(SECTION, endpoint)?;
        Ok(workspace.set("llm.backend", backend)?)
    }

    /// The model and where it is, for a person.
    pub(crate) fn describe(&self) -> String {
        let config = &self.config.llm;
        let endpoint = config.endpoint();
        match usual(config.backend) {
            None => {
                let is_claude = config.backend == LlmBackend::Claude;
                let default = if is_claude { CLAUDE_MODEL } else { "the default model" };
                format!("{} through {}", config.model.as_deref().unwrap_or(default), config.backend)
            }
            Some(usual) => format!(
                "{} at {}",
                endpoint.model(usual).unwrap_or("no model"),
                http::host(endpoint.url(usual))
            ),
        }
    }

    pub(crate) fn claude(&self) -> ClaudeCode {
        let (config, machine) = (&self.config.llm, self.workspace.machine());
        ClaudeCode {
            program: config.program.as_ref().map_or("claude".into(), |path| machine.expand(path)),
            model: config.model.as_deref().unwrap_or(CLAUDE_MODEL).into(),
        }
    }

    pub(crate) fn codex(&self) -> Codex {
        Codex { program: "codex".into(), model: self.config.llm.model.clone() }
    }

    pub(crate) fn llm(&self) -> Result<Box<dyn Llm>> {
        let config = &self.config.llm;
        let service = |usual| config.endpoint().service(SECTION, self.workspace.machine(), usual);
        Ok(match config.backend {
            LlmBackend::Claude => Box::new(self.claude()),
            LlmBackend::Codex => Box::new(self.codex()),
            LlmBackend::Anthropic => Box::new(Anthropic(service(ANTHROPIC)?)),
            LlmBackend::Ollama => Box::new(Ollama(service(Usual::OLLAMA)?)),
            LlmBackend::OpenAi => Box::new(OpenAi(service(Usual::OPENAI)?)),
        })
    }

    /// Asks the model, if the day's cap has room. The input must be redacted already.
    ///
    /// A model that runs out of room for its answer is asked again with more, and gets that at once
    /// from then on.
    pub(crate) fn ask<T: DeserializeOwned>(&self, question: &Question<'_>) -> Result<T> {
        let reasons = self.store.meta::<String>(REASONER)?.is_some_and(|it| it == self.describe());
        let answer = match self.ask_once(question, if reasons { REASONING_ROOM } else { ROOM }) {
            Err(Error::Provider(ProviderError::OutOfRoom { .. })) if !reasons => {
                let answer = self.ask_once(question, REASONING_ROOM)?;
                self.store.set_meta(REASONER, &self.describe())?;
                answer
            }
            answer => answer?,
        };
        T::deserialize(answer.value).map_err(|error| {
            ProviderError::Unusable { service: self.describe(), reason: error.to_string() }.into()
        })
    }

    fn ask_once(&self, question: &Question<'_>, room: u64) -> Result<Answer> {
        self.respect_wait()?;
        let (llm, estimate) = (self.llm()?, estimate(question) + room - ROOM);
        let cap = self.config.llm.daily_tokens.0;
        // Tokens are set aside first, so that two processes cannot both spend the last of them.
        self.store.write(|| match self.tokens_today()?.saturating_add(estimate) {
            spent if spent > cap => Err(Error::DailyCap(cap)),
            spent => self.set_tokens_today(spent),
        })?;
        tracing::debug!(estimate, room, "asking the language model");
        let answer = llm.ask(question, room);
        let cost = match &answer {
            Ok(answer) => answer.tokens.unwrap_or(estimate),
            Err(ProviderError::OutOfRoom { tokens, .. }) => tokens.unwrap_or(estimate + ROOM),
            Err(ProviderError::TooLong { tokens, .. }) => *tokens,
            Err(ProviderError::Unusable { .. }) => estimate,
            Err(_) => 0,
        };
        self.store.write(|| {
            if let Err(ProviderError::Busy { wait, .. }) = &answer {
                let until = Time::now().after(*wait);
                self.store.set_meta(BUSY, &format!("{until} {}", self.describe()))?;
            }
            self.set_tokens_today(
                self.tokens_today()?.saturating_sub(estimate).saturating_add(cost),
            )
        })?;
        Ok(answer?)
    }

    /// Fails while the wait lasts that the model's service asked for, in whichever process.
    fn respect_wait(&self) -> Result<()> {
        let busy = self.store.meta::<String>(BUSY)?.unwrap_or_default();
        let until = busy.strip_suffix(&self.describe()).and_then(|it| it.trim().parse().ok());
        let wait = until.map_or(Duration::ZERO, |until: Time| until.since(Time::now()));
        if wait.is_zero() {
            return Ok(());
        }
        let message = "it asked for that wait earlier".into();
        Err(ProviderError::Busy { service: self.describe(), message, wait }.into())
    }

    /// The tokens spent since the day began.
    pub(crate) fn tokens_today(&self) -> Result<u64> {
        let spent = self.store.meta::<String>(SPENT)?.unwrap_or_default();
        Ok(spent
            .strip_prefix(&self.today())
            .and_then(|tokens| tokens.trim().parse().ok())
            .unwrap_or(0))
    }

    fn set_tokens_today(&self, tokens: u64) -> Result<()> {
        Ok(self.store.set_meta(SPENT, &format!("{} {tokens}", self.today()))?)
    }

    fn today(&self) -> String {
        Time::now().local(&self.workspace.zone()).date().to_string()
    }
}

/// What a question is likely to cost, its answer included. It errs on the high side for English.
pub(crate) fn estimate(question: &Question<'_>) -> u64 {
    const BYTES_PER_TOKEN: usize = 3;
    let bytes =
        question.instructions.len() + question.input.len() + question.schema.to_string().len();
    (bytes / BYTES_PER_TOKEN) as u64 + ANSWER_TOKENS
}

/// Asks about some items at once, or about each half if that is too much for the model's context.
fn in_parts<I, T>(items: &[I], ask: &impl Fn(&[I]) -> Result<Vec<T>>) -> Result<Vec<T>> {
    match ask(items) {
        Err(Error::Provider(ProviderError::TooLong { .. })) if items.len() > 1 => {
            let (first, second) = items.split_at(items.len() / 2);
            let mut answers = in_parts(first, ask)?;
            answers.append(&mut in_parts(second, ask)?);
            Ok(answers)
        }
        answers => answers,
    }
}

/// The schema of an object with exactly these properties, as strict backends want it.
pub(crate) fn object<const N: usize>(properties: [(&str, Value); N]) -> Value {
    let required = properties.each_ref().map(|(name, _)| *name).to_vec();
    let properties: Map<_, _> =
        properties.into_iter().map(|(name, schema)| (name.into(), schema)).collect();
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

/// The schema of a list.
pub(crate) fn list(items: Value) -> Value {
    json!({"type": "array", "items": items})
}
