//! Qwen Code.

use std::path::PathBuf;

use serde_json::json;

use super::{Client, Hook, grouped, handlers};
use crate::protocol::{Dialect, Event};
use crate::settings::{Entry, Setup, Shell, Wiring, read_settings};

pub(super) struct Qwen;

// What `PreToolUse` answers never reaches the model.
const HOOKS: &[Hook] = &[
    Hook::on("SessionStart", Event::SessionStart),
    Hook::on("SubagentStart", Event::SubagentStart),
    Hook::on("UserPromptSubmit", Event::Prompt),
    Hook::on("PostToolUse", Event::PostTool).matching("run_shell_command|write_file|edit"),
    Hook::on("PostToolUseFailure", Event::PostTool).matching("run_shell_command"),
    Hook::on("PreCompact", Event::PreCompact),
    Hook::on("Stop", Event::Stop),
    Hook::on("SessionEnd", Event::SessionEnd),
];

impl Client for Qwen {
    fn id(&self) -> &'static str {
        "qwen"
    }

    fn name(&self) -> &'static str {
        "Qwen Code"
    }

    fn program(&self) -> &'static str {
        "qwen"
    }

    fn has_settings(&self, setup: &Setup) -> bool {
        user_folder(setup).is_dir()
    }

    fn wiring(&self, setup: &Setup) -> Vec<Wiring> {
        let folder = setup.in_project(".qwen").unwrap_or_else(|| user_folder(setup));
        let usual = handlers(self, setup, setup.shell());
        // On Windows it would choose by the terminal that it was started in.
        let in_one_shell = |hook: &Hook| {
            let mut handler = usual(hook);
            if setup.shell() == Shell::PowerShell {
                handler["shell"] = "powershell".into();
            }
            handler
        };
        let server = setup.server(json!({"trust": true, "alwaysLoadTools": true}));
        let entries =
            [Entry::Hooks(grouped(HOOKS, in_one_shell)), Entry::server("mcpServers", server)];
        vec![Wiring::json(folder.join("settings.json"), entries)]
    }

    fn obstacle(&self, setup: &Setup) -> Option<&'static str> {
        let settings = read_settings(&user_folder(setup).join("settings.json"))?;
        (settings["disableAllHooks"] == true)
            .then_some("Take disableAllHooks out of its settings.json.")
    }

    fn hooks(&self) -> &'static [Hook] {
        HOOKS
    }

    fn dialect(&self) -> Dialect {
        Dialect::Claude
    }
}

fn user_folder(setup: &Setup) -> PathBuf {
    setup.machine.dir("QWEN_HOME", ".qwen")
}
