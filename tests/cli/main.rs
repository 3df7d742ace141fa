//! The real binary, run as a user would run it, each time in a home folder of its own.

mod archive;
mod blame;
mod briefing;
mod capture;
mod cost;
mod deploy;
mod discover;
mod documents;
mod events;
mod faults;
mod formats;
mod graph;
mod history;
mod hooks;
#[cfg(target_os = "linux")]
mod hosting;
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
mod rest;
mod resume;
mod rig;
mod samples;
mod sandbox;
mod search;
mod served;
mod settings;
mod sql;
mod sync;
mod teams;
mod tidying;
mod transcript;
mod truth;
mod upkeep;
mod vault;
#[cfg(target_os = "linux")]
mod watching;
