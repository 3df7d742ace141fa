//! `keepwell restore`

use std::path::PathBuf;

use anyhow::{Context as _, Result};
use keepwell_core::{BackupFolder, Installation};

use crate::context::Context;
use crate::output::with_progress;

/// Put a backup in the place of the store, which is set aside
#[derive(clap::Args)]
#[command(after_help = "Example: keepwell restore --yes")]
pub(crate) struct Args {
    /// The backup [default: the newest in the usual folder]
    file: Option<PathBuf>,
    /// Go ahead without asking
    #[arg(long, short)]
    yes: bool,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let home = &context.home;
    let none = || format!("there is no backup in {}", BackupFolder::new(&home).path().display());
    let file = args.file.or_else(|| BackupFolder::new(&home).list().pop()).with_context(none)?;
    context
        .confirm(args.yes, &format!("Replace {} by {}?", home.store().display(), file.display()))?;
    let restored = with_progress(|progress| Installation::new(&home).restore(&file, progress))?;
    context.print(&restored, |out| {
        writeln!(out, "Restored {}.", file.display())?;
        if let Some(aside) = &restored.set_aside {
            writeln!(out, "The store that it replaced is now {}.", aside.display())?;
        }
        Ok(())
    })
}
