//! The cookie in which a browser keeps its credential.

use axum::http::HeaderMap;
use axum::http::header::{COOKIE, HOST};
use cookie::{Cookie, CookieBuilder, SameSite};

/// The credential that a browser has kept.
pub(crate) fn remembered(headers: &HeaderMap) -> Option<String> {
    let name = cookie_name(headers);
    let lines = headers.get_all(COOKIE).iter().filter_map(|line| line.to_str().ok());
    let mut cookies = lines.flat_map(Cookie::split_parse).flatten();
    cookies.find(|cookie| cookie.name() == name).map(|cookie| cookie.value().to_owned())
}

pub(crate) fn cookie<'a>(headers: &HeaderMap, value: &'a str) -> CookieBuilder<'a> {
    let secure = headers.get("x-forwarded-proto").is_some_and(|scheme| scheme == "https");
    // Lax, so that a link from a colleague opens; `guard` refuses what another site posts.
    let cookie = Cookie::build((cookie_name(headers), value)).same_site(SameSite::Lax);
    cookie.path("/").http_only(true).secure(secure)
}

/// Browsers share cookies between ports, so two servers on one machine need two names.
fn cookie_name(headers: &HeaderMap) -> String {
    let host = headers.get(HOST).and_then(|host| host.to_str().ok());
    let port = host.and_then(|host| host.rsplit_once(':')?.1.parse::<u16>().ok());
    format!("keepwell-{}", port.unwrap_or(0))
}
