//! OpenCode, which has plugins in place of hooks. Keepwell's plugin runs the hooks.

use std::path::PathBuf;

use serde_json::json;

use super::{Client, Hook, plugin};
use crate::protocol::{Dialect, Event};
use crate::settings::{Entry, Setup, Wiring};

pub(super) struct OpenCode;

const PLUGIN: &str = include_str!("plugins/opencode.js");

const HOOKS: &[Hook] = &[
    Hook::on("experimental.chat.system.transform", Event::SessionStart),
    Hook::on("chat.message", Event::Prompt),
    Hook::on("tool.execute.after", Event::PostTool),
    Hook::on("experimental.session.compacting", Event::PreCompact),
    Hook::on("session.idle", Event::Stop),
];

impl Client for OpenCode {
    fn id(&self) -> &'static str {
        "opencode"
    }

    fn name(&self) -> &'static str {
        "OpenCode"
    }

    fn program(&self) -> &'static str {
        "opencode"
    }

    fn has_settings(&self, setup: &Setup) -> bool {
        user_folder(setup).is_dir() || setup.machine.data_dir().join("opencode").is_dir()
    }

    fn wiring(&self, setup: &Setup) -> Vec<Wiring> {
        let folder = setup.project.clone().unwrap_or_else(|| user_folder(setup));
        let plugins = setup.in_project(".opencode").unwrap_or_else(|| folder.clone());
        let commented = folder.join("opencode.jsonc");
        let config = if commented.exists() { commented } else { folder.join("opencode.json") };
        let server = json!({"type": "local", "command": setup.mcp_command()});
        vec![
            plugin(plugins.join("plugins/keepwell.js"), PLUGIN, self, setup),
            Wiring::json(config, [Entry::server("mcp", server)]),
        ]
    }

    fn hooks(&self) -> &'static [Hook] {
        HOOKS
    }

    fn dialect(&self) -> Dialect {
        Dialect::Flat
    }
}

fn user_folder(setup: &Setup) -> PathBuf {
    setup.machine.dir("XDG_CONFIG_HOME", ".config").join("opencode")
}
