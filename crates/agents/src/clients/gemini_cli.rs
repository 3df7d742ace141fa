//! Gemini CLI.

use std::path::PathBuf;

use serde_json::json;

use super::{Client, Hook, TIMEOUT_SECONDS, grouped_hooks};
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
        user_folder(setup).is_dir()
    }

    fn wiring(&self, setup: &Setup) -> Vec<Wiring> {
        let folder = setup.in_project(".gemini").unwrap_or_else(|| user_folder(setup));
        let command = |event| setup.hook_command(self.id(), event, setup.shell());
        let timeout_ms = TIMEOUT_SECONDS * 1000;
        let entries = [
            grouped_hooks(self, timeout_ms, command),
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
