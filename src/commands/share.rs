//! `keepwell share`

use anyhow::{Context as _, Result};
use jiff::tz::TimeZone;
use keepwell_core::ShareLimit;
use keepwell_core::remotes::{MemberName, Share};
use serde_json::json;

use crate::context::Context;
use crate::output::{ID, Styled, Table, count, when};

/// Let a teammate read your sessions, or some of them
#[derive(clap::Args)]
#[command(after_help = "Examples:
  keepwell share ben --only project=shop --only since=2w
  keepwell share --list
  keepwell share ben --revoke")]
pub(crate) struct Args {
    /// The member
    #[arg(required_unless_present = "list")]
    name: Option<MemberName>,
    /// A limit: project, session, host, editor, since or until; all that are given must hold
    #[arg(long, value_name = "LIMIT=VALUE", value_parser = limit)]
    only: Vec<(ShareLimit, String)>,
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
    let zone = keepwell.zone();
    match args.name {
        Some(name) if args.revoke => {
            let revoked = keepwell.team().revoke_shares(&name)?;
            context.print(&json!({ "revoked": revoked }), |out| {
                Ok(writeln!(out, "Took back {} from {name}.", count(revoked.len(), "share"))?)
            })
        }
        Some(name) if !args.list => {
            let share = keepwell.team().share(&name, &args.only)?;
            if share.is_limited()
                && keepwell.team().shares(Some(&name))?.iter().any(|it| *it != share)
            {
                context.warn(format!("{name} keeps the earlier shares too; --list shows them"));
            }
            context.print(&share, |out| {
                Ok(writeln!(out, "{name} can now read {}.", describe(&share, &zone).safe())?)
            })
        }
        name => list(&keepwell.team().shares(name.as_ref())?, &zone, context),
    }
}

fn list(shares: &[Share], zone: &TimeZone, context: &Context) -> Result<()> {
    context.print(&json!({ "results": shares }), |out| {
        if shares.is_empty() {
            writeln!(out, "No shares.")?;
        }
        let mut table = Table::default();
        for share in shares {
            table.row([share.member.as_str().styled(ID), describe(share, zone).safe().into()]);
        }
        Ok(table.write(out)?)
    })
}

fn describe(share: &Share, zone: &TimeZone) -> String {
    let time = |time: Option<_>| time.map(|_| when(time, zone));
    let limits = [
        ("in", share.project.clone()),
        ("within", share.session.clone()),
        ("on the machine", share.host.clone()),
        ("with", share.editor.clone()),
        ("from", time(share.since)),
        ("before", time(share.until)),
    ];
    let limits = limits.into_iter().filter_map(|(word, value)| Some(format!(" {word} {}", value?)));
    let all = if share.is_limited() { "" } else { "all " };
    format!("{all}your sessions{}", limits.collect::<String>())
}
