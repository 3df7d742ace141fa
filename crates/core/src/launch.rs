//! Starting an editor in the place of this program.

use std::path::Path;

use crate::{Error, Machine, Result};

/// An editor's command, to be run with no shell.
#[derive(Debug, Clone, Default)]
pub struct Launch {
    /// The program and its arguments.
    pub argv: Vec<String>,
    /// The folder to run it in, if not the current one.
    pub cwd: Option<String>,
    /// A variable to set for it.
    pub env: Option<(String, String)>,
}

impl Launch {
    /// Gives the terminal to the editor. Where a process can be replaced, this returns only a failure.
    pub fn start(self, machine: &Machine) -> Result<()> {
        let mut argv = self.argv.into_iter();
        let program = argv.next().unwrap_or_default();
        let Some(path) = machine.programs(&program).next() else {
            return Err(Error::NotInstalled { program });
        };
        let mut command = keepwell_system::command(&path);
        command.args(argv).envs(self.env);
        if let Some(folder) = self.cwd {
            if !Path::new(&folder).is_dir() {
                return Err(Error::FolderGone { folder });
            }
            // Some editors believe the variable rather than the system.
            command.current_dir(&folder).env("PWD", &folder);
        }
        keepwell_system::run_in_foreground(&mut command)
            .map_err(|cause| Error::EditorFailed { program, why: cause.to_string() })
    }
}
