//! `keepwell context`

use std::io::Write;

use anyhow::Result;
use keepwell_core::{Briefed, Briefing, Caller, Injection, Journals, Keepwell, Listener, Place};
use serde_json::json;

use crate::context::Context;
use crate::output::{DIM, ID, Styled, Table, when};

/// Print the briefing that an agent gets as it starts here
#[derive(clap::Args)]
#[command(after_help = "Example: keepwell context --explain")]
pub(crate) struct Args {
    /// Also say why each item is in, what was left out, and the cost
    #[arg(long)]
    explain: bool,
    /// The budget [default: the setting briefing.tokens]
    #[arg(long, value_name = "N")]
    tokens: Option<usize>,
    /// Include this agent's own memories
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,
    /// Instead, list what hooks gave a session and why: the latest here, unless one is named
    #[arg(long, value_name = "SESSION", conflicts_with_all = ["explain", "tokens", "agent"])]
    injected: Option<Option<String>>,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let keepwell = context.open()?;
    let place = context.here(&keepwell)?;
    if let Some(session) = args.injected {
        return injected(&keepwell, &place, session.as_deref(), context);
    }
    let Caller { agent, session, .. } = Caller::of(context.home.machine(), args.agent.as_deref());
    let listener = Listener { place, agent, session, subagent: None };
    let briefing = keepwell.briefing(&listener, args.tokens)?;
    briefing.skipped.iter().for_each(|file| context.warn(file));
    context.print(&briefing, |out| {
        match (briefing.text.is_empty(), listener.place.excluded) {
            (true, true) => context.note("This project is excluded, so agents are told nothing."),
            (true, false) => {
                context.note("There is nothing to tell yet; try `keepwell remember TEXT`.")
            }
            (false, _) => writeln!(out, "{}", briefing.text.safe())?,
        }
        if args.explain { explain(out, &briefing) } else { Ok(()) }
    })
}

fn explain(out: &mut dyn Write, briefing: &Briefing) -> Result<()> {
    let mut table = Table::headed(&["SECTION", "ID", "TOKENS", "WHY"]).numbers([2]);
    for Briefed { section, items, repeats, left_out, .. } in &briefing.sections {
        items.iter().for_each(|item| table.row(row(section.to_string(), item)));
        for (number, why) in [(repeats, "repeating another"), (left_out, "over the budget")] {
            if *number > 0 {
                table.row([
                    section.as_str(),
                    "",
                    "",
                    &format!("{number} left out, {why}").styled(DIM),
                ]);
            }
        }
    }
    writeln!(out)?;
    table.write(out)?;
    Ok(writeln!(out, "About {} of {} tokens.", briefing.tokens, briefing.budget)?)
}

fn injected(
    keepwell: &Keepwell,
    place: &Place,
    session: Option<&str>,
    context: &Context,
) -> Result<()> {
    let find = |id| keepwell.recall().session_named(id);
    let deliveries =
        Journals::new(keepwell.home()).injected(place, session.map(find).transpose()?.as_ref());
    context.print(&json!({ "results": deliveries }), |out| {
        let Some(first) = deliveries.first() else {
            return Ok(writeln!(out, "Nothing was injected.")?);
        };
        writeln!(out, "{}", first.session.as_str().styled(ID))?;
        let mut table = Table::headed(&["WHEN", "ID", "TOKENS", "WHY"]).numbers([2]);
        for delivery in &deliveries {
            let occasion =
                format!("{} {}", when(Some(delivery.at), &keepwell.zone()), delivery.moment);
            delivery.items.iter().for_each(|item| table.row(row(occasion.clone(), item)));
        }
        Ok(table.write(out)?)
    })
}

fn row(first: String, Injection { id, why, tokens, .. }: &Injection) -> [String; 4] {
    let short =
        id.parse::<keepwell_core::model::MemoryId>().map_or_else(|_| id.clone(), |id| id.short());
    [first, short.styled(ID), tokens.to_string(), why.safe().into()]
}
