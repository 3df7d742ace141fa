//! The real binary, run as a user would run it, each time in a home folder of its own.

mod rig;
mod archive;
mod history;
mod pieces;
mod samples;
mod memory;
mod sandbox;
mod settings;
