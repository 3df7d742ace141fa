//! `keepwell man`

use std::fs;
use std::path::PathBuf;

use anyhow::{Context as _, Result};
use clap::CommandFactory;
use serde_json::json;

use super::Cli;
use crate::context::Context;
use crate::output::Styled;

/// Write a manual page for each command
#[derive(clap::Args)]
#[command(after_help = "Example: keepwell man ~/.local/share/man/man1")]
pub(crate) struct Args {
    /// The folder to write them in
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

pub(crate) fn run(Args { folder }: Args, context: &Context) -> Result<()> {
    let name = folder.display().to_string();
    fs::create_dir_all(&folder)
        .and_then(|()| clap_mangen::generate_to(Cli::command(), &folder))
        .with_context(|| format!("cannot write in {name}"))?;
    context.print(&json!({ "folder": name }), |out| {
        Ok(writeln!(out, "The pages are in {}.", name.safe())?)
    })
}
