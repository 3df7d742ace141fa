//! All that Keepwell does differently on Linux, macOS and Windows, when it touches a file or starts
//! a program. No other crate has code that only some system compiles.
//!
//! What Windows needs is decided by pure functions, which are tested on every system.

mod files;
mod process;
#[cfg(windows)]
mod win32;
#[cfg_attr(not(windows), allow(dead_code, reason = "it is tested everywhere"))]
mod windows;

pub use files::{
    flush_folder, is_exposed, owner, persist, private_file, private_folder, remove, rename,
    restrict,
};
pub use process::{
    StopSignals, command, detached, exec, run_in_foreground, run_main, shell, spawn_detached,
};
