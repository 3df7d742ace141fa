//! `keepwell keys`

use anyhow::Result;
use keepwell_core::model::Name;
use keepwell_core::remotes::MemberName;
use keepwell_core::{ApiKey, Database, Hosting, Keepwell, Keys, Permission};
use serde_json::json;

use super::serve::DatabaseArgs;
use crate::context::Context;
use crate::output::{ID, Styled, Table, when};

/// Make and revoke the keys to this machine's server
#[derive(clap::Args)]
#[command(after_help = "Examples:
  keepwell keys create ci --read-only
  keepwell keys create ann-laptop --member ann")]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,
    #[command(flatten)]
    database: DatabaseArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Make a key and show it, once
    Create {
        /// What to call it
        name: Name,
        /// Whose it is; without this it is yours, and opens all of your store
        #[arg(long, value_name = "NAME")]
        member: Option<MemberName>,
        /// Let it change nothing
        #[arg(long)]
        read_only: bool,
    },
    /// List the keys
    List,
    /// End a key at once, on every server of this database
    Revoke {
        /// What it is called
        name: String,
    },
    /// Choose the name that members know you by
    Owner {
        /// Lower-case letters and digits
        name: MemberName,
    },
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let keepwell = context.open()?;
    let database = Hosting::new(&context.home).database(&args.database.config(context)?)?;
    match args.action.unwrap_or(Action::List) {
        Action::Create { name, member, read_only } => {
            let access = if read_only { Permission::Read } else { Permission::Write };
            let new = Keys(&database).create_key(&name, member.as_ref(), access)?;
            if member.is_some() {
                begin_team(&keepwell, &database, context)?;
            }
            context.print(&new, |out| {
                context.note(format!("A {access} key for {}, shown only now:", holder(&new.kept)));
                Ok(writeln!(out, "{}", new.key.styled(ID))?)
            })
        }
        Action::Revoke { name } => {
            let key = Keys(&database).revoke_key(&name)?;
            context.print(&key, |out| Ok(writeln!(out, "Revoked {}.", key.name.safe())?))
        }
        Action::Owner { name } => {
            Keys(&database).name_owner(&name)?;
            context.print(&json!({ "owner": name }), |out| {
                Ok(writeln!(out, "Members now know you as {name}.")?)
            })
        }
        Action::List => {
            let keys = Keys(&database).keys()?;
            context.print(&json!({ "results": keys }), |out| {
                if keys.is_empty() {
                    return Ok(writeln!(out, "No keys; `keepwell keys create NAME` makes one.")?);
                }
                let mut table = Table::headed(&["Key", "For", "Access", "Made"]);
                for key in &keys {
                    let made = when(key.created, &keepwell.zone());
                    table.row([key.name.styled(ID), holder(key), key.access.to_string(), made]);
                }
                Ok(table.write(out)?)
            })
        }
    }
}

/// Says who the owner is to the members, and what of theirs these get.
fn begin_team(keepwell: &Keepwell, database: &Database, context: &Context) -> Result<()> {
    let (here, was_named) = (context.here(keepwell)?, Keys(database).owner()?.is_some());
    let here = (here.in_repository && !here.excluded).then_some(here.project);
    let picked = keepwell.team().begin(database, here)?;
    if let Some(owner) = Keys(database).owner()?.filter(|_| !was_named) {
        context
            .note(format!("Members know you as {owner}; `keepwell keys owner NAME` changes that."));
        if picked.is_none() {
            context.note("`keepwell team send PROJECT` gives them a project's team memories.");
        }
    }
    if let Some(project) = picked {
        context.note(format!(
            "They get your team memories of {project}; `keepwell team send --stop .` ends that."
        ));
    }
    Ok(())
}

fn holder(key: &ApiKey) -> String {
    key.member.as_ref().map_or("the owner".into(), MemberName::to_string)
}
