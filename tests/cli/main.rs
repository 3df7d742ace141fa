//! The real binary, run as a user would run it, each time in a home folder of its own.

#![cfg_attr(not(target_os = "linux"), allow(dead_code, reason = "some helpers serve only Linux"))]

mod access;
mod actions;
mod answers;
mod archive;
mod attachments;
mod backups;
mod blame;
mod blame_accuracy;
mod blame_lines;
mod borrowed_hooks;
mod briefing;
mod capture;
mod command_line;
mod conflicts;
mod continuations;
mod cost;
mod credentials;
mod damage;
mod deploy;
mod discover;
mod documents;
mod events;
mod exclusion;
#[cfg(unix)]
mod faults;
mod findings;
mod folder;
mod formats;
mod graph;
mod handoff;
mod history;
mod hooks;
#[cfg(target_os = "linux")]
mod hosting;
mod init;
mod language_models;
mod languages;
mod leaks;
mod logging;
mod machines;
mod manual;
mod mcp;
mod meaning;
mod memory;
mod models;
mod moving;
mod namesakes;
mod own_text;
mod pages;
mod pieces;
mod plans;
mod plugin;
mod projects;
mod published;
mod purge;
mod ranking;
mod real_clients;
mod recall;
mod rest;
mod resume;
mod rig;
mod rules;
mod samples;
mod sandbox;
mod saves;
mod search;
mod secrets;
mod served;
mod settings;
mod shared_privacy;
#[cfg(unix)]
mod snapshots;
mod speakers;
mod sql;
#[cfg(target_os = "linux")]
mod ssh;
mod structure;
mod sync;
mod systems;
mod team_server;
mod teams;
mod tidying;
mod transcript;
mod truth;
mod tty;
mod upkeep;
mod vault;
#[cfg(target_os = "linux")]
mod watching;
