//! A project's files, and the sessions behind the lines of one.
//!
//! Only the machine's owner is shown them, and only those that git tracks.

use std::collections::BTreeSet;

use keepwell_core::model::figures::grouped;
use keepwell_core::model::text::one_line;
use keepwell_core::{LineRun, Paging, Place, SessionFilter, editor_name, printable};
use maud::{Markup, html};

use super::kit::empty;
use super::kit::filters::filtered;
use super::layout::Page;
use super::link::Link;
use super::text::highlighted;
use super::visit::Visit;
use crate::problem::{Code, Problem, Result};

/// How many lines of a file a page has.
const LINES: usize = 1000;

pub(super) fn show(visit: &Visit<'_>) -> Result<Page> {
    visit.keepwell.home().owner_only("look at its files")?;
    let project = visit.keepwell.projects().find(&visit.id)?;
    let place = visit.keepwell.projects().place_of(Some(&project.id))?;
    let paths = visit.keepwell.archive().tracked_files(&place)?;
    let files = Link::project(&project.id).join("file");
    let back = html! { a.button href=(Link::project(&project.id)) { (project.name) } };
    let Some(path) = visit.text("path") else {
        let title = format!("Files of {}", project.name);
        return Ok(visit.page(&title, back, list(visit, &paths, &files)?));
    };
    if !paths.iter().any(|tracked| tracked == path) {
        return Err(Problem::new(
            Code::NotFound,
            "git tracks no such file in the project's checkout",
        ));
    }
    let tools = html! { (back) a.button href=(files) { "All files" } };
    Ok(visit.page(path, tools, lines(visit, &place, path)?))
}

fn list(visit: &Visit<'_>, paths: &[String], files: &Link) -> Result<Markup> {
    if paths.is_empty() {
        return Ok(empty(
            "No files",
            "This machine has no checkout of the project with files in git.",
        ));
    }
    let (paging, typed) = (visit.paging()?, visit.text("name").unwrap_or_default());
    let wanted = typed.to_lowercase();
    let page =
        paging.of(paths.iter().filter(|path| path.to_lowercase().contains(&wanted)).collect());
    let list = html! {
        ul.card.files {
            @for path in &page.results { li { a href=(files.clone().with("path", path)) { (path) } } }
        }
    };
    Ok(filtered(
        html! { input type="search" name="name" value=(typed) placeholder="Part of a path" aria-label="Part of a path"; },
        visit.paged(page.meta, empty("No such file", "Try a shorter part of its path."), list)?,
    ))
}

fn lines(visit: &Visit<'_>, place: &Place, path: &str) -> Result<Markup> {
    let archive = visit.keepwell.archive();
    // A link to a picture, or to a file that has just been deleted, still leads somewhere.
    let file = match archive.source_file_in(place, path.as_ref()) {
        Ok(file) => file,
        Err(error) => return Ok(empty("No lines to show", &error.to_string())),
    };
    let (text, paging) =
        (Vec::from_iter(file.text.lines()), Paging { limit: LINES, ..visit.paging()? });
    let range =
        format!("{}-{}", paging.offset.saturating_add(1), paging.offset.saturating_add(LINES));
    let range = (!text.is_empty()).then(|| range.parse()).transpose().map_err(Problem::invalid)?;
    let blame = archive.blame_lines(&file, range, &SessionFilter::default(), Paging::first(0))?;

    let language = path.rsplit(['.', '/']).next().unwrap_or_default();
    let cited = || blame.runs.iter().filter_map(|run| Some((run.cite.as_ref()?, run)));
    let traced: usize = cited().map(|(_, run)| run.last + 1 - run.first).sum();
    let sessions = BTreeSet::from_iter(cited().map(|(cite, _)| cite.session.as_str()));
    Ok(html! {
        div.meta {
            span { "Sessions: " (grouped(sessions.len())) }
            span { "Lines traced on this page: " (grouped(traced)) }
            @for note in &blame.notes { span { (note) } }
        }
        div.card.blame {
            @for run in &blame.runs {
                div.run.traced[run.cite.is_some()] id={ "L" (run.first) } {
                    div.origin title=(run.how) { (origin(visit, run)) }
                    div.lines tabindex="0" {
                        pre.numbers aria-hidden="true" { @for line in run.first..=run.last { (line) "\n" } }
                        (highlighted(&text[run.first - 1..run.last].join("\n"), language))
                    }
                }
            }
        }
        (visit.pager(paging, text.len()))
    })
}

fn origin(visit: &Visit<'_>, run: &LineRun) -> Markup {
    let hash = run.commit.as_ref().map_or("uncommitted", |commit| commit.short_hash());
    html! {
        @if let Some(cite) = &run.cite {
            a href=(Link::cite(cite)) { (one_line(&printable(run.prompt.as_deref().unwrap_or("A session")), 120)) }
            small.muted { (editor_name(cite.session.editor())) " · " (visit.when(run.at)) " · " (hash) }
        } @else {
            small.muted {
                "No session · " @if let Some(commit) = &run.commit { (commit.author) " · " } (hash)
            }
        }
    }
}
