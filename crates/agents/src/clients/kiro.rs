//! Kiro's IDE and CLI, written from their documentation.

use std::path::PathBuf;

use serde_json::json;

use super::{Client, Hook};
use crate::protocol::{Dialect, Event};
use crate::settings::{Entry, SIGNATURE, Setup, Wiring};

pub(super) struct Kiro;

// Only the output of the first two reaches the model.
const HOOKS: &[Hook] = &[
    Hook::on("SessionStart", Event::SessionStart),
    Hook::on("UserPromptSubmit", Event::Prompt),
    Hook::on("Stop", Event::Stop),
];

impl Client for Kiro {
    fn id(&self) -> &'static str {
        "kiro"
    }

    fn name(&self) -> &'static str {
        "Kiro"
    }

    fn program(&self) -> &'static str {
        "kiro-cli"
    }

    fn has_settings(&self, setup: &Setup) -> bool {
        user_folder(setup).is_dir()
    }

    fn wiring(&self, setup: &Setup) -> Vec<Wiring> {
        let hook = |hook: &Hook| {
            let command = setup.hook_command(self.id(), hook.event, setup.unnamed_shell());
            json!({
                "name": format!("keepwell-{}", hook.event),
                "description": SIGNATURE,
                "trigger": hook.name,
                "action": {"type": "command", "command": command},
                "timeout": hook.seconds,
            })
        };
        let hooks = json!({"version": "v1", "hooks": Vec::from_iter(HOOKS.iter().map(hook))});
        let events: Vec<_> = HOOKS.iter().map(|hook| hook.name).collect();
        let summary = format!("hooks on {}", events.join(", "));
        let server = Entry::server("mcpServers", setup.server(json!({})));
        vec![
            Wiring::whole(
                folder(setup).join("hooks/keepwell.json"),
                summary,
                format!("{hooks:#}\n"),
            ),
            Wiring::json(folder(setup).join("settings/mcp.json"), [server]),
        ]
    }

    fn skill_folders(&self, setup: &Setup) -> Vec<PathBuf> {
        vec![folder(setup).join("skills")]
    }

    fn hooks(&self) -> &'static [Hook] {
        HOOKS
    }

    fn dialect(&self) -> Dialect {
        Dialect::Text
    }
}

fn folder(setup: &Setup) -> PathBuf {
    setup.in_project(".kiro").unwrap_or_else(|| user_folder(setup))
}

fn user_folder(setup: &Setup) -> PathBuf {
    setup.machine.dir("KIRO_HOME", ".kiro")
}
