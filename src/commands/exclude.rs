//! `keepwell exclude`

use anyhow::Result;
use keepwell_core::Keepwell;
use keepwell_core::model::ProjectId;
use serde_json::json;

use super::purge::describe;
use crate::context::Context;
use crate::output::{Styled, count, with_progress};

/// Switch a project off: nothing of it is archived, saved or served
#[derive(clap::Args)]
#[command(after_help = "Example: keepwell exclude ~/work/client-project")]
pub(crate) struct Args {
    /// The project's name, remote or folder; a folder outside a repository covers all below it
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
        format!("{} is on again. The next ingest archives it.", keepwell.include(&args.project)?)
    } else {
        let project = keepwell.exclude(&args.project)?;
        format!(
            "{project} is excluded.\n{}",
            offer_purge(context, &keepwell, &project, args.purge)?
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
    project: &ProjectId,
    yes: bool,
) -> Result<String> {
    let plan = keepwell.plan_project_purge(project)?;
    let stored = format!(
        "{} and {}",
        count(plan.sessions.len(), "session"),
        count(plan.records.len(), "memory")
    );
    if plan.is_empty() {
        return Ok(String::new());
    }
    if !yes && !context.ask(&format!("Erase its {stored} for good?"))? {
        let project = shlex::try_quote(project.as_str())?;
        return Ok(format!(
            "Its {stored} are hidden. `keepwell purge --project {project}` erases them."
        ));
    }
    with_progress(|progress| keepwell.purge(&plan, progress))?;
    let mut said = Vec::new();
    describe(&mut said, &plan, "Erased")?;
    Ok(String::from_utf8(said)?)
}
