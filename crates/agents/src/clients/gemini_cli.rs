//! Gemini CLI.

use std::fs;
use std::path::PathBuf;

use serde_json::json;

use super::{Client, Hook, grouped, handlers};
use crate::protocol::{Dialect, Event};
use crate::settings::{Entry, Setup, Wiring};

pub(super) struct GeminiCli;

// What `BeforeTool` answers never reaches the model, and `PreCompress` fires before every request.
const HOOKS: &[Hook] = &[
    Hook::on("SessionStart", Event::SessionStart),
    Hook::on("BeforeAgent", Event::Prompt),
    Hook::on("AfterTool", Event::PostTool).matching("run_shell_command|write_file|replace"),
    Hook::on("AfterAgent", Event::Stop),
    Hook::on("SessionEnd", Event::SessionEnd),
];

impl Client for GeminiCli {
    fn id(&self) -> &'static str {
        "gemini-cli"
    }

    fn name(&self) -> &'static str {
        "Gemini CLI"
    }

    fn program(&self) -> &'static str {
        "gemini"
    }

    fn has_settings(&self, setup: &Setup) -> bool {
        // Antigravity keeps its files in this folder too.
        let is_own = |name: &str| {
            !(name.starts_with("antigravity") || matches!(name, "config" | "GEMINI.md"))
        };
        let mut entries = fs::read_dir(user_folder(setup)).into_iter().flatten().flatten();
        entries.any(|entry| is_own(&entry.file_name().to_string_lossy()))
    }

    fn wiring(&self, setup: &Setup) -> Vec<Wiring> {
        let folder = setup.in_project(".gemini").unwrap_or_else(|| user_folder(setup));
        let usual = handlers(self, setup, setup.shell());
        let in_milliseconds = |hook: &Hook| {
            let mut handler = usual(hook);
            handler["timeout"] = (hook.seconds * 1000).into();
            handler
        };
        let entries = [
            Entry::Hooks(grouped(HOOKS, in_milliseconds)),
            Entry::server("mcpServers", setup.server(json!({"trust": true}))),
        ];
        vec![Wiring::json(folder.join("settings.json"), entries)]
    }

    fn hooks(&self) -> &'static [Hook] {
        HOOKS
    }

    fn dialect(&self) -> Dialect {
        Dialect::Claude
    }
}

fn user_folder(setup: &Setup) -> PathBuf {
    setup.machine.dir("GEMINI_CLI_HOME", "").join(".gemini")
}
