//! Who is calling, and the store that is theirs.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use keepwell_core::Keepwell;

use crate::app::App;
use crate::credential::Credential;
use crate::pool::Pool;
use crate::problem::{Problem, Result};

/// Someone with a credential, and their store. Asking for one makes a member's, if they have none.
#[derive(Clone)]
pub(crate) struct Caller {
    pub(crate) credential: Credential,
    pool: Arc<Pool>,
}

impl Caller {
    /// Runs `work`, which changes nothing, on the caller's store.
    pub(crate) async fn read<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Keepwell) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.pool.read(work).await
    }

    /// Runs `work` on the caller's store, if their key allows changes.
    pub(crate) async fn write<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Keepwell) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        self.credential.check_write()?;
        self.pool.write(work).await
    }

    /// Does what follows a change that was made without [`write`](Self::write).
    pub(crate) fn changed(&self, keepwell: &Keepwell) -> keepwell_core::Result<()> {
        self.pool.changed(keepwell)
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
        Ok(Self { credential, pool })
    }
}
