//! The facts about a machine that decide where editors keep their files.

use std::collections::HashMap;
use std::env;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

/// An operating system, as far as folders go.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Os {
    /// Linux, and the other systems that follow XDG.
    Linux,
    /// macOS.
    Mac,
    /// Windows.
    Windows,
}

impl Os {
    /// The system that this program runs on.
    pub const CURRENT: Self = match env::consts::OS.as_bytes() {
        b"macos" => Self::Mac,
        b"windows" => Self::Windows,
        _ => Self::Linux,
    };
}

/// A home folder, an environment and a system.
///
/// It is passed in rather than asked of the process, so that any system can be tested on any other
/// and no test can reach a real home.
#[derive(Clone)]
pub struct Machine {
    /// The user's home folder.
    pub home: PathBuf,
    /// The system.
    pub os: Os,
    /// Folders that the user is known to work in: the current one, and those of archived sessions.
    /// Some editors keep their history there, and others record only a hash of the folder.
    pub workdirs: Vec<PathBuf>,
    /// Whether the user allows Devin's encrypted conversations to be asked of the running app.
    pub devin_rpc: bool,
    variables: HashMap<OsString, OsString>,
}

impl Machine {
    /// A machine of this system with the given home and an empty environment.
    pub fn at(home: impl Into<PathBuf>) -> Self {
        Self {
            home: home.into(),
            os: Os::CURRENT,
            workdirs: Vec::new(),
            devin_rpc: false,
            variables: HashMap::new(),
        }
    }

    /// The machine that this process runs on, if it has a home folder.
    pub fn current() -> Option<Self> {
        Some(Self { variables: env::vars_os().collect(), ..Self::at(env::home_dir()?) })
    }

    /// This machine with one more environment variable.
    #[must_use]
    pub fn with_var(mut self, name: &str, value: impl Into<OsString>) -> Self {
        self.variables.insert(name.into(), value.into());
        self
    }

    /// An environment variable, unless it is empty.
    pub fn var(&self, name: &str) -> Option<&str> {
        self.var_os(name)?.to_str()
    }

    /// The folder that an environment variable names.
    pub fn path_var(&self, name: &str) -> Option<PathBuf> {
        Some(self.expand(Path::new(self.var_os(name)?)))
    }

    /// Windows minds no case in a name, and spells `PATH` as `Path`.
    fn var_os(&self, name: &str) -> Option<&OsString> {
        let in_any_case = || {
            let is_it =
                |known: &OsString| self.os == Os::Windows && known.eq_ignore_ascii_case(name);
            self.variables.iter().find_map(|(known, value)| is_it(known).then_some(value))
        };
        self.variables.get(&OsString::from(name)).or_else(in_any_case).filter(|it| !it.is_empty())
    }

    /// The files on the `PATH` that are the command `program`.
    pub fn programs(&self, program: &str) -> impl Iterator<Item = PathBuf> {
        let endings: &[&str] = if self.os == Os::Windows { &["exe", "cmd"] } else { &[""] };
        env::split_paths(self.var("PATH").unwrap_or_default())
            .filter(|folder| folder.is_absolute())
            .flat_map(move |folder| {
                endings.iter().map(move |end| folder.join(program).with_extension(end))
            })
            .filter(|file| file.is_file())
    }

    /// `path` with a leading `~` replaced by the home folder.
    pub fn expand(&self, path: &Path) -> PathBuf {
        path.strip_prefix("~").map_or_else(|_| path.to_owned(), |rest| self.home.join(rest))
    }

    /// The folder that a variable names, else `default` under the home folder.
    pub fn dir(&self, variable: &str, default: &str) -> PathBuf {
        self.path_var(variable).unwrap_or_else(|| self.home.join(default))
    }

    /// Where desktop applications keep their settings.
    pub fn app_dir(&self) -> PathBuf {
        match self.os {
            Os::Linux => self.dir("XDG_CONFIG_HOME", ".config"),
            Os::Mac => self.home.join("Library/Application Support"),
            Os::Windows => self.dir("APPDATA", "AppData/Roaming"),
        }
    }

    /// XDG's data folder, which some editors use on every system.
    pub fn data_dir(&self) -> PathBuf {
        self.dir("XDG_DATA_HOME", ".local/share")
    }
}

// The environment holds credentials, so it is left out.
impl std::fmt::Debug for Machine {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Machine")
            .field("home", &self.home)
            .field("os", &self.os)
            .finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_windows_reads_a_variable_in_any_case() {
        let mut machine = Machine::at("/h").with_var("Path", "bin").with_var("AppData", "/roaming");
        machine.os = Os::Windows;
        assert_eq!((machine.var("PATH"), machine.app_dir()), (Some("bin"), "/roaming".into()));
        machine.os = Os::Mac;
        assert_eq!((machine.var("PATH"), machine.var("Path")), (None, Some("bin")));
    }
}
