//! `keepwell prices`

use std::mem;
use std::path::PathBuf;

use anyhow::Result;
use jiff::civil::Date;
use keepwell_core::model::text::one_line;
use keepwell_core::{MergedPrices, Price, Rates};
use serde_json::json;

use crate::context::Context;
use crate::output::{DIM, Styled, Table, WARN, count};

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
    /// Fetch LiteLLM's newest prices
    Update {
        /// The address of another table in its format, such as a mirror
        #[arg(long)]
        url: Option<String>,
        #[command(flatten)]
        dating: Dating,
    },
    /// Merge a newer copy of LiteLLM's model_prices_and_context_window.json
    Merge {
        /// The file
        file: PathBuf,
        #[command(flatten)]
        dating: Dating,
    },
}

#[derive(clap::Args)]
struct Dating {
    /// The day from which changed prices apply, as in 2026-03-01 [default: today]
    #[arg(long, value_name = "DATE")]
    since: Option<Date>,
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
        Some(Action::Update { url, dating }) => {
            return report(keepwell.update_prices(url.as_deref(), dating.since)?, context);
        }
        Some(Action::Merge { file, dating }) => {
            return report(keepwell.prices().merge(&file, dating.since)?, context);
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
            let source =
                one_line(&quote.listed_as.safe(), 60) + if quote.own { " (your own)" } else { "" };
            table.row([&[model], &rates(&quote.price)[..], &[source]].concat());
            let mut later = quote.price.standard();
            for earlier in quote.earlier.iter().rev() {
                // A change to a tier alone would show the same figures twice.
                if mem::replace(&mut later, earlier.price.standard()) == earlier.price.standard() {
                    continue;
                }
                let until = format!("  before {}", earlier.before).styled(DIM);
                table.row([&[until], &rates(&earlier.price)[..]].concat());
            }
        }
        table.write(out)?;
        if rows.iter().any(|row| row.price.is_none()) {
            writeln!(out, "\n`keepwell prices update` fetches the newest prices.")?;
        }
        Ok(())
    })
}

fn rates(price: &Price) -> [String; 5] {
    let Rates { input, output, cache_read, cache_write, cache_write_1h } = price.standard();
    [input, output, cache_read, cache_write, cache_write_1h].map(|rate| rate.to_string())
}

fn report(merged: MergedPrices, context: &Context) -> Result<()> {
    let read = count(merged.read, "model");
    context
        .print(&merged, |out| Ok(writeln!(out, "Read {read}; {} new or changed.", merged.changed)?))
}
