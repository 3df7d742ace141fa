//! The tools of each profile.

mod admin;
mod archive;
mod blame;
mod graph;
mod reading;
mod tidying;
mod writing;

use keepwell_core::model::{Memory, Time};
use keepwell_core::{Page, Period, SessionFilter};

pub(super) use self::reading::Context;
pub(super) use self::writing::open_tasks;
use super::Profile;
use super::tool::{Call, Entry};
use crate::mcp::error::Result;

/// How much of a memory a list gives, in bytes.
const LISTED_BYTES: usize = 700;

pub(super) const ALL: &[(Profile, &[Entry])] = &[
    (
        Profile::Default,
        &[
            Entry::of::<reading::Recall>(),
            Entry::of::<reading::Read>(),
            Entry::of::<writing::Remember>(),
            Entry::of::<writing::Forget>(),
            Entry::of::<reading::Context>(),
            Entry::of::<writing::Task>(),
            Entry::of::<blame::Blame>(),
        ],
    ),
    (
        Profile::Graph,
        &[
            Entry::of::<graph::Entities>(),
            Entry::of::<graph::Relations>(),
            Entry::of::<graph::Neighbours>(),
            Entry::of::<graph::Describe>(),
            Entry::of::<graph::Relate>(),
        ],
    ),
    (
        Profile::Archive,
        &[
            Entry::of::<archive::Sql>(),
            Entry::of::<archive::Stats>(),
            Entry::of::<archive::Sessions>(),
            Entry::of::<archive::Timeline>(),
        ],
    ),
    (
        Profile::Admin,
        &[
            Entry::of::<admin::Edit>(),
            Entry::of::<admin::History>(),
            Entry::of::<admin::Undo>(),
            Entry::of::<tidying::Review>(),
            Entry::of::<tidying::Resolve>(),
            Entry::of::<tidying::Reflect>(),
            Entry::of::<admin::Status>(),
            Entry::of::<admin::Ingest>(),
        ],
    ),
];

/// A page of memories that begins at `cursor`.
pub(super) fn memory_list(
    call: &Call<'_>,
    name: &str,
    page: &Page<Memory>,
    cursor: usize,
) -> Result<String> {
    if page.results.is_empty() {
        return Ok(format!("There are no {name}."));
    }
    let item = |(at, memory)| Ok((at, call.memory_item(memory, LISTED_BYTES)?));
    call.list(name, (cursor..).zip(&page.results).map(item), page.meta.next)
}

/// The sessions of the caller's project or of all, from a time on as people type it.
fn sessions(call: &Call<'_>, all_projects: bool, since: Option<&str>) -> Result<SessionFilter> {
    let period = since.map(|text| Period::parse(text, &call.keepwell.zone(), Time::now()));
    let since = period.transpose()?.map(|period| period.start);
    Ok(SessionFilter { project: call.project(all_projects), since, ..SessionFilter::default() })
}
