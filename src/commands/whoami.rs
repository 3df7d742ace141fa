//! `keepwell whoami`

use anyhow::Result;

use crate::context::Context;
use crate::output::{DIM, Styled, Table};

/// Say who you are, on this machine and to the remote
#[derive(clap::Args)]
#[command(after_help = "Example: keepwell whoami --json")]
pub(crate) struct Args {}

pub(crate) fn run(_: Args, context: &Context) -> Result<()> {
    let me = context.open()?.team().whoami()?;
    context.print(&me, |out| {
        let role = if me.admin { " (administrator)" } else { "" };
        let member = me.member.as_ref().map(|name| format!("{name}{role}"));
        let unknown = me.error.as_ref().map(|why| format!("unknown: {why}"));
        let mut table = Table::default();
        for (label, value) in [
            ("Person", Some(me.person.clone())),
            ("Machine", Some(me.host_name.clone().unwrap_or_else(|| me.host.short()))),
            ("Remote", Some(me.remote.as_ref().map_or("none".into(), ToString::to_string))),
            ("Member", member.or(unknown)),
        ] {
            if let Some(value) = value {
                table.row([label.styled(DIM), value.safe().into()]);
            }
        }
        Ok(table.write(out)?)
    })
}
