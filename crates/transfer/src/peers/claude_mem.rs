//! claude-mem: a model's observations and summaries, and the user's prompts, in SQLite or an export.

use keepwell_editors::{Machine, Result, json};
use keepwell_model::{Fidelity, Kind, Message, Note, Role, SessionId, Transcript};
use serde_json::Value;

use super::row::{Lookup, Row, paragraphs};
use super::{ImportedSession, Input, Owner, Peer, PeerData};

pub(super) const PEER: Peer = Peer {
    id: "claude-mem",
    name: "claude-mem",
    places: |machine| vec![machine.dir("CLAUDE_MEM_DATA_DIR", ".claude-mem").join("claude-mem.db")],
    recognises: |input| {
        input.has_table("sdk_sessions", &["project"])
            || input.has_record(&["observations", "sessions", "summaries"])
    },
    read,
};

const CREATED: &[&str] = &["created_at_epoch", "created_at"];

fn read(input: &Input<'_>, _: &Machine, data: &mut PeerData) -> Result<()> {
    let rows = |table, exported: &str| match input.sample() {
        [export, ..] => Ok(json::items(&export[exported]).to_vec()),
        [] => input.table(table),
    };
    let sessions = rows("sdk_sessions", "sessions")?;
    let by_memory_id = Lookup::new(&sessions, "memory_session_id");
    let add = |data: &mut PeerData, row: &Value, note: Note| {
        let session = by_memory_id.one(row, "memory_session_id").and_then(session_id);
        let at = row.time(CREATED);
        // Its own ids are small numbers, which every store has.
        let id = format!(
            "{} {} {}",
            row.word("memory_session_id"),
            at.map_or(0, |at| at.millis()),
            note.text
        );
        let owner = owner(row);
        (!note.text.is_empty()).then(|| _ = data.note(&id, owner, Note { session, ..note }, at))
    };
    data.each("an observation", &rows("observations", "observations")?, |data, row| {
        add(data, row, observation(row))
    });
    data.each("a summary", &rows("session_summaries", "summaries")?, |data, row| {
        add(data, row, summary(row))
    });

    // These may be the last trace of transcripts that the editor has deleted.
    let mut prompts = rows("user_prompts", "prompts")?;
    prompts.sort_by_key(|prompt| json::count(&prompt["prompt_number"]));
    let prompts = Lookup::new(&prompts, "content_session_id");
    data.each("a session", &sessions, |data, row| {
        let (session, mut transcript) = (session_id(row)?, Transcript::default());
        transcript.header.title = row.text("custom_title");
        for prompt in prompts.all(row, "content_session_id") {
            transcript.push(
                Message::new(Role::User, prompt.word("prompt_text")).at(prompt.time(CREATED)),
            );
        }
        if transcript.is_blank() {
            let started = row.time(&["started_at_epoch", "started_at"]);
            transcript.push(Message::new(Role::User, row.word("user_prompt")).at(started));
        }
        if !transcript.is_blank() {
            let (owner, fidelity) = (owner(row), Fidelity::Partial);
            data.sessions.push(ImportedSession { session, owner, fidelity, transcript });
        }
        Some(())
    });
    Ok(())
}

/// It keeps only the name of a repository's folder, or `parent/worktree`.
fn owner(row: &Value) -> Owner {
    match Owner::written(
        &row.text("merged_into_project").or_else(|| row.text("project")).unwrap_or_default(),
    ) {
        Owner::Named(name) => Owner::Named(name.split('/').next().unwrap_or(&name).to_owned()),
        other => other,
    }
}

fn session_id(row: &Value) -> Option<SessionId> {
    let editor = match row.word("platform_source") {
        "" | "claude" => "claude-code",
        "gemini" => "gemini-cli",
        other => other,
    };
    Some(SessionId::new(editor, &row.text("content_session_id")?))
}

fn observation(row: &Value) -> Note {
    let fields = ["title", "subtitle", "narrative", "text"].into_iter();
    let mut files = [row.list("files_modified"), row.list("files_read")].concat();
    files.sort();
    files.dedup();
    Note {
        text: paragraphs(fields.filter_map(|field| row.text(field)).chain(row.list("facts"))),
        kind: match row.word("type") {
            "decision" => Kind::Decision,
            "discovery" => Kind::Fact,
            "security_alert" | "security_note" => Kind::Gotcha,
            _ => Kind::History,
        },
        tags: row.text("type").into_iter().chain(row.list("concepts")).collect(),
        files,
        ..Note::default()
    }
}

fn summary(row: &Value) -> Note {
    let parts = [
        ("Request", "request"),
        ("Investigated", "investigated"),
        ("Learned", "learned"),
        ("Completed", "completed"),
        ("Next", "next_steps"),
        ("Notes", "notes"),
    ];
    let lines =
        parts.iter().filter_map(|(label, field)| Some(format!("{label}: {}", row.text(field)?)));
    Note {
        text: lines.collect::<Vec<_>>().join("\n"),
        kind: Kind::History,
        tags: vec!["summary".into()],
        files: row.list("files_edited"),
        ..Note::default()
    }
}
