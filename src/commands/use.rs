//! `keepwell use`

use std::io::Write;

use anyhow::Result;
use indicatif::DecimalBytes;
use keepwell_core::model::ProjectId;
use keepwell_core::remotes::RemoteUrl;
use keepwell_core::{Keepwell, Picks, Place, RemotePlan, Syncer};
use serde::Serialize;
use serde_json::json;

use super::sync::{KeyArgs, names, traffic};
use crate::context::Context;
use crate::output::{BOLD, Styled, Table};

/// Choose what to sync with, and what goes there
///
/// For your own machines the URL is folder:PATH, for a folder that Dropbox, Syncthing or a USB stick
/// carries, or ssh://[USER@]HOST[:PORT][/PATH]. It may also be sqlite:PATH, postgres://, mongodb://,
/// mongodb+srv://, clickhouse+http(s):// or the http(s):// of a Keepwell server. Its password or key
/// goes to the keychain, else to a private file.
#[derive(clap::Args)]
#[command(after_help = "Example: keepwell use folder:~/Dropbox/keepwell")]
pub(crate) struct Args {
    /// The remote [default: the one in use]
    url: Option<String>,
    #[command(flatten)]
    key: KeyArgs,
    #[command(flatten)]
    choice: Choice,
    /// Only say what would be sent
    #[arg(long, conflicts_with = "yes")]
    dry_run: bool,
    /// Stop syncing, and forget the password, but not a folder's key; nothing is erased
    #[arg(long, conflicts_with_all = ["url", "dry_run", "Choice"])]
    none: bool,
}

#[derive(clap::Args, Default)]
pub(crate) struct Choice {
    /// Send this project, besides any that were picked before; may be repeated
    #[arg(long, short)]
    project: Vec<String>,
    /// Stop sending this project; may be repeated
    #[arg(long, value_name = "PROJECT")]
    without: Vec<String>,
    /// Send every project; to a team, every one that is known now
    #[arg(long, short = 'A', conflicts_with = "project")]
    all_projects: bool,
    /// Send no sessions
    #[arg(long)]
    memories_only: bool,
    /// Send sessions again
    #[arg(long, conflicts_with = "memories_only")]
    with_sessions: bool,
    /// Go ahead without asking
    #[arg(long, short)]
    pub(super) yes: bool,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let context = &context.attended();
    let mut keepwell = context.open()?;
    if args.none {
        let url = Syncer::leave(keepwell.workspace_mut())?;
        let said = format!("No longer syncing with {url}.");
        return context.print(&json!({ "left": url }), |out| Ok(writeln!(out, "{}", said.safe())?));
    }
    // Were clap to parse it, a mistake would be printed with its password.
    let url = args.url.map_or_else(|| keepwell.remote().url(), |url| Ok(url.parse()?))?;
    let url = with_key(context, &keepwell, args.key.add_to(url))?;
    if args.dry_run {
        let plan = keepwell.remote().plan(&url, &args.choice.picks(context, &keepwell)?)?;
        return context.print(&plan, |out| describe(out, &plan, &keepwell));
    }
    adopt(context, &url, &args.choice)
}

/// Shows what would be sent to a remote, asks, and makes it the one in use.
pub(super) fn adopt(context: &Context, url: &RemoteUrl, choice: &Choice) -> Result<()> {
    let mut keepwell = context.open()?;
    let plan = keepwell.remote().plan(url, &choice.picks(context, &keepwell)?)?;
    if !choice.yes {
        describe(&mut anstream::stderr(), &plan, &keepwell)?;
    }
    context.confirm(choice.yes, "Use this remote?")?;
    Syncer::adopt(keepwell.workspace_mut(), &plan)?;
    let adopted = WithKey::of(&plan, &plan, &keepwell)?;
    context.print(&adopted, |out| {
        if choice.yes {
            describe(out, &plan, &keepwell)?;
        }
        adopted.write_key(out)?;
        Ok(writeln!(out, "It is now in use. `keepwell sync` starts the first exchange.")?)
    })
}

/// Asks for the key of a folder that another machine has started, if there is someone to ask.
pub(super) fn with_key(
    context: &Context,
    keepwell: &Keepwell,
    url: RemoteUrl,
) -> Result<RemoteUrl> {
    if !context.is_interactive() || !keepwell.remote().lacks_key(&url)? {
        return Ok(url);
    }
    context.note(
        "The folder is encrypted. `keepwell remote key` on your other machine shows its key.",
    );
    let terminal = console::Term::stderr();
    terminal.write_str("Key: ")?;
    Ok(url.with_password(Some(&terminal.read_secure_line()?)))
}

/// A command's result, with the key of the folder that it has started, if it has.
#[derive(Serialize)]
pub(super) struct WithKey<T> {
    #[serde(flatten)]
    result: T,
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<String>,
}

impl<T> WithKey<T> {
    pub(super) fn of(result: T, plan: &RemotePlan, keepwell: &Keepwell) -> Result<Self> {
        let is_new = plan.creates && plan.url.folder().is_some();
        Ok(Self { result, key: is_new.then(|| keepwell.remote().folder_key()).transpose()? })
    }

    pub(super) fn write_key(&self, out: &mut dyn Write) -> Result<()> {
        let Some(key) = &self.key else { return Ok(()) };
        writeln!(out, "\nThe folder is encrypted with this key:\n\n  {}\n", key.styled(BOLD))?;
        writeln!(
            out,
            "Your other machines will ask for it, and `keepwell remote key` shows it again."
        )?;
        Ok(writeln!(out, "Keep a copy in your password manager: nothing else opens the folder.\n")?)
    }
}

impl Choice {
    fn picks(&self, context: &Context, keepwell: &Keepwell) -> Result<Picks> {
        let here = context.here(keepwell)?;
        let find = |name: &String| find_project(name, &here, keepwell);
        Ok(Picks {
            projects: self.project.iter().map(find).collect::<Result<_>>()?,
            without: self.without.iter().map(find).collect::<Result<_>>()?,
            all_projects: self.all_projects,
            memories_only: (self.memories_only || self.with_sessions).then_some(self.memories_only),
            here: (here.in_repository && !here.excluded).then(|| here.project.clone()),
        })
    }
}

/// The project of this name. The one that the user is in may have nothing stored yet.
pub(super) fn find_project(name: &str, here: &Place, keepwell: &Keepwell) -> Result<ProjectId> {
    let is_here = [".", here.project.last_part(), here.project.as_str()].contains(&name);
    match keepwell.projects().find(name) {
        Err(_) if is_here => Ok(here.project.clone()),
        found => Ok(found?.id),
    }
}

fn describe(out: &mut dyn Write, plan: &RemotePlan, keepwell: &Keepwell) -> Result<()> {
    let mut table = Table::default();
    let mut line = |name: &str, value: String| table.row([name.styled(BOLD), value.safe().into()]);
    let state = match plan {
        RemotePlan { creates: true, .. } => " (new)",
        RemotePlan { others: true, .. } => " (has other members)",
        _ => "",
    };
    line("Remote", format!("{}{state}", plan.url));
    line("You are", plan.person.clone());
    if plan.read_only {
        line("To send", "nothing: the key is read-only".into());
        return Ok(table.write(out)?);
    }
    let size = match plan.bytes {
        _ if plan.limits.memories_only => "; no sessions".into(),
        0 => String::new(),
        bytes => format!(" ({} of text)", DecimalBytes(bytes)),
    };
    line("To send", traffic(plan.waiting) + &size);
    line(
        "Projects",
        match &plan.limits.projects {
            None => "all, and new ones".into(),
            Some(_) if plan.projects.is_empty() => "none; --project picks one".into(),
            Some(_) => format!("{}; new ones stay local", names(&plan.projects, keepwell)),
        },
    );
    if !plan.held_back.is_empty() {
        line("Stay local", names(&plan.held_back, keepwell));
    }
    Ok(table.write(out)?)
}
