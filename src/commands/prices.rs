//! `keepwell prices`

use std::path::PathBuf;

use anyhow::Result;
use keepwell_core::Rates;
use keepwell_core::model::text::one_line;
use serde_json::json;

use crate::context::Context;
use crate::output::{Styled, Table, WARN, count};

/// Show, set or update the prices that `stats` uses
#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
#[command(after_help = "Example: keepwell prices")]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    /// The models to show [default: those in the archive]
    models: Vec<String>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Set your own rates for a model, in dollars per million tokens
    Set {
        /// The model
        model: String,
        #[command(flatten)]
        rates: RateArgs,
    },
    /// Go back to the listed rates for a model
    Unset {
        /// The model
        model: String,
    },
    /// Merge a newer copy of LiteLLM's model_prices_and_context_window.json
    Merge {
        /// The file
        file: PathBuf,
    },
}

#[derive(clap::Args)]
#[group(required = true)]
struct RateArgs {
    /// Uncached input
    #[arg(long, value_name = "USD")]
    input: Option<f64>,
    /// Output, reasoning included
    #[arg(long, value_name = "USD")]
    output: Option<f64>,
    /// Input read from the cache
    #[arg(long, value_name = "USD")]
    cache_read: Option<f64>,
    /// Input cached for five minutes
    #[arg(long, value_name = "USD")]
    cache_write: Option<f64>,
    /// Input cached for an hour
    #[arg(long, value_name = "USD")]
    cache_write_1h: Option<f64>,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let keepwell = context.open()?;
    let models = match args.action {
        None => args.models,
        Some(Action::Set { model, rates }) => {
            let RateArgs { input, output, cache_read, cache_write, cache_write_1h } = rates;
            keepwell
                .prices()
                .set(&model, &Rates { input, output, cache_read, cache_write, cache_write_1h })?;
            vec![model]
        }
        Some(Action::Unset { model }) => {
            keepwell.prices().unset(&model)?;
            vec![model]
        }
        Some(Action::Merge { file }) => {
            let merged = keepwell.prices().merge(&file)?;
            return context.print(&merged, |out| {
                Ok(writeln!(
                    out,
                    "Read {}; {} new or changed.",
                    count(merged.read, "model"),
                    merged.changed
                )?)
            });
        }
    };
    let rows = keepwell.prices().list(&models)?;
    context.print(&json!({ "results": rows }), |out| {
        let headings =
            ["$ per million", "Input", "Output", "Cache read", "Write 5m", "Write 1h", "Listed as"];
        let mut table = Table::headed(&headings).numbers(1..=5);
        for row in &rows {
            let model = one_line(&row.model.safe(), 60);
            let Some(quote) = &row.price else {
                table.row([model, "unpriced".styled(WARN)]);
                continue;
            };
            let Rates { input, output, cache_read, cache_write, cache_write_1h } =
                quote.price.standard();
            let rates = [input, output, cache_read, cache_write, cache_write_1h]
                .map(|rate| rate.to_string());
            let source =
                one_line(&quote.listed_as.safe(), 60) + if quote.own { " (your own)" } else { "" };
            table.row([&[model], &rates[..], &[source]].concat());
        }
        Ok(table.write(out)?)
    })
}
