//! `keepwell uninstall`

use anyhow::Result;
use keepwell_core::{BackupFolder, Installation, Loss, Watching};
use serde_json::json;

use super::clients::{ClientChanges, Consent};
use crate::context::Context;
use crate::output::{Styled, count};

/// Stop Keepwell and take it out of every agent; your archive stays unless you say otherwise
///
/// The binary itself is left for `cargo uninstall keepwell`, or for you to delete.
#[derive(clap::Args)]
#[command(after_help = "Example: keepwell uninstall --dry-run")]
pub(crate) struct Args {
    /// Also forget the remote, its password and the server's sign-in
    #[arg(long)]
    credentials: bool,
    /// Also delete the archive, the memories, the settings and the backups; this cannot be undone
    #[arg(long)]
    everything: bool,
    #[command(flatten)]
    consent: Consent,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let (home, setup) = (&context.home, context.setup()?);
    let (service, mut changes) =
        (Watching::new(home).plan_service_removal(), ClientChanges::remove(&[], &setup));
    let forgets = args.credentials || args.everything;
    // A store that will not open may be the very reason for uninstalling.
    let loss = (args.everything && home.store().exists())
        .then(|| context.open()?.loss().map_err(anyhow::Error::from));

    let mut steps = vec!["Stop the watcher.".to_owned()];
    steps.extend(service.iter().map(|plan| format!("Remove {}.", plan.file.display())));
    steps.extend(changes.files().map(|file| format!("Take Keepwell out of {}.", file.display())));
    steps.extend(forgets.then(|| "Forget the remote and every credential.".into()));
    if args.everything {
        let (folder, backups) = (home.path().display(), BackupFolder::new(home).path());
        steps.push(format!("Delete Keepwell's files in {folder} and {}.", backups.display()));
        steps.extend(loss.iter().map(warning));
    }
    let (plan, loss) = (steps.join("\n"), loss.and_then(Result::ok));
    if args.consent.dry_run {
        let result = json!({ "changed": false, "steps": steps, "loss": loss });
        return context.print(&result, |out| Ok(writeln!(out, "{}", plan.safe())?));
    }
    context.note(plan);
    context.confirm(args.consent.yes, "Go ahead?")?;

    match &service {
        Some(plan) => Watching::new(home).change_service(plan)?,
        None => drop(Watching::new(home).stop()?),
    }
    changes = changes.confirm_and_apply(Consent { yes: true, dry_run: false }, context)?;
    // The backups of clients' settings are in the home, and may yet be needed.
    changes.ensure_complete()?;
    for file in setup.wired_files() {
        context.warn(format!(
            "{} still starts Keepwell; if it is a project's, run `keepwell clients remove --project DIR`",
            file.display()
        ));
    }
    if args.credentials && !args.everything {
        Installation::new(home).forget_credentials()?;
    }
    let left = if args.everything {
        Installation::new(home).delete()?
    } else {
        vec![home.path().to_owned()]
    };
    context.print(&json!({ "changed": true, "steps": steps, "loss": loss, "left": left }), |out| {
        writeln!(out, "Uninstalled.")?;
        let why = if args.everything {
            "has files that are not Keepwell's"
        } else {
            "still has your archive"
        };
        for folder in left.iter().filter(|folder| folder.exists()) {
            writeln!(out, "{} {why}.", folder.display().to_string().safe())?;
        }
        Ok(())
    })
}

fn warning(loss: &Result<Loss>) -> String {
    match loss {
        Ok(Loss { sessions, only_here: 0, memories, .. }) => {
            format!(
                "That is {} and {}, subagents aside.",
                count(*memories, "memory"),
                count(*sessions, "session")
            )
        }
        Ok(Loss { sessions, only_here, memories, .. }) => format!(
            "That is {} and {}, subagents aside. At least {} no longer in any editor's files: this may be the only copy.",
            count(*memories, "memory"),
            count(*sessions, "session"),
            count(*only_here, "session") + if *only_here == 1 { " is" } else { " are" },
        ),
        Err(error) => format!("What would be lost is unknown: {error}"),
    }
}
