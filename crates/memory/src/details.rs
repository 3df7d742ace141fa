//! Where a memory came from, and whether it still holds.

use std::collections::{HashMap, HashSet};

use keepwell_archive::Archive;
use keepwell_model::text::clip;
use keepwell_model::{
    Brief, Cautions, Citation, Memory, MemoryId, Note, Origin, Role, Scope, SessionId, StaleFile,
    State, Time,
};
use keepwell_workspace::Place;
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Memories, Result};

/// How much of a cited turn is quoted, in bytes.
const QUOTED_BYTES: usize = 800;

/// About how many memories of a chain are given.
const MAX_CHAIN: usize = 50;

/// A memory with all that is known about it.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct MemoryDetails {
    /// The memory.
    #[serde(flatten)]
    pub memory: Memory,
    /// The turn that it came from, if the archive has it.
    pub cited: Option<Evidence>,
    /// Why it may no longer be true.
    pub cautions: Cautions,
    /// The memories whose place it took.
    pub replaces: Vec<Brief>,
}

/// The turn that a memory came from.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Evidence {
    /// The turn.
    pub cite: Citation,
    /// Who spoke.
    pub role: Role,
    /// What they said.
    pub words: String,
    /// The command that reopens the session, if its editor has one.
    pub resume: Option<String>,
}

impl Memories<'_> {
    /// A memory with its evidence and its cautions. Its files are looked at in `place`, if given.
    pub fn details(&self, memory: Memory, place: Option<&Place>) -> Result<MemoryDetails> {
        Ok(MemoryDetails {
            cited: self.evidence(&memory)?,
            cautions: self.cautions(&memory, place)?,
            replaces: self
                .store
                .memories(self.access)
                .replaced_by(memory.id)?
                .iter()
                .map(Brief::from)
                .collect(),
            memory,
        })
    }

    /// Why a memory may no longer be true. Its files are looked at in `place`, if given.
    pub fn cautions(&self, memory: &Memory, place: Option<&Place>) -> Result<Cautions> {
        Ok(self.cautions_of(&[memory], place)?.pop().unwrap_or_default())
    }

    /// The [`cautions`](Self::cautions) of each of some memories, for little more than those of one.
    pub fn cautions_of(
        &self,
        memories: &[&Memory],
        place: Option<&Place>,
    ) -> Result<Vec<Cautions>> {
        self.cautions_within(memories, place, false)
    }

    /// The same, less what only git could tell if the caller cannot wait.
    pub fn cautions_within(
        &self,
        memories: &[&Memory],
        place: Option<&Place>,
        no_wait: bool,
    ) -> Result<Vec<Cautions>> {
        let stale = self.stale_files(memories, place, no_wait)?;
        memories
            .iter()
            .zip(stale)
            .map(|(memory, stale)| self.caution(memory, stale, place))
            .collect()
    }

    fn caution(
        &self,
        memory: &Memory,
        stale: Vec<StaleFile>,
        place: Option<&Place>,
    ) -> Result<Cautions> {
        if !memory.holds(Time::now()) {
            return Ok(Cautions { history: true, ..Cautions::default() });
        }
        let mut cautions = Cautions { stale, concurrent: memory.concurrent, ..Cautions::default() };
        for (newer, older) in self.store.graph(self.access).conflicts(memory.id)? {
            let (other, list) = if newer == memory.id {
                (older, &mut cautions.contradicts)
            } else {
                (newer, &mut cautions.contradicted_by)
            };
            let Some(other) = self.store.memories(self.access).get(other)? else { continue };
            // A global memory may be overruled in one project, which is no concern of the others.
            let here = memory.note.project.as_ref().or(place.map(|place| &place.project));
            let is_private = other.note.scope == Scope::Agent && memory.note.scope != Scope::Agent;
            if !is_private && (other.note.project.is_none() || other.note.project.as_ref() == here)
            {
                list.push(Brief::from(&other));
            }
        }
        Ok(cautions)
    }

    /// Moves each memory among `results` above those that it is likely to have outdated.
    ///
    /// Nothing else moves and nothing is dropped: there is no general preference for what is recent.
    pub fn newer_first<T>(
        &self,
        results: &mut Vec<T>,
        id: impl Fn(&T) -> Option<MemoryId>,
    ) -> Result<()> {
        let places: HashMap<_, _> =
            results.iter().enumerate().filter_map(|(at, result)| Some((id(result)?, at))).collect();
        let mut newer = vec![Vec::new(); results.len()];
        for (&memory, &at) in &places {
            let against = self
                .store
                .graph(self.access)
                .conflicts(memory)?
                .into_iter()
                .filter(|(_, older)| *older == memory);
            newer[at] = against.filter_map(|(newer, _)| places.get(&newer).copied()).collect();
            newer[at].sort_unstable();
        }
        let mut waiting: Vec<_> = results.drain(..).map(Some).collect();
        // Depth first, so that a chain of versions comes out whole, and a ring of them ends.
        for first in 0..waiting.len() {
            let mut path: Vec<_> =
                waiting[first].take().map(|result| (first, result)).into_iter().collect();
            while let Some(&(at, _)) = path.last() {
                match newer[at].iter().find_map(|&next| Some((next, waiting[next].take()?))) {
                    Some(next) => path.push(next),
                    None => results.extend(path.pop().map(|(_, result)| result)),
                }
            }
        }
        Ok(())
    }

    /// Has `note`, which rewords `old`, cite what that did, unless it cites something itself.
    pub(crate) fn keep_evidence(&self, old: &Memory, note: &mut Note) -> Result<()> {
        if note.evidence.is_none() && note.session.is_none() {
            // A turn that was found by the time of the save would be lost with new words.
            note.evidence = match &old.note.evidence {
                Some(cite) => Some(cite.clone()),
                None => self.prompt_behind(old, old.note.session.as_ref())?,
            };
            note.session.clone_from(&old.note.session);
            note.quote = note.quote.take().or_else(|| old.note.quote.clone());
        }
        Ok(())
    }

    /// A memory with all that it replaced and all that replaced it, oldest first.
    pub fn chain(&self, memory: &Memory) -> Result<Vec<Memory>> {
        let (memories, mut last) = (self.store.memories(self.access), memory.clone());
        // Two machines can each replace the other's, which makes a ring.
        let mut seen = HashSet::from([memory.id]);
        while let Some(next) = last.note.replaced_by.filter(|&id| seen.insert(id)) {
            let Some(next) = memories.get(next)? else { break };
            last = next;
        }
        let (mut chain, mut at) = (vec![last], 0);
        while let Some(id) = chain.get(at).map(|it| it.id).filter(|_| chain.len() < MAX_CHAIN) {
            let mut earlier = memories.replaced_by(id)?;
            earlier.retain(|old| chain.iter().all(|it| it.id != old.id));
            chain.extend(earlier.into_iter().rev());
            at += 1;
        }
        chain.reverse();
        Ok(chain)
    }

    /// The turn that a memory cites, else the prompt that was being answered when it was saved.
    ///
    /// That is worked out now, since a turn is archived only after the save that it led to.
    fn evidence(&self, memory: &Memory) -> Result<Option<Evidence>> {
        let note = &memory.note;
        let cite = match &note.evidence {
            Some(cite) => Some(cite.clone()),
            None => self.prompt_behind(memory, note.session.as_ref())?,
        };
        let Some(cite) = cite else { return Ok(None) };
        let Some(session) = self.store.sessions(self.access).get(&cite.session)? else {
            return Ok(None);
        };

        let turn = self.store.messages(self.access).get(session.num, cite.turn)?;
        Ok(turn.map(|turn| Evidence {
            cite,
            role: turn.message.role,
            resume: Archive::new(self.workspace).resume(&session, false).ok().map(|it| it.command),
            words: note
                .quote
                .clone()
                .unwrap_or_else(|| clip(turn.message.readable().trim(), QUOTED_BYTES).into_owned()),
        }))
    }

    fn prompt_behind(
        &self,
        memory: &Memory,
        session: Option<&SessionId>,
    ) -> Result<Option<Citation>> {
        let history = self.store.memories(self.access).history(memory.id)?;
        let same_words = history.iter().rev().take_while(|(_, note)| note.text == memory.note.text);
        let saved = same_words
            .filter(|(revision, _)| revision.state == State::Current)
            .last()
            .map_or(memory.created, |(revision, _)| revision.at);
        let messages = self.store.messages(self.access);
        Ok(match session {
            Some(session) => messages.prompt_at(session, saved)?,
            None if memory.note.origin == Origin::Agent => {
                messages.prompt_that_saved(memory.id, saved)?
            }
            None => None,
        })
    }
}
