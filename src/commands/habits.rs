//! `keepwell stats memory`

use std::io::Write;

use anyhow::Result;
use keepwell_core::model::ProjectId;
use keepwell_core::{Keepwell, MemoryFilter};

use crate::context::Context;
use crate::output::{BOLD, DIM, Styled, Table, count, when};

/// How many of the latest weeks are listed.
const WEEKS: usize = 12;

pub(super) fn report(
    context: &Context,
    keepwell: &Keepwell,
    project: Option<ProjectId>,
) -> Result<()> {
    let habits = keepwell.habits(&MemoryFilter { project, ..MemoryFilter::default() })?;
    context.print(&habits, |out| {
        writeln!(out, "{}", count(habits.memories, "memory").styled(BOLD))?;
        let weeks = habits.weeks.iter().skip(habits.weeks.len().saturating_sub(WEEKS));
        section(
            out,
            &["Week of", "Saved"],
            weeks.map(|(week, n)| vec![week.to_string(), n.to_string()]),
        )?;
        let subsystems =
            habits.subsystems.iter().map(|(name, n)| vec![name.safe().into(), n.to_string()]);
        section(out, &["Subsystem", "Memories"], subsystems)?;
        let served = habits
            .served
            .iter()
            .map(|(path, it)| vec![path.clone(), it.times.to_string(), it.tokens.to_string()]);
        section(out, &["Served by", "Times", "Tokens"], served)?;
        section(
            out,
            &["Searches that found nothing"],
            habits.misses.iter().map(|query| vec![query.safe().into()]),
        )?;
        let log = match habits.since {
            _ if !habits.recording => "Reads are not being logged.".into(),
            None => "No read has been logged yet.".into(),
            since => format!(
                "Reads in all projects since {}; tokens are estimates.",
                when(since, &keepwell.zone())
            ),
        };
        Ok(writeln!(out, "\n{}", log.styled(DIM))?)
    })
}

fn section(
    out: &mut dyn Write,
    headings: &[&str],
    rows: impl ExactSizeIterator<Item = Vec<String>>,
) -> Result<()> {
    if rows.len() > 0 {
        let mut table = Table::headed(headings).numbers(1..headings.len());
        rows.for_each(|row| table.row(row));
        writeln!(out)?;
        table.write(out)?;
    }
    Ok(())
}
