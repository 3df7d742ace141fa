//! Pi, which has extensions in place of hooks. Keepwell's extension runs the hooks.

use std::path::PathBuf;

use serde_json::json;

use super::{Client, Hook, plugin};
use crate::protocol::{Dialect, Event};
use crate::settings::{Entry, Setup, Wiring};

pub(super) struct Pi;

const PLUGIN: &str = include_str!("plugins/pi.js");

const HOOKS: &[Hook] = &[
    Hook::on("before_agent_start", Event::SessionStart),
    Hook::on("before_agent_start", Event::Prompt),
    Hook::on("tool_result", Event::PostTool),
    Hook::on("session_before_compact", Event::PreCompact),
    Hook::on("agent_end", Event::Stop),
    Hook::on("session_shutdown", Event::SessionEnd),
];

impl Client for Pi {
    fn id(&self) -> &'static str {
        "pi"
    }

    fn name(&self) -> &'static str {
        "Pi"
    }

    fn program(&self) -> &'static str {
        "pi"
    }

    fn has_settings(&self, setup: &Setup) -> bool {
        user_folder(setup).is_dir()
    }

    fn wiring(&self, setup: &Setup) -> Vec<Wiring> {
        let folder = setup.in_project(".pi").unwrap_or_else(|| user_folder(setup));
        // By default its model is not shown a server's tools.
        let server = Entry::server("mcpServers", setup.server(json!({"exposure": "direct"})));
        vec![
            plugin(folder.join("extensions/keepwell.js"), PLUGIN, self, setup),
            Wiring::json(folder.join("mcp.json"), [server]),
        ]
    }

    fn reminders(&self, setup: &Setup) -> Vec<&'static str> {
        setup.project.iter().map(|_| "Trust this folder, or its .pi is ignored.").collect()
    }

    fn hooks(&self) -> &'static [Hook] {
        HOOKS
    }

    fn dialect(&self) -> Dialect {
        Dialect::Flat
    }
}

fn user_folder(setup: &Setup) -> PathBuf {
    setup.machine.dir("PI_CODING_AGENT_DIR", ".pi/agent")
}
