//! `keepwell backup`

use std::path::PathBuf;

use anyhow::Result;
use indicatif::DecimalBytes;

use crate::context::Context;
use crate::output::count;

/// Copy the store to a file, safely while it is in use
#[derive(clap::Args)]
#[command(after_help = "Example: keepwell backup --keep 7")]
pub(crate) struct Args {
    /// The folder to put it in [default: beside the home, as ~/.keepwell-backups]
    folder: Option<PathBuf>,
    /// Delete all but this many of the folder's newest backups, and any that has what those lack
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..))]
    keep: Option<u16>,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let backup =
        context.open()?.backups().create(args.folder.as_deref(), args.keep.map(Into::into))?;
    context.print(&backup, |out| {
        writeln!(out, "Backed up to {} ({}).", backup.path.display(), DecimalBytes(backup.bytes))?;
        if !backup.removed.is_empty() {
            writeln!(out, "Deleted {}.", count(backup.removed.len(), "older backup"))?;
        }
        for spared in &backup.spared {
            writeln!(out, "Kept {}, which has what the newer ones lack.", spared.display())?;
        }
        Ok(())
    })
}
