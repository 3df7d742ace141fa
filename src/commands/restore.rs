//! `keepwell restore`

use std::path::PathBuf;

use anyhow::{Context as _, Result};
use keepwell_core::{BackupFolder, Damage, Installation, Restored};

use crate::context::Context;
use crate::output::{Styled, count, with_progress};

/// Bring back what a backup has and the store lacks
#[derive(clap::Args)]
#[command(after_help = "Example: keepwell restore --yes")]
pub(crate) struct Args {
    /// The backup [default: the newest in the usual folder]
    file: Option<PathBuf>,
    /// Go back in time: drop the sessions and memories that came after the backup
    #[arg(long)]
    rewind: bool,
    /// Go ahead without asking
    #[arg(long, short)]
    yes: bool,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let (home, folder) = (&context.home, BackupFolder::new(&context.home));
    let none = || format!("there is no backup in {}", folder.path().display());
    let file = args.file.or_else(|| folder.list().pop()).with_context(none)?;
    let (store, backup) = (home.store(), file.display());
    let question = match args.rewind {
        true => format!("Replace {} by {backup}, and drop all that came after?", store.display()),
        false => format!("Add to {} what it lacks of {backup}?", store.display()),
    };
    context.confirm(args.yes, &question)?;
    let restored = with_progress(|progress| match args.rewind {
        true => Installation::new(home).rewind(&file, progress),
        false => Installation::new(home).restore(&file, progress),
    })?;
    context.print(&restored, |out| {
        Ok(lines(&restored).iter().try_for_each(|line| writeln!(out, "{}", line.safe()))?)
    })
}

/// What a restore or a repair did, in sentences.
pub(super) fn lines(restored: &Restored) -> Vec<String> {
    let mut lines = Vec::new();
    match &restored.salvaged {
        Some(it) if it.rows > 0 => lines.push(format!(
            "Salvaged {} of the damaged store, and corrected {}.",
            count(it.rows, "row"),
            it.corrected
        )),
        Some(_) if restored.backups.is_empty() => lines.push(
            "Nothing was left of the store, and there is no backup. It has been begun again."
                .into(),
        ),
        _ => {}
    }
    lines.extend(restored.backups.iter().map(|it| format!("Restored {}.", it.display())));
    if let Some(added) = &restored.added {
        let (sessions, records) =
            (count(added.sessions, "session"), count(added.records, "record"));
        lines.push(format!(
            "Brought back all or part of {sessions}, subagents included, and {records}."
        ));
        let beside = |id| format!("A session went another way in the backup. That is now {id}.");
        lines.extend(added.continuations.iter().map(beside));
        let differs = |id| format!("{id} went another way in the backup, and stays as it is.");
        lines.extend(added.diverged.iter().map(differs));
    }
    if !restored.settings.is_empty() {
        lines.push(format!("Settings brought back: {}.", restored.settings.join(", ")));
    }
    if !restored.lost.is_empty() {
        lines.push(format!("No copy was found of {}.", Damage::summary(&restored.lost)));
    }
    let aside = |it: &PathBuf| format!("The store as it was before is now {}.", it.display());
    lines.extend(restored.set_aside.as_ref().map(aside));
    lines
}
