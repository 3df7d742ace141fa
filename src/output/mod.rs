//! How results look in a terminal.

pub(crate) mod pager;
pub(crate) mod picker;
mod progress;
mod table;
pub(crate) mod tsv;

use std::borrow::Cow;
use std::io::{self, Write};

use anstream::adapter::strip_str;
use anstyle::{AnsiColor, Style};
use jiff::tz::TimeZone;
pub(crate) use keepwell_core::csv;
pub(crate) use keepwell_core::model::figures::count;
use keepwell_core::model::{SessionId, Time};
use keepwell_core::{Meta, Problem};
use unicode_width::UnicodeWidthStr;

pub(crate) use self::progress::with_progress;
pub(crate) use self::table::Table;

pub(crate) const BOLD: Style = Style::new().bold();
pub(crate) const DIM: Style = Style::new().dimmed();
pub(crate) const ID: Style = AnsiColor::Cyan.on_default();
pub(crate) const GOOD: Style = AnsiColor::Green.on_default();
pub(crate) const WARN: Style = AnsiColor::Yellow.on_default().bold();
pub(crate) const BAD: Style = AnsiColor::Red.on_default().bold();

/// Readies text for a terminal. Whatever came from a transcript or a user goes through one of these.
pub(crate) trait Styled: AsRef<str> {
    /// The text without escape sequences and control characters, on which a terminal would act.
    fn safe(&self) -> Cow<'_, str> {
        keepwell_core::printable(self.as_ref())
    }

    /// The text, made safe, in a style.
    fn styled(&self, style: Style) -> String {
        format!("{style}{}{style:#}", self.safe())
    }
}

impl<T: AsRef<str> + ?Sized> Styled for T {}

/// How many columns styled text takes.
fn width(text: &str) -> usize {
    strip_str(text).map(UnicodeWidthStr::width).sum()
}

/// A time to the minute, on the user's clocks.
pub(crate) fn when(time: Option<Time>, zone: &TimeZone) -> String {
    time.map_or_else(|| "undated".into(), |time| time.local(zone).strftime("%F %R").to_string())
}

/// Enough of a session's id to type. Ids that begin with a time need more than random ones.
pub(crate) fn short_id(id: &SessionId) -> &str {
    let native = id.native().as_bytes();
    let kept = match native.get(14) {
        _ if *id != id.untagged() => return id.as_str(),
        _ if native.len() != 36 || native[8] != b'-' => native.len(),
        Some(b'4') => 8,
        _ => 23,
    };
    id.as_str().get(..id.editor().len() + 1 + kept).unwrap_or(id.as_str())
}

/// Says that a count of sessions includes subagents, where it is large enough to have any.
pub(crate) fn with_subagents(out: &mut dyn Write, sessions: usize) -> io::Result<()> {
    if sessions > 1 {
        writeln!(out, "{}", "Subagents are counted as sessions.".styled(DIM))?;
    }
    Ok(())
}

/// Says how to get the rest of a list, if there is any.
pub(crate) fn more(out: &mut dyn Write, meta: Meta) -> io::Result<()> {
    let Some(next) = meta.next else { return Ok(()) };
    let line = format!("{} more: --offset {next}, or --all", meta.total - next);
    writeln!(out, "{}", line.styled(DIM))
}

/// Names the first of the things that could not be read, and counts the rest.
pub(crate) fn problems(out: &mut dyn Write, problems: &[Problem]) -> io::Result<()> {
    const NAMED: usize = 10;
    for Problem { path, kind, detail, count, line, .. } in problems.iter().take(NAMED) {
        let line = line.map(|line| format!(":{line}")).unwrap_or_default();
        let times = if *count > 1 { format!(" ({count} times)") } else { String::new() };
        let problem = format!("{path}{line}: {kind}: {detail}{times}");
        writeln!(out, "{} {}", "skipped".styled(WARN), problem.safe())?;
    }
    match problems.len().saturating_sub(NAMED) {
        0 => Ok(()),
        rest => writeln!(out, "{}", format!("and {rest} more; --json lists all").styled(DIM)),
    }
}

/// Prints a failure as the one JSON value on stdout.
pub(crate) fn json_error(code: &str, message: &str, hint: Option<&str>) -> io::Result<()> {
    let error = serde_json::json!({"error": {"code": code, "message": message, "hint": hint}});
    writeln!(io::stdout(), "{error}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn text_cannot_steer_the_terminal() {
        assert_eq!("\x1b[31mred\x1b[0m\r\n\x1b]0;title\x07é\u{9b}\tok".safe(), "red\né\tok");
    }
}
