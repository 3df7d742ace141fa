//! The `keepwell` command: it parses, calls one operation of the library and renders the result.

mod commands;
mod completion;
mod context;
mod filters;
mod help;
mod logging;
mod output;
mod skills;

use std::env;
use std::io::{self, Write};
use std::process::ExitCode;
use std::sync::atomic::Ordering;

use clap::{CommandFactory, Parser};
use keepwell_core::Updater;

use crate::commands::{Cli, Command, hook};
use crate::context::Context;
use crate::output::{BAD, Styled, json_error};

fn main() -> ExitCode {
    completion::answer(Cli::command);
    keepwell_system::run_main(parse_and_run)
}

fn parse_and_run() -> ExitCode {
    let parsed = Cli::try_parse();
    if let Some(hook) = hook::Line::of(env::args_os()) {
        // A client takes any other exit code for a fault, and 2 for an order to block the prompt.
        parsed.map_or_else(|error| hook.refuse(&error), |cli| _ = run(cli));
        return ExitCode::SUCCESS;
    }
    run(parsed.unwrap_or_else(|error| help::exit(error)))
}

fn run(Cli { command, json, home, verbose }: Cli) -> ExitCode {
    let unwatched = matches!(command, Command::Hook(_) | Command::Worker(_));
    let context = Context::new(home, json);
    let printed = context.as_ref().ok().map(|context| context.printed.clone());
    match context.and_then(|context| {
        logging::start(&context.home, verbose, unwatched)?;
        if !unwatched {
            context.home.attempt("update", Updater::new(&context.home).refresh_copy())?;
        }
        command.run(&context)
    }) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if error.chain().any(is_closed_pipe) => ExitCode::SUCCESS,
        Err(error) => {
            // With no stderr either, the exit code is all that is left to say it with.
            let _ = report(
                &error,
                json && !unwatched && printed.is_none_or(|it| !it.load(Ordering::Relaxed)),
            );
            ExitCode::FAILURE
        }
    }
}

fn is_closed_pipe(error: &(dyn std::error::Error + 'static)) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

/// Tells of a failure on stderr, and with `json` on stdout too.
fn report(error: &anyhow::Error, json: bool) -> io::Result<()> {
    let (message, coded) =
        (format!("{error:#}"), error.chain().find_map(keepwell_core::Error::downcast));
    let hint = coded.and_then(|error| error.hint());
    let mut out = anstream::stderr();
    writeln!(out, "{} {}", "error:".styled(BAD), message.safe())?;
    hint.map_or(Ok(()), |hint| writeln!(out, "hint: {hint}"))?;
    if json {
        json_error(coded.map_or("failed", |error| error.code()), &message, hint)?;
    }
    Ok(())
}
