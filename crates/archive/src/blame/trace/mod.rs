//! Following lines back to the version in which they were new, and finding the call that wrote each.

mod writers;

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;
use std::rc::Rc;

use foldhash::HashMap;

pub(super) use self::writers::{Writer, Writers};
use super::claim::NewLines;
use super::history::{FileDiff, GitCommit, History, Version};
use super::text::{DISTINCTIVE, Text, weight};
use super::tree::{MAX_FILE_BYTES, Tree, text_of};
use crate::Result;

/// Through how many reformattings and moves a line is followed.
const MAX_HOPS: usize = 12;

/// Where a line comes from.
#[derive(Debug, Clone, Default)]
pub(super) struct Traced {
    /// The version in which it was new.
    pub(super) version: Option<Rc<Version>>,
    /// Whether a later version moved it or laid it out anew.
    pub(super) was_rearranged: bool,
    pub(super) writer: Option<Writer>,
}

/// Lines of some file, each with the place of its answer.
type Lines = Vec<(usize, usize)>;

/// The lines that git credits to one version.
struct Brought {
    version: Rc<Version>,
    lines: Lines,
    text: Text,
    previous: Text,
}

/// The lines to ask git about next, by revision and path.
type Earlier = BTreeMap<(String, String), Lines>;

/// Traces the lines of one working tree.
pub(super) struct Tracer<'a> {
    tree: &'a Tree<'a>,
    pub(super) writers: Writers<'a>,
    /// What each commit took out of files. The working tree's is under "".
    removals: HashMap<String, Vec<FileDiff>>,
}

impl<'a> Tracer<'a> {
    pub(super) fn new(tree: &'a Tree<'a>, writers: Writers<'a>) -> Self {
        Self { tree, writers, removals: HashMap::default() }
    }

    /// Traces lines, given the version that git says brought each, and its place there.
    pub(super) fn lines(&mut self, blamed: Vec<(Version, usize)>) -> Result<Vec<Traced>> {
        let mut traced = vec![Traced::default(); blamed.len()];
        let mut blamed: Vec<_> = blamed.into_iter().zip(0..).collect();
        for hop in 0..=MAX_HOPS {
            let mut versions = self.load(blamed);
            let earlier =
                if hop < MAX_HOPS { self.take_old(&mut versions) } else { Earlier::new() };
            for brought in &versions {
                let writers = self.writers_of(brought)?;
                for (line, answer) in &brought.lines {
                    let (version, writer) = (brought.version.clone(), writers.get(line).cloned());
                    traced[*answer] =
                        Traced { version: Some(version), was_rearranged: hop > 0, writer };
                }
            }
            blamed = Vec::new();
            for ((revision, path), mut lines) in earlier {
                lines.sort_unstable();
                let (first, last) = (lines[0].0, lines[lines.len() - 1].0);
                let blame =
                    |history: History<'_>| history.blame(Some(&revision), &path, first..=last);
                let found = self.tree.history().and_then(blame).unwrap_or_default();
                let brought = |(line, answer): (usize, usize)| {
                    Some((found.get(line - first)?.clone(), answer))
                };
                blamed.extend(lines.into_iter().filter_map(brought));
            }
            if blamed.is_empty() {
                break;
            }
        }
        Ok(traced)
    }

    /// The writer of each line that a commit added, but for those that it only moved or laid out.
    pub(super) fn commit(&mut self, commit: &GitCommit) -> Result<Vec<Writer>> {
        let changes = self.tree.history().map(|history| history.changes(&[&commit.hash], true));
        let mut blamed = Vec::new();
        for file in changes.into_iter().flat_map(HashMap::into_values).flatten() {
            let Some(path) = file.new_path else { continue };
            let previous = file.old_path.map(|path| (format!("{}^", commit.hash), path));
            let version = Version { commit: Some(commit.clone()), path, previous };
            blamed.extend(file.added.into_iter().map(|line| ((version.clone(), line), 0)));
        }
        let mut versions = self.load(blamed);
        self.take_old(&mut versions);
        let mut writers = Vec::new();
        for brought in &versions {
            writers.extend(self.writers_of(brought)?.into_values());
        }
        Ok(writers)
    }

    fn writers_of(&mut self, brought: &Brought) -> Result<BTreeMap<usize, Writer>> {
        let Brought { version, text, previous, .. } = brought;
        self.writers.of(version, &NewLines { text, previous, lines: &brought.numbers() })
    }

    /// Groups lines by version, and reads each version with the one before it.
    fn load(&self, blamed: Vec<((Version, usize), usize)>) -> Vec<Brought> {
        let mut groups = BTreeMap::<_, (Version, Lines)>::new();
        for ((version, line), answer) in blamed {
            let key = (version.revision().to_owned(), version.path.clone());
            groups.entry(key).or_insert((version, Vec::new())).1.push((line, answer));
        }
        let name = |(revision, path): &(String, String)| format!("{revision}:{path}");
        let committed = groups.keys().filter(|(revision, _)| !revision.is_empty());
        let previous = groups.values().filter_map(|(version, _)| version.previous.as_ref());
        let names: Vec<_> = committed.chain(previous).map(name).collect();
        let read = |bytes: &[u8]| Text::new(&text_of(bytes).unwrap_or_default());
        let blobs = self.tree.history().map(|it| it.0.blobs(names.iter(), MAX_FILE_BYTES, read));
        let blobs: HashMap<_, _> = names.into_iter().zip(blobs.unwrap_or_default()).collect();
        let blob = |key: Option<&(String, String)>| {
            key.and_then(|key| blobs.get(&name(key))?.clone()).unwrap_or_else(|| Text::new(""))
        };
        let brought = |(key, (version, lines)): ((String, String), (Version, Lines))| Brought {
            text: match version.commit {
                Some(_) => blob(Some(&key)),
                None => Text::new(&self.tree.read(&version.path).unwrap_or_default()),
            },
            previous: blob(version.previous.as_ref()),
            version: version.into(),
            lines,
        };
        groups.into_iter().map(brought).collect()
    }

    /// Takes out the lines that a version only laid out anew, or moved, and says where they were.
    fn take_old(&mut self, versions: &mut [Brought]) -> Earlier {
        let mut earlier = Earlier::new();
        for brought in versions.iter_mut() {
            if let Some(previous) = brought.version.previous.clone() {
                let kept = brought.old_places(&brought.previous);
                brought.hand_over(&kept, previous, &mut earlier);
            }
        }

        let open = || versions.iter().filter(|it| !it.numbers().is_empty());
        self.load_removals(open().map(|it| it.version.revision()).collect());
        for brought in versions {
            let version = brought.version.clone();
            let parent =
                version.commit.as_ref().map_or("HEAD".into(), |it| format!("{}^", it.hash));
            for FileDiff { old_path, new_path, removed, .. } in
                self.removals.get(version.revision()).into_iter().flatten()
            {
                let is_another = new_path.as_ref() != Some(&version.path);
                let Some(path) = old_path.as_ref().filter(|_| is_another) else { continue };
                let text = Text::of_lines(removed.iter().map(|(_, line)| line.as_bytes()));
                let mut moved = brought.old_places(&text);
                moved.values_mut().for_each(|place| *place = removed[*place].0);
                brought.hand_over(&moved, (parent.clone(), path.clone()), &mut earlier);
            }
        }
        earlier
    }

    fn load_removals(&mut self, mut revisions: Vec<&str>) {
        let Some(history) = self.tree.history() else { return };
        if revisions.contains(&"")
            && let Entry::Vacant(entry) = self.removals.entry(String::new())
        {
            entry.insert(history.uncommitted_changes());
        }
        revisions.dedup();
        revisions.retain(|revision| !self.removals.contains_key(*revision));
        self.removals.extend(history.changes(&revisions, false));
    }
}

impl Brought {
    /// Its lines that are not blank, in order.
    fn numbers(&self) -> Vec<usize> {
        let mut numbers: Vec<_> = self.lines.iter().map(|(line, _)| *line).collect();
        numbers.retain(|&line| !self.text.line(line).is_empty());
        numbers.sort_unstable();
        numbers.dedup();
        numbers
    }

    /// For each of its lines that an earlier text had, the line there that it has most from.
    fn old_places(&self, earlier: &Text) -> BTreeMap<usize, usize> {
        let kept = self.text.kept_from(earlier, &self.numbers());
        let kept = kept.into_iter().filter(|(_, it)| it.weight >= DISTINCTIVE);
        let main = |&line: &usize| weight(earlier.line(line));
        kept.filter_map(|(line, it)| Some((line, it.lines.max_by_key(main)?))).collect()
    }

    fn hand_over(
        &mut self,
        places: &BTreeMap<usize, usize>,
        to: (String, String),
        earlier: &mut Earlier,
    ) {
        let taken = self.lines.extract_if(.., |(line, _)| places.contains_key(line));
        for (line, answer) in taken {
            earlier.entry(to.clone()).or_default().push((places[&line], answer));
        }
    }
}
