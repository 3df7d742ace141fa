//! `keepwell redact`

use std::io;

use anyhow::Result;
use keepwell_core::model::Redactor;
use serde_json::json;

use super::purge::{Consent, confirm_and_apply};
use crate::context::Context;

/// Try the redaction patterns on stdin, apply them to everything stored, or erase a leaked value
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  keepwell redact --again --dry-run\n  keepwell redact --value --yes < leaked.txt"
)]
pub(crate) struct Args {
    /// Erase from the store whatever today's patterns find in it
    #[arg(long)]
    again: bool,
    /// Erase the value on stdin everywhere, on all your machines, and keep it out for good
    #[arg(long, conflicts_with = "again")]
    value: bool,
    #[command(flatten)]
    consent: Consent,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    if args.again || args.value {
        let keepwell = context.open()?;
        let plan = match args.value {
            true => keepwell.purger().plan_value_erasure(read_value(context)?.trim())?,
            false => keepwell.purger().plan_redaction()?,
        };
        return confirm_and_apply(context, &keepwell, &plan, &args.consent);
    }
    if context.is_interactive() {
        context.note("Type or paste text, then press Ctrl-D.");
    }
    let text = io::read_to_string(io::stdin())?;
    let text = Redactor::new(&context.home.config()?.redact.patterns)?.text(&text);
    context.print(&json!({ "text": text }), |out| Ok(out.write_all(text.as_bytes())?))
}

/// All of stdin, or at a terminal one line that is not shown.
fn read_value(context: &Context) -> io::Result<String> {
    if !context.is_interactive() {
        return io::read_to_string(io::stdin());
    }
    let terminal = console::Term::stderr();
    terminal.write_str("The value to erase (not shown): ")?;
    terminal.read_secure_line()
}
