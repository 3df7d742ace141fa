//! neo4j-memory: entities, what was observed of them and their relations, in SQLite.

use keepwell_editors::{Machine, Result};
use keepwell_model::{Importance, Kind, Node, Note};
use serde_json::Value;

use super::row::{Lookup, Row, claude_session};
use super::{Input, Owner, Peer, PeerData};

pub(super) const PEER: Peer = Peer {
    id: "neo4j-memory",
    name: "neo4j-memory",
    places: |machine| vec![machine.home.join(".claude-neo4j/memory.sqlite")],
    recognises: |input| input.has_table("observations", &["entity_id", "text"]),
    read,
};

const CHANGED: &[&str] = &["updated_at", "created_at"];

fn read(input: &Input<'_>, _: &Machine, data: &mut PeerData) -> Result<()> {
    let (entities, sessions) = (input.table("entities")?, input.table("sessions")?);
    let (by_id, sessions) = (Lookup::new(&entities, "id"), Lookup::new(&sessions, "project"));
    let owner = |entity: &Value| match Owner::written(entity.word("project")) {
        Owner::Unknown => Owner::Global,
        // A project with no remote goes by its folder's name, and a session there has the folder.
        Owner::Named(name) => sessions
            .all(entity, "project")
            .iter()
            .map(|session| session.word("cwd"))
            .find(|cwd| cwd.rsplit(['/', '\\']).next() == Some(&name))
            .map_or(Owner::Named(name), Owner::written),
        other => other,
    };
    // Its own ids of entities are small numbers, which every store has.
    let id = |entity: &Value| format!("{} {}", entity.word("project"), entity.word("name"));

    data.each("an entity", &entities, |data, row| {
        let about = (row.text("type"), None);
        data.entity(&id(row), owner(row), row.word("name"), about, row.time(CHANGED)).map(drop)
    });
    data.each("an observation", &input.table("observations")?, |data, row| {
        let entity = by_id.one(row, "entity_id")?;
        let standing = standing(entity);
        let note = Note {
            text: row.text("text")?,
            kind: standing.unwrap_or_else(|| kind_of(entity.word("type"))),
            importance: standing.map_or_else(Importance::default, |_| Importance::nearest(8.0)),
            entity: entity.word("name").parse().ok(),
            subsystem: row.text("subsystem"),
            session: claude_session(row.word("session_id")),
            ..Note::default()
        };
        data.note(&row.id("id")?, owner(entity), note, row.time(CHANGED));
        Some(())
    });
    data.each("a relation", &input.table("relations")?, |data, row| {
        let (from, to) = (by_id.one(row, "from_id")?, by_id.one(row, "to_id")?);
        let node = |entity: &Value| entity.word("name").parse().ok().map(Node::Entity);
        let (label, at) = (row.word("type"), row.time(CHANGED));
        let id = format!("{} {label} {}", id(from), id(to));
        data.relation(&id, owner(from), (node(from)?, label, node(to)?), at).map(drop)
    });
    Ok(())
}

/// The kind of an entity's observations, if they are those that it gives to every session.
fn standing(entity: &Value) -> Option<Kind> {
    let sort = entity.word("type").to_lowercase();
    let is = |starts: [&str; 2]| starts.iter().any(|start| sort.starts_with(start));
    if entity.word("name").eq_ignore_ascii_case("user") || is(["user", "preference"]) {
        Some(Kind::Preference)
    } else {
        is(["constraint", "convention"]).then_some(Kind::Convention)
    }
}

/// The kind of what is observed of an entity, whose type is in any words.
pub(super) fn kind_of(entity_type: &str) -> Kind {
    match entity_type.to_lowercase().as_str() {
        "deadend" => Kind::DeadEnd,
        // Something said about a task is not itself a thing to do.
        "task" => Kind::Fact,
        other => other.parse().unwrap_or_default(),
    }
}
