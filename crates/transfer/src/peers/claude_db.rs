//! claude-db: observations and distilled facts, in SQLite or a JSON Lines export.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use keepwell_editors::{Machine, Result, file};
use keepwell_model::{Kind, Note};
use serde_json::Value;

use super::row::{Lookup, Row, claude_session};
use super::{Input, Owner, Peer, PeerData};

pub(super) const PEER: Peer = Peer {
    id: "claude-db",
    name: "claude-db",
    places,
    recognises: |input| {
        input.has_table("observations", &["project", "kind", "title", "body"])
            || input.has_record(&["sessionId", "project", "kind", "body"])
    },
    read,
};

fn places(machine: &Machine) -> Vec<PathBuf> {
    let home = machine.home.join(".claude-memory");
    let config = file::optional_json(&home.join("config.json"));
    let chosen = machine.var("CLAUDE_DB_URL").or(config["database"].as_str()).map(|url| {
        let path = ["sqlite://", "sqlite:", "file:"].iter().find_map(|it| url.strip_prefix(it));
        machine.expand(Path::new(path.unwrap_or(url)))
    });
    chosen.into_iter().chain([home.join("memory.db")]).collect()
}

fn read(input: &Input<'_>, _: &Machine, data: &mut PeerData) -> Result<()> {
    let links = input.table("project_links")?;
    let links = Lookup::new(&links, "folder");
    let owner = |row: &Value| match (row.word("project"), links.one(row, "project")) {
        (personal, _) if personal.starts_with("@you:") => Owner::Global,
        (folder, Some(link)) => match Owner::written(link.word("project_key")) {
            Owner::Remote(remote) => {
                Owner::Folder(folder.into(), Some(format!("https://{remote}")))
            }
            _ => Owner::written(folder),
        },
        (project, None) => Owner::written(project),
    };
    let take = |data: &mut PeerData, row: &Value| {
        let at = row.time(&["created_at", "createdAt"]);
        let item = data.note(&row.id("id")?, owner(row), observation(row)?, at);
        if row["status"] == "replaced" {
            item.retire(None, None);
        }
        Some(())
    };
    if input.database().is_none() {
        return data.each_record("an observation", input, take);
    }

    let observations = input.table("observations")?;
    data.each("an observation", &observations, take);
    let titles: HashSet<_> = observations.iter().map(|row| row.word("title")).collect();
    for row in input.table("sessions")? {
        if let Some(text) = row.text("summary").filter(|text| !titles.contains(text.as_str())) {
            let id = row.word("id");
            let note =
                Note { text, kind: Kind::History, session: claude_session(id), ..Note::default() };
            let at = row.time(&["updated_at", "ended_at", "started_at"]);
            data.note(&format!("session:{id}"), owner(&row), note, at);
        }
    }
    Ok(())
}

fn observation(row: &Value) -> Option<Note> {
    let text = match (row.text("title"), row.text("body")) {
        // A title is often just the start of the body, cut short.
        (Some(title), Some(body)) if !body.contains(title.trim_end_matches(['.', '…'])) => {
            format!("{title}\n\n{body}")
        }
        (title, body) => body.or(title)?,
    };
    let session = row.text("session_id").or_else(|| row.text("sessionId")).unwrap_or_default();
    let mut tags = row.list("tags");
    let mut take_tag = |prefix: &str| {
        let at = tags.iter().position(|tag| tag.starts_with(prefix))?;
        Some(tags.remove(at)[prefix.len()..].to_owned())
    };
    let (key, fact) = (take_tag("key:"), take_tag("type:"));
    let kind = match fact.as_deref().unwrap_or(row.word("kind")) {
        _ if tags.iter().any(|tag| tag == "handoff") => Kind::Handoff,
        "todo" => Kind::Task,
        "rule" | "preference" => Kind::Preference,
        "decision" => Kind::Decision,
        "deadend" => Kind::DeadEnd,
        // What its hooks capture is an account of one turn or commit, whatever they call it.
        _ if !matches!(session.as_str(), "manual" | "facts") => Kind::History,
        "bugfix" => Kind::Gotcha,
        "pattern" => Kind::Pattern,
        _ => Kind::Fact,
    };
    let within = |file: String| match Path::new(&file).strip_prefix(row.word("project")) {
        Ok(relative) => relative.to_string_lossy().into_owned(),
        Err(_) => file,
    };
    Some(Note {
        text,
        kind,
        key: key.and_then(|key| key.parse().ok()),
        tags,
        files: row.list("files").into_iter().map(within).collect(),
        session: claude_session(&session),
        ..Note::default()
    })
}
