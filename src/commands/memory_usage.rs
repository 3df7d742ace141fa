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
    let findings = keepwell.findings().served(project.as_ref())?;
    let usage = keepwell.memories().usage(&MemoryFilter { project, ..MemoryFilter::default() })?;
    let mut report = serde_json::to_value(&usage)?;
    report["findings"] = serde_json::to_value(&findings)?;
    context.print(&report, |out| {
        writeln!(out, "{}", count(usage.memories, "memory").styled(BOLD))?;
        let weeks = usage.weeks.iter().skip(usage.weeks.len().saturating_sub(WEEKS));
        section(
            out,
            &["Week of", "Saved"],
            weeks.map(|(week, n)| vec![week.to_string(), n.to_string()]),
        )?;
        let subsystems =
            usage.subsystems.iter().map(|(name, n)| vec![name.safe().into(), n.to_string()]);
        section(out, &["Subsystem", "Memories"], subsystems)?;
        let served = usage
            .reads
            .served
            .iter()
            .map(|(path, it)| vec![path.clone(), it.times.to_string(), it.tokens.to_string()]);
        section(out, &["Served by", "Times", "Tokens"], served)?;
        let findings = findings.iter().map(|(kind, it)| {
            let counts = [it.served, it.followed, it.ignored].map(|count| count.to_string());
            [kind.to_string()].into_iter().chain(counts).collect()
        });
        section(out, &["Finding", "Served", "Followed", "Ignored"], findings)?;
        section(
            out,
            &["Searches that found nothing"],
            usage.reads.misses.iter().map(|query| vec![query.safe().into()]),
        )?;
        let log = match usage.reads.since {
            _ if !usage.reads.recording => "Reads are not being logged.".into(),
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
