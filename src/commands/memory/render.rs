//! How a memory looks in a terminal.

use std::io::Write;

use anyhow::Result;
use keepwell_core::model::text::one_line;
use keepwell_core::model::{Memory, MemoryId, Origin};
use keepwell_core::{Keepwell, MemoryDetails, Outcome, Saved};

use crate::context::Context;
use crate::output::{BOLD, DIM, ID, Styled, Table, WARN, count, short_id, when};

/// A memory's short id and the start of its text.
pub(crate) fn line(id: MemoryId, text: &str) -> String {
    format!("{} {}", id.short().styled(ID), one_line(&text.safe(), 100))
}

/// Says in one line what was done to a memory.
pub(crate) fn done(out: &mut dyn Write, verb: &str, memory: &Memory) -> Result<()> {
    Ok(writeln!(out, "{verb} {}", line(memory.id, &memory.note.text))?)
}

/// Says what a save came to, and how to settle each conflict.
pub(crate) fn saved(out: &mut dyn Write, saved: &Saved) -> Result<()> {
    let verb = match saved.outcome {
        Outcome::Created | Outcome::Replaced | Outcome::Overrides => "Saved",
        Outcome::Proposed => {
            "Waits for the user in `keepwell memory review`. Unchanged until then:"
        }
        Outcome::Updated => "Updated",
        Outcome::Strengthened => "Already known, and now stronger:",
    };
    done(out, verb, &saved.memory)?;
    if let Some(old) = &saved.replaced {
        let verb =
            if saved.outcome == Outcome::Overrides { "Here it overrides" } else { "It replaces" };
        writeln!(out, "{verb} {}", line(old.id, &old.text))?;
    }
    for old in &saved.conflicts {
        writeln!(out, "{} {}", "It may contradict".styled(WARN), line(old.id, &old.text))?;
        let step =
            format!("  If so: keepwell memory replace {} {}", old.id.short(), saved.id.short());
        writeln!(out, "{}", step.styled(DIM))?;
    }
    Ok(())
}

/// Prints all that is known about a memory.
pub(crate) fn show(memory: Memory, keepwell: &Keepwell, context: &Context) -> Result<()> {
    let account = keepwell.memories().details(memory, Some(&context.here(keepwell)?))?;
    context.print(&account, |out| {
        writeln!(out, "{}\n", account.memory.note.text.styled(BOLD))?;
        let mut table = Table::default();
        for (name, value) in facts(&account, keepwell)? {
            table.row([name.styled(DIM), one_line(&value.safe(), usize::MAX)]);
        }
        table.write(out)?;
        for caution in account.cautions.lines() {
            writeln!(out, "{} {}", "caution:".styled(WARN), caution.safe())?;
        }
        if let Some(cited) = &account.cited {
            let session = short_id(&cited.cite.session);
            writeln!(
                out,
                "\nFrom {} ({})",
                format!("{session}#{}", cited.cite.turn).styled(ID),
                cited.role
            )?;
            for words in cited.words.safe().lines() {
                writeln!(out, "  > {words}")?;
            }
            if let Some(command) = &cited.resume {
                writeln!(out, "{} {}", "To go on from there:".styled(DIM), command.safe())?;
            }
        }
        Ok(())
    })
}

/// The fields that have a value, by name.
fn facts(account: &MemoryDetails, keepwell: &Keepwell) -> Result<Vec<(&'static str, String)>> {
    let (Memory { id, note, created, revision, .. }, zone) = (&account.memory, keepwell.zone());
    let list = |items: &[String]| (!items.is_empty()).then(|| items.join(", "));
    let (decision, task) = (note.decision.as_ref(), note.task.as_ref());
    let facts = [
        ("id", Some(id.to_string())),
        ("kind", Some(note.kind.to_string())),
        ("status", note.status().map(str::to_owned)),
        ("priority", task.map(|task| task.priority.to_string())),
        ("waits for", task.and_then(|task| task.blocker.clone())),
        ("rationale", decision.and_then(|decision| decision.rationale.clone())),
        ("turned down", decision.and_then(|decision| list(&decision.alternatives))),
        ("key", note.key.as_ref().map(ToString::to_string)),
        ("project", note.project.as_ref().map(|id| keepwell.projects().name(id)).transpose()?),
        ("scope", Some(note.scope.to_string())),
        ("audience", Some(note.audience.to_string())),
        (
            "importance",
            Some(format!("{}{}", note.importance, if note.pinned { ", pinned" } else { "" })),
        ),
        ("repeated", (note.repeats > 0).then(|| count(note.repeats, "time"))),
        ("about", note.entity.as_ref().map(ToString::to_string)),
        ("subsystem", note.subsystem.clone()),
        ("tags", list(&note.tags)),
        ("files", list(&note.files)),
        ("branch", note.branch.clone()),
        ("origin", Some(note.origin.to_string())),
        (
            if note.origin == Origin::Repository { "file" } else { "imported from" },
            note.source.clone(),
        ),
        ("agent", note.agent.clone()),
        ("session", note.session.as_ref().map(ToString::to_string)),
        ("saved", Some(when(Some(*created), &zone))),
        (
            "revision",
            Some(format!(
                "{}, {}, by {}, {}",
                revision.counter,
                revision.state,
                revision.author,
                when(Some(revision.at), &zone)
            )),
        ),
        ("expires", note.expires.map(|end| when(Some(end), &zone))),
        ("replaced by", note.replaced_by.map(|id| id.short())),
    ];
    let replaces = account.replaces.iter().map(|old| ("replaces", old.line()));
    Ok(facts.into_iter().filter_map(|(name, value)| Some((name, value?))).chain(replaces).collect())
}
