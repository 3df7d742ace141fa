//! Has the entailment model find the conflicts that the rules cannot see.

use keepwell_search::Models;
use keepwell_workspace::Workspace;

use crate::compare::Dispute;

/// How many bytes the model reads for one operation. Two short notes come to about 200.
#[derive(Clone, Copy)]
pub(crate) struct Budget(usize);

impl Budget {
    /// Someone waits for a save.
    pub(crate) const SAVE: Self = Self(1_000);
    pub(crate) const ARRIVALS: Self = Self(40_000);
    pub(crate) const REFLECTION: Self = Self(200_000);
}

/// Of some keys, each with an older and a newer text, those whose texts contradict each other.
///
/// The likeliest should come first, as the rest is passed over once the budget is spent. The model
/// is loaded only if there is something to ask it.
pub(crate) fn conflicting<'a, K>(
    workspace: &Workspace,
    pairs: impl Iterator<Item = (K, &'a str, &'a str)>,
    Budget(budget): Budget,
) -> Vec<K> {
    let (models, mut spent) = (Models::new(workspace), 0);
    if !models.has_entailment() {
        return Vec::new();
    }
    let (keys, disputes): (Vec<K>, Vec<Dispute>) = pairs
        .filter_map(|(key, old, new)| Some((key, Dispute::between(old, new)?)))
        .take_while(|(_, dispute)| {
            spent += dispute.bytes();
            spent <= budget
        })
        .unzip();
    if disputes.is_empty() {
        return Vec::new();
    }
    tracing::debug!(pairs = disputes.len(), "asking the entailment model");
    let questions = disputes.iter().flat_map(|dispute| &dispute.0);
    let questions: Vec<_> = questions.map(|(a, b)| (a.as_str(), b.as_str())).collect();
    let found = models.contradictions(&questions).unwrap_or_default();
    let verdicts = found.chunks(2).map(|both_ways| both_ways.iter().any(|&it| it > 0.5));
    keys.into_iter().zip(verdicts).filter_map(|(key, conflicts)| conflicts.then_some(key)).collect()
}
