//! `keepwell events`

use std::io::{self, Write};
use std::time::Duration;

use anyhow::Result;
use jiff::tz::TimeZone;
use keepwell_core::model::text::one_line;
use keepwell_core::{Event, EventData, EventFilter, Keepwell};

use crate::context::Context;
use crate::output::{DIM, ID, Styled, short_id, when};

/// How often `--follow` looks, and the most that it reads at once.
const POLL: Duration = Duration::from_millis(250);
const BATCH: usize = 500;

/// List what has happened to memories, tasks and sessions
#[derive(clap::Args)]
#[command(after_help = "Example:\n  keepwell events --type task --follow")]
pub(crate) struct Args {
    #[command(flatten)]
    filter: FilterArgs,
    /// The most to list
    #[arg(long, short = 'n', value_name = "N", default_value_t = 20)]
    limit: usize,
    /// Those that follow this position, not the newest
    #[arg(long, value_name = "POSITION")]
    after: Option<u64>,
    /// Go on printing them as they happen; with --json, one on each line
    #[arg(long, short)]
    follow: bool,
}

#[derive(clap::Args)]
pub(super) struct FilterArgs {
    /// Only memory, task or session events, or one type such as task.completed; may be repeated
    #[arg(long = "type", short, value_name = "TYPE", value_delimiter = ',')]
    types: Vec<String>,
    /// Only this project's: its name, remote or folder
    #[arg(long, short)]
    project: Option<String>,
}

impl FilterArgs {
    pub(super) fn filter(&self, keepwell: &Keepwell) -> Result<EventFilter> {
        let project =
            self.project.as_deref().map(|name| keepwell.projects().find(name)).transpose()?;
        Ok(EventFilter::named(&self.types, project.map(|project| project.id))?)
    }
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let keepwell = context.open()?;
    let (filter, zone) = (args.filter.filter(&keepwell)?, keepwell.zone());
    let mut events = keepwell.events().list(&filter, args.after, args.limit)?;
    if !args.follow {
        return context.print(&events, |out| {
            if events.results.is_empty() {
                writeln!(out, "No events.")?;
            }
            Ok(events.results.iter().try_for_each(|event| line(out, event, &zone))?)
        });
    }
    drop(keepwell);
    loop {
        for event in &events.results {
            context.print(event, |out| Ok(line(out, event, &zone)?))?;
        }
        if events.results.is_empty() {
            std::thread::sleep(POLL);
        }
        // Opened anew, to notice an exclusion and to leave the store free for a restore.
        events = context.open()?.events().list(&filter, Some(events.position), BATCH)?;
    }
}

fn line(out: &mut dyn Write, event: &Event, zone: &TimeZone) -> io::Result<()> {
    let (id, text) = match &event.data {
        EventData::Memory { id, note, .. } => (id.short(), &note.text),
        EventData::Session(session) => (short_id(&session.id).into(), &session.title),
    };
    let (at, text) = (when(Some(event.at), zone), one_line(text, 80));
    writeln!(out, "{}  {:16}  {}  {}", at.styled(DIM), event.kind, id.styled(ID), text.safe())
}
