//! Starting programs, and being stopped.

use std::ffi::OsStr;
#[cfg(unix)]
use std::os::unix::process::CommandExt;
#[cfg(windows)]
use std::os::windows::process::CommandExt;
use std::process::{Command, Stdio};
use std::{io, thread};

#[cfg(unix)]
use signal_hook::consts::{SIGINT, SIGTERM};
#[cfg(unix)]
use signal_hook::iterator::Signals;

#[cfg(windows)]
use crate::{win32, windows};

/// Runs a program's `main` as Unix would: with 8 MB of stack, and with none of the files and pipes
/// that it was started with passing to its children unasked. Call it before any thread is started.
pub fn run_main<T: Send + 'static>(main: fn() -> T) -> T {
    #[cfg(windows)]
    {
        // A client waits for a hook's pipes to close, and the worker would hold them open.
        win32::stop_inheritance();
        let roomy = thread::Builder::new().name("main".into()).stack_size(8 << 20);
        if let Ok(thread) = roomy.spawn(main) {
            return thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        }
    }
    main()
}

/// A program to run, which opens no window.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    #[cfg_attr(not(windows), expect(unused_mut))]
    let mut command = Command::new(program);
    #[cfg(windows)]
    command.creation_flags(windows::child_flags(win32::has_console()));
    command
}

/// A line for the system's shell to run, exactly as its user wrote it.
pub fn shell(line: &str) -> Command {
    let mut shell = command(if cfg!(windows) { "cmd" } else { "/bin/sh" });
    #[cfg(unix)]
    shell.args(["-c", line]);
    #[cfg(windows)]
    shell.raw_arg(windows::cmd_arguments(line));
    shell
}

/// A program for [`spawn_detached`]. It has no input, and its output is dropped unless redirected.
pub fn detached(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    command
}

/// Starts a program that outlives this one, even if a client then kills its process group or job.
pub fn spawn_detached(command: &mut Command) -> io::Result<()> {
    #[cfg(unix)]
    let mut child = command.process_group(0).spawn()?;
    #[cfg(windows)]
    let mut child = windows::detach(|flags| command.creation_flags(flags).spawn())?;
    // A caller that lives long would otherwise gather zombies.
    thread::spawn(move || child.wait());
    Ok(())
}

/// Has a program take the place of this one, in the same process where the system can do that.
///
/// Where it cannot, this returns once the program has started, and the caller should end.
pub fn exec(command: &mut Command) -> io::Result<()> {
    cfg_select! {
        unix => { Err(command.exec()) }
        _ => { command.spawn().map(drop) }
    }
}

/// Gives the terminal to a program until it ends, in this same process where the system can do that.
pub fn run_in_foreground(command: &mut Command) -> io::Result<()> {
    cfg_select! {
        unix => { exec(command) }
        _ => {
            let status = command.status()?;
            if status.success() { Ok(()) } else { Err(io::Error::other(status.to_string())) }
        }
    }
}

/// SIGTERM and Ctrl-C, caught. Process 1 of a container is never sent a signal that it does not
/// catch. On Windows nothing is caught, and Ctrl-C ends the process at once.
#[derive(Debug)]
#[non_exhaustive]
pub struct StopSignals {
    #[cfg(unix)]
    signals: Signals,
}

impl StopSignals {
    /// From now on they no longer end the process.
    pub fn catch() -> io::Result<Self> {
        Ok(Self {
            #[cfg(unix)]
            signals: Signals::new([SIGTERM, SIGINT])?,
        })
    }

    /// Returns once one has come.
    pub fn wait(self) {
        cfg_select! {
            unix => { _ = { self.signals }.forever().next(); }
            _ => { loop { thread::park(); } }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_shell_gets_a_line_with_its_quotes() {
        let folder = tempfile::tempdir().unwrap();
        let status = shell(r#"echo said> "two words""#).current_dir(&folder).status().unwrap();
        assert!(status.success());
        let written = std::fs::read_to_string(folder.path().join("two words")).unwrap();
        assert_eq!(written.trim(), "said");
    }
}
