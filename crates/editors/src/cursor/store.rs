//! The database of one chat of Cursor's CLI: blobs named by their hashes, and a root that lists them.

use std::collections::HashSet;

use keepwell_model::{Header, Role, SkipKind, Time, Transcript};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::prompt;
use crate::dialogue::Dialogue;
use crate::parser::Parser;
use crate::support::protobuf::Proto;
use crate::support::sqlite::{self, Database};
use crate::support::{chat, file, json};
use crate::{Error, Machine, Part, Result, Sink};

/// The fields worth keeping. Another holds an encryption key.
const META_FIELDS: &[&str] = &["agentId", "name", "createdAt", "mode", "lastUsedModel"];

pub(super) fn read(db: &Database, machine: &Machine, sink: &mut dyn Sink) -> Result<()> {
    db.require("meta", &["key", "value"])?;
    db.require("blobs", &["id", "data"])?;
    let query = "SELECT coalesce(unhex(value), value) FROM meta WHERE CAST(key AS TEXT) = '0'";
    let Some(meta) = db.bytes(query, [])? else {
        return match db.bytes("SELECT id FROM blobs", [])? {
            Some(_) => Err(Error::SchemaChanged("the table meta has no key 0".into())),
            None => Ok(()),
        };
    };
    let meta: Value = json::parse(&String::from_utf8_lossy(&meta))?;
    let Some(root) = meta["latestRootBlobId"].as_str() else {
        return Err(Error::SchemaChanged("a chat has no latestRootBlobId".into()));
    };

    // The folder above the chat's is named by the MD5 of its working directory.
    let hash = file::ancestor_name(&db.path, 2);
    let mut known = machine.workdirs.iter().filter_map(|folder| folder.to_str());
    let cwd = known.find(|folder| format!("{:x}", md5::compute(folder)) == hash).map(Into::into);
    let files = [db.path.clone(), db.path.with_extension("db-wal")];
    // Reading a database can leave an empty log beside it, whose time says nothing.
    let written = files.iter().filter(|path| path.metadata().is_ok_and(|file| file.len() > 0));
    let store = Store { cwd, updated: written.filter_map(|path| file::modified(path)).max() };

    let part = Part::main(file::ancestor_name(&db.path, 1), store);
    sink.snapshot(part, Some(sqlite::stamp(&meta)), &mut || {
        let mut kept = json::pick(&meta, META_FIELDS);
        kept["messages"] = messages(db, root)?.into();
        Ok(kept.to_string())
    })
}

/// The messages below `root`, in order. A list names messages in field 1 and further lists in 2.
fn messages(db: &Database, root: &str) -> Result<Vec<Value>> {
    let (mut messages, mut visited) = (Vec::new(), HashSet::new());
    let mut pending = vec![root.to_owned()];
    while let Some(id) = pending.pop() {
        let Some(blob) = db.bytes("SELECT data FROM blobs WHERE id = ?", [&id])? else { continue };
        if blob.starts_with(b"{") {
            // Equal messages share a blob, so only lists are visited once.
            messages.push(json::parse(&String::from_utf8_lossy(&blob)).unwrap_or_default());
        } else if visited.insert(id) {
            let list = Proto(&blob);
            let named = list.repeated(1).chain(list.repeated(2)).filter(|id| id.0.len() == 32);
            let named: Vec<String> =
                named.map(|id| id.0.iter().map(|byte| format!("{byte:02x}")).collect()).collect();
            pending.extend(named.into_iter().rev());
        }
    }
    if messages.is_empty() && visited.iter().any(|id| id != root) {
        return Err(Error::SchemaChanged("a chat's blobs are not JSON messages".into()));
    }
    Ok(messages)
}

#[derive(Serialize, Deserialize)]
pub(super) struct Store {
    cwd: Option<String>,
    updated: Option<Time>,
}

impl Parser for Store {
    const FORMAT: &'static str = "cursor-agent/store";
    const KNOWS_SPEAKERS: bool = true;

    fn parse(&mut self, text: &str, out: &mut Transcript) {
        let Some(meta) = json::document::<Value>(text, out) else { return };
        out.header = Header {
            cwd: self.cwd.clone(),
            title: json::said(&meta["name"]).filter(|name| *name != "New Agent").map(Into::into),
            started: json::time(&meta["createdAt"]),
            updated: self.updated,
            ..Header::default()
        };
        let mut dialogue = Dialogue::default();
        let model = json::said(&meta["lastUsedModel"]);
        for message in json::items(&meta["messages"]) {
            if !message["role"].is_string() {
                out.skip(SkipKind::Malformed, "a message with no role");
            }
            let turns = chat::turns(message, prompt);
            // The opening message describes the machine, and at length the agent's rules.
            let is_preamble = |text: &str| text.starts_with("<user_info>");
            let preamble = turns.iter().find(|turn| is_preamble(&turn.text));
            if let Some(preamble) = preamble {
                let mut lines = preamble.text.lines();
                let folder = lines.find_map(|line| line.strip_prefix("Workspace Path: "));
                out.header.saw_cwd(folder.unwrap_or_default().trim());
            }
            if preamble.is_some() && !message["content"].to_string().contains("<user_query>") {
                continue;
            }
            for turn in turns {
                let by = model.filter(|_| turn.role == Role::Assistant);
                dialogue.add(turn.by(by), out);
            }
        }
    }
}
