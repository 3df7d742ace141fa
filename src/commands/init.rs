//! `keepwell init`

use std::env;

use anyhow::Result;
use keepwell_agents::clients::{Client, client};
use keepwell_agents::install::Setup;
use keepwell_core::{IngestOptions, Keepwell};
use serde_json::json;

use super::clients::{Consent, Rewiring};
use super::ingest;
use crate::context::Context;
use crate::output::with_progress;

/// Archive your history, and wire Keepwell into the coding agents on this machine
///
/// It shows what it would change and asks. With no terminal and no --yes, it only archives and
/// prints the plan.
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    consent: Consent,
    /// Wire this client rather than those found; may be repeated
    #[arg(long = "client", value_name = "ID", value_parser = client)]
    clients: Vec<&'static dyn Client>,
    /// Do not download the models with which search understands meaning
    #[arg(long)]
    no_models: bool,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let setup = Setup::current(&context.home)?;
    if args.consent.dry_run {
        let rewiring = Rewiring::install(&args.clients, &setup);
        context.print(&rewiring.json(), |out| rewiring.write(out))?;
        return rewiring.ensure_complete();
    }

    let keepwell = context.open()?;
    let ingested = with_progress(|progress| keepwell.ingest(IngestOptions::default(), progress))?;
    if !context.json {
        context.print(&ingested, |out| ingest::summary(out, &ingested))?;
    }
    let rewiring = Rewiring::install(&args.clients, &setup).carry_out(args.consent, context)?;
    let fetching = !args.no_models && offer_models(&keepwell, args.consent, context)?;

    let mut report = rewiring.json();
    report["ingested"] = json!(ingested);
    report["fetching_models"] = json!(fetching);
    context.print(&report, |out| {
        rewiring.write(out)?;
        if rewiring.is_pending() {
            writeln!(out, "No settings were changed; `keepwell init --yes` goes ahead.")?;
        }
        if fetching {
            writeln!(out, "The models are downloading in the background; search works meanwhile.")?;
        }
        Ok(writeln!(out, "Try `keepwell search WORDS` and `keepwell remember TEXT`.")?)
    })?;
    rewiring.ensure_complete()
}

/// Starts the download if the user wants it, and does not wait for it.
fn offer_models(keepwell: &Keepwell, consent: Consent, context: &Context) -> Result<bool> {
    let question =
        "Download two small models, so that search understands meaning as well as words?";
    let is_wanted = !keepwell.models().is_complete() && (consent.yes || context.ask(question)?);
    if is_wanted {
        keepwell.request_models()?;
        keepwell.home().wake_worker(&env::current_exe()?)?;
    }
    Ok(is_wanted)
}
