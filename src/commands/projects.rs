//! `keepwell projects`

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use keepwell_core::errors::WorkspaceError;
use keepwell_core::model::Name;
use keepwell_core::model::text::one_line;
use keepwell_core::{Checkout, Keepwell, Project, ProjectSummary, Reason};
use serde_json::json;

use crate::context::Context;
use crate::output::{BOLD, DIM, Styled, Table, count, when};

/// List, register, rename, merge and split projects
#[derive(clap::Args)]
#[command(after_help = "Example: keepwell projects merge old-shop shop")]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List them with their checkouts, the most recently active first (the default)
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
        #[arg(required_unless_present = "undo")]
        from: Option<String>,
        #[arg(required_unless_present = "undo")]
        into: Option<String>,
        /// Go ahead without asking
        #[arg(long, short)]
        yes: bool,
        /// Take back the last merge
        #[arg(long, conflicts_with = "from")]
        undo: bool,
    },
    /// Make a project of its own of a checkout, or of a project that was merged
    Split {
        /// The checkout's folder, which may be gone, or the merged project's id
        #[arg(required_unless_present = "undo")]
        checkout: Option<String>,
        /// Go ahead without asking
        #[arg(long, short)]
        yes: bool,
        /// Take back the last split
        #[arg(long, conflicts_with = "checkout")]
        undo: bool,
    },
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let keepwell = context.open()?;
    let projects = keepwell.projects();
    let named = |it: Project| {
        context.print(&it, |out| {
            Ok(writeln!(out, "{} is called {}.", it.id.as_str().safe(), it.name.styled(BOLD))?)
        })
    };
    match args.action.unwrap_or(Action::List) {
        Action::List => list(&keepwell, context),
        Action::Register { folder, name } => {
            named(keepwell.projects().register_folder(&folder, name.as_ref())?)
        }
        Action::Rename { project, name } => {
            named(keepwell.projects().rename(&keepwell.projects().find(&project)?.id, &name)?)
        }
        Action::Split { checkout: None, .. } => undone(context, "split", projects.undo_split()),
        Action::Split { checkout: Some(checkout), yes, .. } => {
            context.confirm(yes, &format!("Make a project of its own of {checkout}?"))?;
            let project = projects.split(&checkout)?;
            context.print(&project, |out| {
                let said = format!(
                    "It is now the project {}. `keepwell projects split --undo` takes that back.",
                    project.id
                );
                Ok(writeln!(out, "{}", said.safe())?)
            })
        }
        Action::Merge { from: None, .. } | Action::Merge { into: None, .. } => {
            undone(context, "merge", projects.undo_merge())
        }
        Action::Merge { from: Some(from), into: Some(into), yes, .. } => {
            let (from, into) = (projects.find_now(&from)?.id, projects.find_now(&into)?.id);
            for it in keepwell.projects().list()?.iter().filter(|it| it.project.id == from) {
                context.note(format!(
                    "{from} has {} and {}.",
                    count(it.sessions, "session"),
                    count(it.memories, "memory")
                ));
            }
            context.confirm(yes, &format!("Merge it into {into}?"))?;
            let backup = keepwell.backups().create(None, None)?;
            projects.merge(&from, &into)?;
            context.print(&json!({ "from": from, "into": into, "backup": backup }), |out| {
                let said = format!(
                    "Merged into {into}; `--undo` takes that back. The store as it was is in {}.",
                    backup.path.display()
                );
                Ok(writeln!(out, "{}", said.safe())?)
            })
        }
    }
}

fn list(keepwell: &Keepwell, context: &Context) -> Result<()> {
    let projects = keepwell.projects().list()?;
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
        table.write(out)?;
        writeln!(out, "{}", "Subagents are not counted as sessions.".styled(DIM))?;
        projects.iter().try_for_each(|it| write_checkouts(out, it))
    })
}

fn write_checkouts(out: &mut dyn Write, it: &ProjectSummary) -> Result<()> {
    if !it.checkouts.is_empty() || !it.merged.is_empty() {
        writeln!(out, "\n{}", one_line(&it.project.name, 40).styled(BOLD))?;
    }
    for checkout in &it.checkouts {
        let path = checkout.path.to_string_lossy();
        writeln!(out, "  {}  {}", one_line(&path, usize::MAX).safe(), why(checkout).styled(DIM))?;
        if let Some(other) = checkout.suggested.as_ref().filter(|other| **other != it.project.id) {
            let merge = shlex::try_join([
                "keepwell",
                "projects",
                "merge",
                it.project.id.as_str(),
                other.as_str(),
            ])?;
            writeln!(out, "    {}", format!("may belong to {other}: `{merge}`").safe())?;
        }
    }
    for id in &it.merged {
        writeln!(
            out,
            "  {}  {}",
            one_line(id.as_str(), usize::MAX).safe(),
            "merged in".styled(DIM)
        )?;
    }
    Ok(())
}

fn why(Checkout { reason, identity, .. }: &Checkout) -> String {
    match reason {
        Reason::Remote => format!("its remote is {identity}"),
        Reason::RootCommit => "it has no remote, and this root commit".into(),
        Reason::Folder => "no repository is known for it".into(),
        Reason::RemoteChanged => format!("what it stored while it was {identity}"),
        Reason::GitRecord => "deleted; git lists it as a worktree".into(),
        Reason::Commit => "deleted; its commit is in the repository".into(),
        Reason::LayoutAndBranch => "deleted; a worktree by its path and its branch".into(),
        Reason::Layout => "deleted; guessed to be a worktree by its path".into(),
        Reason::Branch => "deleted; guessed to be a worktree by its branch".into(),
        Reason::User => "you put it here".into(),
    }
}

fn undone(context: &Context, what: &str, outcome: Result<(), WorkspaceError>) -> Result<()> {
    outcome?;
    context
        .print(&json!({ "undone": what }), |out| Ok(writeln!(out, "The last {what} is undone.")?))
}
