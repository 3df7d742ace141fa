//! The tools of the `admin` profile. Purging is not among them: only the user destroys.

use keepwell_core::Draft;
use keepwell_core::model::{Audience, Kind, Scope};
use schemars::JsonSchema;
use serde::Deserialize;

use super::writing::confirmation;
use crate::mcp::error::Result;
use crate::mcp::tool::{Call, Tool};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Edit {
    id: String,
    /// The revision last seen; the edit fails if there is a newer one
    expect: Option<String>,
    text: Option<String>,
    kind: Option<Kind>,
    scope: Option<Scope>,
    audience: Option<Audience>,
    pin: Option<bool>,
    #[serde(default)]
    tags: Vec<String>,
    /// Of a decision: active, superseded or revisit
    status: Option<String>,
    rationale: Option<String>,
}

impl Tool for Edit {
    const NAME: &str = "edit";
    const ABOUT: &str = "Change a memory, pin it, or promote it to the global scope. The old version stays in its history.";
    const WRITES: bool = true;

    fn call(self, call: &Call<'_>) -> Result<String> {
        let Self { id, expect, text, kind, scope, audience, pin: pinned, tags, status, rationale } =
            self;
        let draft = Draft {
            kind,
            scope,
            audience,
            pinned,
            tags,
            status,
            rationale,
            ..Draft::saying(text.unwrap_or_default())
        };
        let has_written = !draft.text.trim().is_empty();
        let saved = call.keepwell.memories().edit(
            &call.listener.place,
            &call.caller,
            &id,
            expect.as_deref(),
            draft,
        )?;
        Ok(confirmation(call, &saved, has_written))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct History {
    id: String,
    #[serde(default)]
    cursor: usize,
}

impl Tool for History {
    const NAME: &str = "history";
    const ABOUT: &str = "Every revision of a memory, with what changed.";

    fn call(self, call: &Call<'_>) -> Result<String> {
        Ok(call.json("history", &call.keepwell.memories().history(&self.id)?, self.cursor))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Undo {
    id: String,
    /// The revision to go back to; by default the one before
    to: Option<String>,
}

impl Tool for Undo {
    const NAME: &str = "undo";
    const ABOUT: &str = "Undo the last change of a memory, a forget included.";
    const WRITES: bool = true;

    fn call(self, call: &Call<'_>) -> Result<String> {
        let memory = call.keepwell.memories().undo(&call.caller, &self.id, self.to.as_deref())?;
        Ok(call.confirm(format!(
            "Keepwell took {} back; it is {}",
            memory.id.short(),
            memory.revision.state
        )))
    }
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Status {
    #[serde(default)]
    cursor: usize,
}

impl Tool for Status {
    const NAME: &str = "status";
    const ABOUT: &str = "What is in the store, and what has failed.";

    fn call(self, call: &Call<'_>) -> Result<String> {
        Ok(call.json("status", &call.keepwell.status()?, self.cursor))
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Ingest {}

impl Tool for Ingest {
    const NAME: &str = "ingest";
    const ABOUT: &str = "Archive what is new in every editor's sessions now.";
    const WRITES: bool = true;

    fn call(self, call: &Call<'_>) -> Result<String> {
        let ingested = call.keepwell.ingest(Default::default(), &|_| {})?;
        Ok(call.confirm(format!("Keepwell archived {} new turns", ingested.turns)))
    }
}
