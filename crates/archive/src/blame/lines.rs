//! The sessions that wrote some lines of a file.

use std::cmp::Reverse;
use std::str::FromStr;

use foldhash::HashSet;
use keepwell_model::{Citation, ParseError, Time};
use keepwell_store::{SessionFilter, SessionNum};
use keepwell_workspace::{Meta, Paging};
use schemars::JsonSchema;
use serde::Serialize;

use super::edits::Form;
use super::history::{GitCommit, Version};
use super::origin::Authorship;
use super::text::{DISTINCTIVE, Text, weight};
use super::trace::{Traced, Tracer, Writer, Writers};
use super::tree::{SourceFile, Tree};
use crate::{Archive, Error, Result};

/// Some lines of a file, counted from 1, as in `12` or `12-20`.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct LineRange {
    first: usize,
    last: usize,
}

impl LineRange {
    /// Splits `FILE:12`, `FILE:12-20` or a compiler's `FILE:12:5`. Anything else is all a file's name.
    pub fn split(place: &str) -> Result<(&str, Option<Self>), ParseError> {
        let is_number = |text: &str| {
            text.starts_with(|c: char| c.is_ascii_digit() || c == '-')
                && text.bytes().all(|byte| byte.is_ascii_digit() || b"-,".contains(&byte))
        };
        let split = |text| str::rsplit_once(text, ':').filter(|(_, end)| is_number(end));
        let Some(parts) = split(place) else { return Ok((place, None)) };
        let (file, lines) = split(parts.0).unwrap_or(parts);
        Ok((file, Some(lines.parse()?)))
    }
}

impl FromStr for LineRange {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let (first, last) = text.split_once(['-', ',']).unwrap_or((text, text));
        match (first.parse(), last.parse()) {
            (Ok(first @ 1..), Ok(last)) if first <= last => Ok(Self { first, last }),
            _ => Err(ParseError::new(
                "line",
                text,
                "one from 1 on, as in 12, or a range, as in 12-20",
            )),
        }
    }
}

/// Who wrote some lines.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct LineBlame {
    /// The calls that wrote any of them, the one with the most first.
    pub results: Vec<Authorship>,
    /// Where those stand among all such calls.
    pub meta: Meta,
    /// The lines in order, in runs that have one origin.
    pub runs: Vec<LineRun>,
    /// What the answer had to do without.
    pub notes: Vec<String>,
}

/// Neighbouring lines with one origin.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct LineRun {
    /// The first, counted from 1.
    pub first: usize,
    /// The last.
    pub last: usize,
    /// The call that wrote them, if a session did.
    pub cite: Option<Citation>,
    /// When that was made.
    pub at: Option<Time>,
    /// The start of the prompt that it followed.
    pub prompt: Option<String>,
    /// The commit in which they were new, unless they are in none yet.
    pub commit: Option<GitCommit>,
    /// How the writer is known, or why there is none.
    pub how: String,
}

impl Archive<'_> {
    /// Who wrote some lines of a file, or all of them.
    ///
    /// The filter and the paging narrow the results. They never change who a line is credited to.
    pub fn blame_lines(
        &self,
        file: &SourceFile,
        range: Option<LineRange>,
        filter: &SessionFilter,
        paging: Paging,
    ) -> Result<LineBlame> {
        let text = Text::new(&file.text);
        let count = text.line_count();
        let LineRange { first, last } = range.unwrap_or(LineRange { first: 1, last: count });
        if range.is_some() && first > count {
            return Err(Error::NoSuchLine { path: file.path.clone(), count, line: first });
        }
        let (lines, mut notes) = (first - 1..last.min(count), Vec::new());
        let tree = Tree::at(self.workspace, &file.place)?;
        let history = tree.history().filter(|_| !lines.is_empty());
        let blamed = history.and_then(|it| it.blame(None, &file.path, lines.start..=lines.end - 1));
        let blamed = blamed.unwrap_or_else(|| {
            notes.push(match tree.history() {
                _ if lines.is_empty() => "The file is empty.".into(),
                None => without_history("The folder is in no git repository"),
                Some(it) if it.is_readable() => without_history("The file is untracked by git"),
                Some(_) => without_history("Git is missing, or cannot read the repository"),
            });
            let version = Version { path: file.path.clone(), ..Version::default() };
            lines.clone().map(|line| (version.clone(), line)).collect()
        });
        let has_first_version = blamed.iter().any(|(version, _)| version.previous.is_none());
        if has_first_version && history.is_some_and(|it| it.is_shallow()) {
            notes.push(SHALLOW.into());
        }
        let traced = Tracer::new(&tree, Writers::new(*self, &tree)?).lines(blamed)?;

        // Each stretch has the line that stands for it, and its first and last.
        let mut stretches: Vec<(&Traced, usize, usize)> = Vec::new();
        let mut writers: Vec<(&Writer, &Traced, usize)> = Vec::new();
        for (line, this) in lines.zip(&traced) {
            let is_blank = text.line(line).is_empty();
            match stretches.last_mut() {
                Some((run, _, last)) if continues(run, this, is_blank) => *last = line,
                _ => stretches.push((this, line, line)),
            }
            let Some(writer) = &this.writer else { continue };
            match writers.iter_mut().find(|(known, ..)| call(known) == call(writer)) {
                Some((.., count)) => *count += 1,
                None => writers.push((writer, this, 1)),
            }
        }
        let run = |(traced, first, last)| {
            let heaviest = (first..=last).map(|line| weight(text.line(line))).max();
            self.run(traced, first + 1, last + 1, how(traced, file, heaviest.unwrap_or(0)))
        };
        let runs = stretches.into_iter().map(run).collect::<Result<_>>()?;

        let passing = self.passing(filter)?;
        writers.retain(|(it, ..)| passing.as_ref().is_none_or(|all| all.contains(&it.session.num)));
        writers.sort_by_key(|(.., count)| Reverse(*count));
        let page = paging.of(writers);
        let result = |(writer, traced, count): (&Writer, &Traced, usize)| {
            self.authorship(&writer.session, writer.turn, count, how(traced, file, 0))
        };
        let results = page.results.into_iter().map(result).collect::<Result<_>>()?;
        Ok(LineBlame { results, meta: page.meta, runs, notes })
    }

    /// The sessions that pass a filter, unless it lets all pass.
    pub(super) fn passing(&self, filter: &SessionFilter) -> Result<Option<HashSet<SessionNum>>> {
        let SessionFilter { project, editors, branch, since, until, .. } = filter;
        if project.is_none() && editors.is_empty() && branch.is_none() && since.or(*until).is_none()
        {
            return Ok(None);
        }
        let filter = SessionFilter { elsewhere: true, ..filter.clone() };
        let sessions = self.store.sessions(self.access).outlines(&filter)?;
        Ok(Some(sessions.iter().filter(|it| it.in_project).map(|it| it.num).collect()))
    }

    fn run(&self, traced: &Traced, first: usize, last: usize, how: String) -> Result<LineRun> {
        let commit = commit(traced).cloned();
        let mut run = LineRun { first, last, cite: None, at: None, prompt: None, commit, how };
        if let Some(Writer { session, turn, at, .. }) = &traced.writer {
            (run.cite, run.at) = (Some(session.id.cite(*turn)), *at);
            run.prompt = self.prompt_before(session, *turn)?.map(|(_, prompt)| prompt);
        }
        Ok(run)
    }
}

/// What is said of a clone that lacks old commits.
pub(super) const SHALLOW: &str = "This is a shallow clone, so all that is older seems to come from \
    its first commit. `git fetch --unshallow` gets the rest.";

fn without_history(cause: &str) -> String {
    format!("{cause}, so the lines were traced by their text alone.")
}

fn call(writer: &Writer) -> (SessionNum, u32) {
    (writer.session.num, writer.turn)
}

fn commit(traced: &Traced) -> Option<&GitCommit> {
    traced.version.as_ref()?.commit.as_ref()
}

/// Whether a line goes on the run before it. A blank one has no text to be known by.
fn continues(run: &Traced, line: &Traced, is_blank: bool) -> bool {
    commit(run) == commit(line)
        && (is_blank || run.writer.as_ref().map(call) == line.writer.as_ref().map(call))
}

/// How a line's writer is known, or why it has none, if its `weight` is this.
fn how(traced: &Traced, file: &SourceFile, weight: usize) -> String {
    let Some(Writer { form, path, .. }) = &traced.writer else {
        return match weight {
            ..DISTINCTIVE => "no archived call is known to have written it, and it is too short to tell by itself",
            _ => "no archived call put this text there",
        }
        .into();
    };
    let call = match form {
        Form::Edit => "the text is new in its edit of",
        Form::Patch => "the text is added by its patch to",
        Form::Write => "the text is in what it wrote as",
        Form::HereDocument => "the text is in its here-document for",
    };
    let since = match traced.was_rearranged {
        _ if *path != file.path => ", and has moved here since",
        true => ", and was moved or reformatted since",
        false => "",
    };
    format!("{call} {path}{since}")
}
