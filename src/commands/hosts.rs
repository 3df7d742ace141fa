//! `keepwell hosts`

use anyhow::Result;
use indicatif::HumanCount;
use serde_json::json;

use crate::context::Context;
use crate::output::{DIM, ID, Styled, Table};

/// List the machines that share this memory, or rename one
#[derive(clap::Args)]
#[command(after_help = "Example: keepwell hosts rename laptop")]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List them, as of the last sync
    List,
    /// Give one of your machines a name; it keeps its id
    Rename {
        name: String,
        /// The machine, by its name or id [default: this one]
        #[arg(long)]
        host: Option<String>,
    },
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let keepwell = context.open()?;
    if let Some(Action::Rename { name, host }) = args.action {
        let host = keepwell.hosts().rename(host.as_deref(), &name)?;
        let (id, name) = (host.id.short().styled(ID), name.trim().safe());
        return context.print(&host, |out| Ok(writeln!(out, "{id} is now called {name}.")?));
    }
    let hosts = keepwell.hosts().list()?;
    context.print(&json!({ "results": hosts }), |out| {
        let mut table =
            Table::headed(&["Host", "Name", "Whose", "Sessions", "Revisions"]).numbers(3..=4);
        for (place, host) in hosts.iter().enumerate() {
            let own = if place == 0 { "this machine" } else { "yours" };
            table.row([
                host.id.short().styled(ID),
                host.name.as_ref().map_or_else(|| "unnamed".styled(DIM), |name| name.safe().into()),
                host.teammate.as_deref().unwrap_or(own).safe().into(),
                HumanCount(host.sessions).to_string(),
                HumanCount(host.revisions).to_string(),
            ]);
        }
        table.write(out)?;
        Ok(writeln!(out, "{}", "Subagents are counted as sessions.".styled(DIM))?)
    })
}
