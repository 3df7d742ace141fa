//! The links that a save makes between a memory and those that resemble it.

use keepwell_model::{
    Audience, Body, Brief, Key, Kind, Memory, Node, Note, RecordId, Relation, Scope, State,
};
use keepwell_search::Search;
use keepwell_store::MemoryFilter;

use crate::compare::{Claim, Likeness};
use crate::judge::Budget;
use crate::{Error, Memories, Result, judge};

/// How many of the memories that share words with a new one are compared with it.
const CANDIDATES: usize = 24;

/// How many links of each label one save makes.
const MAX_CONFLICTS: usize = 5;
const MAX_OTHERS: usize = 2;

/// A memory, and how a newer text stands to it.
pub(crate) struct Similar {
    pub(crate) memory: Memory,
    pub(crate) likeness: Likeness,
}

impl Memories<'_> {
    /// The memories that resemble `note`, closest first. It must not run inside a write.
    pub(crate) fn resembling(&self, note: &Note) -> Result<Vec<Similar>> {
        let filter = MemoryFilter {
            project: note.project.clone(),
            scope: note.project.is_none().then_some(Scope::Global),
            agent: Some(note.agent.clone().unwrap_or_default()),
            kind: (note.kind == Kind::Task).then_some(Kind::Task),
            overridden: true,
            ..MemoryFilter::default()
        };
        match Search::new(self.workspace).memories_like(&note.text, &filter, CANDIDATES) {
            // The index is derived, and no reason to lose a save. `reflect` makes up the links.
            Err(
                keepwell_search::Error::Damaged(_)
                | keepwell_search::Error::Failed(_)
                | keepwell_search::Error::Behind,
            ) => Ok(Vec::new()),
            like => Ok(self.compared(note, like?)),
        }
    }

    /// How `note` stands to each of some memories, by the rules and then by the model.
    fn compared(&self, note: &Note, memories: Vec<Memory>) -> Vec<Similar> {
        let claim = Claim::of(&note.text);
        let by_rules = |memory: Memory| {
            let of_texts = claim.against(&Claim::of(&memory.note.text));
            Similar { likeness: likeness(note, &memory.note, of_texts), memory }
        };
        let mut similar: Vec<_> = memories.into_iter().map(by_rules).collect();
        let undecided = (similar.iter().enumerate())
            .filter(|(_, it)| is_undecided(note, &it.memory.note, it.likeness))
            .map(|(at, it)| (at, it.memory.note.text.as_str(), note.text.as_str()));
        for at in judge::conflicting(self.workspace, undecided, Budget::SAVE) {
            similar[at].likeness = Likeness::Conflict;
        }
        similar.retain(|it| it.likeness != Likeness::Unrelated);
        similar
    }

    /// Links a memory as `similar` say, and gives its conflicts.
    ///
    /// A pair that someone has related in so many words is left as they stated it.
    pub(crate) fn link(
        &self,
        memory: &Memory,
        similar: &[Similar],
        reworded: bool,
    ) -> Result<Vec<Brief>> {
        let this = Node::Memory(memory.id);
        let mut links = self.store.graph(self.access).touching(&this, None)?;
        for outdated in links.extract_if(.., |link| reworded && link.body.automatic) {
            self.put(outdated.id, Body::Relation(outdated.body), State::Forgotten)?;
        }
        let (mut conflicts, mut made) = (Vec::new(), Vec::new());
        for Similar { memory: other, likeness } in similar {
            let (label, most) = match likeness {
                Likeness::Conflict => (Relation::contradicts(), MAX_CONFLICTS),
                Likeness::Same | Likeness::Covers | Likeness::Duplicate => {
                    (Relation::duplicates(), MAX_OTHERS)
                }
                Likeness::Related | Likeness::Unrelated => (Relation::related(), MAX_OTHERS),
            };
            let that = Node::Memory(other.id);
            let between =
                || links.iter().filter(|link| link.body.from == that || link.body.to == that);
            let is_full = made.iter().filter(|made| **made == label).count() == most;
            if other.id == memory.id
                || is_full
                || between().any(|link| !link.body.automatic || is_override(&link.body))
                || self.holding(other.id)?.is_none()
            {
                continue;
            }
            made.push(label.clone());
            conflicts.extend((*likeness == Likeness::Conflict).then(|| Brief::from(other)));
            let link = relation(memory, label, other, true);
            match between().next() {
                None => self.put(RecordId::random(), Body::Relation(link), State::Current)?,
                // What is said again is the newer word, so a conflict turns round.
                Some(old) if *likeness == Likeness::Conflict && old.body != link => {
                    self.put(old.id, Body::Relation(link), State::Current)?
                }
                Some(_) => {}
            }
        }
        Ok(conflicts)
    }

    /// Takes back the flags on a memory that a change to it has left without a ground.
    ///
    /// Those that only the model raised hold until it is `reworded`.
    pub(crate) fn drop_outdated_flags(&self, memory: &Memory, reworded: bool) -> Result<()> {
        let memories = self.store.memories(self.access);
        for link in self.store.graph(self.access).touching(&Node::Memory(memory.id), None)? {
            let Relation {
                from: Node::Memory(new), to: Node::Memory(old), automatic: true, ..
            } = link.body
            else {
                continue;
            };
            let flagged = match &link.body.label {
                label if *label == Relation::contradicts() => Likeness::Conflict,
                label if *label == Relation::duplicates() => Likeness::Duplicate,
                _ => continue,
            };
            let Some((new, old)) = memories.get(new)?.zip(memories.get(old)?) else { continue };
            let (new, old) = (&new.note, &old.note);
            let of_texts =
                match reworded.then(|| Claim::of(&new.text).against(&Claim::of(&old.text))) {
                    Some(Likeness::Same | Likeness::Covers) => Likeness::Duplicate,
                    found => found.unwrap_or(flagged),
                };
            let meet = new.project.as_ref().zip(old.project.as_ref()).is_none_or(|(a, b)| a == b);
            if !meet || likeness(new, old, of_texts) != flagged {
                self.put(link.id, Body::Relation(link.body), State::Forgotten)?;
            }
        }
        Ok(())
    }

    /// Has `new` take the place of `old` only where it applies itself.
    pub(crate) fn override_with(&self, old: &Memory, new: &Memory) -> Result<()> {
        self.drop_verdicts(old, new)?;
        let link = relation(new, Relation::overrides(), old, true);
        self.put(RecordId::random(), Body::Relation(link), State::Current)
    }

    /// Takes back what was found or said about how two memories stand to each other.
    fn drop_verdicts(&self, a: &Memory, b: &Memory) -> Result<()> {
        let that = Node::Memory(b.id);
        let verdicts = [
            Relation::contradicts(),
            Relation::duplicates(),
            Relation::related(),
            Relation::overrides(),
        ];
        for link in self.store.graph(self.access).touching(&Node::Memory(a.id), None)? {
            let Relation { from, label, to, .. } = &link.body;
            if verdicts.contains(label) && (*from == that || *to == that) {
                self.put(link.id, Body::Relation(link.body), State::Forgotten)?;
            }
        }
        Ok(())
    }

    /// Says that two memories both stand, so that they are no longer flagged against each other.
    pub fn keep_both(&self, a: &str, b: &str) -> Result<()> {
        self.workspace.write(|| {
            let (a, b) = (self.find_current(a)?, self.find_current(b)?);
            if a.id == b.id {
                return Err(Error::SameMemory);
            }
            self.drop_verdicts(&a, &b)?;
            self.put(
                RecordId::random(),
                Body::Relation(relation(&a, Relation::related(), &b, false)),
                State::Current,
            )
        })
    }
}

fn is_override(link: &Relation) -> bool {
    link.label == Relation::overrides()
}

/// Whether `new` applies in fewer projects or on fewer machines than `old`, which it therefore
/// cannot retire.
pub(crate) fn only_overrides(new: &Note, old: &Note) -> bool {
    (old.scope == Scope::Global && new.scope != Scope::Global)
        || (old.audience != Audience::Local && new.audience == Audience::Local)
}

/// What the likeness of two texts comes to, given the rest of their notes.
pub(crate) fn likeness(new: &Note, old: &Note, of_texts: Likeness) -> Likeness {
    // What happened, or is yet to be done, is no claim about the present.
    let claims = |note: &Note| {
        !matches!(note.kind, Kind::History | Kind::Handoff | Kind::Task | Kind::DeadEnd)
    };
    let other_entity = new.entity.as_ref().zip(old.entity.as_ref()).is_some_and(|(a, b)| a != b);
    match of_texts {
        Likeness::Unrelated => of_texts,
        _ if other_entity => Likeness::Related,
        Likeness::Conflict if !(claims(new) && claims(old)) => Likeness::Related,
        _ => of_texts,
    }
}

/// Whether two notes could be in a conflict that the rules have not `found`.
pub(crate) fn is_undecided(new: &Note, old: &Note, found: Likeness) -> bool {
    matches!(found, Likeness::Duplicate | Likeness::Related | Likeness::Unrelated)
        && likeness(new, old, Likeness::Conflict) == Likeness::Conflict
}

/// A relation between two memories, which reaches only those who get both.
pub(crate) fn relation(from: &Memory, label: Key, to: &Memory, automatic: bool) -> Relation {
    Relation {
        from: Node::Memory(from.id),
        label,
        to: Node::Memory(to.id),
        automatic,
        project: from.note.project.clone().or(to.note.project.clone()),
        audience: from.note.audience.max(to.note.audience),
    }
}
