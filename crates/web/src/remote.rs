//! `/v1/remote`: the server as the remote of other machines.
//!
//! Calls go straight to the database, so a member who only syncs has no store on the server.

use std::time::Duration;

use axum::Router;
use axum::body::Body;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use axum::routing::post;
use keepwell_core::remotes::Call;
use tokio::task::spawn_blocking;

use crate::app::App;
use crate::body;
use crate::credential::Credential;
use crate::problem::Result;

pub(crate) fn router() -> Router<App> {
    Router::new().route("/v1/remote", post(answer))
}

async fn answer(State(app): State<App>, key: Credential, body: Body) -> Result<impl IntoResponse> {
    let body = body::read(body, Call::BYTES).await?;
    let call: Call = spawn_blocking(move || body::parse(&body)).await??;
    if call.writes() {
        key.check_write()?;
    }
    // A sync begins by asking for digests. Another machine of the owner's expects to find this
    // one's store among them.
    if key.is_owner() && key.may_write() && matches!(call, Call::Digests { .. }) {
        app.owner.follow();
        app.owner.refresh(Duration::ZERO).await?;
    }
    let answer = spawn_blocking(move || app.database.answer(key.member.as_ref(), &call)).await??;
    Ok(([(CONTENT_TYPE, "application/json")], answer))
}
