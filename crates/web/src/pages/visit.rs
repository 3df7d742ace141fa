//! One request for a page: who asks, for what, and of which store.

use std::fmt::Display;
use std::str::FromStr;

use axum::Extension;
use axum::body::Body;
use axum::extract::Path;
use axum::extract::rejection::PathRejection;
use axum::http::Uri;
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::{MethodRouter, get, post};
use jiff::civil::Date;
use jiff::tz::TimeZone;
use keepwell_core::model::{ProjectId, Time};
use keepwell_core::{Keepwell, Paging, Period, SessionFilter};

use super::link::{Fields, Link};
use crate::app::App;
use crate::caller::Caller;
use crate::problem::{Code, Problem, Result};
use crate::{body, sign_in};

/// How many items of a list a page has.
const PAGE: usize = 50;

/// The one parameter of a route, if it has any.
type Id = Result<Option<Path<String>>, PathRejection>;

/// The field of an address that names the action which led there.
pub(super) const DONE: &str = "done";

/// Does what a form asks, and says where to go next.
type Act = fn(&Visit<'_>) -> Result<Link>;

/// Shows a form again as it was sent, with why it was refused.
type Refill = fn(&Visit<'_>, &Problem) -> Result<Html<String>>;

/// A form that was refused.
#[derive(Clone)]
pub(super) struct Unsaved {
    /// Where it was sent.
    pub(super) to: Link,
    pub(super) fields: Fields,
}

pub(super) struct Visit<'a> {
    pub(super) keepwell: &'a Keepwell,
    pub(super) caller: &'a Caller,
    /// The address that was asked for.
    link: Link,
    /// The `{id}` in it.
    pub(super) id: String,
    /// The query of a page, or the form of an action.
    pub(super) fields: Fields,
    pub(super) zone: TimeZone,
}

/// Answers GET with what `show` makes.
pub(super) fn page<R>(show: fn(&Visit<'_>) -> Result<R>) -> MethodRouter<App>
where
    R: IntoResponse + Send + 'static,
{
    get(move |caller: Caller, uri: Uri, id: Id| async move {
        let (who, link) = (caller.clone(), Link::from(&uri));
        let fields = link.query.clone();
        caller.read(move |keepwell| show(&Visit::new(keepwell, &who, link, id?, fields))).await
    })
}

/// Answers POST by running `act`, then goes to the form's field `back`, or else where `act` says.
///
/// If that fails, whatever was typed is handed back.
pub(super) fn action(act: Act) -> MethodRouter<App> {
    posted(act, None)
}

/// The same for a form that `refill` can show again, as long as the store can be read.
pub(super) fn action_or(act: Act, refill: Refill) -> MethodRouter<App> {
    posted(act, Some(refill))
}

fn posted(act: Act, refill: Option<Refill>) -> MethodRouter<App> {
    post(move |caller: Result<Caller>, uri: Uri, id: Id, body: Body| async move {
        let form = Fields::parse(&body::read(body, body::BYTES).await?);
        let (link, id) = (Link::from(&uri), id?.map(|id| id.0));
        let unsaved = Extension(Unsaved { to: link.clone(), fields: form.clone() });
        let answer = async { answer(caller?, (link, id, form), act, refill).await }.await;
        Ok::<_, Problem>(answer.unwrap_or_else(|problem| (unsaved, problem).into_response()))
    })
}

async fn answer(
    caller: Caller,
    (link, id, form): (Link, Option<String>, Fields),
    act: Act,
    refill: Option<Refill>,
) -> Result<Response> {
    let back = form.get("back").filter(|path| sign_in::is_local(path));
    let back = back.and_then(|path| path.parse::<Uri>().ok()).map(|uri| Link::from(&uri));
    let sent = (caller.clone(), link, id, form);
    let (who, link, id, form) = sent.clone();
    let done = caller.write(move |it| act(&Visit::new(it, &who, link, id.map(Path), form))).await;
    let is_forms_fault = |it: &Problem| matches!(it.code, Code::Invalid | Code::Conflict);
    match (done, refill) {
        (Ok(next), _) => {
            let back = back.map(|back| back.with_any(DONE, next.query.get(DONE)));
            Ok(Redirect::to(&back.unwrap_or(next).to_string()).into_response())
        }
        (Err(problem), Some(refill)) if is_forms_fault(&problem) => {
            let ((who, link, id, form), why) = (sent, problem.clone());
            let page = caller
                .read(move |it| refill(&Visit::new(it, &who, link, id.map(Path), form), &why));
            page.await.map(|page| (problem.status(), page).into_response()).map_err(|_| problem)
        }
        (Err(problem), _) => Err(problem),
    }
}

impl<'a> Visit<'a> {
    pub(super) fn new(
        keepwell: &'a Keepwell,
        caller: &'a Caller,
        link: Link,
        id: Option<Path<String>>,
        fields: Fields,
    ) -> Self {
        let id = id.map(|id| id.0).unwrap_or_default();
        Self { keepwell, caller, link, id, fields, zone: keepwell.zone() }
    }

    /// This page's address, less the action that led to it.
    pub(super) fn here(&self) -> Link {
        self.link.clone().without(DONE)
    }

    /// Another page, narrowed as this one is.
    pub(super) fn across(&self, path: &str) -> Link {
        let keep = |link: Link, name| link.with_any(name, self.text(name));
        ["project", "editor", "since", "until"].into_iter().fold(Link::to(path), keep)
    }

    pub(super) fn text(&self, name: &str) -> Option<&str> {
        self.fields.get(name)
    }

    pub(super) fn get<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>> {
        let refuse = |error| Problem::invalid(format!("{name}: {error}"));
        self.text(name).map(str::parse).transpose().map_err(refuse)
    }

    pub(super) fn require<T: FromStr<Err: Display>>(&self, name: &str) -> Result<T> {
        self.get(name)?.ok_or_else(|| Problem::invalid(format!("{name} is missing")))
    }

    pub(super) fn paging(&self) -> Result<Paging> {
        Ok(Paging { offset: self.get("offset")?.unwrap_or(0), limit: PAGE })
    }

    pub(super) fn project(&self) -> Result<Option<ProjectId>> {
        let found = self.text("project").map(|name| self.keepwell.projects().find(name));
        Ok(found.transpose()?.map(|project| project.id))
    }

    /// The sessions that the fields `project`, `editor`, `branch`, `since` and `until` ask for.
    pub(super) fn sessions(&self) -> Result<SessionFilter> {
        let period = |name| {
            self.text(name).map(|text| Period::parse(text, &self.zone, Time::now())).transpose()
        };
        Ok(SessionFilter {
            project: self.project()?,
            editors: self.get("editor")?.into_iter().collect(),
            branch: self.get("branch")?,
            since: period("since")?.map(|period| period.start),
            until: period("until")?.map(|period| period.end),
            ..SessionFilter::default()
        })
    }

    pub(super) fn day(&self, time: Time) -> Date {
        time.local(&self.zone).date()
    }
}
