//! What is told of a session that wrote something: its prompt, its finding and the way back into it.

use keepwell_findings::FindingKind;
use keepwell_model::text::clip;
use keepwell_model::{Citation, Role, SessionId, Time};
use keepwell_store::{FindingFilter, Session};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Archive, Result};

/// The most of a prompt that is given, in bytes.
pub(super) const PROMPT_BYTES: usize = 1000;

/// About how much of a finding is given, in bytes.
const FINDING_BYTES: usize = 600;

/// A session's part in some lines, a commit or a pull request.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Authorship {
    /// The session's id.
    pub id: SessionId,
    /// The call that wrote the lines, or the most of them; else the one that committed or opened.
    pub cite: Citation,
    /// When that call was made.
    pub at: Option<Time>,
    /// The start of the prompt that it followed; in a subagent, of its task.
    pub prompt: Option<String>,
    /// Where the whole prompt is.
    pub prompt_cite: Option<Citation>,
    /// What was asked in that piece of work, and how it ended.
    pub finding: Option<String>,
    /// The model that made the call.
    pub model: Option<String>,
    /// How many of the lines it wrote.
    pub lines: usize,
    /// How that is known.
    pub how: String,
    /// The command that reopens the session, if its editor has one.
    pub resume: Option<String>,
    /// The session, with its editor and agent.
    pub session: Session,
}

impl Archive<'_> {
    pub(super) fn authorship(
        &self,
        session: &Session,
        turn: u32,
        lines: usize,
        how: String,
    ) -> Result<Authorship> {
        let messages = self.store.messages(self.access);
        let call = messages.get(session.num, turn)?.map(|it| it.message);
        let (at, model) = call.map(|call| (call.at, call.model)).unwrap_or_default();
        let model = match model {
            None => messages
                .last_by(session.num, Role::Assistant, turn)?
                .and_then(|it| it.message.model),
            model => model,
        };
        let (prompt_cite, prompt) = self.prompt_before(session, turn)?.unzip();
        Ok(Authorship {
            id: session.id.clone(),
            cite: session.id.cite(turn),
            at,
            prompt,
            prompt_cite,
            finding: self.outcome_at(session, turn)?,
            model,
            lines,
            how,
            // Why a session cannot be resumed is for `resume` to say.
            resume: self.resume(session, false).ok().map(|it| it.command),
            session: session.clone(),
        })
    }

    /// Where the prompt that a call followed is, and how it begins.
    pub(super) fn prompt_before(
        &self,
        session: &Session,
        turn: u32,
    ) -> Result<Option<(Citation, String)>> {
        let Some(turn) = self.store.tool_calls(self.access).prompt_of(session.num, turn)? else {
            return Ok(None);
        };
        let prompt = self.store.messages(self.access).get(session.num, turn)?;
        Ok(prompt.map(|it| (session.id.cite(turn), clip(&it.message.text, PROMPT_BYTES).into())))
    }

    /// The outcome of the piece of work that a turn belongs to.
    fn outcome_at(&self, session: &Session, turn: u32) -> Result<Option<String>> {
        let (kind, session) = (Some(FindingKind::Outcome), Some(&session.id));
        let filter = FindingFilter { kind, session, ..FindingFilter::default() };
        let outcomes = self.store.findings(self.access).list(filter, usize::MAX)?;
        let begun = outcomes.iter().map(|it| &it.body).filter(|it| it.turn() <= turn);
        Ok(begun.max_by_key(|it| it.turn()).map(|it| it.describe(FINDING_BYTES)))
    }
}
