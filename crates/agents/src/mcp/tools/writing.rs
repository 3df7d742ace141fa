//! `remember`, `forget` and `task`.

use keepwell_core::model::text::one_line;
use keepwell_core::model::{Kind, Priority, Scope, TaskStatus};
use keepwell_core::{Draft, MemoryFilter, Outcome, Paging, Saved, quote};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::mcp::error::{Error, Result};
use crate::mcp::tool::{Call, Tool};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Remember {
    /// One self-contained claim
    text: String,
    kind: Option<Kind>,
    /// Default project; working lasts an hour
    scope: Option<Scope>,
    /// Saving under the same key updates
    key: Option<String>,
    /// Never fades
    pin: Option<bool>,
    /// Id of the memory this outdates
    replaces: Option<String>,
    /// Files it is about
    #[serde(default)]
    files: Vec<String>,
}

impl Tool for Remember {
    const NAME: &str = "remember";
    const ABOUT: &str = "Save something for future sessions: a rule or preference the user states, a decision and why, a gotcha, a dead end, a handoff.";
    const WRITES: bool = true;

    fn call(self, call: &Call<'_>) -> Result<String> {
        let draft = Draft {
            kind: self.kind,
            scope: self.scope,
            key: self.key.map(|key| key.parse()).transpose()?,
            pinned: self.pin,
            replaces: self.replaces,
            files: self.files,
            ..Draft::saying(self.text)
        };
        let saved = call.keepwell.remember(&call.listener.place, &call.caller, draft)?;
        Ok(confirmation(call, &saved, true))
    }
}

/// One line for a save. Conflicts are told even when that is muted, since they call for an answer.
///
/// The line stands in no tag, so it quotes the text only if the caller `has_written` it just now.
pub(super) fn confirmation(call: &Call<'_>, saved: &Saved, has_written: bool) -> String {
    if saved.outcome == Outcome::Proposed {
        return format!(
            "Keepwell left {} as it was: only the user makes or changes a standing rule. Tell them that your change waits in `keepwell memory review`.",
            saved.id.short()
        );
    }
    let note = &saved.memory.note;
    let mut line = format!("Keepwell {} {} {}", saved.outcome, note.kind, saved.id.short());
    // A repeat keeps the words that were there.
    if has_written && saved.outcome != Outcome::Strengthened {
        line += &format!(": {}", one_line(&note.text, 80));
    }
    let line = call.confirm(line);
    if saved.conflicts.is_empty() {
        return line;
    }
    let conflicts: String =
        saved.conflicts.iter().take(5).map(|old| format!("- {}\n", old.line())).collect();
    format!(
        "{line}\nIt may contradict these. If one is outdated, call remember again with its id as replaces.\n{}",
        quote::wrap("conflicts", &conflicts)
    )
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Forget {
    id: String,
}

impl Tool for Forget {
    const NAME: &str = "forget";
    const ABOUT: &str = "Retire a memory or task that is wrong or unwanted. The user can undo it.";
    const WRITES: bool = true;

    fn call(self, call: &Call<'_>) -> Result<String> {
        let memory = call.keepwell.memories().forget(&call.caller, &self.id)?;
        Ok(call.confirm(format!("Keepwell forgot {}", memory.id.short())))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Task {
    id: Option<String>,
    text: Option<String>,
    status: Option<TaskStatus>,
    priority: Option<Priority>,
    /// What it waits for
    blocker: Option<String>,
    branch: Option<String>,
    #[serde(default)]
    cursor: usize,
}

impl Tool for Task {
    const NAME: &str = "task";
    const ABOUT: &str = "Tasks that outlast the session. With text, add one; with id, update it; with neither, list the open ones or those of a status.";
    const WRITES: bool = true;

    fn call(self, call: &Call<'_>) -> Result<String> {
        let (keepwell, place) = (call.keepwell, &call.listener.place);
        if self.id.is_none() && self.text.is_none() {
            return tasks(
                call,
                |status| self.status.map_or(status.is_open(), |it| it == status),
                self.cursor,
            );
        }
        let draft = Draft {
            status: self.status.map(|status| status.to_string()),
            priority: self.priority,
            blocker: self.blocker,
            branch: self.branch,
            ..Draft::saying(self.text.unwrap_or_default())
        };
        let has_written = !draft.text.trim().is_empty();
        let saved = match self.id {
            Some(id) if keepwell.memories().find(&id)?.note.kind != Kind::Task => {
                return Err(Error::NotATask(id.to_string()).into());
            }
            Some(id) => keepwell.memories().edit(place, &call.caller, &id, None, draft)?,
            None => {
                keepwell.remember(place, &call.caller, Draft { kind: Some(Kind::Task), ..draft })?
            }
        };
        Ok(confirmation(call, &saved, has_written))
    }
}

pub(in crate::mcp) fn open_tasks(call: &Call<'_>, cursor: usize) -> Result<String> {
    tasks(call, TaskStatus::is_open, cursor)
}

fn tasks(call: &Call<'_>, wanted: impl Fn(TaskStatus) -> bool, cursor: usize) -> Result<String> {
    let statuses = TaskStatus::ALL.iter().filter(|it| wanted(**it)).map(|it| it.as_str()).collect();
    let filter = MemoryFilter { statuses, ..call.memories() };
    let page = call.keepwell.memories().tasks(&filter, Paging { offset: cursor, limit: 100 })?;
    super::memory_list(call, "tasks", &page, cursor)
}
