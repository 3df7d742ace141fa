//! `keepwell completions`

use anyhow::Result;
use clap_complete::Shell;
use serde_json::json;

use crate::completion;
use crate::context::Context;

/// Print the script that lets a shell complete commands, ids and projects
#[derive(clap::Args)]
#[command(
    after_help = "Example: keepwell completions fish > ~/.config/fish/completions/keepwell.fish"
)]
pub(crate) struct Args {
    /// The shell
    shell: Shell,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let script = completion::script(args.shell)?;
    context.print(&json!({ "script": script }), |out| Ok(out.write_all(script.as_bytes())?))
}
