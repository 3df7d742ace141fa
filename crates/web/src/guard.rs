//! Keeps other sites out, and tells browsers to run nothing but what the server ships.

use std::net::IpAddr;

use axum::extract::{Request, State};
use axum::http::header::{self, HOST, HeaderName, ORIGIN};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, HeaderValue};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use crate::app::App;
use crate::problem::{Code, Problem, Result};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; \
    img-src 'self' data:; connect-src 'self'; form-action 'self'; base-uri 'none'; \
    frame-ancestors 'none'";

/// What every response says, unless its handler has said otherwise.
const HEADERS: [(HeaderName, &str); 5] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    // With `no-referrer`, a browser would withhold the origin of the dashboard's own forms.
    (header::REFERRER_POLICY, "same-origin"),
    (header::CACHE_CONTROL, "no-store"),
    (HeaderName::from_static("cross-origin-resource-policy"), "same-origin"),
];

pub(crate) async fn guard(State(app): State<App>, request: Request, next: Next) -> Response {
    let mut response = match check(request.headers(), &app.config.hosts) {
        Ok(()) => next.run(request).await,
        Err(problem) => problem.into_response(),
    };
    for (name, value) in HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

/// A site that points its own name at this machine is told by its Host, any other by its Origin.
fn check(headers: &HeaderMap, names: &[String]) -> Result<()> {
    let text = |name| headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let host = text(HOST).unwrap_or_default();
    let is_ours = host.parse::<Authority>().is_ok_and(|authority| {
        let name = authority.host();
        name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || name.eq_ignore_ascii_case("localhost")
            || names.iter().any(|allowed| name.eq_ignore_ascii_case(allowed))
    });
    if !is_ours {
        return Err(Problem::new(Code::Forbidden, format!("this server is not called {host:?}"))
            .hint("`keepwell serve --allow-host NAME` gives it another name"));
    }
    let is_same = |origin: &str| {
        origin.split_once("://").is_some_and(|(_, site)| site.eq_ignore_ascii_case(host))
    };
    match text(ORIGIN).filter(|origin| !is_same(origin)) {
        Some(origin) => Err(Problem::new(
            Code::Forbidden,
            format!("pages of {origin:?} may not call this server"),
        )),
        None => Ok(()),
    }
}
