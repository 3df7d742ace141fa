//! A command as one line that a shell runs as it is meant, whatever its words hold.

use keepwell_editors::Os;

use super::Resumption;

impl Resumption {
    /// The line for a shell that puts the transcript back and starts the editor.
    pub fn restore_command(&self) -> String {
        let argv = ["keepwell", "resume", self.session.as_str(), "--restore", "--run"];
        command_line(&argv, Os::CURRENT)
    }

    /// The command, after a change to its folder and with its variable.
    pub(super) fn whole_line(&self, os: Os) -> String {
        let (cwd, env) = (self.cwd.iter(), self.env.iter());
        let mut line = String::new();
        if os == Os::Windows {
            line.extend(cwd.map(|cwd| {
                format!("Set-Location -LiteralPath {} -ErrorAction Stop; ", literal(cwd))
            }));
            line.extend(env.map(|(name, value)| format!("$env:{name} = {}; ", literal(value))));
        } else {
            line.extend(cwd.map(|cwd| format!("cd {} && ", posix(cwd))));
            line.extend(env.map(|(name, value)| format!("{name}={} ", posix(value))));
        }
        line + &command_line(&self.argv, os)
    }
}

/// A program and its arguments as a line for a POSIX shell or, on Windows, for PowerShell.
pub fn command_line(argv: &[impl AsRef<str>], os: Os) -> String {
    let is_bare = |word: &str| word.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    let quote = |word: &str| match os {
        Os::Windows if is_bare(word) => word.to_owned(),
        Os::Windows => literal(word),
        _ => posix(word),
    };
    let line = Vec::from_iter(argv.iter().map(|word| quote(word.as_ref()))).join(" ");
    // PowerShell would only print a program's name in quotes.
    if os == Os::Windows && line.starts_with('\'') { format!("& {line}") } else { line }
}

/// Only NUL cannot be quoted, and no word has a control character.
fn posix(word: &str) -> String {
    shlex::try_quote(word).unwrap_or_default().into_owned()
}

/// A PowerShell string, in which the typographic single quotes count as quotes too.
fn literal(word: &str) -> String {
    let doubled = |c| std::iter::repeat_n(c, if "'‘’‚‛".contains(c) { 2 } else { 1 });
    format!("'{}'", word.chars().flat_map(doubled).collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn powershell_quotes_are_doubled() {
        assert_eq!(literal(r"C:\Jo's ’$shop"), r"'C:\Jo''s ’’$shop'");
    }
}
