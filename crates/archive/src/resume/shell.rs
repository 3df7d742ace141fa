//! A command as one line that a shell runs as it is meant, whatever its words hold.

use keepwell_editors::Os;

use super::Resumption;

impl Resumption {
    pub(super) fn command_line(&self, os: Os) -> String {
        let (cwd, env) = (self.cwd.iter(), self.env.iter());
        let mut line = String::new();
        let words: Vec<_> = if os == Os::Windows {
            line.extend(cwd.map(|cwd| {
                format!("Set-Location -LiteralPath {} -ErrorAction Stop; ", literal(cwd))
            }));
            line.extend(env.map(|(name, value)| format!("$env:{name} = {}; ", literal(value))));
            let is_bare = |word: &str| word.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
            self.argv
                .iter()
                .map(|word| if is_bare(word) { word.clone() } else { literal(word) })
                .collect()
        } else {
            line.extend(cwd.map(|cwd| format!("cd {} && ", posix(cwd))));
            line.extend(env.map(|(name, value)| format!("{name}={} ", posix(value))));
            self.argv.iter().map(|word| posix(word)).collect()
        };
        line + &words.join(" ")
    }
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
