//! `keepwell models`

use std::path::PathBuf;

use anyhow::Result;
use keepwell_core::{EmbeddingProvider, Encoder, ModelState, ModelStatus, Models};

use crate::context::Context;
use crate::filters::EndpointArgs;
use crate::output::{BOLD, Styled, Table, with_progress};

/// Fetch and choose the models for search by meaning and for finding conflicts
#[derive(clap::Args)]
#[command(after_help = "Example: keepwell models fetch")]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Say which models there are
    Status,
    /// Download and prepare the default models (474 MB from huggingface.co, or $HF_ENDPOINT)
    Fetch {
        /// Download nothing, and make the vectors from this Model2Vec or BERT model instead
        #[arg(long, value_name = "DIR")]
        from: Option<PathBuf>,
        /// Make the vectors from a model of many languages (480 MB more, and a few minutes)
        #[arg(long, conflicts_with = "from")]
        multilingual: bool,
        /// Go back to the vectors of the default model, which is for English
        #[arg(long, conflicts_with_all = ["from", "multilingual"])]
        english: bool,
    },
    /// Choose what turns text into vectors; a provider is sent your redacted sessions and queries
    Use {
        /// local, ollama, openai (or any service with its API) or off
        provider: EmbeddingProvider,
        #[command(flatten)]
        endpoint: EndpointArgs,
    },
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let mut keepwell = context.open()?;
    let status = match args.action {
        Some(Action::Status) | None => keepwell.models().status(),
        Some(Action::Fetch { from: None, multilingual, english }) => {
            let encoder = multilingual
                .then_some(Encoder::Multilingual)
                .or(english.then_some(Encoder::English));
            with_progress(|progress| {
                if encoder.is_some() {
                    keepwell.models().fetch_with(encoder, progress)?;
                }
                keepwell.install_models(None, progress)
            })?
        }
        Some(Action::Fetch { from: Some(folder), .. }) => {
            with_progress(|progress| keepwell.models().prepare(&folder, progress))?
        }
        Some(Action::Use { provider, endpoint }) => {
            let status =
                Models::use_embeddings(keepwell.workspace_mut(), provider, &endpoint.into())?;
            if matches!(status.embeddings, ModelState::Ready { .. }) {
                context.home.wake_worker(&std::env::current_exe()?)?;
                context.note("The archive is being embedded in the background.");
            }
            status
        }
    };
    context.print(&status, |out| {
        let mut table = Table::default();
        let folder = ("Folder", status.folder.display().to_string());
        for (name, value) in lines(&status).into_iter().chain([folder]) {
            table.row([name.styled(BOLD), value.safe().into()]);
        }
        Ok(table.write(out)?)
    })
}

/// A heading and a few words for each model.
pub(super) fn lines(status: &ModelStatus) -> [(&'static str, String); 3] {
    let describe = |state: &ModelState, without: &str| match state {
        ModelState::Ready { name } => name.clone(),
        ModelState::Missing => format!("none, so {without}; `keepwell models fetch` downloads it"),
        ModelState::Off => format!("off, so {without}"),
        ModelState::Broken { reason } => format!("broken, so {without}: {reason}"),
    };
    [
        ("Embeddings", describe(&status.embeddings, "search uses keywords only")),
        ("Reranker", describe(&status.reranker, "--deep changes nothing")),
        ("Entailment", describe(&status.entailment, "conflicts are found by rules alone")),
    ]
}
