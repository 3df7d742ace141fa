//! `keepwell agents`

use anyhow::Result;
use keepwell_core::model::Name;
use keepwell_core::model::text::one_line;
use serde_json::json;

use crate::context::Context;
use crate::output::{Styled, Table, count, when};

/// List, register, rename and merge the named agents that save memories
///
/// An agent gives its name with --agent or KEEPWELL_AGENT, and needs no registration to do so.
#[derive(clap::Args)]
#[command(
    after_help = "Example: keepwell agents register reviewer --role \"Reads every pull request\""
)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List them (the default)
    List,
    /// Make an agent known, or change its role
    Register {
        name: Name,
        /// What it is for
        #[arg(long, value_name = "TEXT")]
        role: Option<String>,
    },
    /// Give an agent, and its memories, another name
    Rename { old: String, new: Name },
    /// Give one agent's memories to another
    Merge {
        from: String,
        into: String,
        /// Go ahead without asking
        #[arg(long, short)]
        yes: bool,
    },
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let keepwell = context.open()?;
    let changed = match args.action.unwrap_or(Action::List) {
        Action::List => None,
        Action::Register { name, role } => {
            Some(keepwell.agents().register(&name, role.as_deref())?)
        }
        Action::Rename { old, new } => Some(keepwell.agents().rename(&old, &new)?),
        Action::Merge { from, into, yes } => {
            let memories = count(keepwell.agents().find(&from)?.memories, "memory");
            context.confirm(yes, &format!("Give the {memories} of {from} to {into}?"))?;
            Some(keepwell.agents().merge(&from, &into)?)
        }
    };
    let (value, agents) = match changed {
        Some(agent) => (json!(agent), vec![agent]),
        None => keepwell.agents().list().map(|agents| (json!({ "results": agents }), agents))?,
    };
    context.print(&value, |out| {
        if agents.is_empty() {
            return Ok(writeln!(out, "No agent has given its name.")?);
        }
        let mut table = Table::headed(&["Agent", "Memories", "Last saved", "Role"]).numbers([1]);
        for agent in &agents {
            table.row([
                one_line(&agent.name.safe(), 40),
                agent.memories.to_string(),
                agent.active.map(|at| when(Some(at), &keepwell.zone())).unwrap_or_default(),
                one_line(&agent.role.as_deref().unwrap_or("").safe(), 60),
            ]);
        }
        Ok(table.write(out)?)
    })
}
