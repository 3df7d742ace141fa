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
use keepwell_core::remotes::{Call, Table};
use tokio::task::spawn_blocking;

use crate::app::App;
use crate::body;
use crate::credential::Credential;
use crate::problem::Result;

pub(crate) fn router() -> Router<App> {
    Router::new().route("/v1/remote", post(answer))
}

async fn answer(State(app): State<App>, key: Credential, body: Body) -> Result<impl IntoResponse> {
    let answer = app.lane(key.member.as_ref()).run(call(app, key, body)).await?;
    Ok(([(CONTENT_TYPE, "application/json")], answer))
}

async fn call(app: App, key: Credential, body: Body) -> Result<Vec<u8>> {
    let body = body::read(body, Call::BYTES).await?;
    let call: Call = spawn_blocking(move || body::parse(&body)).await??;
    if call.writes() {
        key.check_write()?;
    }
    // A sync begins by asking for digests, and expects to find the owner's store among them.
    let begins =
        matches!(&call, Call::Digests { tables, .. } if tables.contains(&Table::Revisions));
    if begins && key.is_owner() && key.may_write() {
        app.owner.follow();
        app.owner.refresh(Duration::ZERO).await?;
    } else if begins || call == Call::Prices {
        app.publish().await;
    }
    let answer = move || app.database.answer(key.member.as_ref(), !key.may_write(), &call);
    Ok(spawn_blocking(answer).await??)
}
