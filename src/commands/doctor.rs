//! `keepwell doctor`

use anyhow::{Result, ensure};
use keepwell_agents::install::examine;
use keepwell_core::{Repaired, Verdict, diagnose, repair};
use serde_json::json;

use crate::context::Context;
use crate::output::{BAD, DIM, GOOD, Styled, Table, WARN, count, with_progress};

/// Check the installation, and say how to fix what is wrong
#[derive(clap::Args)]
#[command(after_help = "Example: keepwell doctor --fix")]
pub(crate) struct Args {
    /// Make the fixes that are safe: a damaged store, permissions, the index, an ingest that failed
    #[arg(long)]
    fix: bool,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let mut checks = diagnose(&context.home);
    let mut repaired = Repaired::default();
    if args.fix {
        repaired = with_progress(|progress| repair(&context.home, &checks, progress))?;
    }
    let Repaired { fixed, store, .. } = repaired;
    for line in store.iter().flat_map(super::restore::lines) {
        context.note(line.safe());
    }
    if !fixed.is_empty() {
        context.note(format!("Mended: {}.", fixed.join(", ")));
        checks = diagnose(&context.home);
    }
    checks.extend(examine(&context.setup()?));
    let failed = checks.iter().filter(|check| check.verdict == Verdict::Fail).count();
    context.print(
        &json!({ "ok": failed == 0, "checks": checks, "fixed": fixed, "repair": store }),
        |out| {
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
                if let Some(fix) = &check.fix {
                    table.row([String::new(), String::new(), format!("fix: {fix}").styled(DIM)]);
                }
            }
            Ok(table.write(out)?)
        },
    )?;
    ensure!(failed == 0, "{} failed", count(failed, "check"));
    Ok(())
}
