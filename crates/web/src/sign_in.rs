//! Turns a link or a typed key into a cookie, so that a browser need not send a bearer token.
//!
//! An address ends up in logs and histories, so a link holds a code that works once, and never a key.

use axum::extract::rejection::QueryRejection;
use axum::extract::{FromRequest, Query, Request, State};
use axum::http::HeaderMap;
use axum::http::header::SET_COOKIE;
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use axum::{Form, Router};
use cookie::time::Duration;
use keepwell_core::Hosting;
use serde::Deserialize;

use crate::app::App;
use crate::body;
use crate::cookies::{cookie, remembered};
use crate::credential::Credential;
use crate::problem::{Code, Problem, Result};

#[derive(Deserialize)]
struct SignIn {
    key: String,
    /// The page to go on to.
    next: Option<String>,
}

#[derive(Deserialize)]
struct Link {
    #[serde(default)]
    code: String,
    next: Option<String>,
}

pub(crate) fn router() -> Router<App> {
    Router::new().route("/sign-in", get(by_link).post(by_form)).route("/sign-out", post(sign_out))
}

async fn by_link(
    State(app): State<App>,
    headers: HeaderMap,
    link: Result<Query<Link>, QueryRejection>,
) -> Result<Response> {
    let (Link { code, next }, home) = (link?.0, app.owner.home().clone());
    let spend = move || Hosting::new(&home).spend_sign_in_code(&code);
    // The browser that has used a link may well open it again.
    let key = match tokio::task::spawn_blocking(spend).await?? {
        true => Some(app.secret.clone()),
        false => remembered(&headers),
    };
    let key = key.ok_or_else(|| {
        Problem::new(Code::Unauthorized, "the link has been used, or is over an hour old")
            .hint("`keepwell serve --link` prints a new one")
    })?;
    sign_in(&app, &headers, SignIn { key, next }).await
}

async fn by_form(State(app): State<App>, headers: HeaderMap, request: Request) -> Result<Response> {
    let Form(form) = Form::from_request(body::limited(request).await?, &()).await?;
    sign_in(&app, &headers, form).await
}

async fn sign_in(app: &App, headers: &HeaderMap, SignIn { key, next }: SignIn) -> Result<Response> {
    Credential::check(app, key.trim()).await?;
    let cookie = cookie(headers, key.trim()).max_age(Duration::days(30));
    let next = next.filter(|path| is_local(path));
    let next = Redirect::to(next.as_deref().unwrap_or("/"));
    Ok(([(SET_COOKIE, cookie.to_string())], next).into_response())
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
