//! `keepwell remote vector-index`

use anyhow::Result;
use serde_json::json;

use crate::context::Context;
use crate::output::Styled;

/// Print the command that lets MongoDB Atlas find your memories by meaning
#[derive(clap::Args)]
#[command(after_help = "Example: keepwell remote vector-index > index.js")]
pub(crate) struct Args {}

pub(crate) fn run(_: Args, context: &Context) -> Result<()> {
    let command = context.open()?.remote().vector_index()?;
    context.print(&json!({ "command": command }), |out| {
        let said = command.as_deref().unwrap_or("This kind of remote needs no such index.");
        Ok(writeln!(out, "{}", said.safe())?)
    })
}
