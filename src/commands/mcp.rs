//! `keepwell mcp`

use anyhow::Result;
use keepwell_agents::mcp::{Profile, Server, Workplace};
use keepwell_core::Caller;

use crate::context::Context;

/// Serve memory to an agent over MCP, on stdin and stdout
#[derive(clap::Args)]
#[command(after_help = "Example: keepwell mcp --profile archive")]
pub(crate) struct Args {
    /// More tools: graph, archive, admin or full; may be repeated
    #[arg(long, value_delimiter = ',', env = "KEEPWELL_PROFILE")]
    profile: Vec<Profile>,
    /// The name of the agent [default: $KEEPWELL_AGENT]
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let caller = Caller::of(context.home.machine(), args.agent.as_deref());
    let here = Workplace::Client(context.folder.clone());
    let server = Server::new(context.home.clone(), here, caller, args.profile);
    Ok(server.serve_stdio()?)
}
