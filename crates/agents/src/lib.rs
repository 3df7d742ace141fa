//! How agents reach Keepwell: the MCP server, the hooks, and an installer for each client.

pub mod clients;
pub mod hooks;
pub mod install;
pub mod mcp;
mod protocol;
mod settings;
