//! Who is calling, and the store that is theirs.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use keepwell_core::Keepwell;

use crate::app::App;
use crate::credential::Credential;
use crate::lane::Lane;
use crate::pool::Pool;
use crate::problem::{Problem, Result};

/// Someone with a credential, and their store. Asking for one makes a member's, if they have none.
#[derive(Clone)]
pub(crate) struct Caller {
    pub(crate) credential: Credential,
    pub(crate) lane: Lane,
    app: App,
    pool: Arc<Pool>,
}

impl Caller {
    /// Runs `work`, which changes nothing, on the caller's store.
    pub(crate) async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Keepwell) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let caller = self.clone();
        self.lane.run(async move { caller.store().await.read(work).await }).await
    }

    /// Runs `work` on the caller's store, if their key allows changes.
    pub(crate) async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Keepwell) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.credential.check_write()?;
        let caller = self.clone();
        self.lane.run(async move { caller.store().await.write(work).await }).await
    }

    /// Does what follows a change that was made without [`write`](Self::write).
    pub(crate) fn changed(&self, keepwell: &Keepwell) -> keepwell_core::Result<()> {
        self.pool.changed(keepwell)
    }

    /// The caller's store. For a member, the database first gets what is new in the owner's.
    async fn store(&self) -> &Arc<Pool> {
        if self.credential.is_owner() {
            // The owner's store is of use without the database.
            let _ = self.pool.join_team().await;
        } else {
            self.app.publish().await;
        }
        &self.pool
    }
}

impl FromRequestParts<App> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self> {
        let credential = Credential::from_request_parts(parts, app).await?;
        let pool = match &credential.member {
            Some(member) => app.store_of(member).await?,
            None => app.owner.clone(),
        };
        let lane = app.lane(credential.member.as_ref());
        Ok(Self { credential, lane, app: app.clone(), pool })
    }
}
