//! `keepwell remote deploy`

use anyhow::Result;
use keepwell_core::{Deployable, Deployer, Deployment};
use serde_json::json;

use crate::context::Context;

/// Run a database on this machine, with docker or podman
#[derive(clap::Args)]
#[command(after_help = "Example: keepwell remote deploy --local clickhouse")]
#[command(group = clap::ArgGroup::new("way").required(true))]
pub(crate) struct Args {
    /// Start postgres or clickhouse, on loopback [default: postgres]
    #[arg(long, group = "way", value_name = "DATABASE", num_args = 0..=1, default_missing_value = "postgres")]
    local: Option<Deployable>,
    /// Stop it, and keep its data
    #[arg(long, group = "way")]
    down: bool,
    /// The port to listen on [default: the database's usual one]
    #[arg(long, conflicts_with = "down", value_parser = clap::value_parser!(u16).range(1..))]
    port: Option<u16>,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let containers = match args.local {
        Some(database) => {
            context.note(format!("Starting {database}. The first time, its image is downloaded."));
            vec![Deployer::new(&context.home).deploy(database, args.port)?]
        }
        None => Deployer::new(&context.home).undeploy()?,
    };
    context.print(&json!({ "containers": containers }), |out| {
        if containers.is_empty() {
            writeln!(out, "Nothing is deployed.")?;
        }
        for Deployment { engine, name, url, .. } in &containers {
            match url {
                Some(url) => {
                    writeln!(out, "{name} is running. To sync with it: keepwell use {url}")?
                }
                None => writeln!(
                    out,
                    "Stopped {name}. Its data is kept until `{engine} volume rm {name}`."
                )?,
            }
        }
        Ok(())
    })
}
