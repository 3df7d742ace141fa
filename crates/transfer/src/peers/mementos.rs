//! mementos: keyed memories with their versions, a graph and tasks, in SQLite or a JSON export.

use std::path::PathBuf;

use keepwell_editors::{Machine, Result, json};
use keepwell_model::{Importance, Kind, Node, Note, Scope, Task, TaskStatus};
use serde_json::Value;

use super::row::{Lookup, Row, paragraphs};
use super::{Input, Owner, Peer, PeerData, entries};

pub(super) const PEER: Peer = Peer {
    id: "mementos",
    name: "mementos",
    places,
    recognises: |input| input.has_table("memories", FIELDS) || exported(input).is_some(),
    read,
};

const FIELDS: &[&str] = &["key", "value", "category", "scope"];
const CHANGED: &[&str] = &["updated_at", "created_at"];

fn places(machine: &Machine) -> Vec<PathBuf> {
    let variables = ["HASNA_MEMENTOS_DB_PATH", "MEMENTOS_DB_PATH"];
    let folders = machine.workdirs.iter().flat_map(|folder| folder.ancestors());
    let home = machine.home.join(".hasna/mementos");
    variables
        .into_iter()
        .filter_map(|variable| machine.path_var(variable))
        .chain(folders.chain([&*machine.home]).map(|it| it.join(".mementos/mementos.db")))
        .chain([home.join("mementos.db")])
        .chain(entries(&home.join("profiles")))
        .collect()
}

/// The memories of an export: a list, which later releases put in an envelope.
fn exported<'a>(input: &'a Input<'_>) -> Option<&'a [Value]> {
    let [document] = input.sample() else { return None };
    let within = document.as_object().into_iter().flat_map(|envelope| envelope.values());
    let is_memory = |row: &Value| FIELDS.iter().all(|field| row.get(field).is_some());
    within.chain([document]).map(json::items).find(|rows| rows.iter().any(is_memory))
}

fn read(input: &Input<'_>, _: &Machine, data: &mut PeerData) -> Result<()> {
    let (projects, agents) = (input.table("projects")?, input.table("agents")?);
    let (projects, agents) = (Lookup::new(&projects, "id"), Lookup::new(&agents, "id"));
    // Having no project means only that the user named none.
    let owner = |row: &Value| match projects.one(row, "project_id") {
        _ if row["scope"] == "global" => Owner::Global,
        Some(project) => Owner::written(project.word("path")),
        None => Owner::Unknown,
    };

    let stored = input.table("memories")?;
    let (mut versions, links) = (input.table("memory_versions")?, input.table("memory_links")?);
    versions.sort_by_key(|version| json::count(&version["version"]));
    let versions = Lookup::new(&versions, "memory_id");
    let is_superseding = |link: &&Value| link["relation_type"] == "supersedes";
    let superseded = Lookup::new(links.iter().filter(is_superseding), "target_memory_id");
    let (entities, subjects) = (input.table("entities")?, input.table("entity_memories")?);
    let (named, subjects) = (Lookup::new(&entities, "id"), Lookup::new(&subjects, "memory_id"));
    let name = |row: &Value, field| named.one(row, field)?.word("name").parse().ok();

    data.each("a memory", exported(input).unwrap_or(&stored), |data, row| {
        let id = row.id("id")?;
        let agent = agents.one(row, "agent_id").and_then(|agent| agent.text("name"));
        let lasting = Note {
            key: row.word("key").parse().ok(),
            // An export has only an agent's id, under which no agent would ask for its memories.
            scope: match row.word("scope") {
                "private" if agent.is_some() => Scope::Agent,
                "working" => Scope::Working,
                _ => Scope::Project,
            },
            agent,
            expires: ["expires_at", "valid_until"].iter().filter_map(|it| row.time(&[it])).min(),
            entity: subjects.one(row, "id").and_then(|subject| name(subject, "entity_id")),
            ..Note::default()
        };
        let now = version(row, lasting.clone())?;
        for earlier in versions.all(row, "id") {
            if let Some(note) = version(earlier, lasting.clone()) {
                data.note(&id, owner(row), note, earlier.time(CHANGED));
            }
        }
        let link = superseded.one(row, "id");
        let successor =
            link.and_then(|link| link.id("source_memory_id")).map(|id| data.record(&id));
        let item = data.note(&id, owner(row), now, row.time(CHANGED));
        if link.is_some() || matches!(row.word("status"), "archived" | "expired") {
            item.retire(link.and_then(|link| link.time(CHANGED)), successor);
        }
        Some(())
    });
    if exported(input).is_some() {
        data.remarks.push(
            "An export of mementos names no projects and has no history; its database has both."
                .into(),
        );
    }

    data.each("an entity", &entities, |data, row| {
        let about = (row.text("type"), row.text("description"));
        data.entity(&row.id("id")?, owner(row), row.word("name"), about, row.time(CHANGED))
            .map(drop)
    });
    data.each("a relation", &input.table("relations")?, |data, row| {
        let (from, to) = (name(row, "source_entity_id")?, name(row, "target_entity_id")?);
        let arrow = (Node::Entity(from), row.word("relation_type"), Node::Entity(to));
        let owner = owner(named.one(row, "source_entity_id")?);
        data.relation(&row.id("id")?, owner, arrow, row.time(CHANGED)).map(drop)
    });
    let by_id = Lookup::new(&stored, "id");
    data.each("a link", links.iter().filter(|link| !is_superseding(link)), |data, link| {
        let node = |field| Some(Node::Memory(data.record(&link.id(field)?)));
        let label = link.word("relation_type").replace("related_to", "related");
        let arrow = (node("source_memory_id")?, label.as_str(), node("target_memory_id")?);
        let owner = owner(by_id.one(link, "source_memory_id")?);
        data.relation(&link.id("id")?, owner, arrow, link.time(CHANGED)).map(drop)
    });

    let comments = input.table("task_comments")?;
    let comments = Lookup::new(&comments, "task_id");
    data.each("a task", &input.table("tasks")?, |data, row| {
        let note = task(row, comments.all(row, "id"))?;
        data.note(&row.id("id")?, owner(row), note, row.time(CHANGED));
        Some(())
    });
    Ok(())
}

/// What one version of a memory says, on top of what all of them share.
fn version(row: &Value, lasting: Note) -> Option<Note> {
    let hint = row.text("when_to_use").map(|hint| format!("Use when: {hint}"));
    Some(Note {
        text: paragraphs(
            [Some(row.text("value")?), row.text("summary"), hint].into_iter().flatten(),
        ),
        kind: match row.word("category") {
            "procedural" => Kind::Procedure,
            other => other.parse().unwrap_or_default(),
        },
        importance: Importance::nearest(row["importance"].as_f64().unwrap_or(5.0)),
        pinned: row.flag("pinned"),
        tags: row.list("tags"),
        ..lasting
    })
}

fn task(row: &Value, comments: &[&Value]) -> Option<Note> {
    let due = row.text("due_at").map(|due| format!("Due {due}"));
    let comments = comments.iter().map(|it| it.text("body").or_else(|| it.text("content")));
    let parts =
        [Some(row.text("subject")?), row.text("description"), due].into_iter().chain(comments);
    let mut tags = row.list("tags");
    let status = match row.word("status") {
        "in_progress" => TaskStatus::Active,
        "completed" => TaskStatus::Done,
        ended @ ("failed" | "cancelled") => {
            tags.push(ended.into());
            TaskStatus::Done
        }
        _ => TaskStatus::Pending,
    };
    let priority = row.word("priority").parse().unwrap_or_default();
    Some(Note {
        text: paragraphs(parts.flatten()),
        kind: Kind::Task,
        tags,
        task: Some(Task { status, priority, blocker: None }),
        ..Note::default()
    })
}
