//! The hooks: what clients send at each moment of a session, and what Keepwell answers.

mod input;
mod reply;
mod run;

pub use input::{Input, InputError};
pub use run::Call;

pub use crate::protocol::{Dialect, Event};
