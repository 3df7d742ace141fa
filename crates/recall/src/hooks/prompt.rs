//! The memories that bear on a prompt.

use keepwell_search::Query;

use super::Relevant;
use super::overlap::Topic;
use crate::{Listener, Recall, Result};

/// A memory with less than this share of the best one's weight is left out beside it.
const NEAR_THE_BEST: f32 = 0.7;

impl Recall<'_> {
    pub(super) fn memories_on(
        &self,
        listener: &Listener,
        topic: &Topic<'_>,
    ) -> Result<Vec<Relevant>> {
        let proposed =
            self.proposed_memories(Query { literal: false, ..listener.query(&topic.words()) })?;
        let texts: Vec<_> =
            proposed.iter().map(|it| Vec::from_iter(it.note.searchable()).join("\n")).collect();
        let mut strong: Vec<_> = proposed.into_iter().zip(topic.overlaps(&texts)).collect();
        let (proposed, best) =
            (strong.len(), strong.iter().map(|it| it.1.weight).fold(0.0, f32::max));
        strong.retain(|(_, overlap)| overlap.is_strong());
        tracing::info!(proposed, strong = strong.len(), best, "memories weighed");
        strong.sort_by(|a, b| {
            b.1.weight.total_cmp(&a.1.weight).then(b.0.revision.at.cmp(&a.0.revision.at))
        });
        let least = strong.first().map_or(0.0, |(_, best)| best.weight * NEAR_THE_BEST);
        strong.retain(|(_, overlap)| overlap.weight >= least);
        Ok(strong
            .into_iter()
            .map(|(memory, overlap)| Relevant::memory(memory, overlap.why()))
            .collect())
    }
}
