//! The links that a save makes between a memory and those that resemble it.

use keepwell_model::{
    Body, Key, Kind, Memory, MemoryId, Node, Note, RecordId, Relation, Scope, State, Time,
};

use super::compare::{Claim, Likeness};
use crate::{Brief, Error, Keepwell, MemoryFilter, Result};

/// How many of the memories that share words with a new one are compared with it.
const CANDIDATES: usize = 24;

/// How many links of each label one save makes.
const MOST_CONFLICTS: usize = 5;
const MOST_OTHERS: usize = 2;

/// A memory, and how a newer text stands to it.
pub(super) struct Finding {
    pub(super) memory: Memory,
    pub(super) likeness: Likeness,
}

impl Keepwell {
    /// The memories that resemble `note`, closest first. It must not run inside a write.
    pub(super) fn resembling(&self, note: &Note) -> Result<Vec<Finding>> {
        let filter = MemoryFilter {
            project: note.project.clone(),
            scope: note.project.is_none().then_some(Scope::Global),
            agent: Some(note.agent.clone().unwrap_or_default()),
            kind: (note.kind == Kind::Task).then_some(Kind::Task),
            ..MemoryFilter::default()
        };
        let claim = Claim::of(&note.text);
        let judge = |(memory, _): (Memory, _)| {
            let likeness =
                likeness(note, &memory.note, claim.against(&Claim::of(&memory.note.text)));
            (likeness != Likeness::Unrelated).then_some(Finding { memory, likeness })
        };
        match self.memories_like(&note.text, &filter, CANDIDATES) {
            // The index is derived, and no reason to lose a save. `reflect` makes up the links.
            Err(Error::Index(_)) => Ok(Vec::new()),
            like => Ok(like?.into_iter().filter_map(judge).collect()),
        }
    }

    /// Links a memory as `findings` say, and gives its conflicts.
    ///
    /// A pair that someone has related in so many words is left as they stated it.
    pub(super) fn link(
        &self,
        memory: &Memory,
        findings: &[Finding],
        reworded: bool,
    ) -> Result<Vec<Brief>> {
        let this = Node::Memory(memory.id);
        let mut links = self.store.graph().touching(&this, None)?;
        for outdated in links.extract_if(.., |link| reworded && link.body.automatic) {
            self.put(outdated.id, Body::Relation(outdated.body), State::Forgotten)?;
        }
        let (mut conflicts, mut made) = (Vec::new(), Vec::new());
        for Finding { memory: other, likeness } in findings {
            let (label, most) = match likeness {
                Likeness::Conflict => (Relation::contradicts(), MOST_CONFLICTS),
                Likeness::Same | Likeness::Covers | Likeness::Duplicate => {
                    (Relation::duplicates(), MOST_OTHERS)
                }
                Likeness::Related | Likeness::Unrelated => (Relation::related(), MOST_OTHERS),
            };
            let that = Node::Memory(other.id);
            let between =
                || links.iter().filter(|link| link.body.from == that || link.body.to == that);
            let is_full = made.iter().filter(|made| **made == label).count() == most;
            if other.id == memory.id
                || is_full
                || between().any(|link| !link.body.automatic)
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

    /// Says that two memories both stand, so that they are no longer flagged against each other.
    pub fn keep_both(&self, a: &str, b: &str) -> Result<()> {
        self.revising(|| {
            let (a, b) = (self.find_current(a)?, self.find_current(b)?);
            if a.id == b.id {
                return Err(Error::Invalid("that is one memory, not two".into()));
            }
            let that = Node::Memory(b.id);
            for link in self.store.graph().touching(&Node::Memory(a.id), None)? {
                let Relation { from, label, to, .. } = &link.body;
                let is_verdict =
                    [Relation::contradicts(), Relation::duplicates(), Relation::related()]
                        .contains(label);
                if is_verdict && (*from == that || *to == that) {
                    self.put(link.id, Body::Relation(link.body), State::Forgotten)?;
                }
            }
            self.put(
                RecordId::random(),
                Body::Relation(relation(&a, Relation::related(), &b, false)),
                State::Current,
            )
        })
    }

    /// Writes the next revision of an entity or a relation.
    pub(super) fn put(&self, id: RecordId, mut body: Body, state: State) -> Result<()> {
        body.redact(&self.redactor)?;
        self.store.revisions().append(id, body, state, self.author())?;
        Ok(())
    }

    /// A memory as it is now, unless it no longer holds.
    pub(super) fn holding(&self, id: MemoryId) -> Result<Option<Memory>> {
        Ok(self.store.memories().get(id)?.filter(|memory| memory.holds(Time::now())))
    }
}

/// What the likeness of two texts comes to, given the rest of their notes.
pub(super) fn likeness(new: &Note, old: &Note, of_texts: Likeness) -> Likeness {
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

/// A relation between two memories, which reaches only those who get both.
pub(super) fn relation(from: &Memory, label: Key, to: &Memory, automatic: bool) -> Relation {
    Relation {
        from: Node::Memory(from.id),
        label,
        to: Node::Memory(to.id),
        automatic,
        project: from.note.project.clone().or(to.note.project.clone()),
        audience: from.note.audience.max(to.note.audience),
    }
}
