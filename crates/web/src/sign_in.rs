//! Turns a link or a typed key into a cookie, so that a browser need not send a bearer token.
//!
//! An address ends up in logs and histories, so a link holds a code that works once, and never a key.

use axum::extract::rejection::QueryRejection;
use axum::extract::{FromRequest, Query, Request, State};
use axum::http::HeaderMap;
use axum::http::header::SET_COOKIE;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Extension, Form, Router};
use cookie::time::Duration;
use keepwell_core::Hosting;
use serde::Deserialize;
use url::Url;

use crate::app::App;
use crate::body;
use crate::cookies::{cookie, remembered};
use crate::credential::Credential;
use crate::problem::{Code, Problem, Result};

#[derive(Deserialize)]
struct Typed {
    /// A key, or a whole link.
    key: String,
    next: Option<String>,
}

#[derive(Deserialize)]
struct Link {
    code: Option<String>,
    next: Option<String>,
}

/// What the form needs to know of a sign-in that has not come about.
#[derive(Clone, Default)]
pub(crate) struct Wanted {
    /// The page to go on to.
    pub(crate) next: Option<String>,
    /// Whether a key or a link was given.
    pub(crate) was_refused: bool,
}

pub(crate) fn router() -> Router<App> {
    Router::new().route("/sign-in", get(by_link).post(by_form)).route("/sign-out", post(sign_out))
}

async fn by_link(
    State(app): State<App>,
    headers: HeaderMap,
    link: Result<Query<Link>, QueryRejection>,
) -> Result<Response> {
    let Link { code, next } = link?.0;
    Ok(match code {
        Some(code) => sign_in(&app, &headers, spend(&app, &headers, code).await, next).await,
        None => {
            let missing = Problem::new(Code::Unauthorized, "this needs a key or a link");
            (Extension(Wanted { next, was_refused: false }), missing).into_response()
        }
    })
}

async fn by_form(State(app): State<App>, headers: HeaderMap, request: Request) -> Result<Response> {
    let Form(Typed { key, next }) = Form::from_request(body::limited(request).await?, &()).await?;
    let key = match code_in(&key) {
        Some(code) => spend(&app, &headers, code).await,
        None => Ok(key.trim().to_owned()),
    };
    Ok(sign_in(&app, &headers, key, next).await)
}

/// The code of a link that was pasted where a key belongs.
fn code_in(pasted: &str) -> Option<String> {
    let link = Url::parse(pasted.trim()).ok()?;
    link.query_pairs().find(|(name, _)| name == "code").map(|(_, code)| code.into_owned())
}

/// The secret that a link's code stands for, once.
async fn spend(app: &App, headers: &HeaderMap, code: String) -> Result<String> {
    let home = app.owner.home().clone();
    let spend = move || Hosting::new(&home).spend_sign_in_code(&code);
    // The browser that has used a link may well open it again.
    let key = match tokio::task::spawn_blocking(spend).await?? {
        true => Some(app.secret.clone()),
        false => remembered(headers),
    };
    key.ok_or_else(|| {
        Problem::new(Code::Unauthorized, "the link has been used, or is over an hour old")
            .hint("`keepwell serve --link` prints a new one")
    })
}

async fn sign_in(
    app: &App,
    headers: &HeaderMap,
    key: Result<String>,
    next: Option<String>,
) -> Response {
    let next = next.filter(|path| is_local(path));
    let checked = match key {
        Ok(key) => Credential::check(app, &key).await.map(|_| key),
        refused => refused,
    };
    match checked {
        Ok(key) => {
            let cookie = cookie(headers, &key).max_age(Duration::days(30));
            let next = Redirect::to(next.as_deref().unwrap_or("/"));
            ([(SET_COOKIE, cookie.to_string())], next).into_response()
        }
        Err(problem) => (Extension(Wanted { next, was_refused: true }), problem).into_response(),
    }
}

async fn sign_out(headers: HeaderMap) -> impl IntoResponse {
    ([(SET_COOKIE, cookie(&headers, "").removal().to_string())], Redirect::to("/"))
}

/// Whether a browser would take `path` for a page of this server.
pub(crate) fn is_local(path: &str) -> bool {
    path.starts_with('/')
        && !path.starts_with("//")
        && path.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\')
}
