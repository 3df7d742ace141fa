//! Codex.

use std::path::PathBuf;

use super::{Client, Hook, PLUGIN, grouped, handlers};
use crate::protocol::{Dialect, Event};
use crate::settings::{Entry, Setup, Wiring, file};

pub(super) struct Codex;

const TRUST: &str = "Start `codex` once and trust the hooks. Until then it skips them silently.";

const HOOKS: &[Hook] = &[
    Hook::on("SessionStart", Event::SessionStart),
    Hook::on("UserPromptSubmit", Event::Prompt),
    Hook::on("PreToolUse", Event::PreTool).matching("Bash|apply_patch"),
    Hook::on("PostToolUse", Event::PostTool).matching("Bash"),
    Hook::on("PreCompact", Event::PreCompact),
    Hook::on("Stop", Event::Stop),
    // It warns of a longer timeout at every start.
    Hook::on("SessionEnd", Event::SessionEnd).within(3),
];

impl Client for Codex {
    fn id(&self) -> &'static str {
        "codex"
    }

    fn name(&self) -> &'static str {
        "Codex"
    }

    fn program(&self) -> &'static str {
        "codex"
    }

    fn has_settings(&self, setup: &Setup) -> bool {
        user_folder(setup).is_dir()
    }

    fn wiring(&self, setup: &Setup) -> Vec<Wiring> {
        let folder = setup.in_project(".codex").unwrap_or_else(|| user_folder(setup));
        let hooks = Entry::Hooks(grouped(HOOKS, handlers(self, setup, setup.shell())));
        vec![
            Wiring::json(folder.join("hooks.json"), [hooks]),
            Wiring::toml(folder.join("config.toml"), setup.mcp_command()),
        ]
    }

    fn reminders(&self, setup: &Setup) -> Vec<&'static str> {
        let folder = setup.project.as_ref().map(|_| "Trust this folder, or its .codex is ignored.");
        folder.into_iter().chain([TRUST]).collect()
    }

    fn obstacle(&self, setup: &Setup) -> Option<&'static str> {
        let config = config(setup)?;
        let states = config.get("hooks").and_then(|hooks| hooks.get("state")?.as_table_like());
        let is_trusted = states
            .is_some_and(|it| it.iter().any(|(key, _)| key.contains("hooks.json:session_start:")));
        (!is_trusted).then_some(TRUST)
    }

    fn has_plugin(&self, setup: &Setup) -> bool {
        config(setup).and_then(|it| it.get("plugins")?.get(PLUGIN)?.get("enabled")?.as_bool())
            == Some(true)
    }

    fn hooks(&self) -> &'static [Hook] {
        HOOKS
    }

    fn dialect(&self) -> Dialect {
        Dialect::Claude
    }
}

fn user_folder(setup: &Setup) -> PathBuf {
    setup.machine.dir("CODEX_HOME", ".codex")
}

fn config(setup: &Setup) -> Option<toml_edit::DocumentMut> {
    file::text(&user_folder(setup).join("config.toml"))?.parse().ok()
}
