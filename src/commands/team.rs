//! `keepwell team`

use std::io;
use std::path::PathBuf;

use anyhow::Result;
use keepwell_core::remotes::{Member, MemberName, RemoteUrl};
use keepwell_core::{Handover, Invited, Keepwell};
use serde_json::json;

use super::r#use::{self, Choice};
use crate::context::Context;
use crate::output::{DIM, ID, Styled, Table};

/// Give each member of a team a login of their own on the remote
#[derive(clap::Args)]
#[command(after_help = "Examples:
  keepwell team init
  keepwell team invite ann --out ann.json
  keepwell team join ann.json --project shop")]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

// A URL is taken as text, since clap would repeat a wrong one, password and all.
#[derive(clap::Subcommand)]
enum Action {
    /// Ready the database for members
    Init {
        /// The database, if not the remote in use
        url: Option<String>,
        /// Change nothing, and print the statements for an administrator to run
        #[arg(long)]
        print_sql: bool,
    },
    /// Make a login, and one file to hand over
    Invite {
        /// Lower-case letters and digits
        name: MemberName,
        #[command(flatten)]
        handover: HandoverArgs,
    },
    /// Use the remote and login of an invitation
    Join {
        /// The file that you were handed
        file: PathBuf,
        #[command(flatten)]
        choice: Choice,
    },
    /// List the members
    Members,
    /// Send a project to the team: its team memories to all, its sessions to those you share with
    Send {
        /// Its name, remote or folder
        project: String,
        /// Stop sending it; nothing is erased
        #[arg(long)]
        stop: bool,
    },
    /// Take a member's login away; what they wrote stays
    Remove {
        name: MemberName,
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
    },
    /// Change your password or, as an administrator, a member's
    Passwd {
        /// The member, if not you
        name: Option<MemberName>,
        /// Read the password from stdin, rather than make one up
        #[arg(long)]
        stdin: bool,
        /// Do not ask
        #[arg(long, short)]
        yes: bool,
        #[command(flatten)]
        handover: HandoverArgs,
    },
}

#[derive(clap::Args)]
struct HandoverArgs {
    /// Write the invitation here, not in Keepwell's folder
    #[arg(long, short, value_name = "FILE")]
    out: Option<PathBuf>,
    /// The remote as the member reaches it, if not as you do
    #[arg(long)]
    url: Option<String>,
}

impl HandoverArgs {
    fn parse(self) -> Result<Handover> {
        Ok(Handover { file: self.out, url: self.url.map(|url| url.parse()).transpose()? })
    }
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let keepwell = context.open()?;
    match args.action.unwrap_or(Action::Members) {
        Action::Init { url, print_sql } => init(&keepwell, url, print_sql, context),
        Action::Invite { name, handover } => {
            let invited = keepwell.team().invite(&name, &handover.parse()?)?;
            print_invitation(&invited, &format!("Invited {name}."), context)
        }
        Action::Join { file, choice } => {
            r#use::adopt(context, &keepwell.team().read_invitation(&file)?, &choice)
        }
        Action::Members => list(&keepwell.team().members()?, context),
        Action::Send { project, stop } => {
            let project = r#use::find_project(&project, &context.here(&keepwell)?, &keepwell)?;
            keepwell.team().send_project(&project, !stop)?;
            let said = format!(
                "{project} {} to the team.",
                if stop { "no longer goes" } else { "now goes" }
            );
            context.print(&json!({ "project": project, "sent": !stop }), |out| {
                Ok(writeln!(out, "{}", said.safe())?)
            })
        }
        Action::Remove { name, yes } => {
            context.confirm(yes, &format!("Take away the login of {name}?"))?;
            keepwell.team().remove_member(&name)?;
            context.print(&json!({ "removed": name }), |out| {
                Ok(writeln!(out, "Removed {name}. What they wrote stays.")?)
            })
        }
        Action::Passwd { name, stdin, yes, handover } => {
            let question = "The database login's old password will stop working everywhere. Go on?";
            context.confirm(yes || stdin, question)?;
            let given = stdin.then(|| io::read_to_string(io::stdin())).transpose()?;
            let given = given.as_deref().map(|line| line.trim_matches(['\u{feff}', '\r', '\n']));
            let invited =
                keepwell.team().change_password(name.as_ref(), given, &handover.parse()?)?;
            let done = match name {
                Some(name) => format!("Changed the password of {name}."),
                None => "Changed your password, and saved it for this machine.".into(),
            };
            print_invitation(&invited, &done, context)
        }
    }
}

fn init(keepwell: &Keepwell, url: Option<String>, print: bool, context: &Context) -> Result<()> {
    let url = url.map(|url| url.parse::<RemoteUrl>()).transpose()?;
    let statements = keepwell.team().init(url.as_ref(), print)?;
    context.print(&json!({ "statements": statements, "ran": !print }), |out| {
        if print {
            return Ok(statements.iter().try_for_each(|it| writeln!(out, "{};", it.safe()))?);
        }
        let first = if url.is_some() { "After `keepwell use URL`, " } else { "" };
        writeln!(out, "The remote is ready for members.")?;
        Ok(writeln!(out, "{first}`keepwell team invite NAME` adds one.")?)
    })
}

fn print_invitation(invited: &Invited, done: &str, context: &Context) -> Result<()> {
    let Invited { file, url, .. } = invited;
    if ["localhost", "127.", "[::1]"].iter().any(|local| url.hosts().starts_with(local)) {
        context.warn("that address works only on this machine; --url names another");
    }
    context.print(invited, |out| {
        writeln!(out, "{done} This file holds the password, so pass it on privately:")?;
        writeln!(out, "  {}", file.to_string_lossy().styled(ID))?;
        Ok(writeln!(out, "`keepwell team join FILE` sets up each other machine with it.")?)
    })
}

fn list(members: &[Member], context: &Context) -> Result<()> {
    context.print(&json!({ "results": members }), |out| {
        let mut table = Table::default();
        for Member { name, admin } in members {
            table.row([
                name.styled(ID),
                if *admin { "administrator" } else { "member" }.styled(DIM),
            ]);
        }
        Ok(table.write(out)?)
    })
}
