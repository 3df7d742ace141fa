//! `keepwell webhooks`

use anyhow::Result;
use keepwell_core::{Webhook, WebhookTarget};
use serde_json::json;

use super::events::FilterArgs;
use crate::context::Context;
use crate::output::{ID, Styled, WARN};

/// Send memory, task and session events to a URL or a command
#[derive(clap::Args)]
#[command(after_help = "Examples:
  keepwell webhooks add https://example.com/hook --type memory,task.completed
  keepwell webhooks add --command 'cat >> events.jsonl'")]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Send the events from now on
    #[command(group(clap::ArgGroup::new("target").required(true)))]
    Add {
        /// Where to post them, signed
        #[arg(group = "target")]
        url: Option<String>,
        /// A shell command to run in your home folder for each, with its JSON on stdin
        #[arg(long, group = "target")]
        command: Option<String>,
        #[command(flatten)]
        filter: FilterArgs,
    },
    /// List the webhooks, and what waits for each
    List,
    /// Send one a test event
    Test { id: String },
    /// Send one what waits for it, now
    Retry {
        id: String,
        /// Pass over the first event, which it keeps refusing
        #[arg(long)]
        skip: bool,
    },
    /// Stop sending to one
    Remove { id: String },
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let keepwell = context.open()?;
    let (done, webhook) = match args.action.unwrap_or(Action::List) {
        Action::List => return list(&keepwell.webhooks().list()?, context),
        Action::Add { url, command, filter } => {
            let url = WebhookTarget::Url(url.unwrap_or_default().trim().into());
            let target = command.map_or(url, WebhookTarget::Command);
            ("Added", keepwell.webhooks().add(target, filter.filter(&keepwell)?)?)
        }
        Action::Test { id } => ("Delivered a test event to", keepwell.webhooks().test(&id)?),
        Action::Retry { id, skip } => ("Nothing waits for", keepwell.webhooks().retry(&id, skip)?),
        Action::Remove { id } => ("Removed", keepwell.webhooks().remove(&id)?),
    };
    context.print(&webhook, |out| {
        writeln!(out, "{done} {} ({}).", webhook.id.styled(ID), webhook.target.safe())?;
        if let Some(secret) = &webhook.secret {
            writeln!(out, "Its deliveries are signed with this secret: {secret}")?;
        }
        Ok(())
    })
}

fn list(webhooks: &[Webhook], context: &Context) -> Result<()> {
    context.print(&json!({ "results": webhooks }), |out| {
        if webhooks.is_empty() {
            writeln!(out, "No webhooks; `keepwell webhooks add` makes one.")?;
        }
        for Webhook { id, target, filter, waiting, error, .. } in webhooks {
            let types: Vec<_> = filter.types.iter().map(|kind| kind.as_str()).collect();
            let types = if types.is_empty() { "all events".into() } else { types.join(", ") };
            let place = filter.project.as_ref().map(|id| format!(" in {id}")).unwrap_or_default();
            let more = if *waiting == Webhook::COUNTED { " or more" } else { "" };
            writeln!(out, "{}  {}", id.styled(ID), target.safe())?;
            writeln!(out, "  {types}{}; {waiting}{more} waiting", place.safe())?;
            if let Some(error) = error {
                writeln!(out, "  {} {}", "failing:".styled(WARN), error.safe())?;
            }
        }
        Ok(())
    })
}
