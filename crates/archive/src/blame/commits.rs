//! The sessions behind a commit or a pull request, and what their work on it cost.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::time::Duration;

use keepwell_model::figures::count;
use keepwell_model::{ProjectId, SessionId, Time};
use keepwell_store::{Session, SessionFilter, SessionNum};
use keepwell_workspace::{Meta, Paging, Place, Projects};
use serde::Serialize;

use super::clues::Clue;
use super::history::GitCommit;
use super::lines::SHALLOW;
use super::origin::Authorship;
use super::shipped::{MadeCommit, OpenedPullRequest, address, is_hash};
use super::trace::{Tracer, Writers};
use super::tree::Tree;
use crate::{Archive, Costs, Error, Result, Spend};

/// How long after the call for it a commit may be made, while its hooks run.
const MAX_COMMIT_DELAY: Duration = Duration::from_secs(120);

/// Branches that no pull request comes from.
const TRUNKS: &[&str] = &["main", "master", "develop", "trunk"];

/// A change to a repository.
#[derive(Debug, Clone, Copy)]
pub enum Revision<'a> {
    /// A commit, by any name that git knows, or by a hash that a session printed.
    Commit(&'a str),
    /// A pull request or merge request, by its number.
    PullRequest(u32),
}

/// Who made a commit or a pull request.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct ChangeBlame {
    /// The sessions that wrote, committed or opened it, the one with the most lines first.
    pub results: Vec<Authorship>,
    /// Where those stand among all such sessions.
    pub meta: Meta,
    /// Its commits that the repository has.
    pub commits: Vec<GitCommit>,
    /// What all those sessions spent on it.
    #[serde(flatten)]
    pub spend: Spend,
    /// What the answer had to do without.
    pub notes: Vec<String>,
}

/// What one session did for a change.
struct Part {
    session: Rc<Session>,
    /// How many lines each of its calls wrote.
    wrote: BTreeMap<u32, usize>,
    /// The calls that committed or opened, each with how that is known.
    shipped: BTreeMap<u32, String>,
}

/// The search for the sessions behind one change.
struct Inquiry<'a> {
    archive: Archive<'a>,
    tree: &'a Tree<'a>,
    tracer: Tracer<'a>,
    parts: BTreeMap<SessionNum, Part>,
    commits: Vec<GitCommit>,
    notes: Vec<String>,
}

impl Archive<'_> {
    /// The sessions behind a change to the repository at `place`, with what it cost.
    pub fn blame_change(
        &self,
        place: &Place,
        revision: Revision<'_>,
        filter: &SessionFilter,
        paging: Paging,
    ) -> Result<ChangeBlame> {
        self.home.owner_only("look at its repositories")?;
        if place.excluded {
            return Err(keepwell_workspace::Error::excluded(&place.project).into());
        }
        let tree = Tree::at(self.workspace, place)?;
        let mut inquiry = Inquiry::new(*self, &tree)?;
        match revision {
            Revision::Commit(name) => inquiry.named_commit(name.trim())?,
            Revision::PullRequest(number) => inquiry.pull_request(number)?,
        }
        let parts = inquiry.ranked(filter)?;
        let spent = parts.iter().map(|it| self.spend_on(it)).collect::<Result<Vec<_>>>()?;
        let is_counted = |id| spent.iter().any(|(_, subagents)| subagents.contains(id));
        let apart = parts.iter().zip(&spent).filter(|(part, _)| !is_counted(&part.session.id));
        let spend = apart.map(|(_, (spend, _))| *spend).sum();
        let page = paging.of(parts);
        let results = page.results.iter().map(|it| self.part_in(it)).collect::<Result<_>>()?;
        let Inquiry { commits, notes, .. } = inquiry;
        Ok(ChangeBlame { results, meta: page.meta, commits, spend, notes })
    }

    /// The first `limit` sessions behind the commit with this hash, for a search. Other text has none.
    pub fn sessions_of_hash(
        &self,
        place: Option<&Place>,
        text: &str,
        filter: &SessionFilter,
        limit: usize,
    ) -> Result<Vec<Authorship>> {
        if !is_hash(text) {
            return Ok(Vec::new());
        }
        let place = match place {
            Some(place) => place,
            None => &Projects::new(self.workspace).place_of(filter.project.as_ref())?,
        };
        let tree = Tree::at(self.workspace, place)?;
        let mut inquiry = Inquiry::new(*self, &tree)?;
        let may_ask_git = self.home.member().is_none() && !place.excluded;
        match tree.history().filter(|_| may_ask_git).and_then(|it| it.commit(text)) {
            Some(commit) => inquiry.commit(commit)?,
            None => inquiry.printed(&text.to_lowercase(), None)?,
        }
        inquiry.ranked(filter)?.iter().take(limit).map(|it| self.part_in(it)).collect()
    }

    fn part_in(&self, part: &Part) -> Result<Authorship> {
        let main = part.wrote.iter().max_by_key(|(turn, lines)| (**lines, Reverse(**turn)));
        let turn = main.map(|(turn, _)| turn).or(part.shipped.keys().next()).copied();
        let lines = part.lines();
        let wrote = (lines > 0)
            .then(|| format!("its edits have the text of {}", count(lines, "added line")));
        let shipped = part.shipped.iter().map(|(turn, how)| format!("turn {turn} {how}"));
        let how = Vec::from_iter(wrote.into_iter().chain(shipped)).join("; ");
        self.authorship(&part.session, turn.unwrap_or(1), lines, how)
    }

    /// The cost of all that led up to each commit since the session's one before, and of the
    /// prompts in answer to which it wrote lines that someone else committed. It includes
    /// the subagents that come with it.
    fn spend_on(&self, Part { session, wrote, shipped }: &Part) -> Result<(Spend, Vec<SessionId>)> {
        let outline = Costs::new(self.workspace).outline(session, session.epoch)?;
        let all = self.shipped(session)?;
        let commits = all.commits.iter().map(|it| it.cite.turn);
        let ends: BTreeSet<_> = commits.chain(shipped.keys().copied()).collect();
        let start = |turn: u32| ends.range(..turn).next_back().map_or(0, |end| end + 1);
        let mut spans: Vec<_> = shipped.keys().map(|&turn| start(turn)..=turn).collect();
        for &turn in wrote.keys() {
            if spans.iter().any(|span| span.contains(&turn)) {
                continue;
            }
            let next = outline.exchanges.partition_point(|it| it.turn <= turn);
            let first = outline.exchanges[..next].last().map_or(0, |it| it.turn);
            let last = outline.exchanges.get(next).map_or(u32::MAX, |it| it.turn - 1);
            let end = ends.range(turn..).next().map_or(last, |&end| end.min(last));
            spans.push(first.max(start(turn))..=end);
        }
        let is_within = |turn| spans.iter().any(|span| span.contains(&turn));
        let subagents = outline.subagents.iter().filter(|it| it.turn.is_some_and(is_within));
        let spend = spans.iter().map(|span| outline.between(span.clone())).sum();
        Ok((spend, subagents.map(|it| it.id.clone()).collect()))
    }
}

impl Part {
    fn lines(&self) -> usize {
        self.wrote.values().sum()
    }
}

impl<'a> Inquiry<'a> {
    fn new(archive: Archive<'a>, tree: &'a Tree<'a>) -> Result<Self> {
        let tracer = Tracer::new(tree, Writers::new(archive, tree)?);
        let (parts, commits, notes) = Default::default();
        Ok(Self { archive, tree, tracer, parts, commits, notes })
    }

    /// Takes the parts of the sessions that pass a filter, best first.
    fn ranked(&mut self, filter: &SessionFilter) -> Result<Vec<Part>> {
        let passing = self.archive.passing(filter)?;
        let mut parts = Vec::from_iter(std::mem::take(&mut self.parts).into_values());
        parts.retain(|it| passing.as_ref().is_none_or(|all| all.contains(&it.session.num)));
        parts.sort_by_key(|it| Reverse((it.lines(), it.shipped.len())));
        Ok(parts)
    }

    fn part(&mut self, session: &Rc<Session>) -> &mut Part {
        let (session, wrote, shipped) = (session.clone(), BTreeMap::new(), BTreeMap::new());
        self.parts.entry(session.num).or_insert(Part { session, wrote, shipped })
    }

    /// Notes a call that committed or opened, unless it is a fork's copy of one that is known.
    fn credit(&mut self, session: &Rc<Session>, turn: u32, how: String) {
        let is_original = |part: &Part| {
            session.forked_from.as_ref() == Some(&part.session.id)
                && part.shipped.values().any(|known| *known == how)
        };
        if !self.parts.values().any(is_original) {
            self.part(session).shipped.entry(turn).or_insert(how);
        }
    }

    fn named_commit(&mut self, name: &str) -> Result<()> {
        let history = self.tree.history();
        if let Some(commit) = history.and_then(|it| it.commit(name)) {
            return self.commit(commit);
        }
        if is_hash(name) {
            self.printed(&name.to_lowercase(), None)?;
        }
        let cause = match history {
            None => "this folder is in no git repository",
            Some(it) if !it.is_readable() => "git is missing, or cannot read the repository",
            Some(it) if it.is_shallow() => "this shallow clone has no such revision",
            Some(_) => "the repository has no such revision",
        };
        if self.parts.is_empty() {
            return Err(Error::UnknownRevision { name: name.into(), cause });
        }
        self.notes.push(format!("Only the hash was looked for, since {cause}."));
        Ok(())
    }

    fn commit(&mut self, commit: GitCommit) -> Result<()> {
        if self.commits.contains(&commit) {
            return Ok(());
        }
        let mut writers = Vec::new();
        match self.tree.history().is_some_and(|it| it.is_cut_off_at(&commit)) {
            true => self.notes.push(SHALLOW.into()),
            false => writers = self.tracer.commit(&commit)?,
        }
        for writer in &writers {
            *self.part(&writer.session).wrote.entry(writer.turn).or_default() += 1;
        }
        self.printed(&commit.hash, Some(&commit.subject))?;

        // A rebase changes the hash, and a quiet commit never printed it. The message stays, and
        // so does the time at which it was first given. A squash keeps neither.
        for (session, made, at) in self.tracer.writers.commits(Clue::subject(&commit.subject))? {
            let is_then = |(at, made): (Time, Time)| {
                at < made.after(Duration::from_secs(1)) && made <= at.after(MAX_COMMIT_DELAY)
            };
            if made.subject == commit.subject
                && self.tree.has(&session)
                && at.zip(commit.authored).is_some_and(is_then)
                && self.in_git(&made).is_none_or(|it| it.authored == commit.authored)
            {
                let short = commit.short_hash();
                let how = format!("gave the message of {short}, at the time that git has for it");
                self.credit(&session, made.cite.turn, how);
            }
        }
        self.commits.push(commit);
        Ok(())
    }

    /// Credits the calls that printed a hash as that of their commit, whose `subject` may be known.
    fn printed(&mut self, hash: &str, subject: Option<&str>) -> Result<()> {
        for (session, made, _) in self.tracer.writers.commits(Clue::commit(hash))? {
            // So few digits may be those of another project's commit.
            let fits = self.tree.has(&session) || subject.is_none_or(|it| it == made.subject);
            let is_same = |it: &&str| hash.starts_with(it) || it.starts_with(hash);
            if fits && made.hash.as_deref().as_ref().is_some_and(is_same) {
                self.credit(&session, made.cite.turn, committed(&made));
            }
        }
        Ok(())
    }

    fn pull_request(&mut self, number: u32) -> Result<()> {
        let history = self.tree.history();
        for (session, call) in self.tracer.writers.calls_with(Clue::pull_request(number))? {
            for opened in self.archive.shipped_by(&session, &call)?.pull_requests {
                if opened.number == number && self.is_ours(&opened, &session)? {
                    self.credit(&session, call.turn, format!("opened {}", opened.url));
                    self.commits_behind(&session, call.turn, number)?;
                }
            }
        }
        let Some(history) = history else {
            let cause = "this folder is in no git repository";
            if self.parts.is_empty() {
                return Err(Error::UnknownRevision { name: format!("#{number}"), cause });
            }
            self.notes.push(format!("Only the number was looked for, since {cause}."));
            return Ok(());
        };
        let Some(merge) = history.merge_of(number) else {
            if self.parts.is_empty() {
                self.notes.push(format!("No commit's message says that it merges #{number}."));
            }
            return Ok(());
        };
        // Its lines are those of the commits that it joins or squashes, and count once.
        self.parts.retain(|_, part| !part.shipped.is_empty());
        self.parts.values_mut().for_each(|part| part.wrote.clear());
        self.commits.clear();
        let merged = history.merged_by(&merge);
        let commits = if merged.is_empty() { vec![merge] } else { merged };
        commits.into_iter().try_for_each(|commit| self.commit(commit))
    }

    /// The commit that a session made, if it printed the hash and the repository has that still.
    fn in_git(&self, made: &MadeCommit) -> Option<GitCommit> {
        self.tree.history()?.commit(made.hash.as_ref()?)
    }

    /// Whether a pull request is of this project, or of the one that it is a fork of.
    fn is_ours(&self, opened: &OpenedPullRequest, session: &Session) -> Result<bool> {
        let named = address(&opened.url).and_then(|(url, _)| ProjectId::from_remote(url));
        let (Some(named), Place { project, in_repository: true, .. }) = (named, self.tree.place)
        else {
            return Ok(true);
        };
        let has_remote = !project.is_path() && project.root_commit().is_none();
        Ok(self.archive.store.projects().today(&named)? == *project
            || self.tree.has(session) && (!has_remote || named.last_part() == project.last_part()))
    }

    /// Credits the commits on the branch from which a session opened a pull request at a turn.
    fn commits_behind(&mut self, session: &Rc<Session>, turn: u32, number: u32) -> Result<()> {
        let own = self.archive.shipped(session)?;
        let opened = own.pull_requests.iter().map(|it| it.cite.turn);
        let since = opened.filter(|&it| it < turn).max().unwrap_or(0);
        let before = own.commits.iter().filter(|it| (since + 1..=turn).contains(&it.cite.turn));
        let branch = before.clone().rev().find_map(|it| it.branch.as_ref());
        let before = before.filter(|it| it.branch.is_none() || it.branch.as_ref() == branch);
        let mut made: Vec<_> = before.map(|it| (session.clone(), it.clone())).collect();
        if let Some(branch) = branch.filter(|it| !TRUNKS.contains(&it.as_str())) {
            for (other, commit, _) in self.tracer.writers.commits(Clue::branch(branch))? {
                // A branch's name may be used again, for another pull request.
                let opened = self.archive.shipped(&other)?.pull_requests;
                let next = opened.iter().find(|it| it.cite.turn >= commit.cite.turn);
                if other.project == session.project && next.is_none_or(|it| it.number == number) {
                    made.push((other, commit));
                }
            }
        }
        for (session, commit) in made {
            self.credit(&session, commit.cite.turn, committed(&commit));
            self.in_git(&commit).map(|commit| self.commit(commit)).transpose()?;
        }
        Ok(())
    }
}

fn committed(commit: &MadeCommit) -> String {
    match &commit.hash {
        Some(hash) => format!("committed, and git printed {hash}"),
        None => format!("committed {:?}", commit.subject),
    }
}
