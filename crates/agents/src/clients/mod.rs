//! The coding agents that Keepwell can be wired into.
//!
//! A client only describes itself: which files hold its settings, what belongs in them, and how its
//! hooks are answered. [`install`](crate::install) does the editing. To add a client, write its
//! module and list it in [`CLIENTS`].

mod antigravity;
mod claude_code;
mod cline;
mod codex;
mod copilot_cli;
mod cursor;
mod devin;
mod droid;
mod gemini_cli;
mod kiro;
mod opencode;
mod pi;
mod qwen;
mod vscode;
mod zed;

use std::fmt;
use std::path::PathBuf;

use keepwell_core::Machine;
use keepwell_model::ParseError;
use serde_json::{Value, json};

use crate::protocol::{Dialect, Event};
use crate::settings::{SIGNATURE, Setup, Shell, Wiring};

/// Every client that Keepwell can be wired into.
pub static CLIENTS: &[&dyn Client] = &[
    &claude_code::ClaudeCode,
    &codex::Codex,
    &gemini_cli::GeminiCli,
    &opencode::OpenCode,
    &copilot_cli::CopilotCli,
    &cursor::Cursor,
    &vscode::VsCode,
    &antigravity::Antigravity,
    &cline::Cline,
    &devin::Devin,
    &droid::Droid,
    &kiro::Kiro,
    &pi::Pi,
    &qwen::Qwen,
    &zed::Zed,
];

/// The plugin, as clients name it: with its marketplace.
const PLUGIN: &str = "keepwell@keepwell";

/// How long a client waits for a hook. Codex's trust in a hook covers this, so it must not change.
const TIMEOUT_SECONDS: u32 = 10;

/// A coding agent with an MCP client, and mostly with hooks.
pub trait Client: Sync {
    /// Its id, which is also the first half of its sessions' ids.
    fn id(&self) -> &'static str;

    /// What people call it.
    fn name(&self) -> &'static str;

    /// The command that starts it, which is accepted in place of the id.
    fn program(&self) -> &'static str;

    /// Whether it has left settings on this machine.
    fn has_settings(&self, setup: &Setup) -> bool;

    /// Its files, and what Keepwell needs in each.
    fn wiring(&self, setup: &Setup) -> Vec<Wiring>;

    /// The folders where it is to find the skills. Most clients read one that they share.
    fn skill_folders(&self, setup: &Setup) -> Vec<PathBuf> {
        vec![setup.project.as_ref().unwrap_or(&setup.machine.home).join(".agents/skills")]
    }

    /// What the user must still do once those files are written.
    fn reminders(&self, _setup: &Setup) -> Vec<&'static str> {
        Vec::new()
    }

    /// What the user must do, if its own files show that it does not run the hooks.
    fn obstacle(&self, _setup: &Setup) -> Option<&'static str> {
        None
    }

    /// Whether Keepwell's plugin is switched on in it, which brings hooks and a server of its own.
    fn has_plugin(&self, _setup: &Setup) -> bool {
        false
    }

    /// The events that Keepwell listens to.
    fn hooks(&self) -> &'static [Hook];

    /// How its hooks are answered.
    fn dialect(&self) -> Dialect;

    /// Whether it starts a hook in the folder that it works in, and so need not name that.
    fn starts_hooks_in_project(&self) -> bool {
        true
    }

    /// The clients whose hooks it runs as well as its own.
    fn borrows_from(&self) -> &'static [&'static str] {
        &[]
    }

    /// Whether it sent `input`, rather than any client that it borrows from.
    fn is_sender(&self, _input: &Value, _machine: &Machine) -> bool {
        false
    }
}

impl fmt::Debug for dyn Client {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.id())
    }
}

/// The client with this id, or that is started by this command.
pub fn client(id: &str) -> Result<&'static dyn Client, ParseError> {
    let is_named = |client: &&dyn Client| {
        [client.id(), client.program()].iter().any(|name| name.eq_ignore_ascii_case(id.trim()))
    };
    CLIENTS.iter().copied().find(is_named).ok_or_else(|| {
        let ids: Vec<_> = CLIENTS.iter().map(|client| client.id()).collect();
        ParseError::new("client", id, format!("one of {}", ids.join(", ")))
    })
}

impl Setup {
    /// Whether a client is on this machine: it has settings, or its command is on the `PATH`.
    pub fn finds(&self, client: &dyn Client) -> bool {
        client.has_settings(self) || self.has_program(client.program())
    }

    /// The clients that are on this machine.
    pub fn found(&self) -> Vec<&'static dyn Client> {
        CLIENTS.iter().copied().filter(|client| self.finds(*client)).collect()
    }
}

/// One of a client's events.
#[derive(Debug, Clone, Copy)]
pub struct Hook {
    pub(crate) event: Event,
    /// What the client calls it.
    pub(crate) name: &'static str,
    /// A pattern for the tools that it is about.
    matcher: Option<&'static str>,
    /// How long the client is to wait for it.
    seconds: u32,
}

impl Hook {
    const fn on(name: &'static str, event: Event) -> Self {
        Self { event, name, matcher: None, seconds: TIMEOUT_SECONDS }
    }

    const fn matching(self, tools: &'static str) -> Self {
        Self { matcher: Some(tools), ..self }
    }

    const fn within(self, seconds: u32) -> Self {
        Self { seconds, ..self }
    }

    /// What runs `command` for it, as most clients spell that.
    fn handler(&self, command: &str) -> Value {
        json!({"type": "command", "command": command, "timeout": self.seconds})
    }
}

/// The usual handler of each of a client's hooks, in the language of `shell`.
fn handlers(client: &dyn Client, setup: &Setup, shell: Shell) -> impl Fn(&Hook) -> Value {
    move |hook| hook.handler(&setup.hook_command(client.id(), hook.event, shell))
}

/// Each event's element, for a client that lists handlers directly under it.
fn flat(hooks: &[Hook], handler: impl Fn(&Hook) -> Value) -> Vec<(&'static str, Value)> {
    let element = |hook: &Hook| {
        let mut element = handler(hook);
        if let Some(matcher) = hook.matcher {
            element["matcher"] = matcher.into();
        }
        (hook.name, element)
    };
    hooks.iter().map(element).collect()
}

/// Each event's element, for a client that lists groups of handlers under it.
fn grouped(hooks: &[Hook], handler: impl Fn(&Hook) -> Value) -> Vec<(&'static str, Value)> {
    let element = |hook: &Hook| match hook.matcher {
        Some(matcher) => (hook.name, json!({"matcher": matcher, "hooks": [handler(hook)]})),
        None => (hook.name, json!({"hooks": [handler(hook)]})),
    };
    hooks.iter().map(element).collect()
}

/// A plugin in JavaScript that runs the hooks, made one file with the module that it imports.
fn plugin(path: PathBuf, source: &str, client: &dyn Client, setup: &Setup) -> Wiring {
    let wired = json!({"binary": setup.binary, "home": setup.home, "client": client.id()});
    let runner = include_str!("plugins/hook.js").replacen("export ", "", 1);
    let runner = runner.replacen("WIRED", &wired.to_string(), 1);
    let source = source.replacen(r#"import { hook } from "./hook.js""#, &runner, 1);
    let heading =
        format!("// {SIGNATURE} `keepwell clients remove {}` takes it away.", client.id());
    Wiring::whole(path, "a plugin that runs the hooks", format!("{heading}\n{source}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_plugin_has_the_hooks_that_the_installer_writes() {
        for (id, file) in [("claude-code", "hooks.json"), ("codex", "codex.json")] {
            let path = format!("{}/../../plugin/hooks/{file}", env!("CARGO_MANIFEST_DIR"));
            let plugin: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
            let hooks = grouped(client(id).unwrap().hooks(), |hook| {
                hook.handler(&format!("keepwell hook {} --client {id}; exit 0", hook.event))
            });
            assert_eq!(
                plugin["hooks"],
                Value::from_iter(hooks.into_iter().map(|(name, group)| (name, [group])))
            );
        }
    }

    #[test]
    fn every_client_is_an_editor_that_is_archived() {
        for client in CLIENTS {
            let is_read = keepwell_editors::EDITORS.iter().any(|editor| editor.id() == client.id());
            assert!(is_read, "{client:?}");
        }
    }
}
