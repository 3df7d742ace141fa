//! The coding agents that Keepwell can be wired into.
//!
//! A client only describes itself: which files hold its settings, what belongs in them, and how its
//! hooks are answered. [`install`](crate::install) does the editing. To add a client, write its
//! module and list it in [`CLIENTS`].

mod claude_code;
mod codex;
mod copilot_cli;
mod cursor;
mod gemini_cli;
mod opencode;
mod vscode;

use std::fmt;

use keepwell_model::ParseError;
use serde_json::{Value, json};

use crate::protocol::{Dialect, Event};
use crate::settings::{Entry, Setup, Wiring};

/// Every client that Keepwell can be wired into.
pub static CLIENTS: &[&dyn Client] = &[
    &claude_code::ClaudeCode,
    &codex::Codex,
    &gemini_cli::GeminiCli,
    &opencode::OpenCode,
    &copilot_cli::CopilotCli,
    &cursor::Cursor,
    &vscode::VsCode,
];

/// The plugin, as clients name it: with its marketplace.
const PLUGIN: &str = "keepwell@keepwell";

/// How long a client waits for a hook. Codex's trust in a hook covers this, so it must not change.
const TIMEOUT_SECONDS: u32 = 10;

/// A coding agent with hooks and an MCP client.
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

    /// Whether only this client could have sent `input`. Some also run the hooks of others.
    fn is_sender(&self, _input: &Value) -> bool {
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
}

impl Hook {
    const fn on(name: &'static str, event: Event) -> Self {
        Self { event, name, matcher: None }
    }

    const fn matching(self, tools: &'static str) -> Self {
        Self { matcher: Some(tools), ..self }
    }
}

/// The hooks of a client that lists `handler`s directly under each event.
fn flat_hooks(client: &dyn Client, handler: impl Fn(Event) -> Value) -> Entry {
    listed(client, |hook| {
        let mut handler = handler(hook.event);
        if let Some(matcher) = hook.matcher {
            handler["matcher"] = matcher.into();
        }
        handler
    })
}

/// The hooks of a client that lists groups of commands under each event.
fn grouped_hooks(client: &dyn Client, timeout: u32, command: impl Fn(Event) -> String) -> Entry {
    listed(client, |hook| {
        let hooks =
            [json!({"type": "command", "command": command(hook.event), "timeout": timeout})];
        match hook.matcher {
            Some(matcher) => json!({"matcher": matcher, "hooks": hooks}),
            None => json!({"hooks": hooks}),
        }
    })
}

fn listed(client: &dyn Client, element: impl Fn(&Hook) -> Value) -> Entry {
    Entry::Hooks(client.hooks().iter().map(|hook| (hook.name, element(hook))).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_plugin_has_the_hooks_that_the_installer_writes() {
        for (id, file) in [("claude-code", "hooks.json"), ("codex", "codex.json")] {
            let path = format!("{}/../../plugin/hooks/{file}", env!("CARGO_MANIFEST_DIR"));
            let plugin: Value = serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
            let command = |event| format!("keepwell hook {event} --client {id}");
            let Entry::Hooks(hooks) = grouped_hooks(client(id).unwrap(), TIMEOUT_SECONDS, command)
            else {
                unreachable!()
            };
            assert_eq!(
                plugin["hooks"],
                Value::from_iter(hooks.into_iter().map(|(name, group)| (name, [group])))
            );
        }
    }
}
