//! Finding the IDE's chats in `state.vscdb`, which can be many gigabytes.
//!
//! Only the keys of chats are read: the same tables hold the sign-in tokens.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};

use keepwell_model::{Fidelity, SkipKind};
use serde_json::{Value, json};

use super::composer::Composer;
use crate::support::sqlite::{self, Database};
use crate::support::workspace::{self, STATE};
use crate::support::{file, json};
use crate::{Checked, Editor, Error, Format, Machine, Part, Result, Scan, Sink};

const CHATS: &str = "cursorDiskKV";
const ITEMS: &str = "ItemTable";
const ORDER: &str = "fullConversationHeadersOnly";

/// The fields worth keeping. Others hold copies of files and an encryption key.
const COMPOSER_FIELDS: &[&str] =
    &["name", "createdAt", "lastUpdatedAt", "unifiedMode", "modelConfig", "subagentInfo"];

pub(crate) struct Cursor;

impl Editor for Cursor {
    fn id(&self) -> &'static str {
        "cursor"
    }

    fn name(&self) -> &'static str {
        "Cursor"
    }

    fn checked(&self) -> Checked {
        Checked::RealFiles
    }

    fn moved_by(&self) -> &'static [&'static str] {
        &["XDG_CONFIG_HOME"]
    }

    fn roots(&self, machine: &Machine) -> Vec<PathBuf> {
        vec![machine.app_dir().join("Cursor/User")]
    }

    fn scan(&self, root: &Path, scan: &mut Scan<'_>) {
        if let Some(path) = scan.file(&root.join("globalStorage"), STATE) {
            let storages = root.join("workspaceStorage");
            scan.add(sqlite::source(path, move |db, _, sink| read_global(db, &storages, sink)));
        }
        for storage in scan.subfolders(&root.join("workspaceStorage")) {
            if let Some(path) = scan.file(&storage, STATE) {
                scan.add(sqlite::source(path, read_workspace).holding(Fidelity::Secondary));
            }
        }
    }

    fn formats(&self) -> Vec<Format> {
        vec![Format::of::<Composer>()]
    }
}

/// Whether the IDE has the messages of this chat.
pub(super) fn holds(machine: &Machine, id: &str) -> bool {
    Cursor.roots(machine).iter().any(|root| {
        let db = Database::open(&root.join("globalStorage").join(STATE));
        let composer = db.and_then(|db| db.item(CHATS, &format!("composerData:{id}")));
        composer.is_ok_and(|composer| !json::items(&composer[ORDER]).is_empty())
    })
}

fn read_global(db: &Database, storages: &Path, sink: &mut dyn Sink) -> Result<()> {
    db.require(CHATS, &["key", "value"])?;
    // A range of keys uses the index where LIKE would not, and none of these reads a value.
    let composers = db.by_id(
        "SELECT substr(key, length('composerData:') + 1) AS id, rowid, octet_length(value)
         FROM cursorDiskKV WHERE key >= 'composerData:' AND key < 'composerData;'",
    )?;
    let bubbles = |from: &str, to: &str| {
        let query = "SELECT count(*) AS count, max(rowid), total(octet_length(value))
                     FROM cursorDiskKV WHERE key >= ? AND key < ?";
        db.rows(query, [from, to])
    };
    if composers.is_empty() && bubbles("bubbleId:", "bubbleId;")?[0]["count"] != 0 {
        return Err(Error::SchemaChanged("there are messages, but no composerData".into()));
    }

    let links = LazyCell::new(|| links(db, storages));
    for (id, row) in composers {
        let state = json!([row, bubbles(&format!("bubbleId:{id}:"), &format!("bubbleId:{id};"))?]);
        sink.snapshot(Part::main(&id, Composer), Some(sqlite::stamp(&state)), &mut || {
            let composer = db.item(CHATS, &format!("composerData:{id}"))?;
            let bubbles = conversation(db, &id, &composer)?;
            let mut kept = json::pick(&composer, COMPOSER_FIELDS);
            if !bubbles.is_empty() {
                let folder = linked_folder(&composer["workspaceIdentifier"], storages);
                kept["folder"] = folder.or_else(|| links.get(&id).cloned()).into();
            }
            kept["conversation"] = bubbles.into();
            Ok(kept.to_string())
        })?;
    }
    Ok(())
}

/// A chat's messages, in the order of its header. Others are left over from edited turns.
fn conversation(db: &Database, id: &str, composer: &Value) -> Result<Vec<Value>> {
    let (order, inline) = (json::items(&composer[ORDER]), &composer["conversation"]);
    if !composer.is_null() && !composer[ORDER].is_array() && !inline.is_array() {
        return Err(Error::SchemaChanged(format!("a chat has no {ORDER}")));
    }
    if order.is_empty() {
        return Ok(json::items(inline).to_vec());
    }
    let mut bubbles = Vec::new();
    for header in order {
        match db.item(CHATS, &format!("bubbleId:{id}:{}", json::string(&header["bubbleId"]))) {
            Ok(Value::Null) => {}
            // The parser counts it, and goes on.
            Err(Error::Json(_)) => bubbles.push(Value::Null),
            bubble => bubbles.push(bubble?),
        }
    }
    if bubbles.is_empty() {
        return Err(Error::SchemaChanged("none of a chat's messages is under bubbleId".into()));
    }
    Ok(bubbles)
}

/// The folder that a `workspaceIdentifier` names.
fn linked_folder(identifier: &Value, storages: &Path) -> Option<String> {
    let uri = &identifier["uri"];
    let stored = || workspace::folder(&storages.join(json::said(&identifier["id"])?));
    let external = json::said(&uri["external"]).map(file::from_uri);
    external.or(json::filled(&uri["fsPath"])).or_else(stored)
}

/// The folder of each chat that does not name its own, from wherever a version has listed it.
///
/// A chat can do without its folder, so a list that cannot be read is passed over.
fn links(db: &Database, storages: &Path) -> HashMap<String, String> {
    let id = |chat: &Value| json::string(&chat["composerId"]).to_owned();
    let mut links = HashMap::new();
    for storage in fs::read_dir(storages).into_iter().flatten().flatten().map(|entry| entry.path())
    {
        let Some(folder) = workspace::folder(&storage) else { continue };
        let db = Database::open(&storage.join(STATE));
        let list = db.and_then(|db| db.item(ITEMS, "composer.composerData")).unwrap_or_default();
        links.extend(
            json::items(&list["allComposers"]).iter().map(|chat| (id(chat), folder.clone())),
        );
    }
    let list = db.item(ITEMS, "composer.composerHeaders").unwrap_or_default();
    for chat in json::items(&list["allComposers"]) {
        links
            .extend(linked_folder(&chat["workspaceIdentifier"], storages).map(|at| (id(chat), at)));
    }
    let query = "SELECT composerId, workspaceId AS id FROM composerHeaders";
    for chat in db.rows(query, []).unwrap_or_default() {
        links.extend(linked_folder(&chat, storages).map(|at| (id(&chat), at)));
    }
    links
}

/// Reads the chats of 2024, which were tabs in their workspace's own database.
fn read_workspace(db: &Database, _: &Machine, sink: &mut dyn Sink) -> Result<()> {
    if db.columns(ITEMS)?.is_empty() {
        return Ok(());
    }
    let panel = db.item(ITEMS, "workbench.panel.aichat.view.aichat.chatdata")?;
    for tab in json::items(&panel["tabs"]) {
        let Some(id) = json::said(&tab["tabId"]) else {
            sink.skip(SkipKind::SchemaChanged, "a chat has no tabId");
            continue;
        };
        sink.snapshot(Part::main(id, Composer), Some(sqlite::stamp(tab)), &mut || {
            let kept = json!({
                "name": tab["chatTitle"],
                "lastUpdatedAt": tab["lastSendTime"],
                "folder": db.path.parent().and_then(workspace::folder),
                "conversation": tab["bubbles"],
            });
            Ok(kept.to_string())
        })?;
    }
    Ok(())
}
