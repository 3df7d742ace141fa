//! `keepwell stop`

use anyhow::Result;
use keepwell_core::Watching;
use serde_json::json;

use crate::context::Context;

/// Stop the watcher
#[derive(clap::Args)]
#[command(after_help = "Example: keepwell stop")]
pub(crate) struct Args;

pub(crate) fn run(_: Args, context: &Context) -> Result<()> {
    let stopped = Watching::new(&context.home).stop()?;
    context.print(&json!({ "stopped": stopped }), |out| {
        writeln!(
            out,
            "{}",
            if stopped.is_some() { "Stopped." } else { "No watcher was running." }
        )?;
        if Watching::new(&context.home).service_file().is_some() {
            writeln!(out, "It starts at your next login, until `keepwell service uninstall`.")?;
        }
        Ok(())
    })
}
