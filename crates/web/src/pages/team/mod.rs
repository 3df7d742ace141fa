//! The team: who is in it, their keys, and who reads whose sessions.

mod button;
mod members;
mod sharing;
pub(super) mod spend;

use axum::body::Body;
use axum::http::header::HOST;
use axum::http::{HeaderMap, Uri};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{MethodRouter, post};
use keepwell_core::TeamProposal;
use keepwell_core::errors::SyncError;
use keepwell_core::remotes::Member;
use maud::{Markup, html};

use super::kit::{empty, inline};
use super::layout::Page;
use super::link::{Fields, Link};
use super::visit::Visit;
use crate::app::App;
use crate::body;
use crate::caller::Caller;
use crate::problem::{Problem, Result};

pub(super) fn show(visit: &Visit<'_>) -> Result<Page> {
    page(visit, html! {})
}

/// Answers every form of the page, by its field `do`. One that has something to tell answers with
/// the page itself, since a new key must not be in any address.
pub(super) fn form() -> MethodRouter<App> {
    post(|caller: Caller, uri: Uri, headers: HeaderMap, body: Body| async move {
        let (who, fields) = (caller.clone(), Fields::parse(&body::read(body, body::BYTES).await?));
        let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
        let scheme = if header("x-forwarded-proto") == Some("https") { "https" } else { "http" };
        let server = format!("{scheme}://{}", header(HOST.as_str()).unwrap_or_default());
        let answer = move |keepwell: &keepwell_core::Keepwell| {
            act(&Visit::new(keepwell, &who, Link::from(&uri), None, fields), &server)
        };
        caller.write(answer).await
    })
}

fn act(visit: &Visit<'_>, server: &str) -> Result<Response> {
    let news = match visit.text("do") {
        Some("invite") => Some(members::invite(visit, server)?),
        Some("revoke-key") => members::revoke_key(visit).map(|()| None)?,
        Some("rename") => members::rename_owner(visit).map(|()| None)?,
        Some("share") => sharing::share(visit)?,
        Some("revoke-share") => sharing::revoke(visit).map(|()| None)?,
        Some(what @ ("send" | "hold")) => sharing::send(visit, what == "send").map(|()| None)?,
        _ => return Err(Problem::invalid("the form does not say what to do")),
    };
    Ok(match news {
        Some(news) => page(visit, news)?.into_response(),
        None => Redirect::to("/team").into_response(),
    })
}

fn page(visit: &Visit<'_>, news: Markup) -> Result<Page> {
    let team = visit.keepwell.team();
    let (me, members) = match team.standing().and_then(|me| Ok((me, team.members()?))) {
        Ok(found) => found,
        Err(why @ (SyncError::NoRemote | SyncError::NoMembers)) => {
            return Ok(alone(visit, matches!(why, SyncError::NoRemote)));
        }
        Err(why) => return Err(why.into()),
    };
    let others: Vec<&Member> = members.iter().filter(|member| member.name != me.name).collect();
    let (hosted, asked) = (team.hosted()?, visit.keepwell.review().team_proposals(None)?.len());
    let content = html! {
        (news)
        @if asked > 0 {
            p.notice.accent { a href="/review" { (inline(&TeamProposal::notice(asked))) } }
        }
        div.side-by-side { (sharing::given(visit, &others)?) (sharing::received(visit)?) }
        div.side-by-side {
            (members::list(visit, &me, &members, hosted.as_ref())?)
            @if let Some(database) = &hosted { (members::keys(visit, database)?) }
        }
        @if visit.caller.credential.is_owner() { (sharing::projects(visit)?) }
    };
    let tools = html! { a.button href="/team/spend" { "Spend by member" } };
    Ok(visit.page("Team", tools, content))
}

/// The page of someone who is in no team. Without a remote, this server `can_host` one.
fn alone(visit: &Visit<'_>, can_host: bool) -> Page {
    let next = match can_host {
        true => "Invite someone to this server, or join a team with `keepwell use URL`.",
        false => "The remote in use has no members. A database or a Keepwell server can have them.",
    };
    let content = html! {
        (empty("You are in no team", next))
        @if can_host && visit.caller.credential.may_write() {
            section.card { (members::invitation_form()) }
        }
    };
    visit.page("Team", html! {}, content)
}
