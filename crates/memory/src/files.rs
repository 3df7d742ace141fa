//! The files that a memory is about, and whether they are still what it saw.
//!
//! A save sketches each file that the text names. A memory from another tool has no sketches, so
//! git is asked what its files were when it was written.

use std::collections::{BTreeMap, HashMap};
use std::fs;
use std::path::{Component, Path, PathBuf};

use keepwell_model::{
    FileChange, Memory, Note, Origin, ProjectId, Sketch, StaleFile, Time, limits,
};
use keepwell_workspace::{Place, Projects, Repository};

use crate::{Memories, Result};

/// How many of the files that a text names are looked at.
const MAX_NAMED: usize = 12;

/// A file has much changed once less than this share of its lines is left.
const MIN_LEFT: f64 = 0.5;

/// The files that a draft is about, each with its sketch if it could be read.
#[derive(Debug, Clone, Default)]
pub(crate) struct Seen(BTreeMap<String, Option<Sketch>>);

impl Seen {
    /// Files that cannot be looked at from here.
    pub(crate) fn named(files: &[String]) -> Self {
        let files = files.iter().map(|file| file.trim()).filter(|file| !file.is_empty());
        Self(files.map(|file| (file.to_owned(), None)).collect())
    }

    pub(crate) fn add_to(&self, note: &mut Note) {
        note.files.retain(|file| !self.0.contains_key(file));
        note.files.extend(self.0.keys().cloned());
        note.sketches.extend(
            self.0.iter().filter_map(|(file, sketch)| Some((file.clone(), sketch.clone()?))),
        );
    }
}

/// Drops the files that `note` has only because its text names them.
pub(crate) fn drop_named(note: &mut Note) {
    let named = paths_in(&note.text);
    note.files.retain(|file| {
        !named.iter().any(|name| Path::new(file).ends_with(name) || Path::new(name).ends_with(file))
    });
}

impl Memories<'_> {
    /// Looks at the files that were `given`, and at those that `text` names and that exist.
    pub(crate) fn look(&self, place: &Place, text: &str, given: &[String]) -> Seen {
        let find = |name: &str| {
            [&place.folder, &place.top]
                .into_iter()
                .find_map(|from| inside(&place.top, &from.join(name)))
        };
        let mut files: Vec<_> =
            given.iter().map(|name| find(name.trim()).unwrap_or_else(|| name.clone())).collect();
        let mut elsewhere = Vec::new();
        for name in paths_in(text) {
            match find(name) {
                Some(file) => files.push(file),
                None if stays_inside(name) && has_extension(name) => elsewhere.push(name),
                None => {}
            }
        }
        files.extend(
            place
                .repository(self.workspace.machine())
                .map(|repository| tracked(repository, &elsewhere))
                .unwrap_or_default(),
        );
        let mut seen = Seen::named(&files);
        for (file, sketch) in &mut seen.0 {
            *sketch = read(&place.top, file).map(|content| Sketch::of(&content));
        }
        seen
    }

    /// Sketches the files of `note` anew, and drops those that are gone.
    pub(crate) fn look_again(&self, note: &mut Note, place: &Place) -> Result<()> {
        if let Some(top) = self.checkout(note.project.as_ref(), Some(place))? {
            let place = Projects::new(self.workspace).place(&top)?;
            note.files.retain(|file| place.top.join(file).exists());
            self.look(&place, &note.text, &note.files).add_to(note);
        }
        Ok(note.redact(self.redactor)?)
    }

    /// For each memory, those of its files that have since been deleted or much changed.
    ///
    /// With `no_wait` git is not asked, and so nothing is learned of files with no sketch.
    pub(crate) fn stale_files(
        &self,
        memories: &[&Memory],
        place: Option<&Place>,
        no_wait: bool,
    ) -> Result<Vec<Vec<StaleFile>>> {
        let mut by_project: BTreeMap<_, Vec<_>> = BTreeMap::new();
        for (at, memory) in memories.iter().enumerate() {
            for file in watched(&memory.note) {
                by_project.entry(memory.note.project.as_ref()).or_default().push((at, file));
            }
        }
        let mut stale = vec![Vec::new(); memories.len()];
        for (project, files) in by_project {
            let Some(top) = self.checkout(project, place)? else { continue };
            let saved = |at: usize, file: &str| memories[at].note.sketches.get(file);
            let when = |at: usize| memories[at].revision.at;
            let unsketched: Vec<_> = files
                .iter()
                .filter(|(at, file)| !no_wait && saved(*at, file).is_none())
                .map(|&(at, file)| (file, when(at)))
                .collect();
            let committed =
                committed(Repository { top: &top, machine: self.workspace.machine() }, &unsketched);
            for (at, file) in files {
                let then = saved(at, file).or_else(|| committed.get(&(file, when(at))));
                let change = then.and_then(|then| change_since(then, &top, file));
                stale[at].extend(change.map(|change| StaleFile { file: file.to_owned(), change }));
            }
        }
        Ok(stale)
    }

    /// The top of a working tree of `project`: the caller's own, else any on this machine.
    pub(crate) fn checkout(
        &self,
        project: Option<&ProjectId>,
        place: Option<&Place>,
    ) -> Result<Option<PathBuf>> {
        let Some(project) = project else { return Ok(None) };
        if let Some(place) = place.filter(|place| place.project == *project && place.top.is_dir()) {
            return Ok(Some(place.top.clone()));
        }
        Ok(Projects::new(self.workspace).folders(project)?.into_iter().next())
    }
}

/// The words of a text that could be the names of files.
fn paths_in(text: &str) -> Vec<&str> {
    let in_name = |c: char| {
        c.is_ascii_alphanumeric()
            || "/\\._-+@~:".contains(c)
            || (c.is_alphabetic() && c < '\u{2e80}')
    };
    // A name with a space in it can only be told by its quotes.
    let quoted = ['`', '"']
        .into_iter()
        .flat_map(|quote| text.split(quote).skip(1).step_by(2))
        .filter(|it| it.contains(' '));
    let words = text.split(|c| !in_name(c)).filter(|word| !word.contains("://"));
    let words = words.map(|word| {
        word.split(':').next().unwrap_or(word).trim_end_matches('.').trim_start_matches("./")
    });
    let mut names = Vec::new();
    for name in words.chain(quoted) {
        let likely = name.contains('/')
            || has_extension(name)
            || name.ends_with("file") && name.starts_with(char::is_uppercase);
        if likely && names.len() < MAX_NAMED && !names.contains(&name) {
            names.push(name);
        }
    }
    names
}

fn has_extension(name: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(_, end)| {
        end.starts_with(|c: char| c.is_ascii_alphabetic())
            && end.chars().all(|c| c.is_ascii_alphanumeric())
    })
}

/// Whether a name, which may come from a teammate, cannot lead out of the folder it is joined to.
fn stays_inside(name: &str) -> bool {
    Path::new(name).components().all(|part| matches!(part, Component::Normal(_)))
}

/// The name from `top` of the file at `path`, if it is a file there.
fn inside(top: &Path, path: &Path) -> Option<String> {
    let path = dunce::canonicalize(path).ok().filter(|path| path.is_file())?;
    let parts: Option<Vec<_>> =
        path.strip_prefix(top).ok()?.iter().map(|part| part.to_str()).collect();
    Some(parts?.join("/"))
}

fn read(top: &Path, file: &str) -> Option<Vec<u8>> {
    let path = top.join(inside(top, &top.join(file))?);
    (path.metadata().ok()?.len() <= limits::SKETCHED_FILE_BYTES).then(|| fs::read(path).ok())?
}

/// For each of `names`, the tracked file that ends so, if only one does.
fn tracked(repository: Repository<'_>, names: &[&str]) -> Vec<String> {
    let patterns: Vec<_> = names.iter().map(|name| format!("*/{name}")).collect();
    let arguments: Vec<_> =
        ["ls-files", "-z", "--"].into_iter().chain(patterns.iter().map(String::as_str)).collect();
    let listing =
        if names.is_empty() { None } else { repository.ask(&arguments) }.unwrap_or_default();
    let only = |name: &&str| {
        let mut files = listing.split('\0').filter(|file| Path::new(file).ends_with(name));
        files.next().filter(|_| files.next().is_none()).map(str::to_owned)
    };
    names.iter().filter_map(only).collect()
}

/// The files on which the truth of a note may hang.
fn watched(note: &Note) -> impl Iterator<Item = &str> {
    let mut files: Vec<_> = note.files.iter().map(String::as_str).collect();
    if files.is_empty() && note.origin == Origin::Imported {
        files = paths_in(&note.text);
        files.retain(|name| name.contains('/') && has_extension(name));
    }
    files.into_iter().filter(|file| stays_inside(file)).take(MAX_NAMED)
}

fn change_since(then: &Sketch, top: &Path, file: &str) -> Option<FileChange> {
    if !top.join(file).exists() {
        return Some(FileChange::Deleted);
    }
    (then.left_in(&read(top, file)?) < MIN_LEFT).then_some(FileChange::Changed)
}

/// The sketches of some files, each as it was committed at some time. Git runs twice at most.
fn committed<'a>(
    repository: Repository<'_>,
    files: &[(&'a str, Time)],
) -> HashMap<(&'a str, Time), Sketch> {
    let Some(earliest) = files.iter().map(|(_, time)| *time).min() else { return HashMap::new() };
    let commits = repository.commits_since(earliest);
    let mut wanted: BTreeMap<_, Vec<_>> = BTreeMap::new();
    for &(file, time) in files {
        if let Some((_, commit)) = commits.iter().find(|(at, _)| *at <= time) {
            wanted.entry(format!("{commit}:{file}")).or_default().push((file, time));
        }
    }
    let sketches = repository.blobs(wanted.keys(), limits::SKETCHED_FILE_BYTES, Sketch::of);
    let found =
        wanted.into_values().zip(sketches).filter_map(|(files, sketch)| Some((files, sketch?)));
    found
        .flat_map(|(files, sketch)| files.into_iter().map(move |file| (file, sketch.clone())))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn paths_are_found_as_people_write_them() {
        let text = "See ./src/pay.ts:42, (Makefile) and `docs/my notes.md`. Not https://x.dev/a.js or 1.27. 設定はapp.tomlです";
        assert_eq!(
            paths_in(text),
            ["src/pay.ts", "Makefile", "docs/my", "notes.md", "app.toml", "docs/my notes.md"]
        );
    }
}
