//! A filter of sessions, in the terms of a remote.

use keepwell_remotes::{Filter, Test};
use keepwell_store::SessionFilter;

/// As much of a filter as the rows of a session can be tested by.
pub fn narrowed(sessions: &SessionFilter) -> Filter {
    let mut filter = Filter::all();
    if let Some(project) = &sessions.project {
        filter = filter.is("project", project.as_str());
    }
    if !sessions.editors.is_empty() {
        filter = filter.any("editor", sessions.editors.clone());
    }
    let since = sessions.since.map(|time| Test::AtLeast(time.millis()));
    let until = sessions.until.map(|time| Test::Below(time.millis()));
    since.into_iter().chain(until).fold(filter, |filter, test| filter.and("at", test))
}
