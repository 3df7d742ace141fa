//! Ghost: memories, decisions, tasks and the links between memories, in SQLite.

use std::collections::HashMap;

use keepwell_editors::{Machine, Result};
use keepwell_model::{Decision, DecisionStatus, Importance, Kind, Node, Note, Priority, Task};
use serde_json::Value;

use super::row::{Lookup, Row, paragraphs};
use super::{Input, Owner, Peer, PeerData};

pub(super) const PEER: Peer = Peer {
    id: "ghost",
    name: "Ghost",
    places: |machine| vec![machine.data_dir().join("ghost/ghost.db")],
    recognises: |input| input.has_table("memories", &["project_id", "category", "content"]),
    read,
};

const CHANGED: &[&str] = &["updated_at", "created_at"];

fn read(input: &Input<'_>, _: &Machine, data: &mut PeerData) -> Result<()> {
    let (projects, memories) = (input.table("projects")?, input.table("memories")?);
    let (decisions, mut links) = (input.table("decisions")?, input.table("memory_links")?);
    links.retain(|link| link["invalidated_at"].is_null());

    let projects = Lookup::new(&projects, "id");
    let owner = |row: &Value| match projects.one(row, "project_id") {
        _ if row["project_id"] == "_global" => Owner::Global,
        // A project made over MCP has its name in the place of its path.
        Some(project) => Owner::written(project.word("path")),
        None => Owner::Unknown,
    };

    // Recording a decision also writes a memory, which only its wording joins to the decision.
    let logged: HashMap<_, _> = decisions
        .iter()
        .map(|row| {
            let [title, what, why] = ["title", "decision", "rationale"].map(|it| row.word(it));
            ((row.word("project_id"), format!("{title}: {what}. Rationale: {why}")), row)
        })
        .collect();
    let original = |memory: &Value| {
        let wording = (memory.word("project_id"), memory.word("content").to_owned());
        logged.get(&wording).filter(|_| memory["source"] == "decision_log")?.id("id")
    };
    let by_id = Lookup::new(&memories, "id");
    let end = |link: &Value, field| {
        by_id.one(link, field).and_then(|memory| original(memory).or_else(|| memory.id("id")))
    };
    let supersedes = || links.iter().filter(|link| link["relation"] == "supersedes");
    let superseded: HashMap<_, _> =
        supersedes().filter_map(|link| Some((end(link, "target_id")?, link))).collect();
    let add = |data: &mut PeerData, row: &Value, note: Note| {
        let id = row.id("id")?;
        let link = superseded.get(&id);
        let successor = row.id("superseded_by").or_else(|| end(link?, "source_id"));
        let successor = successor.map(|id| data.record(&id));
        let item = data.note(&id, owner(row), note, row.time(CHANGED));
        if link.is_some() || row["status"] == "superseded" {
            item.retire(link.and_then(|link| link.time(&["created_at"])), successor);
        }
        Some(())
    };

    data.each("a memory", memories.iter().filter(|row| original(row).is_none()), |data, row| {
        let note = memory(row)?;
        if note.pinned
            && note.tags.iter().any(|tag| tag == "non-negotiable")
            && owner(row) == Owner::Global
        {
            data.remarks.push(format!(
                "Ghost adds a pinned rule about commits that you did not write; if you do not want \
                 it, run `keepwell forget {}`.",
                data.record(&row.id("id")?).short()
            ));
        }
        add(data, row, note)
    });
    data.each("a decision", &decisions, |data, row| add(data, row, decision(row)?));
    data.each("a task", &input.table("tasks")?, |data, row| {
        let blocker = row.id("blocked_by").map(|id| data.record(&id).to_string());
        add(data, row, task(row, blocker)?)
    });
    data.each(
        "a link",
        links.iter().filter(|link| link["relation"] != "supersedes"),
        |data, link| {
            let (from, to) = (end(link, "source_id")?, end(link, "target_id")?);
            let label =
                Some(link.word("relation")).filter(|it| *it != "duplicate").unwrap_or("duplicates");
            let arrow = (Node::Memory(data.record(&from)), label, Node::Memory(data.record(&to)));
            let owner = owner(by_id.one(link, "source_id")?);
            data.relation(&format!("{from} {label} {to}"), owner, arrow, link.time(CHANGED))
                .map(drop)
        },
    );
    for state in input.table("ghost_state")? {
        if let Some(text) = state.text("learned_context") {
            let id = format!("context:{}", state.word("project_id"));
            let note = Note { text, kind: Kind::Architecture, ..Note::default() };
            data.note(&id, owner(&state), note, state.time(CHANGED));
        }
    }
    Ok(())
}

fn memory(row: &Value) -> Option<Note> {
    let mut note = Note {
        text: row.text("content")?,
        kind: row.word("category").parse().unwrap_or_default(),
        importance: Importance::nearest(row["importance"].as_f64().unwrap_or(0.5) * 10.0),
        pinned: row.flag("pinned"),
        tags: row.list("tags"),
        ..Note::default()
    };
    // Ghost still finds a resolved memory, but leaves it out of its digest.
    if !row["resolved_at"].is_null() {
        note.importance = Importance::nearest(1.0);
        note.tags.push("resolved".into());
    }
    Some(note)
}

fn decision(row: &Value) -> Option<Note> {
    let what = row.text("decision")?;
    Some(Note {
        text: row.text("title").map_or_else(|| what.clone(), |title| format!("{title}: {what}")),
        kind: Kind::Decision,
        tags: row.list("tags"),
        decision: Some(Decision {
            status: row.word("status").parse::<DecisionStatus>().unwrap_or_default(),
            rationale: row.text("rationale"),
            alternatives: row.list("alternatives"),
        }),
        ..Note::default()
    })
}

fn task(row: &Value, blocker: Option<String>) -> Option<Note> {
    let request = row.id("pr_number").map(|number| format!("Pull request #{number}"));
    let parts = [Some(row.text("title")?), row.text("description"), row.text("notes"), request];
    let priority = match row["priority"].as_u64() {
        Some(0) => Priority::Critical,
        Some(1) => Priority::High,
        Some(2) | None => Priority::Medium,
        Some(_) => Priority::Low,
    };
    Some(Note {
        text: paragraphs(parts.into_iter().flatten()),
        kind: Kind::Task,
        branch: row.text("branch"),
        task: Some(Task {
            status: row.word("status").parse().unwrap_or_default(),
            priority,
            blocker,
        }),
        ..Note::default()
    })
}
