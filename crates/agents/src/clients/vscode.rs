//! Visual Studio Code's agent, written from its source.

use std::path::PathBuf;

use keepwell_core::Machine;
use serde_json::{Value, json};

use super::{Client, Hook, flat, handlers};
use crate::protocol::{Dialect, Event};
use crate::settings::{Entry, Setup, Wiring};

pub(super) struct VsCode;

const HOOKS: &[Hook] = &[
    Hook::on("SessionStart", Event::SessionStart),
    Hook::on("SubagentStart", Event::SubagentStart),
    Hook::on("UserPromptSubmit", Event::Prompt),
    Hook::on("PostToolUse", Event::PostTool),
    Hook::on("PreCompact", Event::PreCompact),
    Hook::on("Stop", Event::Stop),
];

impl Client for VsCode {
    fn id(&self) -> &'static str {
        "vscode"
    }

    fn name(&self) -> &'static str {
        "VS Code"
    }

    fn program(&self) -> &'static str {
        "code"
    }

    fn has_settings(&self, setup: &Setup) -> bool {
        profile(setup).is_dir()
    }

    fn wiring(&self, setup: &Setup) -> Vec<Wiring> {
        let shared =
            setup.in_project(".github").unwrap_or_else(|| setup.machine.home.join(".copilot"));
        let own = setup.in_project(".vscode").unwrap_or_else(|| profile(setup));
        let hooks = Entry::Hooks(flat(HOOKS, handlers(self, setup, setup.shell())));
        let server = Entry::server("servers", setup.server(json!({"type": "stdio"})));
        vec![
            // Copilot CLI reads this folder too, and wants a version.
            Wiring::json(shared.join("hooks/keepwell-vscode.json"), [Entry::Version, hooks]),
            Wiring::json(own.join("mcp.json"), [server]),
        ]
    }

    fn reminders(&self, _: &Setup) -> Vec<&'static str> {
        vec!["Trust the keepwell server when it asks. Its hooks are a preview, and may be off."]
    }

    fn hooks(&self) -> &'static [Hook] {
        HOOKS
    }

    fn dialect(&self) -> Dialect {
        Dialect::VsCode
    }

    fn starts_hooks_in_project(&self) -> bool {
        false
    }

    fn borrows_from(&self) -> &'static [&'static str] {
        &["claude-code", "copilot-cli"]
    }

    /// Claude Code sends no time, and Copilot CLI sends its own hooks a number.
    fn is_sender(&self, input: &Value, _: &Machine) -> bool {
        input["hook_event_name"].is_string() && input["timestamp"].is_string()
    }
}

fn profile(setup: &Setup) -> PathBuf {
    setup.machine.app_dir().join("Code/User")
}
