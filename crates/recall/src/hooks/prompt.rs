//! What bears on a prompt.

use std::ops::ControlFlow;

use keepwell_memory::Memories;
use keepwell_model::Role;
use keepwell_model::text::one_line;
use keepwell_search::{Item, Query, SessionHit};
use keepwell_store::Turn;

use super::overlap::Topic;
use super::{Relevant, Subject};
use crate::{Listener, Recall, Result};

/// A memory with less than this share of the best one's weight is left out beside it.
const NEAR_THE_BEST: f32 = 0.7;

/// An archive has nearly any two words somewhere, so a turn needs more than a memory does: this
/// much weight and this share of the prompt, all within its snippet.
const TURN_NEEDS: (f32, f32) = (3.0, 0.6);

/// How many turns after a question its answer is looked for.
const ANSWERED_WITHIN: usize = 60;

impl Recall<'_> {
    pub(super) fn bearing_on(&self, listener: &Listener, prompt: &str) -> Result<Vec<Relevant>> {
        let topic = Topic::of(prompt);
        let mut relevant = self.memories_on(listener, &topic)?;
        relevant.extend(self.turn_on(listener, &topic)?);
        Ok(relevant)
    }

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

    /// The turn of another session that was most plainly about the same thing.
    fn turn_on(&self, listener: &Listener, topic: &Topic<'_>) -> Result<Option<Relevant>> {
        let specific = topic.specific();
        if specific.len() < 2 {
            return Ok(None);
        }
        let roles = vec![Role::User, Role::Assistant, Role::Summary];
        for found in Memories::new(self.workspace)
            .search(&Query { roles, limit: 4, ..listener.query(&specific.join(" ")) })?
            .results
        {
            let (Item::Session(hit), snippet) = (found.item, found.snippet.text) else { continue };
            let overlap = topic.overlap(&snippet);
            if listener.ignores(&hit)
                || overlap.weight < TURN_NEEDS.0
                || overlap.share < TURN_NEEDS.1
            {
                continue;
            }
            let text = match (hit.role, self.answer_to(&hit)?) {
                (Role::User, Some(answer)) => {
                    format!("Asked: {snippet}\nAnswered: {}", one_line(&answer, 300))
                }
                (role, _) => format!("{role}: {snippet}"),
            };
            let subject = Subject::Turn { cite: hit.cite, at: hit.at, text };
            return Ok(Some(Relevant { subject, why: overlap.why() }));
        }
        Ok(None)
    }

    /// The last thing that the agent said before the user spoke again.
    fn answer_to(&self, hit: &SessionHit) -> Result<Option<String>> {
        let mut answer = None;
        self.turns_after(hit, ANSWERED_WITHIN, |turn| match turn.message.role {
            Role::User => ControlFlow::Break(()),
            Role::Assistant => {
                answer = Some(turn.message.text);
                ControlFlow::Continue(())
            }
            _ => ControlFlow::Continue(()),
        })?;
        Ok(answer)
    }

    pub(super) fn turns_after(
        &self,
        hit: &SessionHit,
        mut most: usize,
        mut visit: impl FnMut(Turn) -> ControlFlow<()>,
    ) -> Result<()> {
        let Some(session) = self.store.sessions(self.access).get(&hit.id)? else { return Ok(()) };
        Ok(self.store.messages(self.access).each_in_epoch(
            session.num,
            session.epoch,
            hit.cite.turn + 1,
            |turn| {
                visit(turn)?;
                most -= 1;
                if most == 0 { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            },
        )?)
    }
}
