//! Devin's CLI and desktop app, and Windsurf as that was called, written from their documentation.

use std::path::PathBuf;

use keepwell_core::{Machine, Os};
use serde_json::{Value, json};

use super::{Client, Hook, flat, grouped, handlers};
use crate::protocol::{Dialect, Event};
use crate::settings::{Entry, Setup, Wiring};

pub(super) struct Devin;

const HOOKS: &[Hook] = &[
    Hook::on("SessionStart", Event::SessionStart),
    Hook::on("UserPromptSubmit", Event::Prompt),
    Hook::on("PostToolUse", Event::PostTool).matching("^(exec|edit|write|apply_patch)$"),
    Hook::on("Stop", Event::Stop),
    Hook::on("SessionEnd", Event::SessionEnd),
];

/// The older agent, Cascade, takes no text from a hook. But only with this one does it write its
/// conversations unencrypted, so that they can be archived.
const CASCADE: &[Hook] = &[Hook::on("post_cascade_response_with_transcript", Event::Stop)];

impl Client for Devin {
    fn id(&self) -> &'static str {
        "devin"
    }

    fn name(&self) -> &'static str {
        "Devin (Windsurf)"
    }

    fn program(&self) -> &'static str {
        "devin"
    }

    fn has_settings(&self, setup: &Setup) -> bool {
        user_folder(setup).is_dir() || windsurf_folder(setup).is_dir()
    }

    fn wiring(&self, setup: &Setup) -> Vec<Wiring> {
        let hooks = grouped(HOOKS, handlers(self, setup, setup.unnamed_shell()));
        let server = Entry::server("mcpServers", setup.server(json!({})));
        let servers =
            |folder: PathBuf| Wiring::json(folder.join("mcp_config.json"), [server.clone()]);
        if let Some(folder) = setup.in_project(".devin") {
            let hooks = Wiring::json(folder.join("hooks.v1.json"), [Entry::TopHooks(hooks)]);
            return vec![hooks, servers(folder)];
        }
        let (folder, windsurf) = (user_folder(setup), windsurf_folder(setup));
        let hooks = Wiring::json(folder.join("config.json"), [Entry::Hooks(hooks)]);
        let mut wiring = vec![hooks, servers(folder)];
        if windsurf.is_dir() {
            let hooks = Entry::Hooks(flat(
                CASCADE,
                |hook| json!({"command": setup.hook_command(self.id(), hook.event, setup.shell())}),
            ));
            wiring.extend([Wiring::json(windsurf.join("hooks.json"), [hooks]), servers(windsurf)]);
        }
        wiring
    }

    fn hooks(&self) -> &'static [Hook] {
        HOOKS
    }

    fn dialect(&self) -> Dialect {
        Dialect::Claude
    }

    fn borrows_from(&self) -> &'static [&'static str] {
        &["claude-code"]
    }

    fn is_sender(&self, input: &Value, machine: &Machine) -> bool {
        machine.var("DEVIN_PROJECT_DIR").is_some() && input["transcript_path"].is_null()
    }
}

fn user_folder(setup: &Setup) -> PathBuf {
    match setup.machine.os {
        Os::Windows => setup.machine.app_dir().join("devin"),
        Os::Linux | Os::Mac => setup.machine.dir("XDG_CONFIG_HOME", ".config").join("devin"),
    }
}

fn windsurf_folder(setup: &Setup) -> PathBuf {
    setup.machine.home.join(".codeium/windsurf")
}
