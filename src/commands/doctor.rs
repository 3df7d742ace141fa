//! `keepwell doctor`

use anyhow::{Result, ensure};
use keepwell_agents::install::{Setup, examine};
use keepwell_core::{Verdict, diagnose};
use serde_json::json;

use crate::context::Context;
use crate::output::{BAD, DIM, GOOD, Styled, Table, WARN, count};

/// Check the installation, and say how to mend what is wrong
#[derive(clap::Args)]
pub(crate) struct Args;

pub(crate) fn run(_: Args, context: &Context) -> Result<()> {
    let mut checks = diagnose(&context.home);
    checks.extend(examine(&Setup::current(&context.home)?));
    let failed = checks.iter().filter(|check| check.verdict == Verdict::Fail).count();
    context.print(&json!({ "ok": failed == 0, "checks": checks }), |out| {
        let mut table = Table::default();
        for check in &checks {
            let style = match check.verdict {
                Verdict::Pass => GOOD,
                Verdict::Warn => WARN,
                Verdict::Fail => BAD,
            };
            table.row([
                check.verdict.as_str().styled(style),
                check.name.clone(),
                check.detail.safe().into(),
            ]);
            if let Some(mend) = &check.mend {
                table.row([String::new(), String::new(), format!("mend: {mend}").styled(DIM)]);
            }
        }
        Ok(table.write(out)?)
    })?;
    ensure!(failed == 0, "{} failed", count(failed, "check"));
    Ok(())
}
