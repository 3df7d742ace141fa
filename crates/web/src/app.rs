//! What all requests share.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use governor::{DefaultKeyedRateLimiter, Quota, RateLimiter};
use keepwell_core::remotes::MemberName;
use keepwell_core::{Database, Home, Hosting, Keepwell, Keys, ServerConfig};

use crate::lane::Lane;
use crate::pool::Pool;
use crate::problem::{Code, Problem, Result};

/// How often a store that nobody asks for is synced.
const ROUND: Duration = Duration::from_secs(30);

/// How long a member's request waits for the owner's store to be sent.
const PUBLISH_TIMEOUT: Duration = Duration::from_secs(3);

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
    lanes: Mutex<HashMap<Option<MemberName>, Lane>>,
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
            owner: Arc::new(Pool::open(
                home.serving(database.clone()),
                database.clone(),
                Some(binary),
            )?),
            database,
            members: Mutex::default(),
            lanes: Mutex::default(),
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

    /// Where the requests of a member, or of the owner, wait for their turn.
    pub(crate) fn lane(&self, member: Option<&MemberName>) -> Lane {
        let mut lanes = self.lanes.lock().unwrap_or_else(PoisonError::into_inner);
        lanes.entry(member.cloned()).or_default().clone()
    }

    /// Sends what is new in the owner's store, for a member who is about to read.
    pub(crate) async fn publish(&self) {
        let owner = self.owner.clone();
        let sending = tokio::spawn(async move {
            owner.join_team().await?;
            if owner.look().await? { owner.refresh(ROUND).await } else { Ok(()) }
        });
        // What is wrong with the owner's store is for the owner to hear. A long sync goes on.
        let _ = tokio::time::timeout(PUBLISH_TIMEOUT, sending).await;
    }

    /// Syncs every store now and then, so that what is purged or no longer shared leaves the disk.
    pub(crate) async fn keep_current(self: App) {
        let _ = self.remove_keyless().await;
        loop {
            tokio::time::sleep(ROUND).await;
            // A failure is told to whoever next asks for that store.
            let _ = self.owner.join_team().await;
            let _ = self.owner.refresh(ROUND).await;
            for member in self.remove_keyless().await.unwrap_or_default() {
                if let Ok(store) = self.store_of(&member).await {
                    let _ = store.refresh(ROUND).await;
                }
            }
        }
    }

    /// Deletes the stores of the members who have no key left, and names those who keep theirs.
    async fn remove_keyless(self: &App) -> Result<Vec<MemberName>> {
        let app = self.clone();
        let remove = move || {
            let hosting = Hosting::new(app.owner.home());
            // Listed first, so that a member who gets a key meanwhile is not taken for one without.
            let mut members = hosting.replicas();
            let holders = Keys(&app.database).holders()?;
            for keyless in members.extract_if(.., |member| !holders.contains(member)) {
                app.members().remove(&keyless);
                hosting.remove_replica(&keyless)?;
            }
            Ok(members)
        };
        tokio::task::spawn_blocking(remove).await?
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
