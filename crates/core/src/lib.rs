//! The Keepwell library: the operations that every surface calls
pub use keepwell_editors::{Machine, Os};
