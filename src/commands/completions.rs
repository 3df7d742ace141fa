//! `keepwell completions`

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;
use serde_json::json;

use super::Cli;
use crate::context::Context;

/// Print the script that lets a shell complete these commands
#[derive(clap::Args)]
#[command(
    after_help = "Example: keepwell completions fish > ~/.config/fish/completions/keepwell.fish"
)]
pub(crate) struct Args {
    /// The shell
    shell: Shell,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut Cli::command(), "keepwell", &mut script);
    let script = String::from_utf8(script)?;
    context.print(&json!({ "script": script }), |out| Ok(out.write_all(script.as_bytes())?))
}
