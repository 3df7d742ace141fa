//! `/mcp`: the MCP server over Streamable HTTP.
//!
//! There are no sessions. Each request brings its own key and gets a server of its own, so a
//! revoked key stops at once, and any of several servers can answer.

use std::sync::Arc;

use axum::Router;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, Request};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use keepwell_agents::mcp::{Server, Workplace};
use keepwell_core::Keepwell;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::streamable_http_server::{StreamableHttpServerConfig, StreamableHttpService};
use serde::Deserialize;

use crate::app::App;
use crate::body;
use crate::caller::Caller;
use crate::problem::Result;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Options {
    /// Profiles, with commas between.
    profile: Option<String>,
    project: Option<String>,
    agent: Option<String>,
}

pub(crate) fn router() -> Router<App> {
    Router::new().route("/mcp", post(answer))
}

async fn answer(
    caller: Caller,
    options: Result<Query<Options>, QueryRejection>,
    request: Request,
) -> Result<Response> {
    let request = body::limited(request).await?;
    let Options { profile, project, agent } = options?.0;
    let profiles = profile.iter().flat_map(|names| names.split(',')).map(str::parse);
    let profiles = profiles.collect::<Result<_, _>>()?;
    let is_here = project.is_none() && caller.credential.is_owner();
    let find = move |keepwell: &Keepwell| {
        // In the background or in a container, the server's folder is nobody's project.
        let is_here = is_here && keepwell.place(".".as_ref())?.in_repository;
        let workplace =
            if is_here { Workplace::Folder(".".into()) } else { Workplace::Project(project) };
        Ok((keepwell.home().clone(), workplace))
    };
    let (home, workplace) = caller.read(find).await?;
    let agent = keepwell_core::Caller { agent, ..Default::default() };
    let lane = caller.lane.clone();
    let server = Server::new(home, workplace, agent, profiles)
        .with_permission(caller.credential.access)
        .after_write(move |keepwell| caller.changed(keepwell));

    // `guard` has checked the Host.
    let config = StreamableHttpServerConfig::default().disable_allowed_hosts();
    let config = config.with_legacy_session_mode(false).with_json_response(true);
    let sessions = Arc::new(NeverSessionManager::default());
    let service = StreamableHttpService::new(move || Ok(server.clone()), sessions, config);
    lane.run(async move { Ok(service.handle(request).await.into_response()) }).await
}
