//! `keepwell hook`

use std::env;
use std::ffi::OsString;
use std::io::{self, Write};
use std::path::PathBuf;

use anyhow::Result;
use keepwell_agents::clients::{Client, client};
use keepwell_agents::hooks::{Call, Event};

use crate::context::Context;

/// Answer a client's hook, whose JSON is on stdin; it always exits with 0
#[derive(clap::Args)]
#[command(after_help = "Example: keepwell hook session-start --client claude-code")]
pub(crate) struct Args {
    /// session-start, subagent-start, prompt, pre-tool, post-tool, pre-compact, stop or session-end
    event: Event,
    /// The client that runs it; `keepwell clients list` has their ids
    #[arg(long, value_name = "ID", value_parser = client)]
    client: &'static dyn Client,
}

pub(crate) fn run(Args { event, client }: Args, context: &Context) -> Result<()> {
    let route = env::args_os().skip(1).collect::<Vec<_>>().join(" ".as_ref());
    let call =
        Call { home: context.home.clone(), event, client, route: route.display().to_string() };
    if let Some(answer) = call.answer(io::stdin()) {
        writeln!(io::stdout(), "{answer}")?;
    }
    Ok(())
}

/// A command line that is meant for `hook`, whether or not it parses.
pub(crate) struct Line {
    home: Option<PathBuf>,
}

impl Line {
    pub(crate) fn of(args: impl Iterator<Item = OsString>) -> Option<Self> {
        let (mut args, mut home, mut command) = (args.skip(1), None, None);
        while let Some(arg) = args.next() {
            match arg.to_string_lossy().split_at_checked("--home".len()) {
                Some(("--home", "")) => home = args.next(),
                Some(("--home", joined)) => home = joined.strip_prefix('=').map(Into::into),
                _ if arg.as_encoded_bytes().starts_with(b"-") => {}
                _ => command = command.or(Some(arg.clone())),
            }
        }
        (command? == "hook").then(|| Self { home: home.map(Into::into) })
    }

    /// Prints why the line does not parse, and records that for `doctor`. Neither may fail the hook.
    pub(crate) fn refuse(self, error: &clap::Error) {
        let _ = error.print();
        if let (true, Ok(context)) = (error.use_stderr(), Context::new(self.home, false)) {
            let message = error.to_string();
            let fault =
                message.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default();
            let _ = context.home.record_fault("hook", "bad_arguments", &fault);
        }
    }
}
