//! `keepwell forget`

use anyhow::Result;
use keepwell_core::Caller;

use super::memory::render;
use crate::context::Context;
use crate::output::{DIM, Styled};

/// Stop serving a memory or a task; this can be undone
#[derive(clap::Args)]
#[command(after_help = "Example: keepwell forget 3fa85f64")]
pub(crate) struct Args {
    /// Its id, or any prefix that only one has
    id: String,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let caller = Caller::of(context.home.machine(), None);
    let memory = context.open()?.memories().forget(&caller, &args.id)?;
    context.print(&memory, |out| {
        render::done(out, "Forgot", &memory)?;
        let undo = format!("`keepwell memory undo {}` brings it back.", memory.id.short());
        Ok(writeln!(out, "{}", undo.styled(DIM))?)
    })
}
