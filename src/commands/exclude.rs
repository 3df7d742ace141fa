//! `keepwell exclude`

use anyhow::Result;
use serde_json::json;

use crate::context::Context;
use crate::output::Styled;

/// Switch a project off: nothing of it is archived, saved or served
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The project's name, remote or folder; a folder outside a repository covers all below it
    #[arg(default_value = ".")]
    project: String,
    /// Switch it back on
    #[arg(long)]
    remove: bool,
    /// List what is switched off
    #[arg(long, conflicts_with_all = ["project", "remove"])]
    list: bool,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let mut keepwell = context.open()?;
    let said = if args.list {
        keepwell.config().exclude.join("\n")
    } else if args.remove {
        format!("{} is on again. The next ingest archives it.", keepwell.include(&args.project)?)
    } else {
        format!("{} is excluded.", keepwell.exclude(&args.project)?)
    };
    context.print(&json!({ "excluded": keepwell.config().exclude }), |out| {
        Ok(said.lines().try_for_each(|line| writeln!(out, "{}", line.safe()))?)
    })
}
