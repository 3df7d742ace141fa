//! Command lines, in the language of each shell that clients run hooks in.

/// The language that a command is written in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[expect(clippy::enum_variant_names, reason = "PowerShell is called that")]
pub(crate) enum Shell {
    Posix,
    /// The same, for a line after which the client may put a here-document with the hook's input.
    PosixGroup,
    PowerShell,
    /// Any of `cmd`, PowerShell and Git Bash. All that they have in common is to start PowerShell.
    AnyOfWindows,
}

impl Shell {
    /// The line that runs `words`.
    pub(super) fn join(self, words: &[&str]) -> String {
        self.line(words, "")
    }

    /// The line that runs `words` and then exits with 0, even if the program is gone or crashes.
    ///
    /// Clients take some other codes for an order to block the prompt, and Gemini CLI all but 1.
    pub(super) fn join_infallible(self, words: &[&str]) -> String {
        self.line(words, "; exit 0")
    }

    fn line(self, words: &[&str], ending: &str) -> String {
        match self {
            Self::Posix => {
                let quoter = shlex::Quoter::new().allow_nul(true);
                quoter.join(words.iter().copied()).expect("only NUL is ever refused") + ending
            }
            Self::PosixGroup => format!("{{ {}; }}", Self::Posix.line(words, ending)),
            Self::PowerShell => {
                let quoted: Vec<_> = words.iter().copied().map(quote_for_powershell).collect();
                let line = quoted.join(" ") + ending;
                // A quoted program is a mere string until it is called.
                if line.starts_with('\'') { format!("& {line}") } else { line }
            }
            Self::AnyOfWindows => {
                let line = Self::PowerShell.line(words, ending);
                format!("powershell -NoProfile -Command \"{line}\"")
            }
        }
    }
}

fn quote_for_powershell(word: &str) -> String {
    if word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:".contains(c)) {
        return word.to_owned();
    }
    let mut quoted = String::from('\'');
    for c in word.chars() {
        // PowerShell takes the typographic quotes for the plain one.
        if "'‘’‚‛".contains(c) {
            quoted.push(c);
        }
        quoted.push(c);
    }
    quoted + "'"
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn awkward_paths_stay_one_word() {
        let words = ["/opt/it's $HOME/keepwell", "hook", "--home", "/a `b`;c"];
        assert_eq!(shlex::split(&Shell::Posix.join(&words)).unwrap(), words);
        assert_eq!(
            Shell::PowerShell.join(&words),
            "& '/opt/it''s $HOME/keepwell' hook --home '/a `b`;c'"
        );
        assert_eq!(
            Shell::PowerShell.join(&["C:/bin/keepwell.exe", "mcp"]),
            "C:/bin/keepwell.exe mcp"
        );
    }

    #[test]
    #[cfg(unix)]
    fn a_here_document_after_a_group_reaches_the_hook() {
        let run = |program| {
            let line = Shell::PosixGroup.join_infallible(&[program]) + " <<'END'\nthe input\nEND";
            let output = keepwell_system::shell(&line).output().unwrap();
            assert!(output.status.success());
            output.stdout
        };
        assert_eq!(run("cat"), b"the input\n");
        assert_eq!(run("/gone/keepwell"), b"");
    }

    #[test]
    fn a_hook_on_windows_ends_well_within_powershell() {
        let words = ["C:/my tools/keepwell.exe", "hook"];
        assert_eq!(
            Shell::AnyOfWindows.join_infallible(&words),
            r#"powershell -NoProfile -Command "& 'C:/my tools/keepwell.exe' hook; exit 0""#
        );
    }
}
