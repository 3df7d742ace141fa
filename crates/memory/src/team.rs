//! What teammates ask of the user's standing rules: to change one, or to take up a new one.

use keepwell_model::figures::count;
use keepwell_model::{
    Audience, Memory, Note, Origin, ProjectId, Revision, RevisionId, State, Time,
};
use keepwell_store::{Effect, EffectKind};
use keepwell_workspace::Projects;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::json;
use xxhash_rust::xxh3::xxh3_64;

use crate::history::compare;
use crate::rules::stands;
use crate::{Caller, Error, FieldChange, Memories, Result, Review};

/// Something that a teammate asks, and that binds the user's agents only once it is accepted.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct TeamProposal {
    /// The memory, as it stands for the user.
    pub memory: Memory,
    /// Who asks.
    pub by: String,
    /// In which revision. A later one is another proposal, so nothing is accepted unseen.
    pub revision: RevisionId,
    /// When.
    pub at: Time,
    /// What they would make of the user's rule. Without this, the memory is proposed as a new one.
    pub change: Option<RuleChange>,
}

/// A teammate's change to one of the user's rules.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct RuleChange {
    /// Whether the rule would be current, forgotten or replaced.
    pub state: State,
    /// What it would say.
    pub note: Note,
    /// The fields that would differ.
    pub changes: Vec<FieldChange>,
}

impl TeamProposal {
    /// Tells the user that so many wait. It quotes none, so it is safe to show anywhere.
    pub fn notice(waiting: usize) -> String {
        let (proposals, verb) =
            (count(waiting, "proposal"), if waiting == 1 { "waits" } else { "wait" });
        format!("{proposals} from teammates {verb} in `keepwell memory review`.")
    }

    /// Who asks what, in words. It holds stored text, and is no safer than that is.
    pub fn summary(&self) -> String {
        let (by, Some(RuleChange { state, changes, .. })) = (&self.by, &self.change) else {
            return format!("{} proposes this rule to the team", self.by);
        };
        let changes = changes.iter().map(|it| format!("{} to {}", it.field, it.to));
        match state {
            State::Forgotten => format!("{by} would forget it"),
            State::Replaced => format!("{by} would replace it by another"),
            State::Current => format!("{by} would change {}", Vec::from_iter(changes).join(", ")),
        }
    }
}

impl Memories<'_> {
    /// Asks each member of the team to take one of the user's standing rules as their own.
    pub fn propose_to_team(&self, caller: &Caller, id: &str) -> Result<Memory> {
        if !caller.is_user() {
            return Err(Error::UserOnly);
        }
        self.workspace.write(|| {
            let memory = self.find_current(id)?;
            if !stands(&memory) {
                return Err(Error::NotARule { id: memory.id.short() });
            }
            let note = Note { proposed: true, audience: Audience::Team, ..memory.note.clone() };
            if note == memory.note {
                return Ok(memory);
            }
            self.refuse_taken_key(memory.id, &note)?;
            self.revise(memory.id, &note, State::Current)
        })
    }
}

impl Review<'_> {
    /// What teammates ask about a project's rules and the global ones, or about all; oldest first.
    pub fn team_proposals(&self, project: Option<&ProjectId>) -> Result<Vec<TeamProposal>> {
        let mut proposals = Vec::new();
        for memory in self.store.memories(self.access).awaiting_answer(project)? {
            if memory.note.origin == Origin::User {
                proposals.extend(self.change_to(memory)?);
            } else if !self.store.captures().is_answered(&refusal(&memory))? {
                let (by, at) = (memory.author.clone(), memory.revision.at);
                proposals.push(TeamProposal {
                    revision: memory.revision.id,
                    memory,
                    by,
                    at,
                    change: None,
                });
            }
        }
        Ok(proposals)
    }

    /// Takes or refuses what a teammate asks, and adds to `effects` what that does but revise.
    ///
    /// A refused change is undone for the team. A refused rule stays the teammate's note.
    pub(crate) fn answer(
        &self,
        caller: &Caller,
        proposal: &TeamProposal,
        accepted: bool,
        effects: &mut Vec<Effect>,
    ) -> Result<()> {
        if !caller.is_user() {
            return Err(Error::UserOnly);
        }
        let (memories, memory) = (Memories::new(self.workspace), &proposal.memory);
        let id = memory.id.to_string();
        match (proposal.change.is_some(), accepted) {
            (true, true) => memories.accept_theirs(caller, &id).map(drop),
            (false, false) => {
                effects.push(Effect::new(EffectKind::Answered, refusal(memory), None));
                Ok(self.store.captures().answer(&refusal(memory))?)
            }
            (true, false) | (false, true) => {
                let place = Projects::new(self.workspace).place_of(memory.note.project.as_ref())?;
                memories.confirm(&place, caller, &id).map(drop)
            }
        }
    }

    /// What a teammate has made of one of the user's rules, if it says otherwise.
    fn change_to(&self, memory: Memory) -> Result<Option<TeamProposal>> {
        let history = self.store.memories(self.access).history(memory.id)?;
        let Some((theirs, note)) = waiting_change(&memory, &history).filter(|_| stands(&memory))
        else {
            return Ok(None);
        };
        let mut changes = Vec::new();
        compare("", &json!(memory.note.substance()), &json!(note.substance()), &mut changes);
        let (by, at) = (theirs.author.clone(), theirs.at);
        let change = Some(RuleChange { state: theirs.state, note: note.clone(), changes });
        Ok(Some(TeamProposal { revision: theirs.id, memory, by, at, change }))
    }
}

/// The last of the teammates' revisions that nothing follows, and that would change `memory`.
pub(crate) fn waiting_change<'a>(
    memory: &Memory,
    history: &'a [(Revision, Note)],
) -> Option<&'a (Revision, Note)> {
    let revisions: Vec<_> = history.iter().map(|(revision, _)| revision.clone()).collect();
    let latest = Revision::latest(&revisions);
    history.iter().rfind(|(revision, note)| {
        let differs =
            (revision.state, note.substance()) != (memory.revision.state, memory.note.substance());
        revision.teammate
            && revision.id != memory.revision.id
            && latest.contains(&revision)
            && differs
    })
}

/// What a refusal is noted under. A rule that is worded anew is asked about again.
fn refusal(memory: &Memory) -> String {
    format!("{} {:x}", memory.id, xxh3_64(memory.note.text.as_bytes()))
}
