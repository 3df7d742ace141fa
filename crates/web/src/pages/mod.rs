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
mod team;
mod text;
mod unsaved;
mod visit;

use axum::Router;
use axum::routing::get;

use self::archive::{compare, costs, sessions, transcript};
pub(crate) use self::layout::explain;
use self::memory::{
    actions, briefing, decisions, detail, form, graph, list, review, tasks, tidy, timeline, told,
};
use self::visit::{action, action_or, page};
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
        .route("/memories", page(list::show).merge(action(actions::change)))
        .route("/memories/new", page(form::blank).merge(action_or(form::add, form::add_refused)))
        .route("/memories/{id}", page(detail::show).merge(action(actions::change)))
        .route(
            "/memories/{id}/edit",
            page(form::filled).merge(action_or(form::edit, form::edit_refused)),
        )
        .route(
            "/memories/{id}/supersede",
            page(form::successor).merge(action_or(form::supersede, form::supersede_refused)),
        )
        .route("/undo", action(actions::undo))
        .route("/tidy", page(tidy::show).merge(action_or(tidy::apply, tidy::refused)))
        .route("/told", page(told::show).merge(action(told::judge)))
        .route("/review", page(review::show).merge(action(review::resolve)))
        .route("/tasks", page(tasks::show))
        .route("/decisions", page(decisions::show))
        .route("/graph", page(graph::show))
        .route("/timeline", page(timeline::show))
        .route("/briefing", page(briefing::show))
        .route("/team", page(team::show).merge(team::form()))
        .route("/team/spend", page(team::spend::show))
        .route("/sql", page(sql::show))
        .route("/assets/{name}", get(assets::serve))
        .fallback(async || Problem::new(Code::NotFound, "there is no such page"))
}
