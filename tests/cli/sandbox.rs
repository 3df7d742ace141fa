//! A throwaway machine to run Keepwell on.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use serde_json::Value;
use tempfile::TempDir;

/// An empty home folder, and a way to run programs that know of no other.
pub(crate) struct Sandbox {
    _folder: TempDir,
    pub(crate) home: PathBuf,
}

impl Sandbox {
    pub(crate) fn new() -> Self {
        let folder = TempDir::new().unwrap();
        let home = dunce::canonicalize(folder.path()).unwrap().join("home");
        fs::create_dir(&home).unwrap();
        Self { _folder: folder, home }
    }

    /// Writes a file under the home folder.
    pub(crate) fn write(&self, path: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.home.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, contents).unwrap();
        path
    }

    /// Puts a script into `bin`. Another process makes it, so that no thread has it open as it runs.
    pub(crate) fn script(&self, name: &str, body: &str) {
        self.write("bin/draft", format!("#!/bin/sh\n{body}\n"));
        succeeds(self.program("install", "bin").args(["draft", name]));
    }

    /// Any program, with a cleared environment, in the folder `cwd` under the home folder.
    pub(crate) fn program(&self, program: impl AsRef<Path>, cwd: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        command.env_clear().current_dir(self.home.join(cwd));
        command
            .env("HOME", &self.home)
            .env("PATH", "/usr/local/bin:/usr/bin:/bin")
            .env("TZ", "UTC");
        if cfg!(windows) {
            command.env("USERPROFILE", &self.home).envs(windows_variables());
        }
        command.env("KEEPWELL_SYSTEM_CONFIG", self.home.join("system.toml"));
        command
    }

    /// Keepwell, in the folder `cwd` under the home folder.
    pub(crate) fn command(&self, cwd: impl AsRef<Path>, args: &[&str]) -> Command {
        let mut command = self.program(env!("CARGO_BIN_EXE_keepwell"), cwd);
        command.args(args);
        command
    }

    /// What Keepwell prints when it succeeds in `cwd`.
    pub(crate) fn run_in(&self, cwd: impl AsRef<Path>, args: &[&str]) -> String {
        succeeds(&mut self.command(cwd, args))
    }

    /// What Keepwell prints when it succeeds in the home folder, which is no repository.
    pub(crate) fn run(&self, args: &[&str]) -> String {
        self.run_in("", args)
    }

    /// What Keepwell prints with `--json` in `cwd`.
    pub(crate) fn json_in(&self, cwd: impl AsRef<Path>, args: &[&str]) -> Value {
        serde_json::from_str(&self.run_in(cwd, &[&["--json"], args].concat())).unwrap()
    }

    /// What Keepwell prints with `--json` in the home folder.
    pub(crate) fn json(&self, args: &[&str]) -> Value {
        self.json_in("", args)
    }

    /// What Keepwell says when it fails in the home folder.
    pub(crate) fn error(&self, args: &[&str]) -> String {
        let output = self.command("", args).output().unwrap();
        assert!(!output.status.success(), "{args:?} should have failed: {output:?}");
        String::from_utf8(output.stderr).unwrap()
    }

    pub(crate) fn git(&self, cwd: impl AsRef<Path>, args: &[&str]) -> String {
        let identity = ["-c", "user.name=Dev", "-c", "user.email=dev@example.com"];
        succeeds(self.program("git", cwd).args(identity).args(args))
    }

    /// Makes a repository with one commit of its own and, if given, a remote.
    pub(crate) fn repository(&self, path: &str, remote: Option<&str>) -> PathBuf {
        self.git("", &["init", "-q", "-b", "main", path]);
        self.git(path, &["commit", "-q", "--allow-empty", "-m", path]);
        if let Some(remote) = remote {
            self.git(path, &["remote", "add", "origin", remote]);
        }
        self.home.join(path)
    }
}

/// What no program on Windows can do without, and a `PATH` with only git and the system's own.
fn windows_variables() -> [(&'static str, OsString); 3] {
    let (root, path) = (needs("SystemRoot"), needs("PATH"));
    let git = env::split_paths(&path).find(|folder| folder.join("git.exe").exists());
    let system = ["System32", "System32/WindowsPowerShell/v1.0"].map(|folder| root.join(folder));
    let path = env::join_paths(git.into_iter().chain(system)).unwrap();
    [("PATH", path), ("SystemRoot", root.into()), ("TEMP", env::temp_dir().into())]
}

/// What a command prints when it succeeds.
pub(crate) fn succeeds(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

/// A folder that a variable names, for an ignored test that cannot do without it.
pub(crate) fn needs(variable: &str) -> PathBuf {
    env::var_os(variable).unwrap_or_else(|| panic!("this test needs {variable}")).into()
}
