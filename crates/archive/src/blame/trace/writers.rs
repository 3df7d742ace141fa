//! The archive's side of tracing: gathering the edits that could have written a version's lines.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use foldhash::HashMap;
use keepwell_model::Time;
use keepwell_model::path::resolve;
use keepwell_store::{Session, SessionNum, ToolCall};

use crate::blame::claim::{Claim, Effect, NewLines};
use crate::blame::clues::{Clue, Clues};
use crate::blame::edits::{Edit, Form, Old};
use crate::blame::history::{GitCommit, Version};
use crate::blame::shipped::MadeCommit;
use crate::blame::text::{DISTINCTIVE, Text, unnumbered, weight};
use crate::blame::tree::{MAX_FILE_BYTES, Meant, Tree, text_of};
use crate::{Archive, Result};

/// How much text around a line shows that it is the one which was written to another file.
const MOVED_WEIGHT: usize = 2 * DISTINCTIVE;

/// How many lines to either side of one are looked up, to find it under another file's name.
const NEARBY_LINES: usize = 50;

/// A line that more calls than this wrote says nothing of where its neighbours come from.
const MAX_CALLS_PER_LINE: usize = 16;

/// How many of the calls that named a file before it was overwritten say what it held.
const MAX_MENTIONS: usize = 6;

/// The call that wrote a line.
#[derive(Debug, Clone)]
pub(in crate::blame) struct Writer {
    pub(in crate::blame) session: Rc<Session>,
    pub(in crate::blame) turn: u32,
    pub(in crate::blame) at: Option<Time>,
    pub(in crate::blame) form: Form,
    /// The file that it wrote to, from the top of the project.
    pub(in crate::blame) path: String,
}

/// A commit, with the session that made it and the time of its call.
type Committed = (Rc<Session>, MadeCommit, Option<Time>);

/// A call that changed files.
struct Change {
    session: Rc<Session>,
    turn: u32,
    at: Option<Time>,
    digest: i64,
    is_replaced: bool,
    is_rewound: bool,
    failed: bool,
    edits: Vec<Edit>,
}

/// An edit that may have written some of a version's lines.
struct Candidate<'a> {
    change: &'a Change,
    edit: &'a Edit,
    /// The file that it wrote to, unless that is the version's.
    other_file: Option<String>,
}

/// Finds the writers of lines, and remembers what it has read for that.
pub(in crate::blame) struct Writers<'a> {
    archive: Archive<'a>,
    tree: &'a Tree<'a>,
    clues: Clues<'a>,
    calls: HashMap<Clue, Vec<(SessionNum, u32)>>,
    sessions: HashMap<SessionNum, Option<Rc<Session>>>,
    changes: HashMap<(SessionNum, u32), Option<Rc<Change>>>,
    /// What a session meant by a path, compared with a path in the project.
    meanings: HashMap<(SessionNum, String, String), Meant>,
}

impl<'a> Writers<'a> {
    pub(in crate::blame) fn new(archive: Archive<'a>, tree: &'a Tree<'a>) -> Result<Self> {
        let clues = Clues::of(archive)?;
        let (calls, sessions, changes, meanings) = Default::default();
        Ok(Self { archive, tree, clues, calls, sessions, changes, meanings })
    }

    /// The writers of those of a version's new lines that have one.
    pub(super) fn of(
        &mut self,
        version: &Version,
        new: &NewLines<'_>,
    ) -> Result<BTreeMap<usize, Writer>> {
        if new.lines.is_empty() {
            return Ok(BTreeMap::new());
        }
        let changes = self.changes_before(version, new)?;
        let mut candidates = Vec::new();
        for change in &changes {
            for edit in &change.edits {
                let other_file = match self.meant(edit, &change.session, version)? {
                    Meant::Same | Meant::Likely => None,
                    Meant::Other(path) => Some(path),
                    Meant::Foreign => continue,
                };
                candidates.push(Candidate { change, edit, other_file });
            }
        }

        let mut claims = BTreeMap::<usize, Claim>::new();
        for (place, Candidate { change, .. }) in candidates.iter().enumerate() {
            for (line, mut effect) in self.effects(&candidates[..=place], version, new)? {
                let claim = claims.entry(line).or_default();
                if let Some(holder) = claim.writer().map(|place| &candidates[place])
                    && matches!(effect, Effect::Added | Effect::Wrote)
                {
                    match &holder.other_file {
                        _ if holder.change.is_rewound => claim.lapse(),
                        // Whoever moves a line out of a file has to look at that file.
                        Some(path) if self.mentions(change, path)?.is_empty() => claim.lapse(),
                        Some(_) => effect = Effect::Kept,
                        // A script that failed may have stopped before its here-document.
                        None if holder.change.failed
                            && holder.change.session.num != change.session.num =>
                        {
                            claim.lapse()
                        }
                        None => {}
                    }
                }
                claim.replay(place, change.session.num, effect);
            }
        }
        let writer = |Candidate { change, edit, other_file }: &Candidate<'_>| Writer {
            session: change.session.clone(),
            turn: change.turn,
            at: change.at,
            form: edit.form,
            path: other_file.as_ref().unwrap_or(&version.path).clone(),
        };
        let claimed = claims.iter().filter_map(|(&line, claim)| Some((line, claim.writer()?)));
        Ok(claimed.map(|(line, place)| (line, writer(&candidates[place]))).collect())
    }

    /// The commits that the calls with a clue made.
    pub(in crate::blame) fn commits(&mut self, clue: Clue) -> Result<Vec<Committed>> {
        let mut made = Vec::new();
        for (session, call) in self.calls_with(clue)? {
            let commits = self.archive.shipped_by(&session, &call)?.commits;
            made.extend(commits.into_iter().map(|it| (session.clone(), it, call.message.at)));
        }
        Ok(made)
    }

    /// The calls that have a clue, each with its session. A fork's copies come last.
    pub(in crate::blame) fn calls_with(
        &mut self,
        clue: Clue,
    ) -> Result<Vec<(Rc<Session>, ToolCall)>> {
        let mut calls = Vec::new();
        for (session, turn) in self.clues.calls(clue, usize::MAX)? {
            calls.extend(self.call(session, turn)?);
        }
        calls.sort_by_key(|(session, _)| session.forked_from.is_some());
        Ok(calls)
    }

    fn call(&mut self, num: SessionNum, turn: u32) -> Result<Option<(Rc<Session>, ToolCall)>> {
        let Archive { store, access, .. } = self.archive;
        let session = match self.sessions.entry(num) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(entry) => entry.insert(store.sessions(access).by_num(num)?.map(Rc::new)),
        };
        Ok(session.clone().zip(store.tool_calls(access).get(num, turn)?))
    }

    /// The calls that wrote to a version's file, or wrote lines near the new ones, in order.
    fn changes_before(&mut self, version: &Version, new: &NewLines<'_>) -> Result<Vec<Rc<Change>>> {
        let mut calls = BTreeSet::new();
        for path in paths(version) {
            calls.extend(self.look_up(Clue::file(Path::new(path)), usize::MAX)?);
        }
        let mut next = 0;
        for &line in new.lines {
            let near = next.max(line.saturating_sub(NEARBY_LINES))..line + NEARBY_LINES;
            next = near.end;
            for line in near.map(|it| new.text.line(it)).filter(|it| weight(it) >= DISTINCTIVE) {
                let found = self.look_up(Clue::line(line), MAX_CALLS_PER_LINE + 1)?;
                calls.extend(found.iter().filter(|_| found.len() <= MAX_CALLS_PER_LINE));
            }
        }

        let mut changes = Vec::new();
        for (session, turn) in calls {
            if !self.changes.contains_key(&(session, turn)) {
                let change = self.change(session, turn)?;
                self.changes.insert((session, turn), change.map(Rc::new));
            }
            changes.extend(self.changes[&(session, turn)].clone());
        }
        if let Some(commit) = &version.commit {
            self.keep_earlier(&mut changes, commit)?;
        }
        Ok(without_repeats(changes))
    }

    fn look_up(&mut self, clue: Clue, limit: usize) -> Result<&[(SessionNum, u32)]> {
        Ok(match self.calls.entry(clue) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(entry) => entry.insert(self.clues.calls(clue, limit)?),
        })
    }

    fn change(&mut self, session: SessionNum, turn: u32) -> Result<Option<Change>> {
        let Some((session, call)) = self.call(session, turn)? else { return Ok(None) };
        let mut edits = Edit::all(&call.message);
        edits.retain(|edit| !call.failed || edit.form == Form::HereDocument);
        if edits.iter().any(|edit| edit.form == Form::HereDocument) {
            // A script that ran has written its here-documents, even if a later command failed.
            let output = self.archive.output_of(&call)?.unwrap_or_default();
            let ran = !call.failed || output.to_lowercase().contains("exit");
            edits.retain(|edit| ran && !edit.is_refused_in(&output));
        }
        Ok(Some(Change {
            turn,
            at: call.message.at.or(session.started),
            digest: call.message.digest(),
            is_replaced: call.is_replaced,
            is_rewound: call.is_rewound,
            failed: call.failed,
            session,
            edits,
        }))
    }

    /// Leaves out what was done after a commit. In the session that made it, no clock is needed.
    fn keep_earlier(&mut self, changes: &mut Vec<Rc<Change>>, commit: &GitCommit) -> Result<()> {
        // Git counts whole seconds.
        let end = commit.committed.max(commit.authored).map(|at| at.after(Duration::from_secs(1)));
        let mut made = self.commits(Clue::commit(&commit.hash))?;
        made.retain(|(_, it, _)| it.hash.as_ref().is_some_and(|it| commit.hash.starts_with(it)));
        changes.retain(|change| match made.iter().find(|it| it.0.num == change.session.num) {
            Some((_, commit, _)) => change.turn <= commit.cite.turn,
            None => change.at.zip(end).is_none_or(|(at, end)| at < end),
        });
        Ok(())
    }

    fn meant(&mut self, edit: &Edit, session: &Session, version: &Version) -> Result<Meant> {
        let mut meant = Meant::Foreign;
        for path in paths(version) {
            meant = match self.meanings.entry((session.num, edit.path.clone(), path.into())) {
                Entry::Occupied(known) => known.get().clone(),
                Entry::Vacant(entry) => {
                    entry.insert(self.tree.meant(&edit.path, session, Path::new(path))?).clone()
                }
            };
            if matches!(meant, Meant::Same | Meant::Likely) {
                break;
            }
        }
        Ok(meant)
    }

    /// What the last of some candidates did with the new lines.
    fn effects(
        &self,
        candidates: &[Candidate<'_>],
        version: &Version,
        new: &NewLines<'_>,
    ) -> Result<BTreeMap<usize, Effect>> {
        let Some((Candidate { change, edit, other_file }, earlier)) = candidates.split_last()
        else {
            return Ok(BTreeMap::new());
        };
        let least = if other_file.is_some() { MOVED_WEIGHT } else { DISTINCTIVE };
        let found = new.found_in(&edit.new, least);
        let old = match &edit.old {
            Old::Text(old) => old,
            _ if found.is_empty() => &Text::new(""),
            _ => &self.seen_before(change, &edit.path)?,
        };
        let was_there = |text: &[u8]| {
            new.previous.contains(text) || earlier.iter().any(|it| it.edit.new.contains(text))
        };
        let mut effects = new.effects(edit, &found, old, was_there);
        effects.retain(|_, effect| *effect != Effect::Removed || !change.is_rewound);
        if let Some(path) = other_file {
            // While the other file still has a line, this one's is a copy, and whose is not known.
            effects.retain(|line, it| found.contains_key(line) && *it != Effect::Kept);
            let there = (!effects.is_empty()).then(|| self.file_beside(version, path)).flatten();
            let stays = there.map(|there| new.text.find_in(&there, new.lines)).unwrap_or_default();
            effects.retain(|line, _| stays.get(line).is_none_or(|it| it.weight < DISTINCTIVE));
            effects.values_mut().for_each(|effect| *effect = Effect::Wrote);
        }
        Ok(effects)
    }

    /// The last calls of a session before a change that have the name of a file.
    fn mentions(&self, change: &Change, path: &str) -> Result<Vec<ToolCall>> {
        let name = path.rsplit(['/', '\\']).next().unwrap_or(path);
        let calls = self.archive.store.tool_calls(self.archive.access);
        Ok(calls.naming(name, change.session.num, change.turn, MAX_MENTIONS)?)
    }

    /// What a session had been shown of a file before it wrote that. A namesake's text is not the file's.
    fn seen_before(&self, change: &Change, path: &str) -> Result<Text> {
        let file = resolve(change.session.cwd.as_deref().unwrap_or_default(), path);
        let is_file = |word: &str| file.ends_with(word.trim_start_matches("./")) && word.len() > 2;
        let mut outputs = Vec::new();
        for call in self.mentions(change, path)? {
            let input = call.message.readable();
            let words = input.split(|c: char| c.is_whitespace() || "\"';|&".contains(c));
            if input.lines().chain(words).any(is_file) {
                outputs.extend(self.archive.output_of(&call)?);
            }
        }
        let lines = outputs.iter().flat_map(|output| output.lines());
        Ok(Text::of_lines(lines.map(|line| unnumbered(line).as_bytes())))
    }

    /// Another file, as it was beside a version.
    fn file_beside(&self, version: &Version, path: &str) -> Option<Text> {
        let text = match &version.commit {
            Some(commit) => {
                let name = [format!("{}:{path}", commit.hash)];
                self.tree.history()?.0.blobs(name.iter(), MAX_FILE_BYTES, text_of).pop()???
            }
            None => self.tree.read(path)?,
        };
        Some(Text::new(&text))
    }
}

/// The names that a file had as a version came about.
fn paths(version: &Version) -> impl Iterator<Item = &str> {
    let previous = version.previous.iter().map(|(_, path)| &**path);
    [&*version.path].into_iter().chain(previous.filter(|path| *path != version.path))
}

/// The changes in order of time, without those that a fork or a later epoch merely repeats.
fn without_repeats(mut changes: Vec<Rc<Change>>) -> Vec<Rc<Change>> {
    changes.sort_by_key(|it| (it.session.forked_from.is_some(), it.is_replaced));
    let mut seen = HashMap::<i64, Vec<Rc<Change>>>::default();
    changes.retain(|change| {
        let alike = seen.entry(change.digest).or_default();
        let is_repeat = alike.iter().any(|first| {
            change.session.forked_from.as_ref() == Some(&first.session.id)
                || change.at == first.at
                || change.is_replaced && change.session.num == first.session.num
        });
        alike.push(change.clone());
        !is_repeat
    });
    changes.sort_by_key(|it| (it.at, it.session.num, it.turn));
    changes
}
