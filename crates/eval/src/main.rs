//! `keepwell-eval`, a tool for those who work on Keepwell's ranking.

use std::io::{self, Write};

use clap::Parser;

fn main() -> anyhow::Result<()> {
    let rows = keepwell_eval::run(keepwell_eval::Args::parse())?;
    Ok(writeln!(io::stdout(), "{:#}", serde_json::json!({ "results": rows }))?)
}
