//! Shell scripts, as far as their here-documents. Nothing is expanded.

use std::str::Lines;

/// What a shell, or `tee`, calls itself in an error.
const COMPLAINERS: &[&str] = &["sh", "bash", "zsh", "dash", "(eval)", "tee"];

/// Parts of the reasons for which a file cannot be written, in lower case.
const REFUSALS: &[&str] =
    &["no such file", "nonexistent", "a directory", "denied", "not permitted", "read-only"];

/// A script, with its here-documents taken out.
#[derive(Debug, Default)]
pub(super) struct Script<'a> {
    /// The lines that are commands.
    pub(super) commands: Vec<&'a str>,
    pub(super) documents: Vec<Document<'a>>,
}

/// A here-document.
#[derive(Debug)]
pub(super) struct Document<'a> {
    /// The pipeline that takes it.
    pub(super) command: &'a str,
    /// Where `cd` had led by then, from the folder that the script began in.
    pub(super) folder: String,
    pub(super) body: String,
}

impl<'a> Script<'a> {
    pub(super) fn parse(script: &'a str) -> Self {
        let (mut parsed, mut folder) = (Self::default(), String::new());
        // The folders to which the open brackets return.
        let mut outer = Vec::new();
        let mut lines = script.lines();
        while let Some(line) = lines.next() {
            parsed.commands.push(line);
            for command in line.split("&&").flat_map(|part| part.split(';')) {
                let bare = command.trim_start_matches([' ', '\t', '(']);
                let opened = command[..command.len() - bare.len()].matches('(');
                outer.extend(opened.map(|_| folder.clone()));
                if let Some(rest) = bare.strip_prefix("cd ")
                    && let Some(to) = words(rest).first()
                {
                    folder = within(&folder, to);
                }
                if let Some(body) = take_body(command, &mut lines) {
                    parsed.documents.push(Document { command, folder: folder.clone(), body });
                }
                for bracket in bare.matches(['(', ')']) {
                    if bracket == "(" {
                        outer.push(folder.clone());
                    } else if let Some(before) = outer.pop() {
                        folder = before;
                    }
                }
            }
        }
        parsed
    }
}

impl Document<'_> {
    /// The file that `cat` or `tee` puts it in, and whether it is added at the end.
    pub(super) fn target(&self) -> Option<(String, bool)> {
        // Spaced out, a redirection is a word of its own, and `>>` is two.
        let spaced = self.command.replace("2>", " 2").replace('>', " > ").replace("<<", " <<");
        let words = words(&spaced);
        let after = |word: &str| Some(&words[words.iter().position(|it| it == word)? + 1..]);
        let (path, appends) = match after("tee") {
            Some(rest) => (
                rest.iter().find(|word| !word.starts_with(['-', '<']))?,
                rest.iter().any(|word| word == "-a" || word == "--append"),
            ),
            None => match after("cat").and(after(">"))? {
                [again, path, ..] if again == ">" => (path, true),
                rest => (rest.first()?, false),
            },
        };
        Some((within(&self.folder, path), appends))
    }

    /// Whether its pipeline has one of these words.
    pub(super) fn goes_to(&self, programs: &[&str]) -> bool {
        self.command.split([' ', '/', '<']).any(|word| programs.contains(&word))
    }
}

/// Whether a shell says in some output that it could not open a file, or enter a folder on its path.
pub(super) fn could_not_write(output: &str, path: &str) -> bool {
    let path = format!("/{path}");
    // Some editors wrap a command's output in JSON.
    output.lines().flat_map(|line| line.split(r"\n")).any(|line| {
        let parts = || line.split(':').map(|it| it.trim().trim_start_matches("cannot create "));
        let mut names = parts().filter_map(|part| part.rsplit(['/', '"']).next());
        let is_named = |part: &str| {
            path.ends_with(&format!("/{part}"))
                || line.contains("cd:") && path.contains(&format!("/{part}/"))
        };
        names.any(|name| COMPLAINERS.contains(&name))
            && REFUSALS.iter().any(|why| line.to_lowercase().contains(why))
            && parts().filter(|part| !part.is_empty()).any(is_named)
    })
}

/// `path` as seen from `folder`. Either may be relative, and of another system.
pub(super) fn within(folder: &str, path: &str) -> String {
    let is_absolute = path.starts_with(['/', '\\', '~']) || path.get(1..2) == Some(":");
    if is_absolute || folder.is_empty() { path.into() } else { format!("{folder}/{path}") }
}

/// The words of a command, up to a quote that is never closed.
pub(super) fn words(command: &str) -> Vec<String> {
    shlex::Shlex::new(command).collect()
}

/// Takes a command's here-document, if it has one, from the lines after it.
fn take_body(command: &str, lines: &mut Lines<'_>) -> Option<String> {
    let (end, is_quoted) = delimiter(command)?;
    let indents: &[char] = if command.contains("<<-") { &['\t'] } else { &[] };
    let is_end = |line: &str| line.trim_start_matches(indents) == end;
    // Without its end, `<<` was a shift or part of a pattern.
    lines.clone().any(is_end).then_some(())?;
    let body = lines.take_while(|line| !is_end(line)).collect::<Vec<_>>().join("\n");
    Some(if is_quoted {
        body
    } else {
        body.replace(r"\$", "$").replace(r"\`", "`").replace(r"\\", r"\")
    })
}

/// The word that ends a command's here-document, and whether it is quoted.
fn delimiter(command: &str) -> Option<(&str, bool)> {
    let rest = command.split_once("<<")?.1.trim_start_matches(['-', ' ']);
    let bare = rest.trim_start_matches(['\'', '"', '\\']);
    let word = bare.split(|c: char| !c.is_alphanumeric() && !"_-.".contains(c)).next()?;
    (!word.is_empty()).then_some((word, bare.len() < rest.len()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_document_has_its_file_however_the_command_is_spelled() {
        for (command, target) in [
            ("cat > a.py <<'EOF'", Some(("a.py", false))),
            ("cat <<-\"EOF\" >>'my file'", Some(("my file", true))),
            ("mkdir -p src && cd src; cat>a.py<<EOF", Some(("src/a.py", false))),
            ("cat << EOF | sudo tee -a /etc/hosts >/dev/null", Some(("/etc/hosts", true))),
            ("git commit -m \"$(cat <<'EOF'", None),
            ("python3 - <<EOF > out.txt", None),
        ] {
            let script = format!("{command}\nx = 1\nEOF\nmake");
            let Script { commands, documents } = Script::parse(&script);
            assert_eq!((commands, &*documents[0].body), (vec![command, "make"], "x = 1"));
            let target = target.map(|(path, appends)| (path.to_owned(), appends));
            assert_eq!(documents[0].target(), target, "{command}");
        }
    }
}
