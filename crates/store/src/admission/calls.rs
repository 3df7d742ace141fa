//! Finding the tool calls that are about an excluded project, in a session that is not.

use std::collections::VecDeque;

use keepwell_editors::Reader;
use keepwell_model::{Message, Role, Transcript};

use super::scrub::Scrubber;
use super::{Exclusions, SavedResults};
use crate::{EXCLUDED, Error, Result, SessionNum, Store};

/// The field under which Claude Code names a file that it puts before the model with no call.
const ATTACHMENT: &str = r#""filename":"#;

/// Follows the turns of one session, in order.
#[derive(Clone)]
pub(crate) struct ExcludedCalls<'a> {
    exclusions: &'a dyn Exclusions,
    cwd: Option<String>,
    /// The id of each call whose result is still to come, and whether the call is excluded.
    open: VecDeque<(Option<String>, bool)>,
    /// The excluded paths, as they were spelled.
    paths: Vec<String>,
    pub(super) saved: SavedResults,
}

impl<'a> ExcludedCalls<'a> {
    pub(super) fn new(exclusions: &'a dyn Exclusions, cwd: Option<String>) -> Self {
        Self {
            exclusions,
            cwd,
            open: VecDeque::new(),
            paths: Vec::new(),
            saved: SavedResults::default(),
        }
    }

    /// Takes note of the excluded calls that were archived before their results.
    pub(super) fn await_results(&mut self, store: &Store, session: SessionNum) -> Result<()> {
        let sql = "SELECT c.call_id FROM tool_calls c JOIN messages m USING (session, turn)
                   WHERE c.session = ? AND c.result_turn IS NULL AND (m.withheld OR instr(m.text, ?))";
        self.open.extend(store.column(sql, (session, EXCLUDED))?.into_iter().map(|id| (id, true)));
        Ok(())
    }

    /// Whether the next turn is such a call, or the result of one.
    pub(crate) fn covers(&mut self, turn: &Message) -> Result<bool> {
        let id = turn.tool.as_ref().and_then(|tool| tool.call_id.clone());
        match turn.role {
            Role::ToolCall => {
                let is_excluded =
                    self.names_excluded(turn.paths())? || self.saved.are_named_in(&turn.text);
                self.open.push_back((id, is_excluded));
                Ok(is_excluded)
            }
            Role::ToolResult => {
                let call = self.open.iter().position(|(open, _)| *open == id);
                // Some editors record a result twice, so a call with an id stays open.
                let call = match id {
                    Some(_) => call.map(|at| self.open[at].1),
                    None => call.and_then(|at| self.open.remove(at)).map(|(_, it)| it),
                };
                if call == Some(true) {
                    self.saved.learn(&turn.text);
                }
                Ok(call == Some(true))
            }
            Role::User | Role::Assistant => {
                self.open.retain(|(id, is_excluded)| id.is_some() && *is_excluded);
                Ok(false)
            }
            _ => Ok(false),
        }
    }

    /// Parses the next stretch of a source. If it has excluded calls, they are taken out of its
    /// turns, and the text to keep in its place comes with them.
    pub(crate) fn parse(
        &mut self,
        reader: &mut Reader,
        text: &str,
    ) -> Result<(Transcript, Option<String>)> {
        let before = reader.state().map_err(Error::Reader)?;
        let mut whole = Transcript::default();
        reader.parse(text, &mut whole);
        self.cwd = self.cwd.take().or(whole.header.cwd.clone());
        let excluded: Vec<_> =
            whole.messages.iter().map(|it| self.covers(it)).collect::<Result<_>>()?;
        let attaches = self.names_excluded(attachments(text).collect())?;
        if !attaches && !excluded.contains(&true) {
            return Ok((whole, None));
        }
        tracing::debug!(turns = excluded.iter().filter(|it| **it).count(), "excluded tool turns");

        let scrubbed = Scrubber::new(&whole.messages, &excluded, &self.paths).scrub(text);
        // A parser may remember what it has read, so it goes on from the scrubbed text.
        *reader = reader.format().reader(&before).map_err(Error::Reader)?;
        let mut clean = Transcript::default();
        reader.parse(&scrubbed, &mut clean);

        // What the kept text parses to is best, since a later reading will agree with it.
        let pairs = || whole.messages.iter().zip(&clean.messages).zip(&excluded);
        let agrees = whole.messages.len() == clean.messages.len()
            && pairs().all(|((old, new), excluded)| match excluded {
                true => {
                    old.role == new.role && (new.text.contains(EXCLUDED) || old.text.is_empty())
                }
                false => old == new || old.role == Role::Injected,
            });
        if agrees {
            return Ok((clean, Some(scrubbed)));
        }
        let mut survives = false;
        for (turn, _) in whole.messages.iter_mut().zip(excluded).filter(|(_, excluded)| *excluded) {
            survives |=
                !turn.text.is_empty() && clean.messages.iter().any(|it| it.text == turn.text);
            turn.text = EXCLUDED.into();
        }
        // Rewinds count the turns, so one that attached an excluded file keeps its place.
        for turn in &mut whole.messages {
            if turn.role == Role::Injected && !clean.messages.contains(turn) {
                turn.text = EXCLUDED.into();
            }
        }
        // A source that cannot be rid of it is not kept. Its other turns are.
        Ok((whole, Some(if survives { String::new() } else { scrubbed })))
    }

    fn names_excluded(&mut self, paths: Vec<String>) -> Result<bool> {
        let (cwd, mut found) = (self.cwd.as_deref().unwrap_or_default(), false);
        for path in paths {
            if !path.is_empty() && self.exclusions.covers_path(cwd, &path)? {
                found = true;
                self.paths.extend(Some(path).filter(|path| !self.paths.contains(path)));
            }
        }
        Ok(found)
    }
}

fn attachments(text: &str) -> impl Iterator<Item = String> {
    let name = |rest| serde_json::Deserializer::from_str(rest).into_iter().next()?.ok();
    text.split(ATTACHMENT).skip(1).filter_map(name)
}
