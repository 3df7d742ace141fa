//! Keepwell's server: the dashboard for people, and REST and MCP for programs.
//!
//! A request passes `guard`, which refuses other sites. A handler then asks for a `Caller`, its
//! only way to any store, and calls one operation of the library.

mod app;
mod body;
mod caller;
mod cookies;
mod credential;
mod guard;
mod lane;
mod mcp;
mod pages;
mod pool;
mod problem;
mod remote;
mod rest;
mod routes;
mod server;
mod sign_in;

pub use rest::openapi;
pub use server::{Error, Server};
