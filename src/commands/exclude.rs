//! `keepwell exclude`

use anyhow::Result;
use keepwell_core::{Exclusion, Keepwell, Projects, Purge};
use serde_json::json;

use super::purge::{describe, warn_if_unheard};
use crate::context::Context;
use crate::output::{Styled, count, with_progress};

/// Switch a project or a folder off: nothing of it is archived, saved or served
///
/// That covers its worktrees, and the tool calls with which other sessions read or change its files.
/// It cannot cover what a shell command or a search prints without naming the file, nor what an
/// agent or you say about it elsewhere.
#[derive(clap::Args)]
#[command(after_help = "Example: keepwell exclude ~/work/client-project")]
pub(crate) struct Args {
    /// The project's name, remote or folder; a folder within a repository stands for itself alone
    #[arg(default_value = ".")]
    project: String,
    /// Switch it back on
    #[arg(long)]
    remove: bool,
    /// Also erase what is already stored of it, without asking
    #[arg(long, conflicts_with = "remove")]
    purge: bool,
    /// List what is switched off
    #[arg(long, conflicts_with_all = ["project", "remove", "purge"])]
    list: bool,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let mut keepwell = context.open()?;
    let said = if args.list {
        keepwell.config().exclude.join("\n")
    } else if args.remove {
        format!(
            "{} is on again. The next ingest archives it.",
            Projects::include(keepwell.workspace_mut(), &args.project)?
        )
    } else {
        let (project, plan) = if args.purge || context.is_interactive() {
            with_progress(|progress| keepwell.exclude_and_plan_purge(&args.project, progress))?
        } else {
            let project = Projects::exclude(keepwell.workspace_mut(), &args.project)?;
            let plan = keepwell.purger().plan_exclusion_purge(&project)?;
            (project, plan)
        };
        warn_if_unheard(context, &plan);
        format!(
            "{project} is excluded.\n{}",
            offer_purge(context, &keepwell, &project, &plan, args.purge)?
        )
    };
    context.print(&json!({ "excluded": keepwell.config().exclude }), |out| {
        Ok(said.lines().try_for_each(|line| writeln!(out, "{}", line.safe()))?)
    })
}

/// Purges what is stored of an excluded project if the user wants that, and says what came of it.
fn offer_purge(
    context: &Context,
    keepwell: &Keepwell,
    exclusion: &Exclusion,
    plan: &Purge,
    yes: bool,
) -> Result<String> {
    let stored = format!(
        "{} and {}",
        count(plan.sessions.len(), "session"),
        count(plan.records.len(), "memory")
    );
    if plan.is_empty() && plan.still_held.guessed.is_empty() {
        return Ok(String::new());
    }
    if !yes && !context.ask(&format!("Erase its {stored} for good?"))? {
        let command = match exclusion {
            Exclusion::Project(project) if !project.is_path() => "purge --project",
            _ => "exclude --purge",
        };
        let named = shlex::try_quote(&exclusion.to_string())?.into_owned();
        return Ok(format!("Its {stored} are hidden. `keepwell {command} {named}` erases them."));
    }
    with_progress(|progress| keepwell.purger().purge(plan, progress))?;
    let mut said = Vec::new();
    describe(&mut said, plan, "Erased")?;
    Ok(String::from_utf8(said)?)
}
