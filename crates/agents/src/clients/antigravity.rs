//! Antigravity's app, IDE and CLI, written from its documentation and its users' reports.

use std::path::PathBuf;

use serde_json::json;

use super::{Client, Hook, flat, handlers};
use crate::protocol::{Dialect, Event};
use crate::settings::{Entry, Setup, Wiring};

pub(super) struct Antigravity;

// It denies a tool unless the hook before it decides otherwise, and ignores the one after it.
const HOOKS: &[Hook] = &[
    Hook::on("SessionStart", Event::SessionStart),
    Hook::on("PreInvocation", Event::Prompt),
    Hook::on("Stop", Event::Stop),
];

impl Client for Antigravity {
    fn id(&self) -> &'static str {
        "antigravity"
    }

    fn name(&self) -> &'static str {
        "Antigravity"
    }

    fn program(&self) -> &'static str {
        "agy"
    }

    fn has_settings(&self, setup: &Setup) -> bool {
        let folders = ["antigravity", "antigravity-cli", "antigravity-ide", "config"];
        folders.iter().any(|folder| setup.machine.home.join(".gemini").join(folder).is_dir())
    }

    fn wiring(&self, setup: &Setup) -> Vec<Wiring> {
        let hooks = Entry::NamedHooks(flat(HOOKS, handlers(self, setup, setup.unnamed_shell())));
        let server = Entry::server("mcpServers", setup.server(json!({})));
        vec![
            Wiring::json(folder(setup).join("hooks.json"), [hooks]),
            Wiring::json(folder(setup).join("mcp_config.json"), [server]),
        ]
    }

    fn skill_folders(&self, setup: &Setup) -> Vec<PathBuf> {
        vec![folder(setup).join("skills")]
    }

    fn hooks(&self) -> &'static [Hook] {
        HOOKS
    }

    fn dialect(&self) -> Dialect {
        Dialect::Antigravity
    }

    fn starts_hooks_in_project(&self) -> bool {
        false
    }
}

fn folder(setup: &Setup) -> PathBuf {
    setup.in_project(".agents").unwrap_or_else(|| setup.machine.home.join(".gemini/config"))
}
