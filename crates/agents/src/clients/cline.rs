//! Cline's CLI and extension. A plugin runs the hooks, since Cline does not wait for a hook that is
//! a script.

use std::path::PathBuf;

use serde_json::json;

use super::{Client, Hook, plugin};
use crate::protocol::{Dialect, Event};
use crate::settings::{Entry, Setup, Wiring};

pub(super) struct Cline;

const PLUGIN: &str = include_str!("plugins/cline.js");

const HOOKS: &[Hook] = &[
    Hook::on("beforeRun", Event::SessionStart),
    Hook::on("beforeRun", Event::Prompt),
    Hook::on("afterTool", Event::PostTool),
    Hook::on("afterRun", Event::Stop),
];

const SERVERS: &str = "settings/cline_mcp_settings.json";

/// The editors that the extension runs in.
const HOSTS: &[&str] = &["Code", "Code - Insiders", "VSCodium", "Cursor", "Windsurf", "Devin"];

impl Client for Cline {
    fn id(&self) -> &'static str {
        "cline"
    }

    fn name(&self) -> &'static str {
        "Cline"
    }

    fn program(&self) -> &'static str {
        "cline"
    }

    fn has_settings(&self, setup: &Setup) -> bool {
        user_folder(setup).is_dir() || extension_files(setup).next().is_some()
    }

    fn wiring(&self, setup: &Setup) -> Vec<Wiring> {
        let folder = setup.in_project(".cline").unwrap_or_else(|| user_folder(setup));
        let mut wiring = vec![plugin(folder.join("plugins/keepwell.js"), PLUGIN, self, setup)];
        if setup.project.is_none() {
            let machine = &setup.machine;
            let data = machine.path_var("CLINE_DATA_DIR").unwrap_or_else(|| folder.join("data"));
            let own = machine.path_var("CLINE_MCP_SETTINGS_PATH").unwrap_or(data.join(SERVERS));
            let server = Entry::server("mcpServers", setup.server(json!({})));
            let files = [own].into_iter().chain(extension_files(setup));
            wiring.extend(files.map(|file| Wiring::json(file, [server.clone()])));
        }
        wiring
    }

    fn reminders(&self, setup: &Setup) -> Vec<&'static str> {
        let server =
            "It has no MCP servers for one project; `keepwell clients snippet` prints ours.";
        setup.project.iter().map(|_| server).collect()
    }

    fn hooks(&self) -> &'static [Hook] {
        HOOKS
    }

    fn dialect(&self) -> Dialect {
        Dialect::Flat
    }
}

fn user_folder(setup: &Setup) -> PathBuf {
    setup.machine.dir("CLINE_DIR", ".cline")
}

/// The lists of servers that the extension keeps within its editors.
fn extension_files(setup: &Setup) -> impl Iterator<Item = PathBuf> {
    let storage = "User/globalStorage/saoudrizwan.claude-dev";
    let files = HOSTS.iter().map(move |host| setup.machine.app_dir().join(host).join(storage));
    files.map(|folder| folder.join(SERVERS)).filter(|file| file.is_file())
}
