//! The resources: what a user can attach to a conversation without the model asking.

use keepwell_core::model::{Kind, Scope};
use keepwell_core::{MemoryFilter, Paging};
use rmcp::model::Resource;

use super::tool::{Call, Tool};
use super::tools::{Context, open_tasks};
use crate::mcp::error::Result;

/// Reads a resource from a cursor on.
type Read = fn(&Call<'_>, usize) -> Result<String>;

const SCHEME: &str = "keepwell://";

const RESOURCES: &[(&str, &str, Read)] = &[
    ("context", "This project's briefing", |call, _| Context::default().call(call)),
    ("global", "The memories that apply everywhere", |call, cursor| {
        memories(call, MemoryFilter { scope: Some(Scope::Global), ..call.memories() }, cursor)
    }),
    ("decisions", "This project's decisions", |call, cursor| {
        memories(call, MemoryFilter { kind: Some(Kind::Decision), ..call.memories() }, cursor)
    }),
    ("tasks", "This project's open tasks", open_tasks),
];

pub(super) fn list() -> Vec<Resource> {
    let describe = |(name, about, _): &(&str, &str, Read)| {
        let about = format!("{about}; add ?cursor=N for more");
        Resource::new(format!("{SCHEME}{name}"), *name)
            .with_description(about)
            .with_mime_type("text/plain")
    };
    RESOURCES.iter().map(describe).collect()
}

/// The reader of `keepwell://NAME` or `keepwell://NAME?cursor=N`.
pub(super) fn find(uri: &str) -> Option<impl FnOnce(&Call<'_>) -> Result<String> + use<>> {
    let path = uri.strip_prefix(SCHEME)?;
    let (name, cursor) = path.split_once("?cursor=").unwrap_or((path, "0"));
    let (cursor, (_, _, read)) = (cursor.parse().ok()?, RESOURCES.iter().find(|it| it.0 == name)?);
    Some(move |call: &Call<'_>| read(call, cursor))
}

fn memories(call: &Call<'_>, filter: MemoryFilter, cursor: usize) -> Result<String> {
    let page = call.keepwell.memories().list_at(
        &call.listener.place,
        &filter,
        Paging { offset: cursor, limit: 100 },
    )?;
    super::tools::memory_list(call, "memories", &page, cursor)
}
