//! `keepwell clients`

use std::io::Write;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use keepwell_agents::clients::{CLIENTS, Client, client};
use keepwell_agents::install::{Action, Change, Plan, Setup, State, Status};
use serde_json::{Value, json};

use crate::context::Context;
use crate::output::{BOLD, DIM, GOOD, Styled, Table, WARN, count};

/// Wire Keepwell into coding agents, or take it out again
#[derive(clap::Args)]
#[command(after_help = "Example: keepwell clients install codex")]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    /// Use the settings of the project in this folder, rather than yours
    #[arg(long, global = true, value_name = "DIR")]
    project: Option<PathBuf>,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Show which clients are here, and which are wired
    List,
    /// Add the hooks, the MCP server and the skills; to every client found, unless some are named
    Install(ChangeArgs),
    /// Put settings back as they were; of every client, unless some are named
    Remove(ChangeArgs),
    /// Print the settings for any other MCP client
    Snippet,
}

#[derive(clap::Args)]
struct ChangeArgs {
    /// The clients, such as claude-code or codex
    #[arg(value_name = "ID", value_parser = client)]
    clients: Vec<&'static dyn Client>,
    #[command(flatten)]
    consent: Consent,
}

/// Whether settings may be changed.
#[derive(clap::Args, Clone, Copy)]
pub(super) struct Consent {
    /// Go ahead without asking
    #[arg(long, short)]
    pub(super) yes: bool,
    /// Show what would change, and change nothing
    #[arg(long)]
    pub(super) dry_run: bool,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let mut setup = context.setup()?;
    if let Some(folder) = args.project {
        ensure!(folder.is_dir(), "there is no folder {}", folder.display());
        setup.project = Some(context.open()?.place(&folder)?.top);
    }
    let (plans, consent) = match args.command.unwrap_or(Command::List) {
        Command::List => return list(&setup, context),
        Command::Snippet => {
            context.lasting_binary()?;
            let snippet = setup.snippet();
            return context.print(&snippet, |out| Ok(writeln!(out, "{snippet:#}")?));
        }
        Command::Install(ChangeArgs { clients, consent }) => {
            (ClientChanges::install(&clients, &setup), consent)
        }
        Command::Remove(ChangeArgs { clients, consent }) => {
            (ClientChanges::remove(&clients, &setup), consent)
        }
    };
    let changes = plans.confirm_and_apply(consent, context)?;
    context.print(&changes.json(), |out| changes.write(out))?;
    if changes.is_pending() && !consent.dry_run {
        bail!("nothing was changed; --yes goes ahead without asking");
    }
    changes.ensure_complete()
}

fn list(setup: &Setup, context: &Context) -> Result<()> {
    let statuses: Vec<_> = CLIENTS.iter().map(|client| Status::of(*client, setup)).collect();
    context.print(&json!({ "results": statuses }), |out| {
        let mut table = Table::headed(&["ID", "CLIENT", "STATE"]);
        for Status { id, name, found, state, .. } in &statuses {
            let state = match state {
                State::Wired => state.as_str().styled(GOOD),
                State::Outdated => state.as_str().styled(WARN),
                State::Unwired if *found => state.to_string(),
                State::Unwired => "not found".styled(DIM),
            };
            table.row([id, name, &*state]);
        }
        table.write(out)?;
        for problem in statuses.iter().flat_map(|status| &status.problems) {
            writeln!(out, "{} {}", "warning:".styled(WARN), problem.safe())?;
        }
        Ok(())
    })
}

/// Changes to the settings of some clients, before or after they are made.
pub(super) struct ClientChanges<'a> {
    setup: &'a Setup,
    plans: Vec<Plan>,
    is_removal: bool,
    /// Whether the user has been shown the changes, to be asked about them.
    was_previewed: bool,
    was_applied: bool,
}

impl<'a> ClientChanges<'a> {
    pub(super) fn install(named: &[&'static dyn Client], setup: &'a Setup) -> Self {
        let clients = if named.is_empty() { setup.found() } else { among(named) };
        let plans = Plan::install(&clients, setup);
        Self { setup, plans, is_removal: false, was_previewed: false, was_applied: false }
    }

    pub(super) fn remove(named: &[&'static dyn Client], setup: &'a Setup) -> Self {
        let clients = among(if named.is_empty() { CLIENTS } else { named });
        let mut plans = Plan::remove(&clients, setup);
        plans.retain(|plan| !(plan.changes.is_empty() && plan.refused.is_empty()));
        Self { setup, plans, is_removal: true, was_previewed: false, was_applied: false }
    }

    /// Makes the changes, with `--yes` or once the user has seen them and agreed.
    pub(super) fn confirm_and_apply(mut self, consent: Consent, context: &Context) -> Result<Self> {
        if !consent.dry_run && !self.is_removal {
            context.lasting_binary()?;
        }
        if consent.dry_run || !self.is_pending() {
            return Ok(self);
        }
        if !consent.yes && context.is_interactive() {
            self.write(&mut anstream::stderr())?;
            self.was_previewed = true;
        }
        let ask = if self.is_removal { Context::ask } else { Context::recommend };
        if consent.yes || ask(context, "Make these changes? Each file is backed up first.")? {
            self.plans.iter_mut().for_each(|plan| plan.apply(self.setup));
            self.was_applied = true;
        }
        Ok(self)
    }

    /// The files that change, and the folders whose skills do.
    pub(super) fn files(&self) -> impl Iterator<Item = PathBuf> {
        self.plans.iter().flat_map(steps).map(|(_, path, _)| path)
    }

    pub(super) fn is_pending(&self) -> bool {
        !self.was_applied && self.plans.iter().any(|plan| !plan.changes.is_empty())
    }

    pub(super) fn ensure_complete(&self) -> Result<()> {
        let refused: Vec<_> =
            self.plans.iter().flat_map(|plan| &plan.refused).map(ToString::to_string).collect();
        ensure!(
            refused.is_empty(),
            "{} could not be changed:\n{}",
            count(refused.len(), "file"),
            refused.join("\n")
        );
        Ok(())
    }

    pub(super) fn json(&self) -> Value {
        let clients = self.plans.iter().map(|plan| {
            let problems: Vec<_> = plan.refused.iter().map(ToString::to_string).collect();
            let reminders = self.reminders(plan);
            json!({"id": plan.client.id(), "changes": plan.changes, "problems": problems, "reminders": reminders})
        });
        json!({"applied": self.was_applied, "clients": Value::from_iter(clients)})
    }

    pub(super) fn write(&self, out: &mut dyn Write) -> Result<()> {
        if self.plans.is_empty() && self.is_removal {
            writeln!(out, "No client is wired.")?;
        } else if self.plans.is_empty() {
            writeln!(out, "No client was found. Name one, or see `keepwell clients snippet`.")?;
        }
        for plan in &self.plans {
            let state = match (plan.changes.is_empty(), self.was_applied, self.is_removal) {
                (false, false, _) => "would change",
                _ if !plan.refused.is_empty() => "not finished",
                (true, ..) => "already wired",
                (false, true, false) => "wired",
                (false, true, true) => "restored",
            };
            writeln!(out, "{}: {state}", plan.client.name().styled(BOLD))?;
            for (action, path, summary) in steps(plan).filter(|_| !self.was_previewed) {
                writeln!(out, "  {action:7} {}", path.display().to_string().safe())?;
                let sign =
                    if matches!(action, Action::Restore | Action::Delete) { '-' } else { '+' };
                for line in summary {
                    writeln!(out, "          {}", format!("{sign} {line}").styled(DIM))?;
                }
            }
            for reminder in self.reminders(plan).iter().filter(|_| self.was_applied) {
                writeln!(out, "  {} {reminder}", "to do:".styled(WARN))?;
            }
        }
        if self.is_pending() && !self.is_removal && !self.was_previewed {
            let command = self.setup.command(&["hook", "EVENT", "--client", "ID"]);
            writeln!(out, "Each hook runs {}", command.safe())?;
        }
        let mut backups =
            self.plans.iter().flat_map(|plan| &plan.changes).flat_map(|change| &change.backup);
        if let Some(folder) = backups.next().and_then(|backup| backup.parent()) {
            writeln!(out, "Backups are in {}.", folder.display().to_string().safe())?;
        }
        Ok(())
    }

    fn reminders(&self, plan: &Plan) -> Vec<&'static str> {
        if self.is_removal || plan.changes.is_empty() {
            return Vec::new();
        }
        let mut reminders = plan.client.reminders(self.setup);
        if self.setup.project.is_some() {
            reminders
                .push("Keep these files out of version control: they name this machine's paths.");
        }
        reminders
    }
}

/// A plan's changes as a person reads them: the skills of one folder are one step.
fn steps(plan: &Plan) -> impl Iterator<Item = (Action, PathBuf, Vec<String>)> {
    let are_one = |a: &Change, b: &Change| {
        a.skills.is_some() && (a.action, &a.skills) == (b.action, &b.skills)
    };
    plan.changes.chunk_by(are_one).map(|changes| {
        let Change { action, path, summary, skills, .. } = &changes[0];
        match skills {
            Some(folder) if changes.len() > 1 => {
                (*action, folder.join("keepwell-*"), vec![count(changes.len(), "skill")])
            }
            _ => (*action, path.clone(), summary.clone()),
        }
    })
}

/// The named clients, each once.
fn among(named: &[&'static dyn Client]) -> Vec<&'static dyn Client> {
    let is_named = |client: &&dyn Client| named.iter().any(|it| it.id() == client.id());
    CLIENTS.iter().copied().filter(is_named).collect()
}
