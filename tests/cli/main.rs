//! The real binary, run as a user would run it, each time in a home folder of its own.

mod archive;
mod blame;
mod capture;
mod cost;
mod discover;
mod documents;
mod history;
mod memory;
mod hooks;
mod init;
mod real_clients;
mod recall;
mod briefing;
mod models;
mod pieces;
mod purge;
mod resume;
mod rig;
mod samples;
mod sandbox;
mod settings;
mod sql;
mod transcript;
#[cfg(target_os = "linux")]
mod watching;
