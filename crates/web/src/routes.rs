//! Every route, put together.

use axum::{Router, middleware};

use crate::app::App;
use crate::problem::{Code, Problem};
use crate::{guard, mcp, pages, remote, rest, sign_in};

pub(crate) fn router(app: App) -> Router {
    Router::new()
        .merge(rest::router())
        .merge(remote::router())
        .merge(mcp::router())
        .method_not_allowed_fallback(async || {
            Problem::new(Code::MethodNotAllowed, "this path does not take that method")
        })
        .merge(sign_in::router())
        .merge(pages::router())
        .layer(middleware::from_fn(pages::explain))
        .layer(middleware::from_fn_with_state(app.clone(), guard::guard))
        .with_state(app)
}
