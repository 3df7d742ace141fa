//! `/mcp`: the MCP server over Streamable HTTP.
//!
//! There are no sessions. Each request brings its own key and gets a server of its own, so a
//! revoked key stops at once, and any of several servers can answer.

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::rejection::QueryRejection;
use axum::extract::{Query, Request};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use keepwell_agents::mcp::{Server, Workplace};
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
    let (parts, body) = request.into_parts();
    let request = Request::from_parts(parts, Body::from(body::read(body, body::BYTES).await?));
    let Options { profile, project, agent } = options?.0;
    let profiles = profile.iter().flat_map(|names| names.split(',')).map(str::parse);
    let profiles = profiles.collect::<Result<_, _>>()?;
    let workplace = match project {
        None if caller.is_owner() => Workplace::Folder(".".into()),
        project => Workplace::Project(project),
    };
    let home = caller.read(|keepwell| Ok(keepwell.home().clone())).await?;
    let agent = keepwell_core::Caller { agent, ..Default::default() };
    let server = Server::new(home, workplace, agent, profiles)
        .with_access(caller.access())
        .after_write(move |keepwell| caller.changed(keepwell));

    // `guard` has checked the Host.
    let config = StreamableHttpServerConfig::default().disable_allowed_hosts();
    let config = config.with_legacy_session_mode(false).with_json_response(true);
    let sessions = Arc::new(NeverSessionManager::default());
    let service = StreamableHttpService::new(move || Ok(server.clone()), sessions, config);
    Ok(service.handle(request).await.into_response())
}
