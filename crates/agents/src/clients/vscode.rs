//! Visual Studio Code's agent, written from its documentation.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::{Client, Hook, TIMEOUT_SECONDS, flat_hooks};
use crate::protocol::{Dialect, Event};
use crate::settings::{Entry, Setup, Wiring};

pub(super) struct VsCode;

const HOOKS: &[Hook] = &[
    Hook::on("SessionStart", Event::SessionStart),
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
        let hooks = flat_hooks(self, |event| {
            let command = setup.hook_command(self.id(), event, setup.shell());
            json!({"type": "command", "command": command, "timeout": TIMEOUT_SECONDS})
        });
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

    fn is_sender(&self, input: &Value) -> bool {
        input["hookEventName"].is_string()
    }
}

fn profile(setup: &Setup) -> PathBuf {
    setup.machine.app_dir().join("Code/User")
}
