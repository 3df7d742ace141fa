//! From files, lines, commits and pull requests to sessions, and back.

use std::path::PathBuf;

use keepwell_core::{
    Authorship, Blamed, GitCommit, Keepwell, LineRange, LineRun, Paging, Place, Revision,
    SessionFilter, Shipped, Spend,
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::api::{Api, GET};
use super::input::{Id, Query, Within};
use super::page::Page;
use crate::problem::{Problem, Result};

pub(super) fn add(api: &mut Api) {
    api.add(GET, "/v1/blame", touched, "List the sessions that touched a file of the server's");
    api.add(
        GET,
        "/v1/blame/lines",
        lines,
        "List the calls that wrote some lines of a project's file",
    );
    api.add(GET, "/v1/blame/change", change, "List the sessions behind a commit or a pull request");
    api.add(GET, "/v1/sessions/{id}/shipped", shipped, "A session's commits and pull requests");
}

#[derive(Deserialize, JsonSchema)]
struct Touching {
    /// The file's path.
    file: PathBuf,
    /// Only sessions that changed it.
    #[serde(default)]
    changes: bool,
}

fn touched(
    keepwell: &Keepwell,
    (Query(it), Query(within), paging): (Query<Touching>, Query<Within>, Paging),
) -> Result<Page<Blamed>> {
    if it.file.as_os_str().is_empty() {
        return Err(Problem::invalid("file is empty"));
    }
    Ok(Page::of(
        keepwell.archive().blame(&it.file, it.changes, &within.filter(keepwell)?, paging)?,
        paging,
    ))
}

#[derive(Deserialize, JsonSchema)]
struct Lines {
    /// The project, by its name or remote.
    project: String,
    /// The file's path from the top of the project's checkout.
    file: PathBuf,
    /// A line such as `12`, or a range such as `12-20`. By default, all.
    lines: Option<String>,
}

/// Who wrote some lines.
#[derive(Serialize, JsonSchema)]
struct LineBlame {
    #[serde(flatten)]
    page: Page<Authorship>,
    /// The lines in order, in runs that have one origin.
    runs: Vec<LineRun>,
}

fn lines(keepwell: &Keepwell, (Query(it), paging): (Query<Lines>, Paging)) -> Result<LineBlame> {
    let (archive, place) = (keepwell.archive(), checkout(keepwell, &it.project)?);
    let range = it.lines.as_deref().map(str::parse::<LineRange>).transpose();
    let (range, file) =
        (range.map_err(Problem::invalid)?, archive.source_file_in(&place, &it.file)?);
    let blame = archive.blame_lines(&file, range, &SessionFilter::default(), paging)?;
    let mut page = Page::counted(blame.results, blame.meta.total, paging);
    page.meta.warnings = blame.notes;
    Ok(LineBlame { page, runs: blame.runs })
}

#[derive(Deserialize, JsonSchema)]
struct Change {
    /// The project, by its name or remote.
    project: String,
    /// A commit: a hash, a branch or any other revision.
    commit: Option<String>,
    /// Instead, the number of a pull request.
    pr: Option<u32>,
}

/// Who made a commit or a pull request.
#[derive(Serialize, JsonSchema)]
struct ChangeBlame {
    #[serde(flatten)]
    page: Page<Authorship>,
    /// Its commits that the checkout has.
    commits: Vec<GitCommit>,
    /// What the sessions spent on it.
    #[serde(flatten)]
    spend: Spend,
}

fn change(
    keepwell: &Keepwell,
    (Query(it), paging): (Query<Change>, Paging),
) -> Result<ChangeBlame> {
    let place = checkout(keepwell, &it.project)?;
    let revision = match (&it.commit, it.pr) {
        (Some(name), None) => Revision::Commit(name),
        (None, Some(number)) => Revision::PullRequest(number),
        _ => return Err(Problem::invalid("give either commit or pr")),
    };
    let blame =
        keepwell.archive().blame_change(&place, revision, &SessionFilter::default(), paging)?;
    let mut page = Page::counted(blame.results, blame.meta.total, paging);
    page.meta.warnings = blame.notes;
    Ok(ChangeBlame { page, commits: blame.commits, spend: blame.spend })
}

fn shipped(keepwell: &Keepwell, Id(id): Id) -> Result<Shipped> {
    Ok(keepwell.archive().shipped(&keepwell.find_session(&id)?)?)
}

fn checkout(keepwell: &Keepwell, project: &str) -> Result<Place> {
    keepwell.home().owner_only("look at its files")?;
    Ok(keepwell.place_named(Some(project))?)
}
