//! `keepwell service`

use anyhow::Result;
use keepwell_core::{ServicePlan, Watching};
use serde_json::json;

use crate::context::Context;
use crate::output::Styled;

/// Have systemd or launchd keep the watcher running
#[derive(clap::Args)]
#[command(after_help = "Example: keepwell service install")]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
    /// Go ahead without asking
    #[arg(long, short, global = true)]
    yes: bool,
    /// Only show what would be done
    #[arg(long, global = true, conflicts_with = "yes")]
    dry_run: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Start the watcher now and at every login
    Install {
        /// Run the server too, as the settings under `server` say
        #[arg(long)]
        serve: bool,
    },
    /// Stop the watcher and remove its service
    Uninstall,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let plan = match args.action {
        Action::Install { serve } => {
            if serve {
                super::serve::check_can_serve(context)?;
            }
            Some(Watching::new(&context.home).plan_service(&context.lasting_binary()?, serve)?)
        }
        Action::Uninstall => Watching::new(&context.home).plan_service_removal(),
    };
    let said = match &plan {
        None => "No service is installed.".into(),
        Some(plan) if args.dry_run => preview(plan),
        Some(plan) => {
            context.note(preview(plan));
            context.confirm(args.yes, "Go ahead?")?;
            Watching::new(&context.home).change_service(plan)?;
            let done = if plan.contents.is_some() { "Installed and started." } else { "Removed." };
            plan.hint.map_or_else(|| done.into(), |hint| format!("{done} {hint}."))
        }
    };
    let changed = plan.is_some() && !args.dry_run;
    context.print(&json!({ "changed": changed, "plan": plan }), |out| {
        Ok(writeln!(out, "{}", said.safe())?)
    })
}

fn preview(plan: &ServicePlan) -> String {
    let run = |command: &Vec<String>| format!("Run {}", command.join(" "));
    let change = match &plan.contents {
        Some(contents) => {
            let lines: String = contents.lines().map(|line| format!("\n    {line}")).collect();
            format!("Write {}:{lines}", plan.file.display())
        }
        None => format!("Remove {}", plan.file.display()),
    };
    let steps = plan.before.iter().map(run).chain([change]).chain(plan.after.iter().map(run));
    steps.collect::<Vec<_>>().join("\n")
}
