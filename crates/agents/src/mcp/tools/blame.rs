//! `blame`

use std::fmt::Write;

use keepwell_core::model::text::one_line;
use keepwell_core::{
    Authorship, GitCommit, LineRange, LineRun, Meta, Paging, Revision, SessionFilter, quote,
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

use crate::mcp::error::{Error, Result};
use crate::mcp::tool::{Call, Tool};

/// How many runs of lines are listed before the sessions that wrote them.
const MAX_RUNS: usize = 30;

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Blame {
    /// FILE:LINE, FILE:FIRST-LAST, or FILE for all who touched it
    path: Option<String>,
    commit: Option<String>,
    pr: Option<u32>,
    #[serde(default)]
    changes_only: bool,
    #[serde(default)]
    cursor: usize,
}

impl Tool for Blame {
    const NAME: &str = "blame";
    const ABOUT: &str = "Why is this code here? The past session and prompt that wrote some lines, a commit or a pull request.";

    fn call(self, call: &Call<'_>) -> Result<String> {
        let (archive, place) = (call.keepwell.archive(), &call.listener.place);
        let own = SessionFilter { project: call.project(false), ..SessionFilter::default() };
        let paging = Paging { offset: self.cursor, limit: 20 };
        let revision = match (&self.path, &self.commit, self.pr) {
            (None, Some(name), None) => Revision::Commit(name),
            (None, None, Some(number)) => Revision::PullRequest(number),
            (Some(path), None, None) => {
                let (file, Some(range)) = LineRange::split(path)? else {
                    return self.touched(call, path, &own, paging);
                };
                let file = archive.source_file_in(place, file.as_ref())?;
                let is_own = file.place.project == place.project
                    || file.place.outer.contains(&place.project);
                if file.place.in_repository && !is_own {
                    return Err(Error::OtherProject(file.path).into());
                }
                let blame = archive.blame_lines(&file, Some(range), &own, paging)?;
                let mut heading: Vec<_> = blame.runs.iter().take(MAX_RUNS).map(run_line).collect();
                heading.extend(
                    blame.runs.get(MAX_RUNS).map(|it| format!("Ask again from line {}.", it.first)),
                );
                return self.list(
                    call,
                    [heading, blame.notes].concat(),
                    &blame.results,
                    blame.meta,
                );
            }
            _ => return Err(Error::OneOf("path, commit and pr").into()),
        };
        let blame = archive.blame_change(place, revision, &own, paging)?;
        let mut heading: Vec<_> =
            blame.commits.iter().take(MAX_RUNS).map(GitCommit::to_string).collect();
        heading.push(match blame.meta.total {
            0 => "No session of this project made it, or wrote what it adds.".into(),
            _ => format!("Cost: {}", blame.spend.price_tag()),
        });
        self.list(call, [heading, blame.notes].concat(), &blame.results, blame.meta)
    }
}

impl Blame {
    fn touched(
        &self,
        call: &Call<'_>,
        path: &str,
        own: &SessionFilter,
        paging: Paging,
    ) -> Result<String> {
        let file = call.listener.place.folder.join(path);
        let page = call.keepwell.archive().blame(&file, self.changes_only, own, paging)?;
        let items = page.results.iter().map(|blamed| format!("{}\n", json!(blamed.steps)));
        call.list("blame", (self.cursor..).zip(items).map(Ok), page.meta.next)
    }

    /// The sessions, on the first page after a heading.
    fn list(
        &self,
        call: &Call<'_>,
        heading: Vec<String>,
        results: &[Authorship],
        meta: Meta,
    ) -> Result<String> {
        let heading: String = heading.iter().map(|line| one_line(line, 200) + "\n").collect();
        let heading = (self.cursor == 0).then_some((0, heading));
        let items = (self.cursor..).zip(results.iter().map(|it| item(call, it)));
        call.list("blame", heading.into_iter().chain(items).map(Ok), meta.next)
    }
}

fn run_line(LineRun { first, last, cite, commit, how, .. }: &LineRun) -> String {
    let who = cite.as_ref().map_or_else(|| format!("no session, as {how}"), ToString::to_string);
    format!(
        "{first}-{last}: {who} ({})",
        commit.as_ref().map_or("uncommitted", GitCommit::short_hash)
    )
}

fn item(call: &Call<'_>, it: &Authorship) -> String {
    let mut text = format!("Prompt: {}", one_line(it.prompt.as_deref().unwrap_or("none"), 400));
    let how = Some(one_line(&it.how, 300));
    for (name, value) in
        [("Finding", &it.finding), ("Model", &it.model), ("Evidence", &how), ("Resume", &it.resume)]
    {
        if let Some(value) = value {
            let _ = write!(text, "\n{name}: {value}");
        }
    }
    quote::turn_item(&it.cite, it.at, &text, &call.keepwell.zone())
}
