//! `keepwell status`

use anyhow::Result;
use indicatif::DecimalBytes;
use keepwell_agents::clients::CLIENTS;
use keepwell_agents::install::{State, Status};
use keepwell_core::model::Time;

use crate::context::Context;
use crate::output::{BOLD, Styled, Table, WARN, count, problems, when};

/// Say what is in the store, and whether anything needs attention
#[derive(clap::Args)]
#[command(after_help = "Example: keepwell status")]
pub(crate) struct Args;

pub(crate) fn run(_: Args, context: &Context) -> Result<()> {
    let keepwell = context.open()?;
    let status = keepwell.status()?;
    let (binary, version) = (context.binary()?, env!("CARGO_PKG_VERSION"));
    let setup = context.setup()?;
    let clients = CLIENTS.iter().map(|client| Status::of(*client, &setup));
    let miswired: Vec<_> = clients.filter(|it| it.state == State::Outdated).collect();
    let mut json = serde_json::to_value(&status)?;
    (json["binary"], json["version"]) = (binary.to_string_lossy().into(), version.into());
    json["miswired"] = miswired.iter().map(|client| client.id).collect();
    context.print(&json, |out| {
        let mut table = Table::default();
        let mut line =
            |name: &str, value: String| table.row([name.styled(BOLD), value.safe().into()]);
        line("Home", format!("{} ({})", status.home.display(), DecimalBytes(status.bytes)));
        line("Binary", format!("{} ({version})", binary.display()));
        line(
            "Archive",
            format!(
                "{} in {}, subagents aside",
                count(status.sessions, "session"),
                count(status.projects, "project")
            ),
        );
        line("Memory", count(status.memories, "memory"));
        line(
            "Last ingest",
            status.last_ingest.map_or("never".into(), |at| when(Some(at), &keepwell.zone())),
        );
        line(
            "Last backup",
            status.last_backup.map_or("never".into(), |at| {
                let age = match Time::now().since(at).as_secs() as usize / 3600 {
                    0 => "under an hour".into(),
                    hours @ 1..48 => count(hours, "hour"),
                    hours => count(hours / 24, "day"),
                };
                format!("{} ({age} ago)", when(Some(at), &keepwell.zone()))
            }),
        );
        for (name, value) in super::models::lines(&status.models) {
            line(name, value);
        }
        line("Capture", super::capture::summary(&status.capture));
        for (name, value) in status.sync.iter().flat_map(|it| super::sync::lines(it, &keepwell)) {
            line(name, value);
        }
        if !status.excluded.is_empty() {
            line("Excluded", status.excluded.join(", "));
        }
        table.write(out)?;
        for Status { id, name, .. } in &miswired {
            let fault = format!("{name} is wired in part, or to another binary or home:");
            writeln!(out, "{} `keepwell clients install {id}` fixes that", fault.styled(WARN))?;
        }
        for failure in &status.failures {
            writeln!(
                out,
                "{} {}",
                format!("{} failed:", failure.task).styled(WARN),
                failure.message.safe()
            )?;
        }
        Ok(problems(out, &status.problems)?)
    })
}
