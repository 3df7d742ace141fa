//! The real binary, run as a user would run it, each time in a home folder of its own.

mod archive;
mod blame;
mod documents;
mod history;
mod memory;
mod pieces;
mod cost;
mod history;
mod memory;
mod pieces;
mod resume;
mod rig;
mod purge;
mod samples;
mod sandbox;
mod settings;
mod sql;
mod transcript;
