//! Claude Code, in each of its config folders.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{Client, Hook, PLUGIN, grouped, handlers};
use crate::protocol::{Dialect, Event};
use crate::settings::{Entry, Setup, Shell, Wiring, read_settings};

pub(super) struct ClaudeCode;

const HOOKS: &[Hook] = &[
    Hook::on("SessionStart", Event::SessionStart),
    Hook::on("SubagentStart", Event::SubagentStart),
    Hook::on("UserPromptSubmit", Event::Prompt),
    Hook::on("PreToolUse", Event::PreTool)
        .matching("Bash|PowerShell|Read|Edit|Write|NotebookEdit|Agent|Task"),
    Hook::on("PostToolUseFailure", Event::PostTool).matching("Bash|PowerShell"),
    Hook::on("PreCompact", Event::PreCompact),
    Hook::on("Stop", Event::Stop),
    Hook::on("SessionEnd", Event::SessionEnd),
];

impl Client for ClaudeCode {
    fn id(&self) -> &'static str {
        "claude-code"
    }

    fn name(&self) -> &'static str {
        "Claude Code"
    }

    fn program(&self) -> &'static str {
        "claude"
    }

    fn has_settings(&self, setup: &Setup) -> bool {
        folders(setup).iter().any(|folder| folder.is_dir() || state_file(setup, folder).is_file())
    }

    fn wiring(&self, setup: &Setup) -> Vec<Wiring> {
        // On Windows its hooks run in Git Bash, if there is one.
        let has_bash =
            setup.has_program("git") || setup.machine.var("CLAUDE_CODE_GIT_BASH_PATH").is_some();
        let shell = if has_bash { Shell::Posix } else { setup.shell() };
        let mut settings = vec![
            Entry::Hooks(grouped(HOOKS, handlers(self, setup, setup.shell_for_cursor(shell)))),
            Entry::Member { list: &["permissions", "allow"], value: "mcp__keepwell" },
        ];
        if setup.replace_own_memory {
            settings.push(Entry::Switch { key: "autoMemoryEnabled", value: false.into() });
        }
        // Without `alwaysLoad` the model sees the names of the tools, but not what they are for.
        let server = setup.server(json!({"type": "stdio", "alwaysLoad": true}));
        let files = |settings_file, servers_file| {
            [
                Wiring::json(settings_file, settings.clone()),
                Wiring::json(servers_file, [Entry::server("mcpServers", server.clone())]),
            ]
        };
        match &setup.project {
            Some(top) => {
                files(top.join(".claude/settings.local.json"), top.join(".mcp.json")).into()
            }
            None => folders(setup)
                .iter()
                .flat_map(|folder| files(folder.join("settings.json"), state_file(setup, folder)))
                .collect(),
        }
    }

    fn skill_folders(&self, setup: &Setup) -> Vec<PathBuf> {
        let folders = setup.in_project(".claude").map_or_else(|| folders(setup), |own| vec![own]);
        folders.iter().map(|folder| folder.join("skills")).collect()
    }

    fn reminders(&self, setup: &Setup) -> Vec<&'static str> {
        let approve = "Approve the keepwell server when it asks about this project's .mcp.json.";
        setup.project.iter().map(|_| approve).collect()
    }

    fn obstacle(&self, setup: &Setup) -> Option<&'static str> {
        let is_off = settings(setup).any(|settings| settings["disableAllHooks"] == true);
        is_off.then_some("Take disableAllHooks out of its settings.json.")
    }

    fn has_plugin(&self, setup: &Setup) -> bool {
        settings(setup).any(|settings| settings["enabledPlugins"][PLUGIN] == true)
    }

    fn hooks(&self) -> &'static [Hook] {
        HOOKS
    }

    fn dialect(&self) -> Dialect {
        Dialect::Claude
    }
}

/// The config folder in use, and every other that Claude Code has been run with.
fn folders(setup: &Setup) -> Vec<PathBuf> {
    let machine = &setup.machine;
    let named = machine.var("CLAUDE_CONFIG_DIR").into_iter().flat_map(|list| list.split(','));
    let mut folders: Vec<_> =
        named.map(|folder| machine.expand(Path::new(folder.trim()))).collect();
    let usual = machine.home.join(".claude");
    if folders.is_empty() || usual.is_dir() {
        folders.push(usual);
    }

    let mut others = children(&machine.home);
    others.retain(|folder| {
        folder.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b".claude"))
    });
    others.extend(children(&machine.home.join(".claude-playbooks")));
    others.push(machine.home.join(".config/claude"));
    others.extend(setup.claude_folders.iter().cloned());
    // Other tools have folders with such names too, but none has this file.
    folders.extend(others.into_iter().filter(|folder| folder.join(".claude.json").is_file()));
    folders
}

fn settings(setup: &Setup) -> impl Iterator<Item = Value> {
    folders(setup).into_iter().filter_map(|folder| read_settings(&folder.join("settings.json")))
}

fn children(folder: &Path) -> Vec<PathBuf> {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = entries.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}

/// The file that lists MCP servers: inside a folder that was named, and beside the usual one.
fn state_file(setup: &Setup, folder: &Path) -> PathBuf {
    let machine = &setup.machine;
    let is_named = machine.path_var("CLAUDE_CONFIG_DIR").is_some_and(|named| named == folder);
    let is_usual = folder == machine.home.join(".claude") && !is_named;
    if is_usual { &machine.home } else { folder }.join(".claude.json")
}
