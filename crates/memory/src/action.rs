//! What tidying can do with a memory, whether the rules or a model proposes it.

use keepwell_model::named_enum;

named_enum! {
    /// What a reflection does with a memory.
    pub enum Action as "action" {
        /// Makes it history, since the other says all that it does.
        Merge = "merge",
        /// Makes it history, since the other outdates it.
        Replace = "replace",
        /// Forgets it as noise.
        Retire = "retire",
        /// Flags it as contradicted by the other, for review.
        Conflict = "conflict",
        /// Flags it as likely to be repeated by the other, for review.
        Duplicate = "duplicate",
    }
}

/// What to do with a memory, and on account of which other, by their positions.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Move {
    pub(crate) action: Action,
    pub(crate) at: usize,
    pub(crate) other: Option<usize>,
}
