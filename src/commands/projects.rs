//! `keepwell projects`

use std::path::PathBuf;

use anyhow::Result;
use keepwell_core::model::Name;
use keepwell_core::model::text::one_line;
use keepwell_core::{Keepwell, Project};
use serde_json::json;

use crate::context::Context;
use crate::output::{BOLD, DIM, Styled, Table, count, when};

/// List, register, rename and merge projects
#[derive(clap::Args)]
#[command(after_help = "Example: keepwell projects merge old-shop shop")]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List them, the most recently active first (the default)
    List,
    /// Make the project of a folder known
    Register {
        #[arg(default_value = ".")]
        folder: PathBuf,
        /// What to call it
        #[arg(long)]
        name: Option<Name>,
    },
    /// Change what a project is called on this machine
    Rename { project: String, name: Name },
    /// Make one project's sessions and memories belong to another, after a backup
    Merge {
        from: String,
        into: String,
        /// Go ahead without asking
        #[arg(long, short)]
        yes: bool,
    },
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let keepwell = context.open()?;
    let named = |it: Project| {
        context.print(&it, |out| {
            Ok(writeln!(out, "{} is called {}.", it.id.as_str().safe(), it.name.styled(BOLD))?)
        })
    };
    match args.action.unwrap_or(Action::List) {
        Action::List => list(&keepwell, context),
        Action::Register { folder, name } => {
            named(keepwell.register_project(&folder, name.as_ref())?)
        }
        Action::Rename { project, name } => {
            named(keepwell.rename_project(&keepwell.find_project(&project)?.id, &name)?)
        }
        Action::Merge { from, into, yes } => {
            let (from, into) = (keepwell.find_project(&from)?.id, keepwell.find_project(&into)?.id);
            for it in keepwell.projects()?.iter().filter(|it| it.project.id == from) {
                context.note(format!(
                    "{from} has {} and {}.",
                    count(it.sessions, "session"),
                    count(it.memories, "memory")
                ));
            }
            context.confirm(yes, &format!("Merge it into {into}?"))?;
            let backup = keepwell.merge_projects(&from, &into)?;
            context.print(&json!({ "from": from, "into": into, "backup": backup }), |out| {
                let said = format!(
                    "Merged into {into}. The store as it was is in {}.",
                    backup.path.display()
                );
                Ok(writeln!(out, "{}", said.safe())?)
            })
        }
    }
}

fn list(keepwell: &Keepwell, context: &Context) -> Result<()> {
    let projects = keepwell.projects()?;
    context.print(&json!({ "results": projects }), |out| {
        if projects.is_empty() {
            return Ok(writeln!(
                out,
                "No projects. `keepwell ingest` finds those that have sessions."
            )?);
        }
        let mut table = Table::headed(&["Project", "Sessions", "Memories", "Last session", "Id"])
            .numbers([1, 2]);
        for it in &projects {
            let excluded = if it.excluded { " (excluded)".styled(DIM) } else { String::new() };
            table.row([
                one_line(&it.project.name.safe(), 40) + &excluded,
                it.sessions.to_string(),
                it.memories.to_string(),
                it.active.map(|at| when(Some(at), &keepwell.zone())).unwrap_or_default(),
                one_line(it.project.id.as_str(), usize::MAX).styled(DIM),
            ]);
        }
        Ok(table.write(out)?)
    })
}
