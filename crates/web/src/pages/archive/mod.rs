//! The pages about sessions, and what they cost.

pub(super) mod compare;
pub(super) mod costs;
pub(super) mod sessions;
pub(super) mod transcript;
