//! `keepwell assist`

use anyhow::{Result, bail};
use keepwell_core::model::text::one_line;
use keepwell_core::{Assist, Keepwell};
use serde_json::json;

use crate::context::Context;
use crate::filters::EndpointArgs;
use crate::output::{BOLD, Styled, Table};

/// Ask a hosted decision model for advice; off until enabled
#[derive(clap::Args)]
#[command(after_help = "Example: keepwell assist evaluate 'We use npm' 'We use pnpm'")]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Say how it is set up
    Status,
    /// Choose the provider and model; what is left out goes back to OpenRouter's
    Configure(EndpointArgs),
    /// Allow `search --assist` and `assist evaluate` to send redacted text
    Enable,
    /// Forbid that
    Disable,
    /// Judge how two notes relate, or how well notes answer a query; nothing is saved
    Evaluate {
        /// Two notes, or up to 20 with --query
        #[arg(required = true, value_name = "TEXT")]
        notes: Vec<String>,
        /// The query that the notes should answer
        #[arg(long)]
        query: Option<String>,
    },
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let mut keepwell = context.open()?;
    match args.action {
        Some(Action::Evaluate { notes, query }) => {
            return evaluate(&notes, query.as_deref(), &keepwell, context);
        }
        Some(Action::Configure(endpoint)) => {
            Assist::configure(keepwell.workspace_mut(), &endpoint.into())?
        }
        Some(Action::Enable) => Assist::enable(keepwell.workspace_mut(), true)?,
        Some(Action::Disable) => Assist::enable(keepwell.workspace_mut(), false)?,
        Some(Action::Status) | None => {}
    }
    let status = keepwell.assist().status();
    context.print(&status, |out| {
        let mut table = Table::default();
        let lines = [
            ("Assistance", Some(if status.enabled { "on" } else { "off" }.to_owned())),
            ("Model", Some(format!("{} at {}", status.model, status.host))),
            ("Key", status.key_variable.as_ref().map(|name| format!("from ${name}"))),
            ("Problem", status.problem.clone()),
        ];
        for (name, value) in lines {
            value.inspect(|value| table.row([name.styled(BOLD), value.safe().into()]));
        }
        Ok(table.write(out)?)
    })
}

fn evaluate(
    notes: &[String],
    query: Option<&str>,
    keepwell: &Keepwell,
    context: &Context,
) -> Result<()> {
    let notes: Vec<_> = notes.iter().map(String::as_str).collect();
    match (query, &notes[..]) {
        (Some(query), _) => {
            let relevance =
                keepwell.assist().weigh(&keepwell.assist().provider()?, query, &notes)?;
            context.print(&json!({ "relevance": relevance }), |out| {
                for (relevance, note) in relevance.iter().zip(&notes) {
                    writeln!(out, "{relevance:.2}  {}", one_line(note, 100).safe())?;
                }
                Ok(())
            })
        }
        (None, [first, second]) => {
            let judgement =
                keepwell.assist().judge(&keepwell.assist().provider()?, first, second)?;
            let confidence =
                judgement.confidence.map(|it| format!(" (confidence {it:.2})")).unwrap_or_default();
            context.print(&judgement, |out| {
                Ok(writeln!(out, "{}{confidence}", judgement.relationship)?)
            })
        }
        (None, _) => bail!("give two notes to compare, or --query with notes to weigh"),
    }
}
