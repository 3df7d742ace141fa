//! `keepwell memory review`

use std::io::Write;

use anyhow::Result;
use keepwell_core::model::Memory;
use keepwell_core::{Caller, Choice, Concern, ConcernKind, Keepwell};
use serde_json::json;

use crate::context::Context;
use crate::filters::{PageArgs, ProjectArgs};
use crate::output::{BOLD, DIM, ID, Styled, WARN, more, when};

/// Walk through conflicts, likely duplicates, stale notes and suggested rules
///
/// In a terminal it asks about each. Otherwise it lists them, and CONCERN CHOICE settles one.
#[derive(clap::Args)]
#[group(skip)]
#[command(after_help = "Example: keepwell memory review 3f2a91c07e-77d0e1b4a2 newer")]
pub(super) struct Args {
    /// The concern to settle
    #[arg(requires = "choice")]
    concern: Option<String>,
    /// For two memories newer, older or both; for one, keep or forget; for a change, accept or reject
    choice: Option<Choice>,
    /// Only list them, even in a terminal
    #[arg(long, conflicts_with = "concern")]
    list: bool,
    #[command(flatten)]
    project: ProjectArgs,
    #[command(flatten)]
    page: PageArgs,
}

pub(super) fn run(
    args: &Args,
    caller: &Caller,
    keepwell: &Keepwell,
    context: &Context,
) -> Result<()> {
    let here = context.here(keepwell)?;
    let project = args.project.or_at(&here, keepwell)?;
    if let Some((id, choice)) = args.concern.as_ref().zip(args.choice) {
        let concern = keepwell.review().find(project.as_ref(), Some(&here), id)?;
        keepwell.review().resolve(&here, caller, &concern, choice)?;
        return context.print(&json!({ "id": concern.id, "choice": choice }), |out| {
            Ok(writeln!(out, "Settled {}: {choice}.", concern.id)?)
        });
    }
    let review = || keepwell.review().concerns(project.as_ref(), Some(&here), args.page.paging());
    if context.is_interactive() && !context.json && !args.list {
        let mut passed = Vec::new();
        // Settling one concern may end others, so the list is read anew each time.
        while let Some(concern) = review()?.results.into_iter().find(|it| !passed.contains(&it.id))
        {
            describe(&mut anstream::stderr(), &concern, keepwell)?;
            for (choice, effect) in &concern.effects {
                context.note(format!("  {choice}: {effect}"));
            }
            let Some(answer) =
                context.prompt(&format!("{}, skip or quit?", choices(&concern, ", ")))?
            else {
                break;
            };
            let means = |word: &str| !answer.is_empty() && word.starts_with(&answer);
            match concern.choices.iter().find(|choice| means(choice.as_str())) {
                Some(choice) => {
                    keepwell.review().resolve(&here, caller, &concern, *choice)?;
                }
                None if means("quit") => break,
                None => passed.push(concern.id),
            }
            context.note("");
        }
        context.note(format!("{} left to review.", review()?.meta.total));
        return Ok(());
    }
    let page = review()?;
    context.print(&page, |out| {
        if page.meta.total == 0 {
            writeln!(out, "Nothing to review.")?;
        }
        for concern in &page.results {
            describe(out, concern, keepwell)?;
            let step = format!("  keepwell memory review {} {}", concern.id, choices(concern, "|"));
            writeln!(out, "{}\n", step.styled(DIM))?;
        }
        Ok(more(out, page.meta)?)
    })
}

fn choices(concern: &Concern, between: &str) -> String {
    concern.choices.iter().map(|choice| choice.as_str()).collect::<Vec<_>>().join(between)
}

fn describe(out: &mut dyn Write, concern: &Concern, keepwell: &Keepwell) -> Result<()> {
    let (heading, memories): (_, Vec<(_, &Memory)>) = match &concern.kind {
        ConcernKind::Proposal(it) => {
            ("An agent would make or change a rule", vec![("", &it.memory)])
        }
        ConcernKind::Team(it) => ("A teammate asks", vec![("", &it.memory)]),
        ConcernKind::Conflict(it) => {
            ("Conflict", vec![("older ", &it.older), ("newer ", &it.newer)])
        }
        ConcernKind::Duplicate(it) => {
            ("Likely duplicate", vec![("older ", &it.older), ("newer ", &it.newer)])
        }
        ConcernKind::Stale { memory, .. } => ("May be stale", vec![("", memory)]),
        ConcernKind::Concurrent { memory } => ("Changed in two places at once", vec![("", memory)]),
        ConcernKind::Revisit { memory } => ("Decision to revisit", vec![("", memory)]),
        ConcernKind::Suggestion { .. } => ("Suggested rule", Vec::new()),
    };
    writeln!(out, "{}", heading.styled(BOLD))?;
    for (side, memory) in memories {
        let facts = format!(
            "{} · {}",
            when(Some(memory.revision.at), &keepwell.zone()),
            memory.note.origin
        );
        writeln!(out, "  {side}{} {}", memory.id.short().styled(ID), facts.styled(DIM))?;
        memory.note.text.safe().lines().try_for_each(|line| writeln!(out, "    {line}"))?;
    }
    if let ConcernKind::Proposal(it) = &concern.kind {
        writeln!(out, "  {} {}", "change".styled(WARN), it.summary().safe())?;
    }
    if let ConcernKind::Team(it) = &concern.kind {
        writeln!(out, "  {}", it.summary().styled(WARN))?;
    }
    if let ConcernKind::Suggestion { suggestion: it } = &concern.kind {
        let times =
            if it.times > 1 { format!(" said in {} sessions", it.times) } else { String::new() };
        writeln!(out, "  {}{times}\n    {}", it.cite.to_string().styled(ID), it.text.safe())?;
    }
    if let ConcernKind::Stale { files, .. } = &concern.kind {
        files.iter().try_for_each(|it| {
            writeln!(out, "  {} {}", it.change.as_str().styled(WARN), it.file.safe())
        })?;
    }
    Ok(())
}
