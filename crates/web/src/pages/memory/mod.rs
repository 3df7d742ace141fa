//! The pages about memories.

pub(super) mod actions;
pub(super) mod briefing;
pub(super) mod decisions;
pub(super) mod detail;
mod editor;
pub(super) mod form;
pub(super) mod graph;
pub(super) mod list;
pub(super) mod review;
pub(super) mod tasks;
pub(super) mod tidy;
pub(super) mod timeline;
pub(super) mod told;
