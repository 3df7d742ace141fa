//! The dashboard.

use axum::Router;
use axum::routing::get;

use crate::app::App;
use crate::caller::Caller;
use crate::problem::Result;

pub(crate) fn router() -> Router<App> {
    Router::new().route("/", get(overview))
}

async fn overview(caller: Caller) -> Result<String> {
    caller.read(|keepwell| Ok(format!("Signed in as {}.", keepwell.author()))).await
}
