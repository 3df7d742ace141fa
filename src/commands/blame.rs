//! `keepwell blame`

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::tz::TimeZone;
use keepwell_core::errors::ArchiveError;
use keepwell_core::model::text::one_line;
use keepwell_core::{
    Authorship, Blamed, ChangeBlame, GitCommit, Keepwell, LineBlame, LineRange, LineRun, Page,
    Paging, Revision, SessionFilter, Shipped, editor_name,
};
use serde::Serialize;

use crate::context::Context;
use crate::filters::{PageArgs, SessionArgs};
use crate::output::{BOLD, DIM, GOOD, ID, Styled, Table, WARN, count, more, short_id, when};

/// Find the conversation behind a line, a file, a commit or a pull request
///
/// Lines are matched by their text with what archived sessions wrote, through renames, moves,
/// reformatting, rebases and squashes. A line that no session wrote is said to have none.
#[derive(clap::Args)]
#[command(after_help = "Example: keepwell blame src/cart.py:42")]
pub(crate) struct Args {
    /// FILE:LINE, FILE:FIRST-LAST, or a whole file, which may have been deleted
    #[arg(required_unless_present = "ChangeArgs", conflicts_with = "ChangeArgs")]
    path: Option<PathBuf>,
    #[command(flatten)]
    change: ChangeArgs,
    /// Of a whole file's sessions, only those that changed it
    #[arg(long)]
    changed: bool,
    #[command(flatten)]
    sessions: SessionArgs,
    #[command(flatten)]
    page: PageArgs,
}

#[derive(clap::Args)]
#[group(multiple = false)]
pub(super) struct ChangeArgs {
    /// This commit: a hash, a branch or any other revision
    #[arg(long, value_name = "REV")]
    commit: Option<String>,
    /// This pull request or merge request
    #[arg(long, value_name = "N")]
    pr: Option<u32>,
}

impl ChangeArgs {
    pub(super) fn revision(&self) -> Option<Revision<'_>> {
        self.commit.as_deref().map(Revision::Commit).or(self.pr.map(Revision::PullRequest))
    }
}

/// The sessions that read or changed a file, and who wrote the lines that it has now.
#[derive(Serialize)]
struct WholeFile {
    #[serde(flatten)]
    sessions: Page<Blamed>,
    runs: Vec<LineRun>,
    notes: Vec<String>,
}

pub(crate) fn run(args: Args, context: &Context) -> Result<()> {
    let keepwell = context.open()?;
    let (archive, zone) = (keepwell.archive(), keepwell.zone());
    let (filter, paging) = (args.sessions.filter(&keepwell, None)?, args.page.paging());
    if let Some(revision) = args.change.revision() {
        let blame = archive.blame_change(&context.here(&keepwell)?, revision, &filter, paging)?;
        return context.print(&blame, |out| write_change(out, &blame, &zone));
    }
    let path = context.path(args.path.unwrap_or_default());
    let place = path.to_str().filter(|_| !path.exists());
    if let Some((file, Some(range))) = place.map(LineRange::split).transpose()? {
        let file = archive.source_file(Path::new(file))?;
        let blame = archive.blame_lines(&file, Some(range), &filter, paging)?;
        return context.print(&blame, |out| write_lines(out, &blame, &zone));
    }
    let sessions = archive.blame(&path, args.changed, &filter, paging)?;
    let (runs, notes) = runs_of(&keepwell, &path)?;
    let file = WholeFile { sessions, runs, notes };
    context.print(&file, |out| {
        if !file.runs.is_empty() {
            write_runs(out, &file.runs, &zone)?;
            writeln!(out)?;
        }
        if file.sessions.meta.total == 0 {
            let done = if args.changed { "changed" } else { "read or changed" };
            let path = path.to_string_lossy();
            writeln!(
                out,
                "No archived session {done} {}, unless by a shell command.",
                path.safe()
            )?;
        }
        write_sessions(out, &file.sessions, &zone)?;
        write_notes(out, &file.notes)
    })
}

/// What `keepwell stats` prints of a commit or a pull request.
pub(super) fn report_cost(
    context: &Context,
    keepwell: &Keepwell,
    revision: Revision<'_>,
    filter: &SessionFilter,
) -> Result<()> {
    let here = context.here(keepwell)?;
    let blame = keepwell.archive().blame_change(&here, revision, filter, Paging::first(0))?;
    let mut figures = serde_json::json!(blame.spend);
    figures["sessions"] = blame.meta.total.into();
    figures["notes"] = blame.notes.clone().into();
    context.print(&figures, |out| {
        write_commits(out, &blame.commits)?;
        write_cost(out, &blame)?;
        write_notes(out, &blame.notes)
    })
}

/// What `keepwell show` prints of a session's commits and pull requests.
pub(super) fn write_shipped(out: &mut dyn Write, shipped: &Shipped) -> Result<()> {
    let commits = shipped.commits.iter().map(|it| {
        let hash = it.hash.as_ref().map(|hash| format!("{hash} ")).unwrap_or_default();
        (it.cite.turn, format!("commit {hash}{}", it.subject))
    });
    let opened =
        shipped.pull_requests.iter().map(|it| (it.cite.turn, format!("opened {}", it.url)));
    for (turn, what) in commits.chain(opened) {
        writeln!(out, "{}", format!("{} at #{turn}", one_line(&what, 100)).styled(DIM))?;
    }
    Ok(())
}

/// A file that is gone or has no lines still has the sessions that touched it.
fn runs_of(keepwell: &Keepwell, path: &Path) -> Result<(Vec<LineRun>, Vec<String>)> {
    let (archive, all) = (keepwell.archive(), SessionFilter::default());
    match archive.source_file(path) {
        Ok(file) => {
            let blame = archive.blame_lines(&file, None, &all, Paging::first(0))?;
            Ok((blame.runs, blame.notes))
        }
        Err(error @ ArchiveError::NoLines { .. }) => Ok((Vec::new(), vec![format!("{error}.")])),
        Err(_) if !path.exists() => Ok(Default::default()),
        Err(error) => Err(error.into()),
    }
}

fn write_lines(out: &mut dyn Write, blame: &LineBlame, zone: &TimeZone) -> Result<()> {
    match &blame.runs[..] {
        [LineRun { cite: None, how, commit, .. }] => {
            writeln!(out, "{}: {}.", "No session".styled(BOLD), how.safe())?;
            writeln!(out, "{}", in_git(commit.as_ref()).styled(DIM))?;
        }
        runs => write_runs(out, runs, zone)?,
    }
    blame.results.iter().try_for_each(|it| write_authorship(out, it, zone))?;
    more(out, blame.meta)?;
    write_notes(out, &blame.notes)
}

fn write_change(out: &mut dyn Write, blame: &ChangeBlame, zone: &TimeZone) -> Result<()> {
    write_commits(out, &blame.commits)?;
    write_cost(out, blame)?;
    blame.results.iter().try_for_each(|it| write_authorship(out, it, zone))?;
    more(out, blame.meta)?;
    write_notes(out, &blame.notes)
}

fn write_commits(out: &mut dyn Write, commits: &[GitCommit]) -> Result<()> {
    Ok(commits.iter().try_for_each(|it| writeln!(out, "{}", in_git(Some(it)).styled(BOLD)))?)
}

fn write_cost(out: &mut dyn Write, ChangeBlame { meta, spend, .. }: &ChangeBlame) -> Result<()> {
    if meta.total == 0 {
        let why = "no archived call made it, or has the text that it adds";
        return Ok(writeln!(out, "{}: {why}.", "No session".styled(BOLD))?);
    }
    let (tokens, sessions) = (count(spend.tokens.total(), "token"), count(meta.total, "session"));
    writeln!(out, "Cost: {} ({tokens} in {sessions})", spend.price_tag())?;
    write_notes(out, spend.shortfall().as_slice())
}

fn write_runs(out: &mut dyn Write, runs: &[LineRun], zone: &TimeZone) -> Result<()> {
    let mut table = Table::default();
    for LineRun { first, last, cite, at, prompt, commit, .. } in runs {
        let lines = if first == last { first.to_string() } else { format!("{first}-{last}") };
        let hash = commit.as_ref().map_or("uncommitted", GitCommit::short_hash).styled(DIM);
        let (who, at, why) = match cite {
            Some(cite) => (
                format!("{}#{}", short_id(&cite.session), cite.turn).styled(ID),
                *at,
                prompt.clone(),
            ),
            None => (
                "no session".styled(DIM),
                commit.as_ref().and_then(|it| it.authored),
                commit.as_ref().map(|it| format!("{}: {}", it.author, it.subject)),
            ),
        };
        let at = at.map(|at| when(Some(at), zone)).unwrap_or_default().styled(DIM);
        table.row([lines, hash, who, at, one_line(&why.unwrap_or_default().safe(), 70)]);
    }
    Ok(table.write(out)?)
}

fn write_authorship(out: &mut dyn Write, it: &Authorship, zone: &TimeZone) -> Result<()> {
    let cite = format!("{}#{}", short_id(&it.id), it.cite.turn);
    writeln!(out, "\n{} {}", cite.styled(ID), one_line(&it.session.title, 80).styled(BOLD))?;
    let editor = editor_name(&it.session.editor).to_owned();
    let by = [Some(editor), it.session.agent.clone(), it.model.clone(), Some(when(it.at, zone))];
    let facts = [
        ("By", Some(Vec::from_iter(by.into_iter().flatten()).join(", "))),
        ("Prompt", it.prompt.as_ref().map(|prompt| one_line(prompt, 300))),
        ("Finding", it.finding.clone()),
        ("Evidence", Some(it.how.clone())),
        ("Resume", it.resume.clone()),
    ];
    for (name, text) in facts {
        for (at, line) in text.iter().flat_map(|text| text.lines()).enumerate() {
            let name = format!("{:8}", if at == 0 { name } else { "" });
            writeln!(out, "  {}  {}", name.styled(DIM), line.safe())?;
        }
    }
    Ok(())
}

fn write_sessions(out: &mut dyn Write, page: &Page<Blamed>, zone: &TimeZone) -> Result<()> {
    for Blamed { session, steps, .. } in &page.results {
        let title = one_line(&session.title, 80);
        writeln!(out, "{} {}", short_id(&session.id).styled(ID), title.styled(BOLD))?;
        let mut table = Table::default();
        for step in steps {
            table.row([
                format!("  #{}", step.cite.turn).styled(ID),
                when(step.at.or(session.updated), zone).styled(DIM),
                if step.changes > 0 { "changed".styled(GOOD) } else { "read   ".styled(DIM) },
                one_line(&step.prompt.as_deref().unwrap_or_default().safe(), 100),
            ]);
        }
        table.write(out)?;
    }
    Ok(more(out, page.meta)?)
}

fn write_notes(out: &mut dyn Write, notes: &[String]) -> Result<()> {
    Ok(notes.iter().try_for_each(|note| writeln!(out, "{}", note.styled(WARN)))?)
}

fn in_git(commit: Option<&GitCommit>) -> String {
    commit.map_or("It is in no commit.".into(), GitCommit::to_string)
}
