//! Revisions and sessions' headings as the rows of a remote, and back.

use std::fmt::Display;
use std::str::FromStr;

use keepwell_model::{Audience, Body, Origin, ProjectId, Revision, Version};
use keepwell_remotes::rows::{Head, RevisionRow, SessionRow, Within};
use keepwell_remotes::{Error, Result};
use keepwell_store::Heading;
use serde::de::DeserializeOwned;
use serde_json::json;

pub(crate) fn revision_row(head: Head, version: Version) -> crate::Result<RevisionRow> {
    let Version { record, revision, body } = version;
    let row = RevisionRow {
        head: Head { host: revision.host.to_string(), at: Some(revision.at), ..head },
        record: record.to_string(),
        revision: revision.id.to_string(),
        counter: revision.counter,
        parents: json!(revision.parents).to_string(),
        state: revision.state.to_string(),
        signed: revision.author,
        shape: body.type_name().into(),
        body: body.checked_json()?,
        ..RevisionRow::default()
    };
    Ok(match body {
        Body::Memory(note) => RevisionRow {
            kind: Some(note.kind.to_string()),
            scope: Some(note.scope.to_string()),
            status: note.status().map(Into::into),
            text: note.text,
            ..row
        },
        Body::Entity(entity) => {
            RevisionRow { kind: entity.kind, text: entity.name.to_string(), ..row }
        }
        Body::Relation(relation) => RevisionRow {
            kind: Some(relation.label.to_string()),
            source: Some(relation.from.address()),
            target: Some(relation.to.address()),
            ..row
        },
    })
}

/// The revision in a row. That of a `teammate` bears their name, and never passes for the user's
/// own words, whatever the row says.
pub(crate) fn version(row: &RevisionRow, teammate: Option<String>) -> Result<Version> {
    let mut body = Body::from_json(&row.shape, &row.body).map_err(malformed)?;
    if teammate.is_some() && body.audience() != Audience::Team {
        return Err(malformed("it is another person's, and not for the team"));
    }
    if let (Some(_), Body::Memory(note)) = (&teammate, &mut body)
        && note.origin == Origin::User
    {
        note.origin = Origin::Teammate;
    }
    let revision = Revision {
        id: parse(&row.revision)?,
        counter: row.counter,
        parents: from_json(&row.parents)?,
        state: parse(&row.state)?,
        teammate: teammate.is_some(),
        author: teammate.unwrap_or_else(|| row.signed.clone()),
        host: parse(&row.head.host)?,
        at: row.head.at.ok_or_else(|| malformed("it has no time"))?,
    };
    Ok(Version { record: parse(&row.record)?, revision, body })
}

pub(crate) fn session_row(head: Head, within: Within, of: Heading, fingerprint: i64) -> SessionRow {
    SessionRow {
        head,
        within,
        parent: of.parent.map(|id| id.to_string()),
        forked_from: of.forked_from.map(|id| id.to_string()),
        agent: of.agent,
        title: of.title,
        opening: of.opening,
        cwd: of.cwd,
        branch: of.branch,
        branches: json!(of.branches).to_string(),
        updated: of.updated,
        turns: of.turns,
        epoch: of.epoch,
        fidelity: of.fidelity.to_string(),
        fingerprint,
    }
}

/// A header's fingerprint. Its upper half is the `edition`, which stays while the session only grows.
///
/// It is negative, as the plain sums that the first release sent never are.
pub(crate) fn fingerprint(edition: i64, rest: i64) -> i64 {
    i64::MIN | edition << 32 | rest & 0xffff_ffff
}

pub(crate) fn edition(header: &SessionRow) -> Option<i64> {
    (header.fingerprint < 0).then_some(header.fingerprint >> 32)
}

pub(crate) fn heading(row: SessionRow, teammate: Option<String>) -> Result<Heading> {
    Ok(Heading {
        id: parse(&row.within.session)?,
        host: parse(&row.head.host)?,
        project: project(&row.head),
        fidelity: parse(&row.fidelity)?,
        epoch: row.epoch.max(1),
        turns: row.turns,
        started: row.head.at,
        updated: row.updated,
        parent: row.parent.as_deref().map(parse).transpose()?,
        forked_from: row.forked_from.as_deref().map(parse).transpose()?,
        agent: row.agent,
        branch: row.branch,
        branches: from_json(&row.branches)?,
        cwd: row.cwd,
        title: row.title,
        opening: row.opening,
        teammate,
    })
}

pub(crate) fn project(head: &Head) -> Option<ProjectId> {
    head.project.as_ref()?.parse().ok()
}

pub(crate) fn parse<T: FromStr<Err: Display>>(text: &str) -> Result<T> {
    text.parse().map_err(malformed)
}

pub(crate) fn from_json<T: DeserializeOwned>(text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(malformed)
}

pub(crate) fn malformed(why: impl Display) -> Error {
    Error::Malformed(why.to_string())
}
