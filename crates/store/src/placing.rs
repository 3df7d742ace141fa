//! The turn, the branch and the plan's limits of requests that come from another store.
//!
//! Remotes have no columns for those. They are read from the sources that come with the session.
//! A conversation comes without any, so its requests have no turns until it is fetched whole.

use std::collections::HashMap;

use keepwell_model::{Message, PlanLimit, SessionId, Transcript};
use rusqlite::params;

use crate::packed::unpack;
use crate::usage::{RequestId, limits_json, request_id};
use crate::{PlacedTurn, Result, SessionNum, Store, StoredSource};

/// What sources say of one request, besides its figures.
pub(crate) struct Placement {
    turn: Option<u32>,
    branch: Option<String>,
    limits: Vec<PlanLimit>,
}

/// Reads the sources of a session with these `turns`. One that cannot be read says nothing.
pub(crate) fn read(
    session: &SessionId,
    turns: &[PlacedTurn],
    sources: &[(StoredSource, Vec<Vec<u8>>)],
) -> HashMap<RequestId, Placement> {
    let mut placed = HashMap::new();
    // The newest copy of a strand has its current turns.
    for (kept, frames) in sources.iter().rev() {
        let Ok(Transcript { messages, requests, .. }) = parse(kept, frames) else { continue };
        let numbers = line_up(&messages, &kept.provenance.strand, turns);
        for request in requests {
            let known = placed.entry(request_id(session, &request)).or_insert(Placement {
                turn: None,
                branch: request.branch,
                limits: Vec::new(),
            });
            known.turn = known.turn.or_else(|| *numbers.get(request.after?.checked_sub(1)?)?);
            if request.limits.first().map(|it| it.as_of) > known.limits.first().map(|it| it.as_of) {
                known.limits = request.limits;
            }
        }
    }
    placed
}

/// Gives a session's requests what was [`read`] of them.
pub(crate) fn apply(
    store: &Store,
    session: SessionNum,
    placed: &HashMap<RequestId, Placement>,
) -> Result<()> {
    for (id, Placement { turn, branch, limits }) in placed {
        store.execute(
            "UPDATE usage SET turn = ?, branch = coalesce(?, branch), limits = ? WHERE id = ? AND session = ?",
            params![turn, branch, limits_json(limits), id, session],
        )?;
    }
    Ok(())
}

fn parse(kept: &StoredSource, frames: &[Vec<u8>]) -> Result<Transcript> {
    let (mut reader, mut transcript) = (kept.provenance.reader()?, Transcript::default());
    for frame in frames {
        reader.parse(&unpack(frame)?, &mut transcript);
    }
    Ok(transcript)
}

/// The number of each message among the turns of its strand: the latest that keeps their order.
fn line_up(messages: &[Message], strand: &str, turns: &[PlacedTurn]) -> Vec<Option<u32>> {
    let mut by_digest: HashMap<i64, Vec<u32>> = HashMap::new();
    for turn in turns.iter().filter(|turn| turn.strand == strand) {
        by_digest.entry(turn.message.digest()).or_default().push(turn.turn);
    }
    let mut next = u32::MAX;
    let number = |message: &Message| {
        let same = by_digest.get(&message.digest())?;
        next = *same[..same.partition_point(|turn| *turn < next)].last()?;
        Some(next)
    };
    let mut numbers: Vec<_> = messages.iter().rev().map(number).collect();
    numbers.reverse();
    numbers
}
