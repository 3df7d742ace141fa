//! Putting Keepwell into clients' settings, and taking it out again.
//!
//! Deciding and writing are apart. [`Plan::install`] and [`Plan::remove`] only read, and give the
//! changes for the user to see. [`Plan::apply`] then writes each file that has not changed since.

mod doctor;
mod plan;
mod receipts;
#[cfg(test)]
mod tests;

pub use doctor::examine;
pub use plan::{Action, Change, Plan, State, Status};

pub use crate::settings::{Error, Setup, Skill, Wiring};
