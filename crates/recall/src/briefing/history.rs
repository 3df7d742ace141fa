//! What the archive adds to a briefing: where work stopped, corrections and recent decisions.

use std::path::Path;
use std::time::Duration;

use keepwell_findings::{Body, FindingKind};
use keepwell_model::text::one_line;
use keepwell_model::{Role, Time};
use keepwell_store::{FindingFilter, Session, SessionFilter, StandingCorrection, StoredFinding};

use super::gather::Candidate;
use crate::{Listener, Recall, Result};

/// How many of the latest sessions are looked through for one in this folder.
const MAX_SESSIONS: usize = 20;

/// How much of the last outcome is given.
const ENDING_BYTES: usize = 650;

const MAX_CORRECTIONS: usize = 6;

/// Among how many of the latest outcomes decisions are looked for, how many are given, and for how long.
const MAX_OUTCOMES: usize = 40;
const MAX_DECISIONS: usize = 2;
const DECISION_LASTS: Duration = Duration::from_secs(14 * 86_400);

impl Recall<'_> {
    /// The last session on this branch that did any work: in this folder, if one was.
    pub(super) fn last_session(&self, listener: &Listener) -> Result<Option<Session>> {
        let place = &listener.place;
        let is_here = |session: &Session| {
            place.folder != place.top
                && session.cwd.as_ref().is_some_and(|cwd| Path::new(cwd).starts_with(&place.folder))
        };
        let mut sessions = self.latest_sessions(listener)?;
        sessions.sort_by_key(|session| !is_here(session));
        Ok(sessions.into_iter().find(|session| Some(&session.id) != listener.session.as_ref()))
    }

    /// The sessions on this branch that did any work, from the latest back.
    pub(crate) fn latest_sessions(&self, listener: &Listener) -> Result<Vec<Session>> {
        let (place, branch) = (&listener.place, self.branch(listener));
        let list = |branch| {
            let project = Some(place.project.clone());
            let filter = SessionFilter {
                project,
                branch,
                top_level: true,
                work_only: true,
                ..SessionFilter::default()
            };
            self.store.sessions(self.access).list(&filter, 0, MAX_SESSIONS)
        };
        // Not every editor records a branch.
        let mut sessions = list(None)?;
        if branch.is_some() {
            sessions.retain(|session| session.branch.is_none());
            sessions.extend(list(branch)?);
        }
        sessions.sort_by_key(|session| std::cmp::Reverse(session.updated));
        Ok(sessions)
    }

    /// How a session's last piece of work ended, or, until that is derived, its last words.
    pub(super) fn ending(&self, session: &Session) -> Result<Option<Candidate>> {
        let kind = Some(FindingKind::Outcome);
        let filter = FindingFilter { session: Some(&session.id), kind, ..FindingFilter::default() };
        let why = "the last session here".to_owned();
        if let Some(finding) = self.store.findings(self.access).list(filter, 1)?.pop() {
            let text = finding.body.describe(ENDING_BYTES);
            return Ok(Some(Candidate::Finding { finding: finding.into(), text, why }));
        }
        if self.store.derivations().has(session.num)? {
            return Ok(None);
        }
        let last =
            |role| self.store.messages(self.access).last_by(session.num, role, session.turns);
        let Some(asked) = last(Role::User)? else { return Ok(None) };
        let answered = last(Role::Assistant)?.filter(|answer| answer.turn > asked.turn);
        let ending = answered.map_or_else(
            || "It got no final answer.".into(),
            |answer| format!("Ended: {}", one_line(&answer.message.text, 300)),
        );
        let text = format!("Asked: {}\n{ending}", one_line(&asked.message.text, 160));
        Ok(Some(Candidate::Ending { cite: session.id.cite(asked.turn), at: session.updated, text }))
    }

    pub(super) fn corrections(&self, listener: &Listener) -> Result<Vec<Candidate>> {
        let standing =
            self.store.findings(self.access).standing_corrections(&listener.place.project)?;

        let candidate = |StandingCorrection { finding, times, reverses, .. }| {
            let mut text = finding.body.describe(usize::MAX);
            text.extend((times > 1).then(|| format!(" (Said in {times} sessions.)")));
            text.extend(reverses.then_some(" (This changed an earlier correction.)"));
            let why = if times > 1 { "a correction that recurs" } else { "a lasting correction" };
            Candidate::Finding { finding: finding.into(), text, why: why.into() }
        };
        Ok(standing.into_iter().take(MAX_CORRECTIONS).map(candidate).collect())
    }

    /// The latest outcomes in which the user overruled the agent, and said why.
    pub(super) fn decisions(&self, listener: &Listener) -> Result<Vec<Candidate>> {
        let filter = FindingFilter { kind: Some(FindingKind::Outcome), ..listener.findings() };
        let latest = self.store.findings(self.access).list(filter, MAX_OUTCOMES)?;
        let decision = |finding: StoredFinding| {
            let Body::Outcome(outcome) = &finding.body else { return None };
            let text = outcome.decision().filter(|_| is_within(&finding, DECISION_LASTS))?;
            Some(Candidate::Finding {
                finding: finding.into(),
                text,
                why: "a recent decision".into(),
            })
        };
        Ok(latest.into_iter().filter_map(decision).take(MAX_DECISIONS).collect())
    }
}

fn is_within(finding: &StoredFinding, time: Duration) -> bool {
    finding.at.is_some_and(|at| Time::now().since(at) < time)
}
