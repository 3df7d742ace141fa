//! `keepwell discover`

use std::collections::BTreeMap;
use std::io::Write;

use anyhow::Result;
use keepwell_core::Discovered;
use serde_json::json;

use crate::context::Context;
use crate::output::{BOLD, DIM, ID, Styled, WARN, count};

/// Show each editor's folders and sessions, and why anything is skipped
#[derive(clap::Args)]
#[command(after_help = "Example: keepwell discover")]
pub(crate) struct Args {
    /// Show also the editors and folders that are not there
    #[arg(long)]
    all: bool,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let editors = context.open()?.editors().discover()?;
    context.print(&json!({ "editors": editors }), |out| {
        let is_there =
            |it: &Discovered| it.files + it.sessions + it.problems.len() > 0 || it.configured;
        let (mut absent, mut off) = (Vec::new(), Vec::new());
        for editor in &editors {
            if !editor.enabled {
                off.push(editor.id);
            } else if args.all || is_there(editor) {
                describe(out, editor, args.all)?;
            } else {
                absent.push(editor.id);
            }
        }
        if !absent.is_empty() {
            writeln!(out, "No sessions of {}.", absent.join(", "))?;
            writeln!(out, "{}", "--all shows where they were looked for.".styled(DIM))?;
        }
        if !off.is_empty() {
            writeln!(out, "Left out by the setting `editors`: {}.", off.join(", "))?;
        }
        Ok(())
    })
}

fn describe(out: &mut dyn Write, editor: &Discovered, all: bool) -> Result<()> {
    let (name, id) = (editor.name.styled(BOLD), editor.id.styled(ID));
    write!(out, "{name} ({id}): {} archived, subagents aside", count(editor.sessions, "session"))?;
    match editor.waiting {
        0 => writeln!(out)?,
        waiting => writeln!(out, "; up to {waiting} more at the next ingest")?,
    }
    for root in editor.roots.iter().filter(|root| all || root.exists) {
        let absent = if root.exists { String::new() } else { " (not there)".styled(DIM) };
        writeln!(out, "  {}{absent}", root.path.to_string_lossy().safe())?;
    }
    let moved = match (editor.configured, editor.moved_by) {
        (true, _) => format!("set by {}", editor.setting),
        (false, []) => format!("moved by {}", editor.setting),
        (false, variables) => format!("moved by {} or {}", editor.setting, variables.join(", ")),
    };
    writeln!(out, "  {}", moved.styled(DIM))?;

    // One cause often concerns hundreds of files, as encryption does.
    let mut causes = BTreeMap::new();
    for problem in &editor.problems {
        causes.entry((problem.kind, &problem.detail)).or_insert((0, &problem.path)).0 +=
            problem.count;
    }
    for ((kind, detail), (times, first)) in causes.into_iter().rev() {
        let place = if times == 1 { "in" } else { "first in" };
        let why = format!("{times}: {kind}: {detail} ({place} {first})");
        writeln!(out, "  {} {}", "skipped".styled(WARN), why.safe())?;
    }
    Ok(writeln!(out)?)
}
