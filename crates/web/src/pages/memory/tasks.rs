//! The tasks, as a board.

use keepwell_core::model::{Kind, Memory, Priority, TaskStatus};
use keepwell_core::{Memories, MemoryFilter, Paging};
use maud::{Markup, html};

use super::actions::{Change, button};
use super::list;
use crate::pages::kit::empty;
use crate::pages::kit::filters::filtered;
use crate::pages::layout::Page;
use crate::pages::visit::Visit;
use crate::problem::Result;

/// The most tasks in a column.
const COLUMN: Paging = Paging::first(40);

pub(in crate::pages) fn show(visit: &Visit<'_>) -> Result<Page> {
    let (keepwell, project) = (visit.keepwell, visit.project()?);
    let column = |&status: &TaskStatus| {
        let filter = MemoryFilter {
            project: project.clone(),
            kind: Some(Kind::Task),
            statuses: vec![status.as_str()],
            ..MemoryFilter::default()
        };
        // What is open goes by urgency, and what is done by when it was.
        let read = if status.is_open() { Memories::tasks } else { Memories::list };
        Ok((status, read(&keepwell.memories(), &filter, COLUMN)?))
    };
    let columns = TaskStatus::ALL.iter().map(column).collect::<Result<Vec<_>>>()?;
    let results = html! {
        @if columns.iter().all(|(_, tasks)| tasks.meta.total == 0) {
            (empty("No tasks here", "Add one, or ask an agent to. Open tasks are part of every briefing."))
        } @else {
            div.board { @for (status, tasks) in &columns {
                section {
                    h2 { (status) " " span.muted { (tasks.meta.total) } }
                    @for task in &tasks.results { (task_card(visit, task)?) }
                    @if tasks.meta.next.is_some() { a href=(visit.across("/memories").with("kind", Kind::Task)) { "All tasks" } }
                }
            } }
        }
    };
    let tools = list::adder(visit, "task", Some(Kind::Task));
    Ok(visit.page("Tasks", tools, filtered(visit.project_filter()?, results)))
}

fn task_card(visit: &Visit<'_>, memory: &Memory) -> Result<Markup> {
    let task = memory.note.task.clone().unwrap_or_default();
    let (label, next) = match task.status {
        TaskStatus::Pending => ("Start", TaskStatus::Active),
        TaskStatus::Active => ("Finish", TaskStatus::Done),
        TaskStatus::Blocked => ("Unblock", TaskStatus::Pending),
        TaskStatus::Done => ("Reopen", TaskStatus::Pending),
    };
    let worker = visit.keepwell.memories().worker_of(memory)?;
    Ok(html! {
        article.card {
            (list::lead(memory))
            @if let Some(blocker) = &task.blocker { p.caution { "Waits for " (blocker) } }
            div.meta {
                span.badge.bad[task.priority == Priority::Critical].warn[task.priority == Priority::High] { (task.priority) }
                @if let Some(project) = &memory.note.project { (visit.project_link(project)?) }
                span.badge title="Who gets it" { (memory.note.audience) }
                span { (list::author(memory)) }
                @if let Some(worker) = &worker { span { @if task.status.is_open() { "taken by " } @else { "finished by " } @if worker.teammate { (worker.author) } @else { "you" } } }
                (button(visit, memory, label, Change::Progress, Some(&next)))
            }
        }
    })
}
