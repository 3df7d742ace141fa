//! Learning from sessions that were archived before capture was on.

use keepwell_model::{SessionId, Time};
use keepwell_store::SessionFilter;
use serde::Serialize;

use super::extract::question;
use crate::{Capture, Result, llm};

/// What it would take to learn from some sessions.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Backfill {
    /// How many have prose that capture has not read.
    pub sessions: usize,
    /// How many times the model would be asked.
    pub requests: usize,
    /// About how many tokens that would take.
    pub tokens: u64,
    /// How many days' cap that is.
    pub days: u64,
    #[serde(skip)]
    queue: Vec<(SessionId, Time)>,
}

impl Capture<'_> {
    /// Estimates a backfill of the sessions that pass a filter. Nothing is sent or changed.
    pub fn plan_backfill(&self, filter: &SessionFilter) -> Result<Backfill> {
        let mut plan = Backfill::default();
        for session in self.store.sessions(self.access).list(filter, 0, usize::MAX)? {
            let Some(source) = self.source(session)? else { continue };
            let (session, before) = (&source.session, plan.requests);
            let mut after = self.store.captures().position(&session.id)?;
            while let Some(window) = self.window(session, after)? {
                plan.requests += 1;
                plan.tokens += llm::estimate(&question(&self.input(&source, &window)?));
                after = window.last_turn();
            }
            if plan.requests > before {
                // Due when it ended, so that the oldest is read first and later facts follow it.
                let now = Time::now();
                plan.queue.push((
                    session.id.clone(),
                    session.updated.map_or(now, |updated| updated.min(now)),
                ));
            }
        }
        plan.sessions = plan.queue.len();
        plan.days = plan.tokens.div_ceil(self.config.llm.daily_tokens.0.max(1));
        Ok(plan)
    }

    /// Queues the sessions of a plan, behind those that hooks queue.
    pub fn queue_backfill(&self, plan: &Backfill) -> Result<()> {
        self.require_capture()?;
        let captures = self.store.captures();
        Ok(self.store.write(|| {
            plan.queue.iter().try_for_each(|(session, due)| captures.queue(session, *due, true))
        })?)
    }
}
