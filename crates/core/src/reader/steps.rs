//! The order in which a session is read, worked out before any text is.

use std::collections::{HashMap, HashSet};

use keepwell_model::Role;
use keepwell_store::{Marker, Session};

/// A turn and, if it is a tool's input, the turn with its output. No page parts the two.
#[derive(Debug, Clone, Copy)]
pub(super) struct Step {
    pub(super) turn: u32,
    pub(super) result: Option<u32>,
    pub(super) is_dialogue: bool,
    pub(super) rewound: bool,
}

impl Step {
    /// The steps of an epoch, with those turns among them that were `rewound`.
    pub(super) fn all(session: &Session, markers: &[Marker], rewound: &HashSet<u32>) -> Vec<Self> {
        let listed = || markers.iter().filter(|it| it.in_epoch || rewound.contains(&it.turn));
        let stands: HashMap<_, _> = listed().map(|it| (it.turn, it.in_epoch)).collect();
        let result =
            |call: &Marker| call.result.filter(|it| stands.get(it) == Some(&call.in_epoch));
        let folded: HashSet<_> = listed().filter_map(result).collect();
        let step = |marker: &Marker| Self {
            turn: marker.turn,
            result: result(marker),
            is_dialogue: is_dialogue(session, marker.role),
            rewound: !marker.in_epoch,
        };
        listed().filter(|it| !folded.contains(&it.turn)).map(step).collect()
    }

    pub(super) fn turns(&self) -> impl Iterator<Item = u32> + use<> {
        std::iter::once(self.turn).chain(self.result)
    }
}

/// How many turns some steps have.
pub(super) fn count_turns(steps: &[Step]) -> usize {
    steps.iter().flat_map(Step::turns).count()
}

/// Whether a turn is a prompt or an answer. A subagent's prompts come from a program.
pub(super) fn is_dialogue(session: &Session, role: Role) -> bool {
    matches!(role, Role::User | Role::Assistant)
        || (role == Role::Injected && session.parent.is_some())
}
