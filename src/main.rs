//! The `keepwell` command: it parses, calls one operation of the library and renders the result.

mod bench;
mod commands;
mod context;
mod filters;
mod help;
mod output;

use std::env;
use std::io::{self, Write};
use std::process::ExitCode;

use clap::Parser;

use crate::commands::{Cli, hook};
use crate::context::Context;
use crate::output::{BAD, Styled};

fn main() -> ExitCode {
    let parsed = Cli::try_parse();
    if let Some(hook) = hook::Line::of(env::args_os()) {
        // A client takes any other exit code for a fault, and 2 for an order to block the prompt.
        parsed.map_or_else(|error| hook.refuse(&error), |cli| _ = run(cli));
        return ExitCode::SUCCESS;
    }
    // What did not parse may be a call for help, and so is parsed again with the help laid out.
    run(parsed
        .unwrap_or_else(|error| help::command().try_get_matches().err().unwrap_or(error).exit()))
}

fn run(Cli { command, json, home }: Cli) -> ExitCode {
    match Context::new(home, json).and_then(|context| command.run(&context)) {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if error.chain().any(is_closed_pipe) => ExitCode::SUCCESS,
        Err(error) => {
            // With no stderr either, the exit code is all that is left to say it with.
            let _ = report(&error);
            ExitCode::FAILURE
        }
    }
}

fn is_closed_pipe(error: &(dyn std::error::Error + 'static)) -> bool {
    error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe)
}

fn report(error: &anyhow::Error) -> io::Result<()> {
    let mut out = anstream::stderr();
    writeln!(out, "{} {}", "error:".styled(BAD), format!("{error:#}").safe())?;
    match error.downcast_ref().and_then(keepwell_core::Error::hint) {
        Some(hint) => writeln!(out, "hint: {hint}"),
        None => Ok(()),
    }
}
