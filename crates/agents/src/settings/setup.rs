//! What is being wired in and where, and the commands that clients are given.

use std::path::{self, Path, PathBuf};
use std::{env, io};

use keepwell_core::{Home, Machine, Os, Updater};
use serde_json::{Value, json};

use super::{SERVER, Shell, Skill};
use crate::protocol::Event;

/// One installation of Keepwell, and the place where clients are to find it.
#[derive(Debug, Clone)]
pub struct Setup {
    /// The top folder of the one project to wire; without it, the user's own settings.
    pub project: Option<PathBuf>,
    /// Whether to switch off a client's own memory.
    pub replace_own_memory: bool,
    /// The skills that clients are given.
    pub(crate) skills: &'static [Skill],
    /// The config folders of Claude Code that Keepwell's settings name.
    pub(crate) claude_folders: Vec<PathBuf>,
    pub(crate) machine: Machine,
    pub(crate) binary: String,
    pub(crate) home: String,
}

impl Setup {
    /// The binary at `binary`, with its store in `home`, for all of the user's projects.
    pub fn new(machine: Machine, binary: &Path, home: &Path) -> io::Result<Self> {
        // A package manager's link outlives an upgrade; the versioned file behind it does not.
        let real = binary.canonicalize().ok();
        let link = machine
            .programs("keepwell")
            .find(|link| real.is_some() && link.canonicalize().ok() == real);
        Ok(Self {
            project: None,
            skills: &[],
            claude_folders: Vec::new(),
            replace_own_memory: false,
            binary: spell(link.as_deref().unwrap_or(binary), machine.os)?,
            home: spell(home, machine.os)?,
            machine,
        })
    }

    /// The path of the binary that an upgrade leaves valid.
    pub fn binary(&self) -> &Path {
        self.binary.as_ref()
    }

    /// The running binary, with its store in `home` and the skills that it carries.
    pub fn current(home: &Home, skills: &'static [Skill]) -> io::Result<Self> {
        let binary = Updater::new(home).lasting_copy().map_or_else(env::current_exe, Ok)?;
        let mut setup = Self::new(home.machine().clone(), &binary, home.path())?;
        setup.skills = skills;
        // Settings that do not load are reported by whatever opens the store.
        let roots = home.config().ok().and_then(|mut config| config.roots.remove("claude-code"));
        setup.claude_folders =
            roots.iter().flatten().map(|root| home.machine().expand(root)).collect();
        Ok(setup)
    }

    /// The settings that most other MCP clients take.
    pub fn snippet(&self) -> Value {
        json!({"mcpServers": {SERVER: self.server(json!({}))}})
    }

    /// The command line that runs this installation with `args`.
    pub fn command(&self, args: &[&str]) -> String {
        self.shell().join(&self.words(args))
    }

    /// Whether the command `program` is on the `PATH`.
    pub(crate) fn has_program(&self, program: &str) -> bool {
        self.machine.programs(program).next().is_some()
    }

    pub(crate) fn hook_command(&self, client: &str, event: Event, shell: Shell) -> String {
        shell.join_infallible(&self.words(&["hook", event.as_str(), "--client", client]))
    }

    pub(crate) fn mcp_command(&self) -> Vec<String> {
        self.words(&["mcp"]).into_iter().map(Into::into).collect()
    }

    /// `fields`, with the `command` and `args` of the MCP server.
    pub(crate) fn server(&self, mut fields: Value) -> Value {
        fields["command"] = json!(self.binary);
        fields["args"] = json!(self.mcp_command()[1..]);
        fields
    }

    pub(crate) fn in_project(&self, path: &str) -> Option<PathBuf> {
        self.project.as_ref().map(|top| top.join(path))
    }

    /// The shell in which most clients run hooks.
    pub(crate) fn shell(&self) -> Shell {
        if self.machine.os == Os::Windows { Shell::PowerShell } else { Shell::Posix }
    }

    /// `shell`, for a hook that Cursor runs. Outside Windows it appends a here-document to the line.
    pub(crate) fn shell_for_cursor(&self, shell: Shell) -> Shell {
        if self.machine.os == Os::Windows { shell } else { Shell::PosixGroup }
    }

    /// The shell of a client that does not say which it uses on Windows.
    pub(crate) fn unnamed_shell(&self) -> Shell {
        if self.machine.os == Os::Windows { Shell::AnyOfWindows } else { Shell::Posix }
    }

    /// Whether a hook's command was wired by Keepwell: this installation, or one that has moved.
    pub(super) fn wrote(&self, command: &str) -> bool {
        [" hook ", " --client ", " --home "].iter().all(|word| command.contains(word))
            && (command.contains("keepwell")
                || command.contains(&*Shell::Posix.join(&[&self.binary])))
    }

    fn words<'a>(&'a self, args: &[&'a str]) -> Vec<&'a str> {
        [&[&*self.binary], args, &["--home", &self.home]].concat()
    }
}

/// A path as it is written into settings: absolute, and with slashes that every shell accepts.
fn spell(path: &Path, os: Os) -> io::Result<String> {
    let text = path::absolute(path)?.into_os_string().into_string().map_err(|path| {
        io::Error::other(format!("{} is not Unicode, so no client can be given it", path.display()))
    })?;
    Ok(if os == Os::Windows { text.replace('\\', "/") } else { text })
}
