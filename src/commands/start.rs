//! `keepwell start`

use anyhow::Result;

use crate::context::Context;

/// Archive sessions as they change, in the background
#[derive(clap::Args)]
#[command(after_help = "Example: keepwell start")]
pub(crate) struct Args;

pub(crate) fn run(_: Args, context: &Context) -> Result<()> {
    let watcher = context.open()?.start_watcher(&context.binary()?)?;
    context.print(&watcher, |out| {
        Ok(writeln!(out, "Watching, as process {}. `keepwell stop` ends it.", watcher.pid)?)
    })
}
