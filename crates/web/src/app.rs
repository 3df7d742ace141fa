//! What all requests share, and the routes put together.

use std::sync::Arc;

use axum::{Router, middleware};
use keepwell_core::{Home, ServerConfig};

use crate::pool::Pool;
use crate::{guard, pages, sign_in};

/// The state of every route.
pub(crate) type App = Arc<Shared>;

pub(crate) struct Shared {
    pub(crate) config: ServerConfig,
    /// What signs the owner's browser in.
    pub(crate) secret: String,
    /// The owner's store.
    pub(crate) owner: Arc<Pool>,
}

impl Shared {
    pub(crate) fn new(home: Home, config: ServerConfig) -> keepwell_core::Result<App> {
        let secret = home.sign_in_secret()?;
        Ok(Arc::new(Self { config, secret, owner: Arc::new(Pool::open(home)?) }))
    }
}

pub(crate) fn router(app: App) -> Router {
    Router::new()
        .merge(sign_in::router())
        .merge(pages::router())
        .layer(middleware::from_fn(pages::explain))
        .layer(middleware::from_fn_with_state(app.clone(), guard::guard))
        .with_state(app)
}
