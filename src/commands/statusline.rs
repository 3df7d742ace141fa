//! `keepwell statusline`

use std::io::{self, IsTerminal, Read};
use std::time::Duration;

use anyhow::Result;
use keepwell_agents::clients::client;
use keepwell_agents::hooks::Input;
use keepwell_core::Keepwell;
use keepwell_core::model::Time;
use serde_json::json;

use crate::context::Context;
use crate::output::count;

/// Print one line for Claude Code's status bar, given its JSON on stdin
#[derive(clap::Args)]
#[command(after_help = "Example: keepwell statusline")]
pub(crate) struct Args;

pub(crate) fn run(_: Args, context: &Context) -> Result<()> {
    // A status bar shows nothing of a command that fails, so trouble is a part of the line.
    let line = match parts(context) {
        Ok(parts) => format!("Keepwell: {}", parts.join(" · ")),
        Err(_) => "Keepwell: not working, see `keepwell doctor`".into(),
    };
    context.print(&json!({ "text": line }), |out| Ok(writeln!(out, "{line}")?))
}

fn parts(context: &Context) -> Result<Vec<String>> {
    let (stdin, claude) = (io::stdin(), client("claude-code")?);
    let sent: Box<dyn Read> =
        if stdin.is_terminal() { Box::new(io::empty()) } else { Box::new(stdin) };
    let machine = context.home.machine();
    let input = Input::read(claude, machine, sent)
        .or_else(|_| Input::read(claude, machine, io::empty()))?;
    let keepwell = input.open(&context.home, Duration::from_millis(100))?;
    let listener = input.listener(&keepwell)?;
    if listener.place.excluded {
        return Ok(vec!["off here".into()]);
    }
    let status = keepwell.recall().status_line(&listener)?;
    let others = [
        (status.open_tasks, count(status.open_tasks, "open task")),
        (status.injected, format!("{} injected", status.injected)),
        (status.failures, count(status.failures, "failure")),
    ];
    let others = others.into_iter().filter(|(number, _)| *number > 0).map(|(_, words)| words);
    let plan = plan(&keepwell, &input)?;
    Ok([count(status.memories, "memory")].into_iter().chain(others).chain(plan).collect())
}

/// The limits that the client has passed on, else what its open window has cost.
fn plan(keepwell: &Keepwell, input: &Input) -> Result<Vec<String>> {
    let (now, zone) = (Time::now(), keepwell.zone());
    let in_force = input.limits.iter().filter(|limit| limit.resets > now);
    let limits: Vec<_> = in_force.map(|limit| limit.summary(&zone)).collect();
    if !limits.is_empty() {
        return Ok(limits);
    }
    let uses = keepwell.costs().current(&[input.client.id().into()], now)?;
    Ok(uses.iter().filter_map(|it| Some(it.window.as_ref()?.summary(&zone))).collect())
}
