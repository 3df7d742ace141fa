//! A real terminal, by way of tmux. A test that uses it is ignored by default.

use std::ffi::OsStr;
use std::process::Command;
use std::time::{Duration, Instant};
use std::{fs, thread};

use tempfile::TempDir;

use crate::sandbox::{Sandbox, succeeds};

/// How long a program may take to show what is awaited.
const TIMEOUT: Duration = Duration::from_secs(180);

/// A program on a terminal of 120 columns and 24 rows. `[exit N]` is shown once it has ended.
pub(crate) struct Tty<'a> {
    sandbox: &'a Sandbox,
    folder: TempDir,
}

impl<'a> Tty<'a> {
    /// Runs a command with the sandbox's variables and its own.
    pub(crate) fn run(sandbox: &'a Sandbox, command: &Command) -> Self {
        let text = |word: &OsStr| word.to_str().unwrap().to_owned();
        let variables = command.get_envs().filter_map(|(name, value)| Some((name, value?)));
        let words: Vec<_> = (variables.map(|(name, value)| text(name) + "=" + &text(value)))
            .chain([command.get_program()].into_iter().chain(command.get_args()).map(text))
            .collect();
        let line = shlex::try_join(words.iter().map(String::as_str)).unwrap();
        let tty = Self { sandbox, folder: TempDir::new().unwrap() };
        let script = tty.folder.path().join("script");
        fs::write(&script, format!("env {line}\necho \"[exit $?]\"\nexec cat\n")).unwrap();
        let folder = command.get_current_dir().unwrap_or(&sandbox.home);
        let size = ["new-session", "-d", "-x", "120", "-y", "24", "-c"];
        succeeds(tty.tmux().args(size).arg(folder).arg("sh").arg(script));
        tty
    }

    /// Presses keys, as tmux names them, or types text.
    pub(crate) fn press(&self, keys: &[&str]) -> &Self {
        succeeds(self.tmux().arg("send-keys").args(keys));
        self
    }

    /// The screen, once it shows `text`.
    #[track_caller]
    pub(crate) fn shows(&self, text: &str) -> String {
        self.until(|screen| screen.contains(text))
    }

    /// The screen, once it satisfies a condition.
    #[track_caller]
    pub(crate) fn until(&self, is_met: impl Fn(&str) -> bool) -> String {
        let start = Instant::now();
        loop {
            let screen = succeeds(self.tmux().args(["capture-pane", "-p"]));
            if is_met(&screen) {
                return screen;
            }
            let has_ended = screen.contains("[exit ");
            assert!(!has_ended && start.elapsed() < TIMEOUT, "the terminal shows:\n{screen}");
            thread::sleep(Duration::from_millis(200));
        }
    }

    /// The screen with the escape sequences of its styles.
    pub(crate) fn styled(&self) -> String {
        succeeds(self.tmux().args(["capture-pane", "-p", "-e"]))
    }

    fn tmux(&self) -> Command {
        let mut tmux = self.sandbox.program("tmux", "");
        tmux.env("LANG", "C.UTF-8").args(["-f", "/dev/null", "-S"]);
        tmux.arg(self.folder.path().join("socket"));
        tmux
    }
}

impl Drop for Tty<'_> {
    fn drop(&mut self) {
        let _ = self.tmux().arg("kill-server").output();
    }
}
