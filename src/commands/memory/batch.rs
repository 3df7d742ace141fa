//! What `reflect` and `prune` share: whose memories they work on, and the way back.

use anyhow::Result;
use keepwell_core::model::ProjectId;
use keepwell_core::{Keepwell, Reverted};
use serde::Serialize;

use crate::context::Context;
use crate::output::count;

#[derive(clap::Args)]
pub(crate) struct BatchArgs {
    /// This project, rather than the one you are in
    #[arg(long, short)]
    project: Option<String>,
    /// The global memories instead
    #[arg(long, conflicts_with = "project")]
    global: bool,
    /// Make the changes, rather than show them
    #[arg(long, alias = "yes")]
    pub(crate) apply: bool,
    /// Take back the last run that was applied
    #[arg(long, conflicts_with = "apply")]
    pub(crate) undo: bool,
}

/// A plan, and whether it was carried out.
#[derive(Serialize)]
pub(crate) struct Planned<'a, T> {
    #[serde(flatten)]
    pub(crate) plan: &'a T,
    pub(crate) applied: bool,
}

impl BatchArgs {
    pub(crate) fn project(
        &self,
        context: &Context,
        keepwell: &Keepwell,
    ) -> Result<Option<ProjectId>> {
        Ok(match &self.project {
            Some(name) => Some(keepwell.projects().find(name)?.id),
            None if self.global => None,
            None => Some(context.here(keepwell)?.project),
        })
    }

    pub(crate) fn next_step(&self) -> &'static str {
        if self.apply { "--undo takes this back." } else { "Nothing was changed; --apply does it." }
    }
}

pub(crate) fn undone(reverted: &Reverted, context: &Context) -> Result<()> {
    context.print(reverted, |out| {
        writeln!(out, "Took back {}.", count(reverted.reverted.len(), "change"))?;
        reverted
            .changed_since
            .iter()
            .try_for_each(|id| writeln!(out, "Left {}, which has changed since.", id.short()))?;
        Ok(())
    })
}
