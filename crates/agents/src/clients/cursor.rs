//! Cursor, written from its documentation.

use keepwell_core::Machine;
use serde_json::{Value, json};

use super::{Client, Hook, flat};
use crate::protocol::{Dialect, Event};
use crate::settings::{Entry, Setup, Wiring};

pub(super) struct Cursor;

const HOOKS: &[Hook] = &[
    Hook::on("sessionStart", Event::SessionStart),
    Hook::on("beforeSubmitPrompt", Event::Prompt),
    Hook::on("postToolUse", Event::PostTool),
    Hook::on("postToolUseFailure", Event::PostTool).matching("Shell"),
    Hook::on("preCompact", Event::PreCompact),
    Hook::on("stop", Event::Stop),
    Hook::on("sessionEnd", Event::SessionEnd),
];

impl Client for Cursor {
    fn id(&self) -> &'static str {
        "cursor"
    }

    fn name(&self) -> &'static str {
        "Cursor"
    }

    fn program(&self) -> &'static str {
        "cursor-agent"
    }

    fn has_settings(&self, setup: &Setup) -> bool {
        setup.machine.home.join(".cursor").is_dir()
            || setup.machine.app_dir().join("Cursor").is_dir()
    }

    fn wiring(&self, setup: &Setup) -> Vec<Wiring> {
        let folder = setup.project.as_ref().unwrap_or(&setup.machine.home).join(".cursor");
        let hooks = Entry::Hooks(flat(HOOKS, |hook| {
            let command =
                setup.hook_command(self.id(), hook.event, setup.shell_for_cursor(setup.shell()));
            json!({"command": command, "timeout": hook.seconds})
        }));
        let server = Entry::server("mcpServers", setup.server(json!({})));
        vec![
            Wiring::json(folder.join("hooks.json"), [Entry::Version, hooks]),
            Wiring::json(folder.join("mcp.json"), [server]),
        ]
    }

    fn reminders(&self, _: &Setup) -> Vec<&'static str> {
        vec!["Restart it, and check that the keepwell server is on in its MCP settings."]
    }

    fn hooks(&self) -> &'static [Hook] {
        HOOKS
    }

    fn dialect(&self) -> Dialect {
        Dialect::Cursor
    }

    fn starts_hooks_in_project(&self) -> bool {
        false
    }

    fn borrows_from(&self) -> &'static [&'static str] {
        &["claude-code"]
    }

    fn is_sender(&self, input: &Value, _: &Machine) -> bool {
        input["conversation_id"].is_string() && input["workspace_roots"].is_array()
    }
}
