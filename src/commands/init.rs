//! `keepwell init`

use std::env;
use std::io::Write;

use anyhow::Result;
use keepwell_agents::clients::{Client, client};
use keepwell_core::{Capture, Importable, Imported, IngestOptions, Keepwell, Welcome};
use serde_json::json;

use super::clients::{ClientChanges, Consent};
use super::{capture_offer, import, ingest};
use crate::context::Context;
use crate::output::{BOLD, DIM, Styled, count, with_progress};

/// Archive your history, and wire Keepwell into the coding agents on this machine
///
/// It shows what it would change and asks, and Enter takes the recommended answer. With no terminal and no --yes, it only archives and
/// prints the plan. --yes covers the wiring and the models; importing, capture and switching off
/// Claude Code's memory each need their own flag, or their own answer.
#[derive(clap::Args)]
#[command(after_help = "Example: keepwell init")]
pub(crate) struct Args {
    #[command(flatten)]
    consent: Consent,
    /// Wire this client rather than those found; may be repeated
    #[arg(long = "client", value_name = "ID", value_parser = client)]
    clients: Vec<&'static dyn Client>,
    /// Do not download the models with which search understands meaning
    #[arg(long)]
    no_models: bool,
    /// Import the memories and sessions of other tools on this machine
    #[arg(long)]
    import: bool,
    /// Switch off Claude Code's own memory, once it is imported
    #[arg(long, requires = "import")]
    disable_claude_memory: bool,
    /// Have a language model learn from new sessions: by default, through your Claude Code login
    #[arg(long)]
    capture: bool,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let mut setup = context.setup()?;
    setup.replace_own_memory = args.disable_claude_memory;
    if args.consent.dry_run {
        let changes = ClientChanges::install(&args.clients, &setup);
        context.print(&changes.json(), |out| changes.write(out))?;
        return changes.ensure_complete();
    }

    let mut keepwell = context.open()?;
    let ingested = with_progress(|progress| keepwell.ingest(IngestOptions::default(), progress))?;
    if !context.json {
        context.print(&ingested, |out| ingest::summary(out, &ingested))?;
    }
    let offers = Offers { args: &args, context };
    let imported = offers.import(&keepwell)?;
    setup.replace_own_memory = offers.disable_claude_memory(imported.as_ref())?;
    let changes =
        ClientChanges::install(&args.clients, &setup).confirm_and_apply(args.consent, context)?;
    let capturing = offers.capture(&mut keepwell)?;
    let fetching = offers.models(&keepwell)?;
    let welcome = keepwell.welcome()?;

    let mut report = changes.json();
    report["ingested"] = json!(ingested);
    report["imported"] = json!(imported);
    report["capture"] = json!(capturing);
    report["fetching_models"] = json!(fetching);
    report["history"] = json!(welcome);
    context.print(&report, |out| {
        changes.write(out)?;
        if changes.is_pending() {
            writeln!(out, "No client's settings were changed; `keepwell init --yes` goes ahead.")?;
        }
        if fetching {
            writeln!(out, "The models are downloading in the background; search works meanwhile.")?;
        }
        let (state, verb) = if capturing { ("on", "disable") } else { ("off", "enable") };
        writeln!(
            out,
            "Capture by a language model is {state}; `keepwell capture {verb}` changes that."
        )?;
        greet(out, &welcome, &keepwell)
    })?;
    changes.ensure_complete()
}

fn greet(out: &mut dyn Write, welcome: &Welcome, keepwell: &Keepwell) -> Result<()> {
    writeln!(out)?;
    if welcome.sessions > 0 {
        let since =
            welcome.since.map(|at| format!(", back to {}", at.local(&keepwell.zone()).date()));
        let sessions = count(welcome.sessions, "session");
        writeln!(
            out,
            "Your archive has {sessions}, subagents aside{}.",
            since.unwrap_or_default()
        )?;
    }
    for (editor, sessions) in &welcome.expiring {
        let sessions = count(*sessions, "session");
        writeln!(
            out,
            "{editor} is due to delete {sessions} within a week. The archive keeps all."
        )?;
    }
    for it in &welcome.repeated {
        let (said, cite) = (it.text.styled(BOLD), it.cite.to_string().styled(DIM));
        writeln!(out, "You had to say this in {} sessions: {said} {cite}", it.sessions)?;
    }
    let command = match &welcome.search {
        Some(words) => format!("keepwell search {words} --all-projects"),
        None => "keepwell demo".into(),
    };
    Ok(writeln!(out, "Try: {}", command.styled(BOLD))?)
}

/// What is done only if the user wants it: by its flag, or by a yes to its question.
struct Offers<'a> {
    args: &'a Args,
    context: &'a Context,
}

impl Offers<'_> {
    /// `--yes` means that nobody is there to be asked, and is no answer to these questions.
    fn can_ask(&self) -> bool {
        !self.args.consent.yes && self.context.is_interactive()
    }

    fn import(&self, keepwell: &Keepwell) -> Result<Option<Imported>> {
        if self.args.import || self.can_ask() {
            return import::offer(self.context, keepwell, self.args.import);
        }
        let names: Vec<_> =
            keepwell.transfer().importable()?.iter().map(|source| source.name).collect();
        if !names.is_empty() {
            self.context.note(format!("`keepwell import` can bring in {}.", names.join(", ")));
        }
        Ok(None)
    }

    fn disable_claude_memory(&self, imported: Option<&Imported>) -> Result<bool> {
        let has_it = imported.is_some_and(|it| it.sources.iter().any(Importable::is_claude_codes));
        let question =
            "Switch off Claude Code's own memory, so that it is not loaded twice? Its files stay.";
        Ok(self.args.disable_claude_memory
            || (has_it && self.can_ask() && self.context.ask(question)?))
    }

    fn capture(&self, keepwell: &mut Keepwell) -> Result<bool> {
        if self.args.capture {
            Capture::enable(keepwell.workspace_mut(), None)?;
        }
        Ok(keepwell.config().capture.enabled
            || (self.can_ask() && capture_offer::ask(keepwell, self.context)?))
    }

    /// Starts the download, and does not wait for it.
    fn models(&self, keepwell: &Keepwell) -> Result<bool> {
        let question =
            "Download three small models (474 MB), to search by meaning and find conflicts?";
        let is_wanted = !self.args.no_models
            && !keepwell.models().status().is_complete()
            && (self.args.consent.yes || self.context.recommend(question)?);
        if is_wanted {
            keepwell.models().request()?;
            keepwell.home().wake_worker(&env::current_exe()?)?;
        }
        Ok(is_wanted)
    }
}
