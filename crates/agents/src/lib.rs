//! Keepwell's MCP server, hooks and client installers
