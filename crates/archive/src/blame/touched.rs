//! Which sessions read or changed a file, and at whose word.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::path::Path;

use keepwell_model::text::clip;
use keepwell_model::{Citation, SessionId, Time};
use keepwell_store::{Session, SessionFilter, Touched};
use keepwell_workspace::{Page, Paging, real};
use schemars::JsonSchema;
use serde::Serialize;

use super::origin::PROMPT_BYTES;
use super::tree::{Meant, Tree, absolute, locate};
use crate::{Archive, Result};

/// What one session did with a file.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Blamed {
    /// The session's id.
    pub id: SessionId,
    /// The call of its latest step.
    pub cite: Citation,
    /// The prompt of that step.
    pub prompt: Option<String>,
    /// The session.
    pub session: Session,
    /// What it did after each of its prompts, newest first.
    pub steps: Vec<BlameStep>,
}

/// What was done with a file in answer to one prompt.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct BlameStep {
    /// The last call that changed the file, else the last that read it.
    pub cite: Citation,
    /// When that call was made.
    pub at: Option<Time>,
    /// How many calls changed the file.
    pub changes: usize,
    /// How many read it.
    pub reads: usize,
    /// The start of the prompt; in a subagent, of its task.
    pub prompt: Option<String>,
    /// Where the whole prompt is.
    pub prompt_cite: Option<Citation>,
}

impl Archive<'_> {
    /// The sessions that read or changed a file, which may be gone, the latest to do so first.
    ///
    /// With `changes_only`, reading does not count.
    pub fn blame(
        &self,
        file: &Path,
        changes_only: bool,
        filter: &SessionFilter,
        paging: Paging,
    ) -> Result<Page<Blamed>> {
        self.home.owner_only("look at its files")?;
        let path = absolute(self.workspace, file)?;
        // The file itself may be a link, and is still the one that is meant.
        let parts = path.parent().zip(path.file_name()).filter(|_| !path.is_dir());
        let path = parts.map_or_else(|| real(&path), |(folder, name)| real(folder).join(name));
        let (place, within) = locate(self.workspace, &path, file)?;
        let tree = Tree::at(self.workspace, &place)?;
        let name = within.file_name().unwrap_or_default().to_string_lossy();
        let sessions = self.store.sessions(self.access).list(filter, 0, usize::MAX)?;
        let sessions: HashMap<_, _> = sessions.iter().map(|it| (it.num, it)).collect();

        let mut calls = Vec::new();
        for call in self.store.touches(self.access).ending_in(&name)? {
            if let Some(session) = sessions.get(&call.session)
                && (call.touch.changed || !changes_only)
                && call.at.is_none_or(|at| filter.since.is_none_or(|since| at >= since))
                && call.at.is_none_or(|at| filter.until.is_none_or(|until| at < until))
                && tree.meant(&call.touch.path, session, &within)? == Meant::Same
            {
                calls.push(call);
            }
        }

        let by_session = calls.chunk_by(|a, b| a.session == b.session);
        let mut found: Vec<_> =
            by_session.map(|calls| (sessions[&calls[0].session], calls)).collect();
        found.sort_by_cached_key(|(session, calls)| {
            (
                Reverse(calls.iter().filter_map(|call| call.at).max().or(session.updated)),
                &session.id,
            )
        });
        let page = found.iter().skip(paging.offset).take(paging.limit).map(|&(session, calls)| {
            let steps = calls.chunk_by(|a, b| a.prompt == b.prompt).rev();
            let steps = steps.map(|calls| self.step(session, calls)).collect::<Result<Vec<_>>>()?;
            let BlameStep { cite, prompt, .. } = steps[0].clone();
            Ok(Blamed { id: session.id.clone(), cite, prompt, session: session.clone(), steps })
        });
        Ok(paging.page(page.collect::<Result<_>>()?, found.len()))
    }

    fn step(&self, session: &Session, calls: &[Touched]) -> Result<BlameStep> {
        let changes = || calls.iter().filter(|call| call.touch.changed);
        let last = changes().next_back().unwrap_or(&calls[calls.len() - 1]);
        let prompt =
            last.prompt.map(|turn| self.store.messages(self.access).get(session.num, turn));
        let prompt = prompt.transpose()?.flatten();
        Ok(BlameStep {
            cite: session.id.cite(last.turn),
            at: last.at,
            changes: changes().count(),
            reads: calls.len() - changes().count(),
            prompt: prompt.map(|turn| clip(&turn.message.text, PROMPT_BYTES).into_owned()),
            prompt_cite: last.prompt.map(|turn| session.id.cite(turn)),
        })
    }
}
