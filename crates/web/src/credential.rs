//! Whose key a request has, and what it allows.

use axum::extract::FromRequestParts;
use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use keepwell_core::remotes::MemberName;
use keepwell_core::{Keys, Permission};
use sha2::{Digest, Sha256};

use crate::app::App;
use crate::cookies;
use crate::problem::{Code, Problem, Result};

/// A key or sign-in secret that holds. A handler that asks for one answers nobody without.
#[derive(Clone)]
pub(crate) struct Credential {
    /// Whose it is, unless it is the owner's.
    pub(crate) member: Option<MemberName>,
    pub(crate) access: Permission,
}

impl Credential {
    /// Looks up a key or sign-in secret, and counts a request against it.
    pub(crate) async fn check(app: &App, text: &str) -> Result<Self> {
        // Comparing digests takes a time that says nothing of the secret.
        if Sha256::digest(text) == Sha256::digest(&app.secret) {
            app.count_request("signed in")?;
            return Ok(Self { member: None, access: Permission::Write });
        }
        let (database, text) = (app.database.clone(), text.to_owned());
        let key = tokio::task::spawn_blocking(move || Keys(&database).find_key(&text)).await?;
        let key = key.map_err(Problem::unavailable)?;
        let key =
            key.ok_or_else(|| Problem::new(Code::Unauthorized, "the key is unknown or revoked"))?;
        app.count_request(&key.id)?;
        Ok(Self { member: key.member, access: key.access })
    }

    /// Whether it is the store's owner's, who alone may touch the server's own machine.
    pub(crate) fn is_owner(&self) -> bool {
        self.member.is_none()
    }

    pub(crate) fn may_write(&self) -> bool {
        self.access == Permission::Write
    }

    pub(crate) fn check_write(&self) -> Result<()> {
        let read_only = || Problem::new(Code::Forbidden, "the key is read-only");
        self.may_write().then_some(()).ok_or_else(read_only)
    }
}

impl FromRequestParts<App> for Credential {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self> {
        let text = match parts.headers.get(AUTHORIZATION) {
            Some(header) => header.to_str().ok().and_then(bearer).map(str::to_owned),
            None => cookies::remembered(&parts.headers),
        };
        let missing = || {
            Problem::new(Code::Unauthorized, "this needs a key, sent as a bearer token").hint(
                "open the link that `keepwell serve --link` prints, or run `keepwell keys create NAME`",
            )
        };
        Self::check(app, &text.ok_or_else(missing)?).await
    }
}

fn bearer(header: &str) -> Option<&str> {
    let (scheme, token) = header.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}
