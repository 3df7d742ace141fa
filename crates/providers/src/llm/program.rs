//! Running a coding agent's own program for one answer.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use wait_timeout::ChildExt;

use super::ANSWER_BYTES;

/// Set for the program and all that it starts. A hook that finds it set must do nothing: hooks
/// that an administrator manages cannot be switched off.
pub const NESTED_VARIABLE: &str = "KEEPWELL_NESTED";

/// How long a program may take to say something of itself.
const QUERY_TIMEOUT: Duration = Duration::from_secs(20);

/// What a program left behind.
pub(super) struct Ended {
    succeeded: bool,
    pub(super) output: String,
    pub(super) errors: String,
}

/// Runs a command in an empty folder. Files stand in for pipes, which could fill up.
pub(super) fn run(command: &mut Command, input: &str, timeout: Duration) -> io::Result<Ended> {
    let folder = tempfile::tempdir()?;
    let (mut given, output, errors) =
        (tempfile::tempfile()?, tempfile::tempfile()?, tempfile::tempfile()?);
    given.write_all(input.as_bytes())?;
    given.rewind()?;
    let mut child = command
        .current_dir(folder.path())
        .env(NESTED_VARIABLE, "1")
        // Inherited from the hook's client, this makes some versions of `claude` refuse to start.
        .env_remove("CLAUDECODE")
        .stdin(given)
        .stdout(output.try_clone()?)
        .stderr(errors.try_clone()?)
        .spawn()?;
    let Some(status) = child.wait_timeout(timeout)? else {
        child.kill()?;
        child.wait()?;
        return Err(io::ErrorKind::TimedOut.into());
    };
    Ok(Ended { succeeded: status.success(), output: read(output)?, errors: read(errors)? })
}

/// What a program prints for `args`, if it is installed and succeeds.
pub(super) fn query(program: &Path, args: &[&str]) -> Option<String> {
    let ended = run(keepwell_system::command(program).args(args), "", QUERY_TIMEOUT).ok()?;
    ended.succeeded.then_some(ended.output)
}

fn read(mut file: File) -> io::Result<String> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.take(ANSWER_BYTES).read_to_end(&mut bytes)?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
