//! The dashboard: pages rendered on the server, which work without their one small script.
//!
//! A page is a function from a [`Visit`](visit::Visit) to markup, and a form's action one from a
//! visit to the page to show next. Neither reaches any store but the caller's. Templates escape
//! all that they are given; the only markup made from stored text comes from `text::markdown`.

mod archive;
mod assets;
mod file;
mod kit;
mod layout;
mod link;
mod memory;
mod overview;
mod projects;
mod search;
mod sql;
mod text;
mod visit;

use axum::Router;
use axum::routing::get;

use self::archive::{compare, costs, sessions, transcript};
pub(crate) use self::layout::explain;
use self::memory::{briefing, decisions, detail, form, graph, list, review, tasks, timeline};
use self::visit::{action, page};
use crate::app::App;
use crate::problem::{Code, Problem};

pub(crate) fn router() -> Router<App> {
    Router::new()
        .route("/", page(overview::show))
        .route("/search", page(search::show))
        .route("/sessions", page(sessions::show))
        .route("/sessions/{id}", page(transcript::show))
        .route("/sessions/{id}/download", page(transcript::download))
        .route("/projects", page(projects::list))
        .route("/projects/{id}", page(projects::show))
        .route("/projects/{id}/file", page(file::show))
        .route("/costs", page(costs::show))
        .route("/compare", page(compare::show))
        .route("/memories", page(list::show))
        .route("/memories/new", page(form::blank).merge(action(form::add)))
        .route("/memories/{id}", page(detail::show).merge(action(detail::change)))
        .route("/memories/{id}/edit", page(form::filled).merge(action(form::edit)))
        .route("/review", page(review::show).merge(action(review::resolve)))
        .route("/tasks", page(tasks::show))
        .route("/decisions", page(decisions::show))
        .route("/graph", page(graph::show))
        .route("/timeline", page(timeline::show))
        .route("/briefing", page(briefing::show))
        .route("/sql", page(sql::show))
        .route("/assets/{name}", get(assets::serve))
        .fallback(async || Problem::new(Code::NotFound, "there is no such page"))
}
