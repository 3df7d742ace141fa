//! `keepwell sync`

use std::io::Write;

use anyhow::Result;
use keepwell_core::model::ProjectId;
use keepwell_core::remotes::RemoteUrl;
use keepwell_core::{Keepwell, SessionFilter, SyncStatus, Traffic};

use crate::context::Context;
use crate::output::{DIM, Styled, count, when, with_progress, with_subagents};

/// How many projects, or skipped rows, are named. The rest are counted.
const NAMED: usize = 10;

/// Merge both ways with the remote now
///
/// This also happens by itself, in the background, after saves and sessions.
#[derive(clap::Args)]
#[command(after_help = "Example: keepwell sync --archive")]
pub(crate) struct Args {
    /// Another remote, for this once [default: the one in use]
    url: Option<String>,
    /// Fetch all your own sessions whole, with tools' output and the editors' files
    #[arg(long)]
    archive: bool,
    #[command(flatten)]
    key: KeyArgs,
}

#[derive(clap::Args)]
pub(super) struct KeyArgs {
    /// The key to a folder or a Keepwell server [default: $KEEPWELL_SYNC_KEY for a folder,
    /// $KEEPWELL_KEY for a server, or the saved one]
    #[arg(long)]
    key: Option<String>,
}

impl KeyArgs {
    pub(super) fn add_to(&self, url: RemoteUrl) -> RemoteUrl {
        url.with_password(self.key.as_deref().or(url.password()))
    }
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let keepwell = context.attended().open()?;
    let url = args.key.add_to(parse(args.url)?.map_or_else(|| keepwell.remote().url(), Ok)?);
    let synced = with_progress(|progress| keepwell.sync(Some(&url), args.archive, progress))?;
    skipped(context, &synced.skipped);
    let asked = keepwell.review().team_proposals(None)?.len();
    context.print(&synced, |out| {
        writeln!(out, "Sent {}. Received {}.", traffic(synced.sent), traffic(synced.received))?;
        if synced.fetched > 0 {
            writeln!(out, "Fetched {}.", count(synced.fetched, "session"))?;
        }
        with_subagents(out, synced.sent.sessions.max(synced.received.sessions))?;
        if asked > 0 {
            writeln!(out, "{}", keepwell_core::TeamProposal::notice(asked))?;
        }
        for change in &synced.settings {
            writeln!(out, "From another machine: {change}.")?;
        }
        if !synced.held_back.is_empty() {
            let projects = names(&synced.held_back, &keepwell);
            let note = format!("Stay local: {projects}. `keepwell use --project NAME` sends one.");
            writeln!(out, "{}", note.styled(DIM))?;
        }
        Ok(())
    })
}

/// Were clap to parse a URL, a mistake would be printed with its password.
pub(super) fn parse(url: Option<String>) -> Result<Option<RemoteUrl>> {
    Ok(url.map(|url| url.parse()).transpose()?)
}

pub(super) fn skipped(context: &Context, rows: &[String]) {
    rows.iter().take(NAMED).for_each(|row| context.warn(format!("skipped {row}")));
    if rows.len() > NAMED {
        context.warn(format!("skipped {} more; --json lists all", rows.len() - NAMED));
    }
}

/// What `status` says of sync.
pub(super) fn lines(status: &SyncStatus, keepwell: &Keepwell) -> Vec<(&'static str, String)> {
    let last = status.last_sync.map_or("never".into(), |at| when(Some(at), &keepwell.zone()));
    let mut lines = vec![
        ("Remote", status.remote.clone()),
        ("Last sync", last),
        ("Waiting", traffic(status.waiting)),
    ];
    if !status.held_back.is_empty() {
        lines.push(("Stay local", names(&status.held_back, keepwell)));
    }
    lines.extend(status.error.clone().map(|error| ("Last error", error)));
    if let Some(first) = status.skipped.first() {
        lines.push(("Skipped", format!("{}, first {first}", count(status.skipped.len(), "row"))));
    }
    lines
}

/// Says that a command has left out the sessions of other machines, if there are any.
pub(super) fn left_out(
    out: &mut dyn Write,
    keepwell: &Keepwell,
    filter: &SessionFilter,
) -> Result<()> {
    let sessions = keepwell.archive().sessions_elsewhere(filter)?;
    if sessions > 0 {
        let note = format!("{} from other machines left out: --remote", count(sessions, "session"));
        writeln!(out, "{}", note.styled(DIM))?;
    }
    Ok(())
}

pub(super) fn traffic(Traffic { revisions, sessions, tombstones, .. }: Traffic) -> String {
    let parts = [(revisions, "revision"), (sessions, "session"), (tombstones, "purge")];
    let parts = parts.into_iter().filter(|(number, _)| *number > 0);
    let parts: Vec<_> = parts.map(|(number, noun)| count(number, noun)).collect();
    if parts.is_empty() { "nothing".into() } else { parts.join(", ") }
}

pub(super) fn names<'a>(
    projects: impl IntoIterator<Item = &'a ProjectId>,
    keepwell: &Keepwell,
) -> String {
    let mut projects = projects.into_iter();
    let name = |id: &ProjectId| keepwell.projects().name(id).unwrap_or_else(|_| id.to_string());
    let named = projects.by_ref().take(NAMED).map(name).collect::<Vec<_>>().join(", ");
    match projects.count() {
        0 => named,
        more => format!("{named} and {more} more"),
    }
}
