//! `keepwell update`

use anyhow::Result;
use keepwell_core::{Release, Updater};
use serde_json::json;

use crate::context::Context;
use crate::output::{Styled, with_progress};

/// Replace this binary by the newest release
///
/// Releases come from the address in the setting update.url. The download must be signed by update.key, and the
/// store is backed up before the new version opens it.
#[derive(clap::Args)]
#[command(after_help = "Example: keepwell update --check")]
pub(crate) struct Args {
    /// Only say whether there is a newer version
    #[arg(long)]
    check: bool,
    /// The line of releases [default: the setting update.channel]
    #[arg(long, value_name = "NAME")]
    channel: Option<String>,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    if !args.check {
        Updater::new(&context.home).refuse_managed_binary()?;
    }
    let release = Updater::new(&context.home).newest_release(args.channel.as_deref())?;
    let install =
        || with_progress(|progress| Updater::new(&context.home).update(&release, progress));
    let updated = (release.newer && !args.check).then(install).transpose()?;
    context.print(&json!({ "release": release, "updated": updated }), |out| {
        let Release { current, latest, channel, newer, .. } = &release;
        let Some(updated) = &updated else {
            return Ok(match newer {
                true => writeln!(
                    out,
                    "{latest} is out; this is {current}. `keepwell update` installs it."
                ),
                false => writeln!(out, "This is {current}, and {channel} has nothing newer."),
            }?);
        };
        writeln!(out, "Updated from {current} to {latest}.")?;
        if let Some(backup) = &updated.backup {
            writeln!(out, "The store was backed up in {}.", backup.display().to_string().safe())?;
        }
        if updated.watcher {
            writeln!(out, "The watcher is handing over to it.")?;
        }
        Ok(writeln!(out, "Open agent sessions get it when they next start.")?)
    })
}
