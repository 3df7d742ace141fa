//! Paths as transcripts spell them, which may be for another system than this one.

use std::path::PathBuf;

/// `path` as seen from `cwd`, spelled as this system spells it, without `.` and `..`.
///
/// `C:\x`, `c:\x`, `/c:/x` and WSL's `/mnt/c/x` are one folder. No link is followed.
pub fn resolve(cwd: &str, path: &str) -> PathBuf {
    spell(cwd, path, cfg!(windows)).into()
}

/// `path` without `folder` before it, if it is written as lying within that.
pub fn relative_to<'a>(folder: &str, path: &'a str) -> &'a str {
    let inside = path.strip_prefix(folder).filter(|_| !folder.is_empty());
    inside.and_then(|rest| rest.strip_prefix(['/', '\\'])).unwrap_or(path)
}

fn spell(cwd: &str, path: &str, for_windows: bool) -> String {
    if path.contains("://") {
        return path.to_owned();
    }
    let is_absolute = path.starts_with(['/', '\\']) || drive(path).is_some();
    let whole = if is_absolute || cwd.is_empty() { path.into() } else { format!("{cwd}/{path}") };
    let (letter, rest) = drive(&whole).map_or((None, &*whole), |(it, rest)| (Some(it), rest));
    let mut parts = Vec::new();
    for part in rest.split(['/', '\\']) {
        match part {
            "." | "" => {}
            ".." => drop(parts.pop()),
            _ => parts.push(part),
        }
    }
    match letter {
        Some(letter) if for_windows => {
            format!("{}:\\{}", letter.to_ascii_uppercase(), parts.join("\\"))
        }
        Some(letter) => {
            let top = format!("/mnt/{}", letter.to_ascii_lowercase());
            parts.iter().fold(top, |path, part| path + "/" + part)
        }
        None if whole.starts_with(r"\\") => format!(r"\\{}", parts.join("\\")),
        None if whole.starts_with(['/', '\\']) => format!("/{}", parts.join("/")),
        None => parts.join("/"),
    }
}

/// The letter of the Windows drive that a path is on, and what follows it.
fn drive(path: &str) -> Option<(char, &str)> {
    let (start, colon) = match path.strip_prefix("/mnt/") {
        Some(rest) => (rest, ""),
        None => (path.strip_prefix(r"\\?\").or(path.strip_prefix('/')).unwrap_or(path), ":"),
    };
    let is_letter = |it: &char| it.is_ascii_lowercase() || it.is_ascii_uppercase() && colon == ":";
    let letter = start.chars().next().filter(is_letter)?;
    let rest = start[1..].strip_prefix(colon)?;
    (rest.is_empty() || rest.starts_with(['/', '\\'])).then_some((letter, rest))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_windows_folder_is_one_in_all_its_spellings() {
        for path in [r"C:\work\x", r"c:\work\x\", "/c:/work/x", "/mnt/c/work/x", r"\\?\C:\work\x"] {
            assert_eq!(spell("", path, false), "/mnt/c/work/x", "{path}");
            assert_eq!(spell("", path, true), r"C:\work\x", "{path}");
        }
    }

    #[test]
    fn paths_of_any_system_are_resolved() {
        for (cwd, path, resolved) in [
            ("/shop/web", "../src/./a.rs", "/shop/src/a.rs"),
            ("/shop", "/docs//a.md", "/docs/a.md"),
            (r"C:\shop", r"src\a.rs", "/mnt/c/shop/src/a.rs"),
            ("/shop", r"D:\a.rs", "/mnt/d/a.rs"),
            ("", "/mnt/code/a.rs", "/mnt/code/a.rs"),
            ("", "vscode-remote://box/shop", "vscode-remote://box/shop"),
        ] {
            assert_eq!(spell(cwd, path, false), resolved);
        }
    }
}
