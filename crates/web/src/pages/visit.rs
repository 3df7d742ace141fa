//! One request for a page: who asks, for what, and of which store.

use std::fmt::Display;
use std::str::FromStr;

use axum::body::Body;
use axum::extract::Path;
use axum::extract::rejection::PathRejection;
use axum::http::Uri;
use axum::response::{IntoResponse, Redirect};
use axum::routing::{MethodRouter, get, post};
use jiff::civil::Date;
use jiff::tz::TimeZone;
use keepwell_core::model::{ProjectId, Time};
use keepwell_core::{Keepwell, Paging, Period, SessionFilter};

use super::link::{Fields, Link};
use crate::app::App;
use crate::caller::Caller;
use crate::problem::{Problem, Result};
use crate::{body, sign_in};

/// How many items of a list a page has.
const PAGE: usize = 50;

/// The one parameter of a route, if it has any.
type Id = Result<Option<Path<String>>, PathRejection>;

/// What someone wrote in a form that was refused.
#[derive(Clone)]
pub(super) struct Unsaved(pub(super) String);

pub(super) struct Visit<'a> {
    pub(super) keepwell: &'a Keepwell,
    pub(super) caller: &'a Caller,
    /// The address that was asked for.
    link: Link,
    /// The `{id}` in it.
    pub(super) id: String,
    /// The query of a page, or the form of an action.
    fields: Fields,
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
pub(super) fn action(act: fn(&Visit<'_>) -> Result<Link>) -> MethodRouter<App> {
    post(move |caller: Caller, uri: Uri, id: Id, body: Body| async move {
        let (who, form) = (caller.clone(), Fields::parse(&body::read(body, body::BYTES).await?));
        let back = form.get("back").filter(|path| sign_in::is_local(path)).map(str::to_owned);
        let typed = form.get("text").map(|text| Unsaved(text.to_owned()));
        let done = caller
            .write(move |keepwell| act(&Visit::new(keepwell, &who, Link::from(&uri), id?, form)));
        Ok::<_, Problem>(match done.await {
            Ok(next) => Redirect::to(&back.unwrap_or_else(|| next.to_string())).into_response(),
            Err(problem) => (typed.map(axum::Extension), problem).into_response(),
        })
    })
}

impl<'a> Visit<'a> {
    fn new(
        keepwell: &'a Keepwell,
        caller: &'a Caller,
        link: Link,
        id: Option<Path<String>>,
        fields: Fields,
    ) -> Self {
        let id = id.map(|id| id.0).unwrap_or_default();
        Self { keepwell, caller, link, id, fields, zone: keepwell.zone() }
    }

    /// This page's address.
    pub(super) fn here(&self) -> Link {
        self.link.clone()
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
