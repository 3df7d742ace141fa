//! The sessions and memories that a query has touched, each with the little that picks a shortlist.

use crate::entry::Owner;
use crate::scope::Place;

/// A session or memory that may match.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Candidate {
    pub(crate) owner: Owner,
    pub(crate) place: Place,
    /// The BM25 score of its best turn.
    pub(crate) turn: f32,
    /// Its BM25 score as a whole; 0 for a memory.
    pub(crate) session: f32,
    /// The best similarity of a turn to the query.
    pub(crate) meaning: f32,
    /// The largest share of the query that one turn has.
    pub(crate) coverage: f32,
    /// The most exact matches that one turn may have.
    pub(crate) promise: u32,
}

impl Candidate {
    /// One for which nothing speaks yet.
    pub(crate) fn new(owner: Owner, place: Place) -> Self {
        Self { owner, place, turn: 0.0, session: 0.0, meaning: 0.0, coverage: 0.0, promise: 0 }
    }
}

/// Candidates, found by their owner without hashing: that is done for every vector.
#[derive(Default)]
pub(crate) struct Candidates {
    pub(crate) list: Vec<Candidate>,
    /// By owner: its position in the list, counted from 1.
    positions: Vec<u32>,
}

impl Candidates {
    /// An owner's candidate, which joins the list if it is new.
    pub(crate) fn enter(&mut self, owner: Owner, place: Place) -> &mut Candidate {
        let position = slot(&mut self.positions, owner.slot());
        if *position == 0 {
            self.list.push(Candidate::new(owner, place));
            *position = self.list.len() as u32;
        }
        &mut self.list[*position as usize - 1]
    }

    /// Takes in what some more of an owner's turns have.
    pub(crate) fn join(&mut self, part: &Candidate) {
        let whole = self.enter(part.owner, part.place);
        whole.turn = whole.turn.max(part.turn);
        whole.coverage = whole.coverage.max(part.coverage);
        whole.promise = whole.promise.max(part.promise);
    }

    pub(crate) fn get_mut(&mut self, owner: Owner) -> Option<&mut Candidate> {
        let position = self.positions.get(owner.slot())?.checked_sub(1)?;
        self.list.get_mut(position as usize)
    }
}

/// An element of a table that grows to have it.
pub(crate) fn slot<T: Default + Clone>(table: &mut Vec<T>, index: usize) -> &mut T {
    if index >= table.len() {
        table.resize(index + 1, T::default());
    }
    &mut table[index]
}
