//! Revisions: how a record changes without anything being overwritten.
//!
//! Machines that have the same set of revisions agree on the current one, in whatever order they
//! received them and whatever their clocks say.

use std::collections::HashSet;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{HostId, RevisionId, Time, named_enum};

named_enum! {
    /// Whether a revision says that its record still holds.
    pub enum State as "state" {
        /// It holds.
        Current = "current",
        /// Another record took its place; it is history.
        Replaced = "replaced",
        /// It was forgotten, which can be undone.
        Forgotten = "forgotten",
    }
}

/// Who wrote one version of a record, and where it stands among the others.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Revision {
    /// This revision.
    pub id: RevisionId,
    /// One more than the highest counter of its parents; 1 for the first.
    pub counter: u32,
    /// The latest revisions that its author knew of.
    pub parents: Vec<RevisionId>,
    /// Whether the record holds.
    pub state: State,
    /// Who wrote it.
    pub author: String,
    /// Whether that is another member of the team.
    #[serde(default, skip_serializing_if = "crate::json::is_default")]
    pub teammate: bool,
    /// On which machine.
    pub host: HostId,
    /// When, by that machine's clock.
    pub at: Time,
}

impl Revision {
    /// A revision that follows all of `history`, and so settles any that were concurrent.
    pub fn after(history: &[Self], state: State, author: &str, host: HostId) -> Self {
        Self {
            id: RevisionId::random(),
            counter: history
                .iter()
                .map(|earlier| earlier.counter.saturating_add(1))
                .max()
                .unwrap_or(1),
            parents: Self::latest(history).iter().map(|latest| latest.id).collect(),
            state,
            author: author.to_owned(),
            teammate: false,
            host,
            at: Time::now(),
        }
    }

    /// Whether `name` is its counter, or eight or more digits of its id.
    pub fn is(&self, name: &str) -> bool {
        let name = name.trim().to_lowercase();
        if name.len() < 8 {
            name.parse() == Ok(self.counter)
        } else {
            self.id.to_string().starts_with(&name)
        }
    }

    /// The revisions that no other follows. More than one means that they are concurrent.
    pub fn latest(history: &[Self]) -> Vec<&Self> {
        let followed: HashSet<_> = history.iter().flat_map(|revision| &revision.parents).collect();
        let latest: Vec<_> =
            history.iter().filter(|revision| !followed.contains(&revision.id)).collect();
        // Only a damaged file can make revisions follow each other in a ring.
        if latest.is_empty() { history.iter().collect() } else { latest }
    }

    /// The user's own revisions, and all that those follow.
    pub(crate) fn acknowledged(history: &[Self]) -> Vec<Self> {
        let (mut own, mut others): (Vec<_>, Vec<_>) =
            history.iter().cloned().partition(|revision| !revision.teammate);
        let mut next = 0;
        while let Some(parents) = own.get(next).map(|revision| revision.parents.clone()) {
            own.extend(others.extract_if(.., |other| parents.contains(&other.id)));
            next += 1;
        }
        own
    }

    /// The revision that counts: among the latest, a forget, else the highest counter and id.
    pub fn current(history: &[Self]) -> Option<&Self> {
        let rank =
            |revision: &&Self| (revision.state == State::Forgotten, revision.counter, revision.id);
        Self::latest(history).into_iter().max_by_key(rank)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn then(history: &[Revision], state: State) -> Vec<Revision> {
        [history, &[Revision::after(history, state, "dev", HostId::random())]].concat()
    }

    #[test]
    fn a_forget_beats_any_number_of_concurrent_edits_until_it_is_undone() {
        let saved = then(&[], State::Current);
        let forgotten = then(&saved, State::Forgotten);
        let edited = then(&then(&saved, State::Current), State::Current);
        let merged = [&edited[..], &forgotten[1..]].concat();
        assert_eq!(Revision::latest(&merged).len(), 2);
        assert_eq!(Revision::current(&merged), forgotten.last());

        let undone = then(&merged, State::Current);
        assert_eq!(Revision::latest(&undone), [&undone[4]]);
        assert_eq!(Revision::current(&undone).unwrap().counter, 4);
    }
}
