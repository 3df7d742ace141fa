//! Keeping the exclusions and redaction patterns the same on all of a person's machines.
//!
//! Each entry is one row among the revisions, addressed to a reader that is nobody's name. So no
//! teammate is sent it, and no sync takes it for a record. What a machine last agreed on with the
//! remote tells an entry that it has removed from one that it never had.

use std::collections::BTreeMap;

use keepwell_model::{Redactor, State, Time};
use keepwell_remotes::rows::{Head, RevisionRow};
use keepwell_remotes::{Table, Typed};
use keepwell_workspace::{Config, Projects, Workspace};
use serde_json::json;

use crate::link::{Link, row_id};
use crate::{Result, Syncer};

const EXCLUDE: &str = "exclude";
const PATTERNS: &str = "redact.patterns";

/// What the rows have for a record and a shape.
const SETTING: &str = "setting";

/// For each entry in this machine's file when it last synced, by its hash, the id of its row.
type Agreed = BTreeMap<String, String>;

/// One of the lists while it is merged.
struct List {
    key: &'static str,
    /// Its entries in this machine's file. Nothing if it is not there, as in a file that was lost.
    written: Option<Vec<String>>,
    added: Vec<String>,
    removed: Vec<String>,
}

impl Syncer<'_> {
    /// Whether the lists have changed since they were last merged with a remote.
    pub(crate) fn has_unsent_privacy(&self, remote: &str) -> Result<bool> {
        let (agreed, mut written) = (agreed(self.workspace, remote)?, Vec::new());
        for key in [EXCLUDE, PATTERNS] {
            written.extend(self.home.written_list(key)?.iter().flatten().map(|it| row_id(key, it)));
        }
        written.sort_unstable();
        written.dedup();
        Ok(!written.iter().eq(agreed.keys()))
    }
}

impl Link<'_> {
    /// Merges the lists both ways, and gives the settings if that has changed them.
    pub(crate) fn merge_privacy(&mut self, remote: &str) -> Result<Option<Config>> {
        let (workspace, home) = (self.workspace, self.workspace.home());
        let rows = self.remote.get(Table::Revisions, &self.me.own().is("record", SETTING))?;
        let rows: Vec<_> = rows.into_iter().flat_map(RevisionRow::from_row).collect();
        let (before, mut after) = (agreed(workspace, remote)?, Agreed::new());
        let (mut config, mut outgoing) = (workspace.config().clone(), Vec::new());
        for (key, in_force) in
            [(EXCLUDE, &mut config.exclude), (PATTERNS, &mut config.redact.patterns)]
        {
            let written = home.written_list(key)?;
            let mut list = List { key, written, added: Vec::new(), removed: Vec::new() };
            let theirs = rows.iter().filter(|row| row.kind.as_deref() == Some(key));
            let theirs = theirs.map(|row| (&*row.head.id, row)).collect();
            outgoing.extend(self.merge_list(&mut list, &theirs, &before, &mut after)?);
            if !list.added.is_empty() || !list.removed.is_empty() {
                let mut entries = home.list_of_files(key)?;
                list.apply(&mut entries);
                home.set(key, json!(entries))?;
                list.apply(in_force);
                self.report.settings.extend(list.changes());
            }
        }
        if !outgoing.is_empty() && !self.remote.is_read_only() {
            self.remote.put(
                Table::Revisions,
                &Vec::from_iter(outgoing.into_iter().map(Typed::into_row)),
            )?;
        }
        if after != before {
            workspace.store().set_meta(&meta_key(remote), &json!(after).to_string())?;
        }
        Ok((!self.report.settings.is_empty()).then_some(config))
    }

    /// Works out what changes in one list, and gives the rows to send.
    fn merge_list(
        &mut self,
        list: &mut List,
        theirs: &BTreeMap<&str, &RevisionRow>,
        before: &Agreed,
        after: &mut Agreed,
    ) -> Result<Vec<RevisionRow>> {
        let (key, mut outgoing) = (list.key, BTreeMap::new());
        let is_current = |row: &RevisionRow| row.state == State::Current.as_str();
        for entry in list.written.iter().flatten() {
            let portable = match key {
                EXCLUDE => Projects::new(self.workspace).portable_exclusion(entry)?,
                _ => entry.clone(),
            };
            let known = before.get(&row_id(key, entry));
            let id = known
                .cloned()
                .unwrap_or_else(|| row_id(&self.me.person, &format!("{key}\n{portable}")));
            match theirs.get(&*id).map(|row| is_current(row)) {
                Some(true) => {}
                Some(false) if known.is_some() => {
                    list.removed.push(entry.clone());
                    continue;
                }
                _ => drop(outgoing.insert(id.clone(), self.setting_row(key, &id, Some(&portable)))),
            }
            after.insert(row_id(key, entry), id);
        }
        for (&id, row) in theirs.iter().filter(|(_, row)| is_current(row)) {
            if after.values().any(|held| held == id) {
                continue;
            }
            if list.written.is_some() && before.values().any(|held| held == id) {
                outgoing.insert(id.into(), self.setting_row(key, id, None));
            } else if let Some(entry) = entry_in(key, row) {
                after.entry(row_id(key, &entry)).or_insert_with(|| id.into());
                if !list.written.iter().flatten().any(|it| *it == entry) {
                    list.added.push(entry);
                }
            } else {
                self.report.skipped.push(format!("an entry of {key} that this release cannot use"));
            }
        }
        Ok(outgoing.into_values().collect())
    }

    /// The row of an entry. That of one which was removed keeps none of its text.
    fn setting_row(&self, key: &str, id: &str, entry: Option<&str>) -> RevisionRow {
        let reader = format!("{SETTING} {}", self.me.person);
        RevisionRow {
            head: Head { id: id.into(), reader, ..self.head("", Some(Time::now())) },
            record: SETTING.into(),
            revision: id.into(),
            parents: "[]".into(),
            state: entry.map_or(State::Forgotten, |_| State::Current).to_string(),
            shape: SETTING.into(),
            kind: Some(key.into()),
            body: json!({"entry": entry}).to_string(),
            ..RevisionRow::default()
        }
    }
}

impl List {
    fn apply(&self, entries: &mut Vec<String>) {
        entries.retain(|entry| !self.removed.contains(entry) && !self.added.contains(entry));
        entries.extend(self.added.iter().cloned());
    }

    /// The changes in words. A pattern may spell out a secret, and so is not shown.
    fn changes(&self) -> impl Iterator<Item = String> {
        let added = self.added.iter().map(|entry| (entry, true));
        added.chain(self.removed.iter().map(|entry| (entry, false))).map(|(entry, added)| {
            match (self.key, added) {
                (EXCLUDE, true) => format!("{entry} is excluded"),
                (EXCLUDE, false) => format!("{entry} is no longer excluded"),
                (_, true) => "a redaction pattern was added".into(),
                (_, false) => "a redaction pattern was removed".into(),
            }
        })
    }
}

/// The entry in a row, unless it would leave this machine with settings that it refuses.
fn entry_in(key: &str, row: &RevisionRow) -> Option<String> {
    let body: serde_json::Value = serde_json::from_str(&row.body).ok()?;
    let entry = body["entry"].as_str()?.to_owned();
    (key != PATTERNS || Redactor::new(std::slice::from_ref(&entry)).is_ok()).then_some(entry)
}

fn agreed(workspace: &Workspace, remote: &str) -> Result<Agreed> {
    let text = workspace.store().meta::<String>(&meta_key(remote))?;
    Ok(text.and_then(|text| serde_json::from_str(&text).ok()).unwrap_or_default())
}

fn meta_key(remote: &str) -> String {
    format!("privacy {remote}")
}
