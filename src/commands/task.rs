//! `keepwell task`

use anyhow::Result;
use keepwell_core::model::text::one_line;
use keepwell_core::model::{Kind, Priority, TaskStatus};
use keepwell_core::{Draft, MemoryFilter};

use super::memory::fields::{CallerArgs, read_text};
use super::memory::render;
use crate::context::Context;
use crate::filters::{PageArgs, ProjectArgs};
use crate::output::{DIM, ID, Styled, Table, more};

/// Keep track of what is to be done
#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
#[command(after_help = "Example: keepwell task add \"Rotate the signing key\"")]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    list: ListArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List the open tasks, most urgent first
    List(ListArgs),
    /// Add a task
    Add {
        /// What is to be done, or - to read it from stdin
        #[arg(allow_hyphen_values = true)]
        text: String,
        #[command(flatten)]
        fields: TaskArgs,
    },
    /// Change a task
    #[command(alias = "edit")]
    Update {
        id: String,
        /// What is to be done
        #[arg(long, allow_hyphen_values = true)]
        text: Option<String>,
        #[command(flatten)]
        fields: TaskArgs,
    },
    /// Mark a task as active
    Start { id: String },
    /// Mark a task as done
    Done { id: String },
}

#[derive(clap::Args)]
struct ListArgs {
    /// Only those with this status: pending, active, blocked or done; may be repeated
    #[arg(long, value_delimiter = ',')]
    status: Vec<TaskStatus>,
    #[command(flatten)]
    project: ProjectArgs,
    #[command(flatten)]
    page: PageArgs,
}

#[derive(Default, clap::Args)]
struct TaskArgs {
    /// pending, active, blocked or done
    #[arg(long)]
    status: Option<TaskStatus>,
    /// critical, high, medium or low
    #[arg(long)]
    priority: Option<Priority>,
    /// What it waits for, which makes it blocked
    #[arg(long, value_name = "TEXT")]
    blocker: Option<String>,
    /// Its branch [default: the one checked out]
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    #[command(flatten)]
    caller: CallerArgs,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let only = |status| TaskArgs { status: Some(status), ..TaskArgs::default() };
    match args.action.unwrap_or(Action::List(args.list)) {
        Action::List(args) => list(&args, context),
        Action::Add { text, fields } => save(None, Some(text), fields, context),
        Action::Update { id, text, fields } => save(Some(&id), text, fields, context),
        Action::Start { id } => save(Some(&id), None, only(TaskStatus::Active), context),
        Action::Done { id } => save(Some(&id), None, only(TaskStatus::Done), context),
    }
}

fn save(id: Option<&str>, text: Option<String>, fields: TaskArgs, context: &Context) -> Result<()> {
    let keepwell = context.open()?;
    let (place, caller) = (context.here(&keepwell)?, fields.caller.caller(context));
    let draft = Draft {
        text: text.map(read_text).transpose()?.unwrap_or_default(),
        status: fields.status.map(|status| status.to_string()),
        priority: fields.priority,
        blocker: fields.blocker,
        branch: fields.branch,
        ..Draft::default()
    };
    let saved = match id {
        Some(id) => keepwell.memories().edit(&place, &caller, id, None, draft)?,
        None => keepwell.remember(&place, &caller, Draft { kind: Some(Kind::Task), ..draft })?,
    };
    context.print(&saved, |out| render::saved(out, &saved))
}

fn list(args: &ListArgs, context: &Context) -> Result<()> {
    let keepwell = context.open()?;
    let wanted = |status: &&TaskStatus| {
        if args.status.is_empty() { status.is_open() } else { args.status.contains(status) }
    };
    let filter = MemoryFilter {
        project: args.project.or_here(context, &keepwell)?,
        statuses: TaskStatus::ALL.iter().filter(wanted).map(|status| status.as_str()).collect(),
        ..MemoryFilter::default()
    };
    let page = keepwell.memories().tasks(&filter, args.page.paging())?;
    context.print(&page, |out| {
        if page.meta.total == 0 {
            return Ok(writeln!(out, "No tasks. `keepwell task add TEXT` adds one.")?);
        }
        let mut table = Table::headed(&["Task", "Status", "Priority", "Branch", "What"]);
        for memory in &page.results {
            let task = memory.note.task.clone().unwrap_or_default();
            let blocker =
                task.blocker.map(|it| format!(" (waits for: {})", one_line(&it, 40)).styled(DIM));
            table.row([
                memory.id.short().styled(ID),
                task.status.to_string(),
                task.priority.to_string(),
                one_line(&memory.note.branch.as_deref().unwrap_or_default().safe(), 24),
                one_line(&memory.note.text.safe(), 80) + &blocker.unwrap_or_default(),
            ]);
        }
        table.write(out)?;
        Ok(more(out, page.meta)?)
    })
}
