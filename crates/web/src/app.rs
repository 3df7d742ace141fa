//! What all requests share, and the routes put together.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::{Router, middleware};
use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use keepwell_core::remotes::MemberName;
use keepwell_core::{Database, Home, ServerConfig};

use crate::pool::Pool;
use crate::problem::{Code, Problem, Result};
use crate::{guard, mcp, pages, remote, rest, sign_in};

/// The state of every route.
pub(crate) type App = Arc<Shared>;

pub(crate) struct Shared {
    pub(crate) config: ServerConfig,
    /// What signs the owner's browser in.
    pub(crate) secret: String,
    /// The owner's store.
    pub(crate) owner: Arc<Pool>,
    pub(crate) database: Arc<Database>,
    /// The stores of the members who have called.
    members: Mutex<HashMap<MemberName, Arc<Pool>>>,
    /// What each credential has lately asked, by its id.
    rates: DefaultKeyedRateLimiter<String>,
}

impl Shared {
    pub(crate) fn new(
        home: Home,
        config: ServerConfig,
        binary: PathBuf,
    ) -> keepwell_core::Result<App> {
        let database = Arc::new(home.database(&config)?);
        Ok(Arc::new(Self {
            secret: home.sign_in_secret()?,
            owner: Arc::new(Pool::open(home, Some(binary))?),
            database,
            members: Mutex::default(),
            rates: RateLimiter::keyed(Quota::per_second(config.rate)),
            config,
        }))
    }

    /// The store of a member, made on their first call.
    pub(crate) async fn store_of(&self, member: &MemberName) -> Result<Arc<Pool>> {
        if let Some(pool) = self.members().get(member) {
            return Ok(pool.clone());
        }
        let name = member.clone();
        let pool =
            self.owner.read(move |owner| Ok(Pool::open(owner.replica(&name), None)?)).await?;
        Ok(self.members().entry(member.clone()).or_insert(pool.into()).clone())
    }

    /// Counts a request of the credential `id`, and refuses one too many.
    pub(crate) fn count_request(&self, id: &str) -> Result<()> {
        self.rates.check_key(&id.to_owned()).map_err(|_| {
            let limit = format!("the limit is {} requests a second", self.config.rate);
            Problem::new(Code::TooManyRequests, limit).hint("the setting server.rate raises it")
        })
    }

    fn members(&self) -> MutexGuard<'_, HashMap<MemberName, Arc<Pool>>> {
        self.members.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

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
