//! What all requests share.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use keepwell_core::remotes::MemberName;
use keepwell_core::{Database, Home, Hosting, Keepwell, ServerConfig};

use crate::pool::Pool;
use crate::problem::{Code, Problem, Result};

/// How often a store that nobody asks for is synced.
const ROUND: Duration = Duration::from_secs(30);

/// The state of every route.
pub(crate) type App = Arc<Shared>;

pub(crate) struct Shared {
    pub(crate) config: ServerConfig,
    /// What signs the owner's browser in.
    pub(crate) secret: String,
    /// The owner's store.
    pub(crate) owner: Arc<Pool>,
    pub(crate) database: Database,
    /// The stores of the members who have used REST, MCP or the dashboard.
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
        let database = Hosting::new(&home).database(&config)?;
        Ok(Arc::new(Self {
            secret: Hosting::new(&home).sign_in_secret()?,
            owner: Arc::new(Pool::open(home, database.clone(), Some(binary))?),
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
        let (database, name) = (self.database.clone(), member.clone());
        let open = move |owner: &Keepwell| {
            Ok(Pool::open(owner.remote().replica(&database, &name), database, None)?)
        };
        let pool = self.owner.run(open).await?;
        Ok(self.members().entry(member.clone()).or_insert(pool.into()).clone())
    }

    /// Syncs every store now and then, so that what is purged or no longer shared leaves the disk.
    pub(crate) async fn keep_current(self: App) {
        loop {
            tokio::time::sleep(ROUND).await;
            // A failure is told to whoever next asks for that store.
            let _ = self.owner.refresh(ROUND).await;
            for member in Hosting::new(self.owner.home()).replicas() {
                if let Ok(store) = self.store_of(&member).await {
                    let _ = store.refresh(ROUND).await;
                }
            }
        }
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
