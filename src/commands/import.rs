//! `keepwell import`

use std::io::Write;
use std::path::PathBuf;

use anyhow::Result;
use keepwell_core::{ImportOptions, Importable, Imported, Keepwell, Tally};

use crate::context::Context;
use crate::output::{BOLD, DIM, Styled, count, problems, with_progress, with_subagents};

/// Bring in another tool's memories and sessions, or an export of Keepwell
#[derive(clap::Args)]
#[command(after_help = "Example: keepwell import ~/.claude-mem --dry-run")]
pub(crate) struct Args {
    /// A file or folder, recognised by its content, or a memhouse server's URL [default: every store on this machine]
    path: Option<PathBuf>,
    /// The project of rows that name none [default: the current one]
    #[arg(long, short)]
    project: Option<String>,
    /// Only show what would be imported
    #[arg(long)]
    dry_run: bool,
    /// From now on, also import Claude Code's own memory files as they change
    #[arg(long, conflicts_with_all = ["dry_run", "undo"])]
    follow: bool,
    /// Undo the last import
    #[arg(long, conflicts_with_all = ["path", "project", "dry_run"])]
    undo: bool,
    /// Go ahead without asking
    #[arg(long, short)]
    yes: bool,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let keepwell = context.open()?;
    if args.undo {
        return undo(context, &keepwell, args.yes);
    }
    bring_in(&args, context, &keepwell)?;
    if args.follow {
        context.home.set("import.follow", true.into())?;
        context.note("Claude Code's memory files are now imported as they change (import.follow).");
    }
    Ok(())
}

fn bring_in(args: &Args, context: &Context, keepwell: &Keepwell) -> Result<()> {
    let sources = match &args.path {
        Some(path) => keepwell.transfer().importable_at(path)?,
        None => keepwell.transfer().importable()?,
    };
    let here = context.here(keepwell)?;
    let project = args.project.as_ref().map(|name| keepwell.projects().find(name)).transpose()?;
    let project = project.as_ref().map(|project| &project.id);
    let import =
        |preview| run_import(keepwell, &sources, ImportOptions { here: &here, project, preview });

    if args.dry_run || !args.yes {
        let preview = import(true)?;
        let is_final = args.dry_run || !preview.has_changes() || !context.is_interactive();
        if is_final {
            context.print(&preview, |out| summary(out, &preview))?;
        } else {
            summary(&mut anstream::stderr(), &preview)?;
        }
        if args.dry_run || !preview.has_changes() {
            return Ok(());
        }
        context.confirm(false, "Import these?")?;
    }
    let imported = import(false)?;
    context.print(&imported, |out| summary(out, &imported))
}

/// Offers, on stderr, to import the stores on this machine; `yes` accepts. Gives what came in.
pub(super) fn offer(context: &Context, keepwell: &Keepwell, yes: bool) -> Result<Option<Imported>> {
    let (sources, here) = (keepwell.transfer().importable()?, context.here(keepwell)?);
    let import = |preview| {
        run_import(keepwell, &sources, ImportOptions { here: &here, project: None, preview })
    };
    if !yes {
        let preview = import(true)?;
        if !preview.has_changes() {
            return Ok(None);
        }
        summary(&mut anstream::stderr(), &preview)?;
        if !context.recommend("Import these?")? {
            context.note("`keepwell import` brings them in at any time.");
            return Ok(None);
        }
    }
    let imported = import(false)?;
    summary(&mut anstream::stderr(), &imported)?;
    Ok(Some(imported))
}

fn run_import(
    keepwell: &Keepwell,
    sources: &[Importable],
    options: ImportOptions<'_>,
) -> Result<Imported> {
    Ok(with_progress(|progress| keepwell.import(sources, options, progress))?)
}

fn undo(context: &Context, keepwell: &Keepwell, yes: bool) -> Result<()> {
    context.confirm(yes, "Forget the last import's memories, and remove the sessions it added?")?;
    let undone = with_progress(|progress| keepwell.undo_import(progress))?;
    context.print(&undone, |out| {
        let (records, sessions) =
            (count(undone.records, "record"), count(undone.sessions, "session"));
        writeln!(out, "Undid the import of {records} and {sessions}.")?;
        if undone.changed_since > 0 {
            writeln!(out, "Kept {} that changed since.", undone.changed_since)?;
        }
        Ok(())
    })
}

fn summary(out: &mut dyn Write, imported: &Imported) -> Result<()> {
    if imported.sources.is_empty() {
        writeln!(
            out,
            "No other tool's store is in its usual place; `keepwell import PATH` reads any."
        )?;
        return Ok(());
    }
    for Importable { name, files, .. } in &imported.sources {
        let files = match &files[..] {
            [only] => only.display().to_string(),
            several => count(several.len(), "file"),
        };
        writeln!(out, "From {} {}", name.styled(BOLD), format!("({files})").styled(DIM))?;
    }

    let Tally { memories, tasks, entities, relations, sessions, .. } = imported.added;
    let added = [
        (memories, "memory"),
        (tasks, "task"),
        (entities, "entity"),
        (relations, "relation"),
        (sessions, "session"),
    ];
    let added: Vec<_> =
        added.iter().filter(|it| it.0 > 0).map(|&(n, noun)| count(n, noun)).collect();
    match (added.join(", ").as_str(), imported.preview) {
        ("", _) => writeln!(out, "Nothing new to import.")?,
        (added, true) => writeln!(out, "Would import {added}:")?,
        (added, false) => writeln!(out, "Imported {added}:")?,
    }
    for (project, number) in &imported.projects {
        writeln!(out, "{number:>7}  {}", project.safe())?;
    }
    with_subagents(out, sessions)?;

    let others = [
        (imported.history, "of these no longer current, and kept as history"),
        (imported.updated, "brought up to date"),
        (imported.known, "here already"),
        (imported.changed_here, "changed on both sides, and left as they are here"),
        (imported.purged, "kept out, having been purged"),
        (imported.excluded, "kept out, being of an excluded project"),
    ];
    for (number, fate) in others.iter().filter(|it| it.0 > 0) {
        writeln!(out, "{number} {fate}.")?;
    }
    for remark in &imported.remarks {
        writeln!(out, "{}", remark.safe())?;
    }
    problems(out, &imported.problems)?;
    if imported.has_changes() && !imported.preview {
        writeln!(out, "{}", "`keepwell import --undo` takes it back.".styled(DIM))?;
    }
    Ok(())
}
