//! Factory's Droid.

use std::path::PathBuf;

use serde_json::json;

use super::{Client, Hook, grouped, handlers};
use crate::protocol::{Dialect, Event};
use crate::settings::{Entry, Setup, Wiring, read_settings};

pub(super) struct Droid;

// What `PreToolUse` answers never reaches the model, and no hook follows a command that fails.
const HOOKS: &[Hook] = &[
    Hook::on("SessionStart", Event::SessionStart),
    Hook::on("UserPromptSubmit", Event::Prompt),
    Hook::on("PostToolUse", Event::PostTool).matching("Execute|Edit|Create|ApplyPatch"),
    Hook::on("PreCompact", Event::PreCompact),
    Hook::on("Stop", Event::Stop),
    Hook::on("SessionEnd", Event::SessionEnd),
];

impl Client for Droid {
    fn id(&self) -> &'static str {
        "droid"
    }

    fn name(&self) -> &'static str {
        "Droid"
    }

    fn program(&self) -> &'static str {
        "droid"
    }

    fn has_settings(&self, setup: &Setup) -> bool {
        user_folder(setup).is_dir()
    }

    fn wiring(&self, setup: &Setup) -> Vec<Wiring> {
        let folder = setup.in_project(".factory").unwrap_or_else(|| user_folder(setup));
        // An event in the file of hooks hides the same event in the settings. So each of ours goes
        // where the user's are, and neither hides the other.
        let file = ["hooks.json", "hooks/hooks.json"].map(|name| folder.join(name));
        let file = file.into_iter().find(|file| file.exists());
        let listed = file.as_deref().and_then(read_settings).unwrap_or_default();
        let hooks = grouped(HOOKS, handlers(self, setup, setup.unnamed_shell())).into_iter();
        let (in_file, in_settings) = hooks.partition(|(event, _)| listed.get(event).is_some());

        let server = Entry::server("mcpServers", setup.server(json!({"type": "stdio"})));
        let mut wiring = vec![
            Wiring::json(folder.join("settings.json"), [Entry::Hooks(in_settings)]),
            Wiring::json(folder.join("mcp.json"), [server]),
        ];
        wiring.extend(file.map(|file| Wiring::json(file, [Entry::TopHooks(in_file)])));
        wiring
    }

    fn hooks(&self) -> &'static [Hook] {
        HOOKS
    }

    fn dialect(&self) -> Dialect {
        Dialect::Claude
    }
}

fn user_folder(setup: &Setup) -> PathBuf {
    setup.machine.dir("FACTORY_HOME_OVERRIDE", "").join(".factory")
}
