//! Who is calling, and the store that is theirs.

use std::sync::Arc;

use axum::extract::FromRequestParts;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use keepwell_core::remotes::MemberName;
use keepwell_core::{Access, Keepwell};
use sha2::{Digest, Sha256};

use crate::app::App;
use crate::pool::Pool;
use crate::problem::{Code, Problem, Result};
use crate::sign_in;

/// Someone with a credential. A handler that asks for one answers nobody else.
#[derive(Clone)]
pub(crate) struct Caller {
    pool: Arc<Pool>,
    access: Access,
}

impl Caller {
    /// Whose key or sign-in secret this is.
    pub(crate) async fn with(app: &App, credential: &str) -> Result<Self> {
        // Comparing digests takes a time that says nothing of the secret.
        if Sha256::digest(credential) == Sha256::digest(&app.secret) {
            app.count_request("signed in")?;
            return Ok(Self { pool: app.owner.clone(), access: Access::Write });
        }
        let (database, text) = (app.database.clone(), credential.to_owned());
        let key = tokio::task::spawn_blocking(move || database.find_key(&text)).await??;
        let key =
            key.ok_or_else(|| Problem::new(Code::Unauthorized, "the key is unknown or revoked"))?;
        app.count_request(&key.id)?;
        let pool = match &key.member {
            Some(member) => app.store_of(member).await?,
            None => app.owner.clone(),
        };
        Ok(Self { pool, access: key.access })
    }

    /// Their name, unless they are the store's owner.
    pub(crate) fn member(&self) -> Option<&MemberName> {
        self.pool.home().member()
    }

    pub(crate) fn access(&self) -> Access {
        self.access
    }

    /// Whether this is the store's owner, who alone may touch the server's own machine.
    pub(crate) fn is_owner(&self) -> bool {
        self.member().is_none()
    }

    pub(crate) fn may_write(&self) -> bool {
        self.access == Access::Write
    }

    pub(crate) fn check_write(&self) -> Result<()> {
        let read_only = || Problem::new(Code::Forbidden, "the key is read-only");
        self.may_write().then_some(()).ok_or_else(read_only)
    }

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
        self.check_write()?;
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
        let credential = match parts.headers.get(AUTHORIZATION) {
            Some(header) => header.to_str().ok().and_then(bearer).map(str::to_owned),
            None => sign_in::remembered(&parts.headers),
        };
        let missing = || {
            Problem::new(Code::Unauthorized, "this needs a key, sent as a bearer token").hint(
                "open the link that `keepwell serve` prints, or run `keepwell keys create NAME`",
            )
        };
        Self::with(app, &credential.ok_or_else(missing)?).await
    }
}

fn bearer(header: &str) -> Option<&str> {
    let (scheme, token) = header.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}
