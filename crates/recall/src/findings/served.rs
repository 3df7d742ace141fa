//! Which findings hooks have served, and whether the transcripts show the agent following them.

use std::collections::BTreeMap;
use std::ops::ControlFlow;

use keepwell_findings::{Body, FindingKind, shell};
use keepwell_model::{Message, ProjectId, Role};
use keepwell_store::FindingFilter;
use serde::Serialize;

use crate::{Delivery, Findings, Journals, Result};

/// Within how many tool calls of being told of a fix an agent is taken to have tried it.
const MAX_CALLS_TO_FIX: usize = 10;

/// What became of the findings of one kind that were served.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ServedFindings {
    /// How many were served.
    pub served: usize,
    /// How often the agent then did as one said.
    pub followed: usize,
    /// How often it did otherwise. Of the rest, the transcript shows neither.
    pub ignored: usize,
}

impl Findings<'_> {
    /// The findings that were served in a project, or in all, as far back as journals are kept.
    pub fn served(
        &self,
        project: Option<&ProjectId>,
    ) -> Result<BTreeMap<FindingKind, ServedFindings>> {
        let mut kinds = BTreeMap::<_, ServedFindings>::new();
        let deliveries = Journals::new(self.home).deliveries();
        for delivery in deliveries.filter(|it| project.is_none_or(|project| it.project == *project))
        {
            for id in delivery.items.iter().filter_map(|item| item.finding.as_deref()) {
                let project = Some(&delivery.project);
                let filter = FindingFilter { project, id: Some(id), ..FindingFilter::default() };
                let Some(finding) = self.store.findings(self.access).list(filter, 1)?.pop() else {
                    continue;
                };
                let verdict = self.was_followed(&finding.body, &delivery)?;
                let counts = kinds.entry(finding.body.kind()).or_default();
                counts.served += 1;
                counts.followed += usize::from(verdict == Some(true));
                counts.ignored += usize::from(verdict == Some(false));
            }
        }
        Ok(kinds)
    }

    fn was_followed(&self, body: &Body, delivery: &Delivery) -> Result<Option<bool>> {
        let session = self.store.sessions(self.access).get(&delivery.session)?;
        let can_tell = body.kind() != FindingKind::Outcome && delivery.subagent.is_none();
        let Some(session) = session.filter(|_| can_tell) else { return Ok(None) };
        let (mut verdict, mut calls) = (None, 0);
        self.store.messages(self.access).each_in_epoch(session.num, session.epoch, 0, |turn| {
            if turn.message.role == Role::ToolCall && turn.message.at > Some(delivery.at) {
                calls += 1;
                verdict = judge(body, &turn.message, calls);
            }
            if verdict.is_some() { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
        })?;
        Ok(verdict)
    }
}

/// What the `nth` tool call after a finding was served shows, if anything.
fn judge(body: &Body, call: &Message, nth: usize) -> Option<bool> {
    let line = call.arguments().and_then(|it| shell::command_line(&it)).unwrap_or_default();
    match body {
        Body::Correction(correction) if correction.is_followed_by(&line) => Some(true),
        Body::Correction(correction) => correction.is_repeated_by(&line).then_some(false),
        Body::Fix(fix) => {
            let is_same_file =
                |path: &str| fix.changed.iter().any(|changed| path.ends_with(changed));
            let edits_alike = call.touches().iter().any(|it| it.changed && is_same_file(&it.path));
            let follows = edits_alike || fix.is_followed_by(&line);
            (follows || nth >= MAX_CALLS_TO_FIX).then_some(follows)
        }
        Body::Outcome(_) => None,
    }
}
