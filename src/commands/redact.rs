//! `keepwell redact`

use std::io;

use anyhow::Result;
use keepwell_core::model::Redactor;
use serde_json::json;

use super::purge::{Consent, confirm_and_apply};
use crate::context::Context;

/// Try the redaction patterns on stdin, or apply them again to everything stored
#[derive(clap::Args)]
#[command(after_help = "Example: keepwell redact --again --dry-run")]
pub(crate) struct Args {
    /// Erase from the store whatever today's patterns find in it
    #[arg(long)]
    again: bool,
    #[command(flatten)]
    consent: Consent,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    if args.again {
        let keepwell = context.open()?;
        return confirm_and_apply(
            context,
            &keepwell,
            &keepwell.purger().plan_redaction()?,
            &args.consent,
        );
    }
    if context.is_interactive() {
        context.note("Type or paste text, then press Ctrl-D.");
    }
    let text = io::read_to_string(io::stdin())?;
    let text = Redactor::new(&context.home.config()?.redact.patterns)?.text(&text);
    context.print(&json!({ "text": text }), |out| Ok(out.write_all(text.as_bytes())?))
}
