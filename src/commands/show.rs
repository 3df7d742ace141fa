//! `keepwell show`

use std::io::Write;

use anyhow::{Result, ensure};
use keepwell_core::model::Role;
use keepwell_core::model::text::{clip, one_line};
use keepwell_core::{Document, Excerpt, Keepwell, Target, Turn, Window};

use crate::context::Context;
use crate::output::{BAD, BOLD, DIM, GOOD, ID, Styled, count, short_id, when};

/// How much of a tool's input or output, or of injected text, is shown unless more is asked for.
const PREVIEW_LINES: usize = 12;
const PREVIEW_LINE_BYTES: usize = 240;

/// How many turns are shown unless more are asked for.
const TURNS: usize = 200;

/// Read a session, the turns around a citation, or a memory
#[derive(clap::Args)]
#[command(after_help = "Example: keepwell show claude-code:5f2c91ab#14")]
pub(crate) struct Args {
    /// An id, or any prefix that only one has; SESSION#TURN for a turn
    id: String,
    /// How many turns to show on either side of a cited one
    #[arg(long, short = 'C', value_name = "N", default_value_t = 3)]
    context: u32,
    /// The turn to start at
    #[arg(long, value_name = "TURN", default_value_t = 1)]
    from: u32,
    /// The most turns to show [default: 200, or all with --format]
    #[arg(long, short = 'n', value_name = "N")]
    limit: Option<usize>,
    /// Every turn
    #[arg(long, conflicts_with = "limit")]
    all: bool,
    /// Tools' input and output whole
    #[arg(long)]
    full: bool,
    /// An earlier version of a session that its editor rewrote, counted from 1
    #[arg(long, value_name = "N")]
    epoch: Option<u32>,
    /// Print it whole, with its subagents, as a file to keep or pass on
    #[arg(long, conflicts_with = "json")]
    format: Option<Format>,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Md,
    Json,
    Html,
}

/// Shows what was picked from a list.
pub(super) fn open(id: String, context: &Context) -> Result<()> {
    let (limit, epoch, format) = (None, None, None);
    run(Args { id, context: 10, from: 1, limit, all: true, full: false, epoch, format }, context)
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let keepwell = context.open()?;
    let json = context.json || args.format == Some(Format::Json);
    let context = &Context { json, ..context.clone() };
    match keepwell.workspace().find_at(&keepwell.place(&context.folder)?, &args.id)? {
        Target::Memory(memory) if args.format.is_some() && !json => {
            let account = keepwell.memories().details(*memory, None)?;
            context.print(&account, |out| export(out, &Document::of_memory(&account), args.format))
        }
        Target::Memory(memory) => super::memory::render::show(*memory, &keepwell, context),
        Target::Session(session, cited) => {
            let whole = args.all || args.format.is_some();
            let turns = args.limit.unwrap_or(if whole { usize::MAX } else { TURNS });
            let window = match cited {
                Some(turn) => Window::around(turn, args.context),
                None => Window { from: args.from, turns, ..Window::default() },
            };
            let is_all = cited.is_none() && args.from <= 1 && args.limit.is_none();
            let read = match args.format {
                Some(_) if is_all => keepwell.reader().whole(&session, args.epoch)?,
                _ => keepwell.excerpt(&session, Window { epoch: args.epoch, ..window })?.into(),
            };
            let excerpt = &read.excerpt;
            let (id, last, from) = (&session.id, excerpt.session.turns, args.from);
            ensure!(from <= last.max(1), "{id} has turns 1 to {last}, and no turn {from}");
            context.print(&read, |out| {
                if args.format.is_some() {
                    return export(
                        out,
                        &Document::of_session(&read, &keepwell.zone()),
                        args.format,
                    );
                }
                transcript(out, &keepwell, excerpt, |turn| args.full || cited == Some(turn.turn))
            })
        }
    }
}

fn export(out: &mut dyn Write, document: &Document<'_>, format: Option<Format>) -> Result<()> {
    match format {
        Some(Format::Html) => Ok(write!(out, "{}", document.html())?),
        _ => Ok(write!(out, "{}", document.markdown())?),
    }
}

pub(super) fn transcript(
    out: &mut dyn Write,
    keepwell: &Keepwell,
    excerpt: &Excerpt,
    whole: impl Fn(&Turn) -> bool,
) -> Result<()> {
    let (session, zone) = (&excerpt.session, keepwell.zone());
    writeln!(out, "{}\n{}", session.title.styled(BOLD), session.id.as_str().styled(ID))?;
    let later: Vec<_> = excerpt.handoffs.continued_in.iter().map(short_id).collect();
    let cost = keepwell.costs().outline(session, excerpt.epoch)?;
    let facts = [
        Some(when(session.started, &zone)),
        session.cwd.clone(),
        session.branch.as_ref().map(|branch| format!("on {branch}")),
        (cost.spend.requests > 0).then(|| cost.price_tag()),
        session.parent.as_ref().map(|id| format!("subagent of {}", short_id(id))),
        session.forked_from.as_ref().map(|id| format!("fork of {}", short_id(id))),
        excerpt.handoffs.continues.as_ref().map(|id| format!("continues {}", short_id(id))),
        (!later.is_empty()).then(|| format!("continued in {}", later.join(", "))),
        (session.epoch > 1).then(|| format!("epoch {} of {}", excerpt.epoch, session.epoch)),
        session.partial.then(|| "only its prompts were recovered".into()),
    ];
    writeln!(out, "{}", facts.into_iter().flatten().collect::<Vec<_>>().join(" · ").styled(DIM))?;
    super::blame::write_shipped(out, &keepwell.archive().shipped(session)?)?;

    for turn in &excerpt.turns {
        let message = &turn.message;
        let failed = message.tool.as_ref().is_some_and(|tool| tool.failed);
        let (style, spoken) = match message.role {
            Role::User => (GOOD.bold(), true),
            Role::Assistant | Role::Summary => (BOLD, true),
            _ => (if failed { BAD } else { DIM }, false),
        };
        let who = [
            Some(message.role.as_str()),
            message.tool_name(),
            failed.then_some("(failed)"),
            turn.rewound.then_some("(rewound)"),
        ];
        let who = who.into_iter().flatten().collect::<Vec<_>>().join(" ");
        let at = message.at.map(|at| when(Some(at), &zone)).unwrap_or_default();
        writeln!(
            out,
            "\n{} {} {}",
            format!("#{}", turn.turn).styled(ID),
            who.styled(style),
            at.styled(DIM)
        )?;
        let text = message.readable();
        if spoken || whole(turn) {
            writeln!(out, "{}", text.trim_end().safe())?;
        } else {
            write_preview(out, text.trim_end())?;
        }
    }

    if !excerpt.unfetched.is_empty() {
        let outputs = count(excerpt.unfetched.len(), "tool output");
        writeln!(
            out,
            "\n{}",
            format!("Left out: {outputs}, not fetched from the remote").styled(DIM)
        )?;
    }
    for subagent in &excerpt.subagents {
        let title = one_line(&subagent.title, 60);
        write!(out, "\nSubagent {} {}", short_id(&subagent.id).styled(ID), title.safe())?;
    }
    if !excerpt.subagents.is_empty() {
        writeln!(out)?;
    }
    if let Some(next) = excerpt.next {
        let rest = count(excerpt.remaining, "more turn");
        writeln!(
            out,
            "\n{}",
            format!("{rest}: keepwell show {} --from {next}", short_id(&session.id)).styled(DIM)
        )?;
    }
    Ok(())
}

fn write_preview(out: &mut dyn Write, text: &str) -> Result<()> {
    let mut lines = text.lines();
    for line in lines.by_ref().take(PREVIEW_LINES) {
        writeln!(out, "{}", clip(line, PREVIEW_LINE_BYTES).safe())?;
    }
    match lines.count() {
        0 => Ok(()),
        rest => Ok(writeln!(
            out,
            "{}",
            format!("… {}; --full shows them", count(rest, "more line")).styled(DIM)
        )?),
    }
}
