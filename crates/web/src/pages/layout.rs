//! The frame around every page, and the page that explains a failure.

use axum::body::Body;
use axum::extract::Request;
use axum::http::header::{ACCEPT, CONTENT_LENGTH, CONTENT_TYPE};
use axum::http::{HeaderValue, Method};
use axum::middleware::Next;
use axum::response::{Html, Response};
use maud::{DOCTYPE, Markup, html};

use super::assets::address;
use super::kit::inline;
use super::link::Link;
use super::visit::{Unsaved, Visit};
use crate::problem::{Code, Problem};
use crate::sign_in::Wanted;

pub(super) type Page = Html<String>;

/// An entry of the menu: its name, its path, and the outline of its icon on a grid of 24.
type Entry = (&'static str, &'static str, &'static str);

const MENU: [(&str, &[Entry]); 3] = [
    (
        "",
        &[
            ("Overview", "/", "M4 4h7v9H4zM15 4h5v5h-5zM15 13h5v7h-5zM4 17h7v3H4z"),
            ("Search", "/search", "M4 11a7 7 0 1 0 14 0a7 7 0 1 0-14 0M16 16l5 5"),
            (
                "Team",
                "/team",
                "M5 8a4 4 0 1 0 8 0a4 4 0 1 0-8 0M2 21a7 6 0 0 1 14 0M16 4a4 4 0 0 1 0 8M19 16a6 6 0 0 1 3 5",
            ),
        ],
    ),
    (
        "Archive",
        &[
            ("Sessions", "/sessions", "M4 5h16v11H9l-5 4zM8 9h8M8 12h5"),
            ("Projects", "/projects", "M3 5h6l2 3h10v11H3z"),
            ("Costs", "/costs", "M5 20v-7M10 20V5M15 20v-10M20 20v-4"),
            ("Compare", "/compare", "M4 8h15l-4-4M20 16H5l4 4"),
            ("SQL", "/sql", "M5 7l5 5-5 5M13 18h7"),
        ],
    ),
    (
        "Memory",
        &[
            ("Memories", "/memories", "M6 4h12v17l-6-4-6 4z"),
            ("Review", "/review", "M5 21V4h13l-3 4.5 3 4.5H5"),
            ("Tidy", "/tidy", "M4 6h16M7 12h10M10 18h4"),
            ("Tasks", "/tasks", "M4 4h16v16H4zM8 12l3 3 5-6"),
            ("Decisions", "/decisions", "M12 21v-8L5 5M12 13l7-8M5 10V5h5M19 10V5h-5"),
            ("Graph", "/graph", "M3 4h5v5H3zM16 7h5v5h-5zM8 16h5v5H8zM8 7l8 2M6 9l4 7"),
            ("Timeline", "/timeline", "M3 12a9 9 0 1 0 18 0a9 9 0 1 0-18 0M12 7v5l3 3"),
            ("Briefing", "/briefing", "M6 3h8l5 5v13H6zM10 12h5M10 16h5"),
            ("Told", "/told", "M4 10v4h4l6 5V5l-6 5zM18 9a4 4 0 0 1 0 6"),
        ],
    ),
];

impl Visit<'_> {
    /// A whole page, whose heading has `tools` beside it.
    pub(super) fn page(&self, title: &str, tools: Markup, content: Markup) -> Page {
        let here = self.here().path;
        let is_here = |path: &str| here == path || here.starts_with(&format!("{path}/"));
        let link = |path| Link::to(path).with_any("project", self.text("project"));
        Html(document(
            title,
            html! {
                header.menu {
                    a.skip href="#content" { "Skip to the content" }
                    (brand())
                    nav aria-label="Pages" {
                        @for (heading, entries) in MENU {
                            @if !heading.is_empty() { p { (heading) } }
                            @for &(name, path, icon) in entries {
                                a href=(link(path)) aria-current=[is_here(path).then_some("page")] {
                                    svg viewBox="0 0 24 24" aria-hidden="true" { path d=(icon) {} }
                                    (name)
                                }
                            }
                        }
                    }
                    div.account {
                        span {
                            (self.keepwell.workspace().author())
                            @if !self.caller.credential.may_write() { " (read-only)" }
                        }
                        button.quiet #theme type="button" { "Theme" }
                        form method="post" action="/sign-out" { button.quiet { "Sign out" } }
                    }
                }
                main #content {
                    div.title { h1 { (title) } div.tools { (tools) } }
                    (self.receipt())
                    (content)
                }
            },
        ))
    }
}

/// Makes a page of any problem that a browser would otherwise get as JSON.
pub(crate) async fn explain(request: Request, next: Next) -> Response {
    let accepted = request.headers().get(ACCEPT).and_then(|it| it.to_str().ok());
    let is_browser = accepted.is_some_and(|types| types.contains("text/html"));
    let next_page = (request.method() == Method::GET).then(|| request.uri().to_string());
    let mut response = next.run(request).await;
    let Some(problem) = response.extensions().get::<Problem>().filter(|_| is_browser) else {
        return response;
    };
    let wanted = response.extensions().get().cloned();
    let wanted = wanted.unwrap_or(Wanted { next: next_page, was_refused: false });
    let unsaved = response.extensions().get::<Unsaved>().and_then(|form| form.page(problem));
    let (title, content) = unsaved.unwrap_or_else(|| match problem.code {
        Code::Unauthorized => ("Sign in", sign_in(wanted, problem)),
        Code::NotFound => ("Not found", refusal(problem)),
        Code::Forbidden => ("Not allowed", refusal(problem)),
        _ => ("That did not work", refusal(problem)),
    });
    let page = html! {
        main.alone #content {
            (brand())
            h1 { (title) }
            (content)
        }
    };
    *response.body_mut() = Body::from(document(title, page));
    let headers = response.headers_mut();
    headers.remove(CONTENT_LENGTH);
    headers.insert(CONTENT_TYPE, HeaderValue::from_static("text/html; charset=utf-8"));
    response
}

fn refusal(problem: &Problem) -> Markup {
    html! {
        p.quotes[!problem.message.starts_with(char::is_alphabetic)] #problem { (inline(&problem.message)) }
        @if let Some(hint) = problem.hint { p.muted { (inline(hint)) } }
        p { a.button href="/" { "Go to the overview" } }
    }
}

fn sign_in(Wanted { next, was_refused }: Wanted, problem: &Problem) -> Markup {
    html! {
        @if was_refused { p.notice.warn #problem role="alert" { (inline(&problem.message)) "." } }
        p.muted { (inline("Paste your key, or the link that `keepwell serve --link` prints.")) }
        form.stack method="post" action="/sign-in" {
            input type="hidden" name="next" value=[next];
            label { "Key or link" input type="password" name="key" required autofocus autocomplete="current-password"; }
            button.primary { "Sign in" }
        }
    }
}

fn brand() -> Markup {
    html! { a.brand href="/" { img src=(address("icon.svg")) alt="" width="26" height="26"; "Keepwell" } }
}

fn document(title: &str, body: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                title { (title) " · Keepwell" }
                link rel="icon" href=(address("icon.svg"));
                link rel="stylesheet" href=(address("style.css"));
                script src=(address("script.js")) {}
            }
            body { (body) }
        }
    };
    page.into_string()
}
