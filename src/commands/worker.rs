//! `keepwell worker`

use anyhow::Result;
use keepwell_core::Worker;

use crate::context::Context;

/// Do the background work that hooks have asked for, then exit
#[derive(clap::Args)]
pub(crate) struct Args;

pub(crate) fn run(_: Args, context: &Context) -> Result<()> {
    Ok(Worker::new(&context.home).work()?)
}
