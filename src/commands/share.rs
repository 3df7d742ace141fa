//! `keepwell share`

use anyhow::{Context as _, Result};
use keepwell_core::remotes::{MemberName, Share};
use keepwell_core::{ShareLimit, Teammates};
use serde_json::json;

use crate::context::Context;
use crate::output::{ID, Styled, Table, count};

/// Let a teammate read your sessions, or some of them
#[derive(clap::Args)]
#[command(after_help = "Examples:
  keepwell share ben --only project=shop --only since=2w
  keepwell share lead --totals
  keepwell share --list
  keepwell share ben --revoke")]
pub(crate) struct Args {
    /// The member
    #[arg(required_unless_present = "list")]
    name: Option<MemberName>,
    /// A limit: project, session, host, editor, since or until; all that are given must hold
    #[arg(long, value_name = "LIMIT=VALUE", value_parser = limit)]
    only: Vec<(ShareLimit, String)>,
    /// Give only what you spent by day, project and model, and no session; it needs a server
    #[arg(long, conflicts_with_all = ["only", "list", "revoke"])]
    totals: bool,
    /// List the shares that you have given
    #[arg(long, conflicts_with = "only")]
    list: bool,
    /// Take back every share given to the member
    #[arg(long, conflicts_with_all = ["only", "list"])]
    revoke: bool,
}

fn limit(text: &str) -> Result<(ShareLimit, String)> {
    let parts = text.split_once('=').filter(|(_, value)| !value.trim().is_empty());
    let (limit, value) = parts.context("write it as in project=shop or since=2w")?;
    Ok((limit.trim().parse()?, value.into()))
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let keepwell = context.open()?;
    let team = keepwell.team();
    match args.name {
        Some(name) if args.revoke => {
            let revoked = team.revoke_shares(&name)?;
            context.print(&json!({ "revoked": revoked }), |out| {
                Ok(writeln!(out, "Took back {} from {name}.", count(revoked.len(), "share"))?)
            })
        }
        Some(name) if !args.list => {
            let shared = if args.totals {
                team.share_totals(&name)?
            } else {
                team.share(&name, &args.only)?
            };
            let share = &shared.share;
            if share.is_limited() && team.shares(Some(&name))?.iter().any(|it| it != share) {
                context.warn(format!("{name} keeps the earlier shares too; --list shows them"));
            }
            shared.unsent.iter().for_each(|why| context.warn(why));
            context.print(&shared, |out| {
                Ok(writeln!(out, "{name} can now read {}.", team.describe(share, "your").safe())?)
            })
        }
        name => list(&team.shares(name.as_ref())?, team, context),
    }
}

fn list(shares: &[Share], team: Teammates<'_>, context: &Context) -> Result<()> {
    context.print(&json!({ "results": shares }), |out| {
        if shares.is_empty() {
            writeln!(out, "No shares.")?;
        }
        let mut table = Table::default();
        for share in shares {
            table.row([
                share.member.as_str().styled(ID),
                team.describe(share, "your").safe().into(),
            ]);
        }
        Ok(table.write(out)?)
    })
}
