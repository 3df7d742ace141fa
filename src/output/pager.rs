//! Paging what does not fit on the terminal.

use std::io::{self, Write};
use std::process::{Command, Stdio};

use anstream::AutoStream;
use anyhow::Result;
use keepwell_system::StopSignals;

use super::width;

/// What a shell exits with when it finds no such program.
const NOT_FOUND: i32 = 127;

/// Shows what `text` writes, and that much even if it fails.
pub(crate) fn print(text: impl FnOnce(&mut dyn Write) -> Result<()>) -> Result<()> {
    let mut out = AutoStream::new(Vec::new(), AutoStream::choice(&io::stdout()));
    let written = text(&mut out);
    show(&out.into_inner())?;
    written
}

/// Shows styled text, through `$PAGER` or else `less` if it is longer than the screen.
fn show(text: &[u8]) -> io::Result<()> {
    let (rows, columns) = console::Term::stdout().size();
    let height = |line| width(line).div_ceil(usize::from(columns).max(1)).max(1);
    let is_long = String::from_utf8_lossy(text).lines().map(height).sum::<usize>() >= rows.into();
    if is_long && pager().is_some_and(|pager| page(pager, text).unwrap_or(false)) {
        return Ok(());
    }
    anstream::stdout().write_all(text)
}

/// An empty `PAGER` asks for none.
fn pager() -> Option<Command> {
    let mut pager = match std::env::var("PAGER") {
        Ok(line) if line.trim().is_empty() => return None,
        Ok(line) => keepwell_system::shell(&line),
        Err(_) => {
            let mut less = keepwell_system::command("less");
            less.arg("-R");
            less
        }
    };
    if std::env::var_os("LESS").is_none() {
        pager.env("LESS", "FRX");
    }
    Some(pager)
}

/// Says whether there was such a pager.
fn page(mut pager: Command, text: &[u8]) -> io::Result<bool> {
    let mut child = pager.stdin(Stdio::piped()).spawn()?;
    // Ctrl-C is for the pager, which would else be left to fight the shell for the terminal.
    let _signals = StopSignals::catch();
    if let Some(mut input) = child.stdin.take() {
        // The reader may leave before the end.
        let _ = input.write_all(text);
    }
    Ok(child.wait()?.code() != Some(NOT_FOUND))
}
