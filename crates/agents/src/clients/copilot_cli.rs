//! GitHub Copilot CLI.

use std::fs;
use std::path::PathBuf;

use keepwell_core::Machine;
use serde_json::{Value, json};

use super::{Client, Hook, flat};
use crate::protocol::{Dialect, Event};
use crate::settings::{Entry, Setup, Shell, Wiring};

pub(super) struct CopilotCli;

// A `preToolUse` hook decides whether the tool may run, and what it says reaches the model no
// sooner than the tool's result does. So `postToolUse` serves for both.
const HOOKS: &[Hook] = &[
    Hook::on("sessionStart", Event::SessionStart),
    Hook::on("userPromptSubmitted", Event::Prompt),
    Hook::on("postToolUse", Event::PostTool),
    Hook::on("preCompact", Event::PreCompact),
    Hook::on("agentStop", Event::Stop),
    Hook::on("sessionEnd", Event::SessionEnd),
];

impl Client for CopilotCli {
    fn id(&self) -> &'static str {
        "copilot-cli"
    }

    fn name(&self) -> &'static str {
        "Copilot CLI"
    }

    fn program(&self) -> &'static str {
        "copilot"
    }

    fn has_settings(&self, setup: &Setup) -> bool {
        // VS Code keeps its hooks in this folder too.
        fs::read_dir(user_folder(setup))
            .is_ok_and(|entries| entries.flatten().map(|entry| entry.file_name()).ne(["hooks"]))
    }

    fn wiring(&self, setup: &Setup) -> Vec<Wiring> {
        let folder = setup.in_project(".github").unwrap_or_else(|| user_folder(setup));
        let servers =
            setup.in_project(".github/mcp.json").unwrap_or_else(|| folder.join("mcp-config.json"));
        let shell = if setup.shell() == Shell::Posix { "bash" } else { "powershell" };
        let hooks = Entry::Hooks(flat(HOOKS, |hook| {
            let command = setup.hook_command(self.id(), hook.event, setup.shell());
            json!({"type": "command", shell: command, "timeoutSec": hook.seconds})
        }));
        let server = setup.server(json!({"type": "local", "tools": ["*"]}));
        vec![
            Wiring::json(folder.join("hooks/keepwell.json"), [Entry::Version, hooks]),
            Wiring::json(servers, [Entry::server("mcpServers", server)]),
        ]
    }

    fn reminders(&self, _: &Setup) -> Vec<&'static str> {
        vec!["To let `copilot -p` save memories, pass it `--allow-tool keepwell`."]
    }

    fn hooks(&self) -> &'static [Hook] {
        HOOKS
    }

    fn dialect(&self) -> Dialect {
        Dialect::Flat
    }

    fn borrows_from(&self) -> &'static [&'static str] {
        &["vscode", "claude-code"]
    }

    /// It sends their hooks just what VS Code does, but names a folder in a variable of its own.
    fn is_sender(&self, input: &Value, machine: &Machine) -> bool {
        input["timestamp"].is_string() && machine.var("COPILOT_PROJECT_DIR").is_some()
    }
}

fn user_folder(setup: &Setup) -> PathBuf {
    setup.machine.dir("COPILOT_HOME", ".copilot")
}
