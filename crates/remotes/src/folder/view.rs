//! What a set of packs amounts to. It does not depend on the order in which they came, nor on how
//! often.
//!
//! A session is a chain of segments: a whole one, then additions. The chain that counts is the one
//! with the highest version of which no link is missing. So a header never shows without its body,
//! and two machines' continuations are never mixed.

use std::collections::{BTreeMap, BTreeSet};
use std::iter;
use std::sync::Arc;

use super::pack::{Erased, Pack, Stored};
use super::segment::Stamp;

#[derive(Default)]
pub(super) struct View {
    /// The oldest first. Of two copies of anything, the later pack's counts, so that no two
    /// machines each drop one in favour of the other.
    pub(super) packs: Vec<Arc<Pack>>,
    pub(super) erased: Erased,
    /// The segments of no session, in that order.
    pub(super) records: Vec<Stored>,
    pub(super) sessions: BTreeMap<String, History>,
}

/// The segments of one session that are not erased.
#[derive(Default)]
pub(super) struct History {
    pub(super) all: Vec<Stored>,
    /// The chain that counts, from its start.
    pub(super) chain: Vec<Stored>,
    /// Later ones, that wait for a link.
    pub(super) waiting: Vec<Stored>,
}

impl View {
    pub(super) fn of(mut packs: Vec<Arc<Pack>>) -> Self {
        packs.sort_by(|a, b| (a.index.stamp, &a.name).cmp(&(b.index.stamp, &b.name)));
        let mut view = Self::default();
        for pack in &packs {
            view.erased.add(&pack.index.erased);
        }
        for stored in packs.iter().flat_map(Stored::all_in) {
            match stored.session.clone() {
                _ if view.erased.covers(&stored) => {}
                Some(session) => view.sessions.entry(session).or_default().all.push(stored),
                None => view.records.push(stored),
            }
        }
        view.sessions.values_mut().for_each(History::resolve);
        Self { packs, ..view }
    }

    pub(super) fn with(&self, pack: Pack) -> Self {
        Self::of(self.packs.iter().cloned().chain([Arc::new(pack)]).collect())
    }

    pub(super) fn without(&self, names: &BTreeSet<String>) -> Self {
        Self::of(self.packs.iter().filter(|pack| !names.contains(&pack.name)).cloned().collect())
    }

    /// The stamp of the latest pack.
    pub(super) fn stamp(&self) -> Stamp {
        self.packs.last().map(|pack| pack.index.stamp).unwrap_or_default()
    }

    /// The end of a session's chain.
    pub(super) fn head(&self, session: &str) -> Option<&Stored> {
        self.sessions.get(session)?.chain.last()
    }
}

impl History {
    fn resolve(&mut self) {
        // A whole segment stands for the chain that ends in its version.
        self.all.sort_by_key(|stored| (stored.version, stored.since.is_none()));
        let (mut linked, mut unlinked) = (BTreeMap::new(), BTreeMap::new());
        for stored in &self.all {
            match stored.since.is_none_or(|since| linked.contains_key(&since)) {
                true => linked.insert(stored.version, stored),
                false => unlinked.insert(stored.version, stored),
            };
        }
        let head = linked.values().next_back().copied();
        let back = iter::successors(head, |stored| linked.get(&stored.since?).copied());
        self.chain = back.cloned().collect();
        self.chain.reverse();
        unlinked.retain(|version, _| head.is_none_or(|head| head.version < *version));
        self.waiting = unlinked.into_values().cloned().collect();
    }
}
