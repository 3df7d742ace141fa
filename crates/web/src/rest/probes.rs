//! What a load balancer or a script asks before it has a key.

use keepwell_core::{Keepwell, Keys};
use schemars::JsonSchema;
use serde::Serialize;

use super::api::Api;
use crate::app::Shared;
use crate::problem::{Problem, Result};

pub(super) fn add(api: &mut Api) {
    api.add_open("/health", health, "Say that the server is running");
    api.add_open("/ready", ready, "Say that its store and its database can be reached");
    api.add_open("/version", version, "Name its version");
}

/// A success that has nothing to tell.
#[derive(Serialize, JsonSchema)]
pub(super) struct Done {
    /// Always true.
    ok: bool,
}

pub(super) const DONE: Done = Done { ok: true };

/// What is running.
#[derive(Serialize, JsonSchema)]
struct Version {
    /// The version of Keepwell.
    version: &'static str,
    /// The version of the tables that it syncs.
    schema: u32,
}

fn health(_: &Shared) -> Result<Done> {
    Ok(DONE)
}

fn ready(app: &Shared) -> Result<Done> {
    Keepwell::open(app.owner.home().clone()).map_err(Problem::unavailable)?;
    Keys(&app.database).keys().map_err(Problem::unavailable)?;
    Ok(DONE)
}

fn version(_: &Shared) -> Result<Version> {
    Ok(Version {
        version: env!("CARGO_PKG_VERSION"),
        schema: keepwell_core::remotes::SCHEMA_VERSION,
    })
}
