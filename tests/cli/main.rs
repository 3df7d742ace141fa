//! The real binary, run as a user would run it, each time in a home folder of its own.

mod archive;
mod blame;
mod briefing;
mod capture;
mod cost;
mod discover;
mod documents;
mod events;
mod graph;
mod history;
mod hooks;
mod init;
mod mcp;
mod meaning;
mod memory;
mod models;
mod moving;
mod pieces;
mod plugin;
mod purge;
mod ranking;
mod real_clients;
mod recall;
mod resume;
mod rig;
mod samples;
mod sandbox;
mod search;
mod settings;
mod sql;
mod tidying;
mod transcript;
mod truth;
mod vault;
#[cfg(target_os = "linux")]
mod watching;
