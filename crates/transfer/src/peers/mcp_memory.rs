//! The MCP reference memory server: entities and relations as JSON Lines.
//!
//! It has no ids, times or projects, so a record is known by its words.

use std::path::PathBuf;

use keepwell_editors::{Machine, Result, json};
use keepwell_model::{Node, Note};
use serde_json::Value;

use super::neo4j_memory::kind_of;
use super::row::Row;
use super::{Input, Owner, Peer, PeerData, entries};

pub(super) const PEER: Peer = Peer {
    id: "mcp-memory",
    name: "the MCP memory server",
    places,
    recognises: |input| {
        input.has_record(&["type", "name", "observations"])
            || input.has_record(&["type", "from", "to", "relationType"])
    },
    read,
};

fn places(machine: &Machine) -> Vec<PathBuf> {
    const DIST: &str = "node_modules/@modelcontextprotocol/server-memory/dist";
    let installs = entries(&machine.dir("npm_config_cache", ".npm").join("_npx")).into_iter();
    installs
        .flat_map(|folder| ["memory.jsonl", "memory.json"].map(|name| folder.join(DIST).join(name)))
        .chain(machine.path_var("MEMORY_FILE_PATH"))
        .collect()
}

fn read(input: &Input<'_>, _: &Machine, data: &mut PeerData) -> Result<()> {
    data.each_record("a record", input, |data, row| match json::keyword(&row["type"]).as_str() {
        "entity" => entity(data, row),
        "relation" => relation(data, row),
        _ => None,
    })?;
    for item in &mut data.items {
        item.by_content = true;
    }
    Ok(())
}

fn entity(data: &mut PeerData, row: &Value) -> Option<()> {
    let name = row.word("name");
    data.each("an observation", json::items(&row["observations"]), |data, observation| {
        let text = json::filled(observation)?;
        let id = format!("{name}: {text}");
        let kind = kind_of(row.word("entityType"));
        let note = Note { text, kind, entity: name.parse().ok(), ..Note::default() };
        data.note(&id, Owner::Unknown, note, None);
        Some(())
    });
    data.entity(name, Owner::Unknown, name, (row.text("entityType"), None), None).map(drop)
}

fn relation(data: &mut PeerData, row: &Value) -> Option<()> {
    let [from, label, to] = ["from", "relationType", "to"].map(|field| row.word(field));
    let arrow = (Node::Entity(from.parse().ok()?), label, Node::Entity(to.parse().ok()?));
    data.relation(&format!("{from} {label} {to}"), Owner::Unknown, arrow, None).map(drop)
}
