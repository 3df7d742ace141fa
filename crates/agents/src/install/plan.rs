//! What installing or removing would change, how a client stands now, and making the changes.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use keepwell_model::named_enum;
use serde::Serialize;

use super::receipts::{self, Receipt, Receipts};
use crate::clients::Client;
use crate::settings::{Error, Fault, Original, Setup, Switched, Wiring, file};

/// The changes to one client's files. It has none if they are as they should be.
#[derive(Debug)]
pub struct Plan {
    /// The client.
    pub client: &'static dyn Client,
    /// The files that would change.
    pub changes: Vec<Change>,
    /// The files that cannot be changed.
    pub refused: Vec<Error>,
}

/// A change to one file.
#[derive(Debug, Serialize)]
pub struct Change {
    /// The file, as the client names it.
    pub path: PathBuf,
    /// What happens to it.
    pub action: Action,
    /// What goes in or comes out.
    pub summary: Vec<String>,
    /// Once it is made, the copy of the file as it was.
    pub backup: Option<PathBuf>,
    #[serde(skip)]
    before: Option<String>,
    #[serde(skip)]
    after: Option<String>,
    #[serde(skip)]
    switched: Switched,
}

named_enum! {
    /// What happens to a file.
    pub enum Action as "action" {
        /// It is made.
        Create = "create",
        /// It gains Keepwell's part.
        Add = "add",
        /// Keepwell's part in it changes.
        Update = "update",
        /// It loses Keepwell's part.
        Restore = "restore",
        /// It held nothing else, and goes.
        Delete = "delete",
    }
}

named_enum! {
    /// How far a client is wired.
    pub enum State as "state" {
        /// Its files have all that this installation needs.
        Wired = "wired",
        /// They have a part of it, or name another binary or home.
        Outdated = "outdated",
        /// They have none of it.
        Unwired = "not wired",
    }
}

/// How a client stands.
#[derive(Debug, Serialize)]
pub struct Status {
    /// Its id.
    pub id: &'static str,
    /// What people call it.
    pub name: &'static str,
    /// Whether it is on this machine.
    pub found: bool,
    /// How far it is wired.
    pub state: State,
    /// The files that wire it, or would.
    pub files: Vec<PathBuf>,
    /// What is wrong with any of them.
    pub problems: Vec<String>,
}

impl Plan {
    /// What it takes to wire a client.
    pub fn install(client: &'static dyn Client, setup: &Setup) -> Self {
        Self::of(client, setup, |wiring, before| {
            let text = before.as_deref().unwrap_or_default();
            let mut switched = Switched::new();
            let after = Some(wiring.add(text, setup, &mut switched)?);
            let action = match before {
                None => Action::Create,
                Some(_) if is_wired(wiring, text, setup) => Action::Update,
                Some(_) => Action::Add,
            };
            Ok(Change { switched, ..Change::new(wiring, action, before, after) })
        })
    }

    /// What it takes to leave a client as it was before.
    pub fn remove(client: &'static dyn Client, setup: &Setup) -> Self {
        let receipts = Receipts::load(setup);
        Self::of(client, setup, |wiring, before| {
            let original = receipts.original(&file::resolve(&wiring.path));
            let after = match &before {
                Some(text) => wiring.remove(text, setup, &original)?,
                None => None,
            };
            let action = if after.is_some() { Action::Restore } else { Action::Delete };
            let mut change = Change::new(wiring, action, before, after);
            change
                .summary
                .extend(original.switched.keys().map(|key| format!("its change to {key}")));
            Ok(change)
        })
    }

    /// Makes the changes. One that fails joins those that were refused.
    pub fn apply(&mut self, setup: &Setup) {
        for change in std::mem::take(&mut self.changes) {
            match change.write(&file::resolve(&change.path), setup) {
                Ok(backup) => self.changes.push(Change { backup, ..change }),
                Err(fault) => self.refused.push(fault.at(change.path)),
            }
        }
    }

    fn of(
        client: &'static dyn Client,
        setup: &Setup,
        decide: impl Fn(&Wiring, Option<String>) -> Result<Change, Fault>,
    ) -> Self {
        let mut plan = Self { client, changes: Vec::new(), refused: Vec::new() };
        for wiring in wirings(client, setup) {
            let path = &wiring.path;
            match file::read(path).and_then(|before| decide(&wiring, before)) {
                Ok(change) if change.before == change.after => {}
                Ok(_) if file::is_read_only(path) => plan.refused.push(Fault::ReadOnly.at(path)),
                Ok(change) => plan.changes.push(change),
                Err(fault) => plan.refused.push(fault.at(path)),
            }
        }
        plan
    }
}

impl Change {
    fn new(wiring: &Wiring, action: Action, before: Option<String>, after: Option<String>) -> Self {
        let (path, summary) = (wiring.path.clone(), wiring.summary());
        Self { path, action, summary, backup: None, before, after, switched: Switched::new() }
    }

    /// Makes the change, and gives the backup of the file if there was one.
    fn write(&self, path: &Path, setup: &Setup) -> Result<Option<PathBuf>, Fault> {
        let _alone = Receipts::lock(setup)?;
        let mut receipts = Receipts::load(setup);
        let key = path.to_string_lossy().into_owned();
        let backup =
            self.before.as_ref().map(|text| receipts::back_up(setup, path, text)).transpose()?;
        let folders = file::missing_folders(path);

        // Checked last, since a running client may write at any moment.
        if file::read(path)? != self.before {
            return Err(Fault::Changed);
        }
        match &self.after {
            Some(text) => file::write(path, text)?,
            None => fs::remove_file(path)?,
        }

        match self.action {
            Action::Create | Action::Add => {
                let receipt = Receipt { original: backup.clone(), switched: self.switched.clone() };
                receipts.files.insert(key, receipt);
                receipts.folders.extend(folders);
            }
            Action::Update => {
                receipts.files.entry(key).or_default().switched.extend(self.switched.clone())
            }
            Action::Restore | Action::Delete => {
                receipts.files.remove(&key);
                receipts.remove_empty_folders();
            }
        }
        receipts.save(setup)?;
        Ok(backup)
    }
}

impl Status {
    /// Reads a client's files.
    pub fn of(client: &'static dyn Client, setup: &Setup) -> Self {
        let (plan, wirings) = (Plan::install(client, setup), wirings(client, setup));
        let has_part = |wiring: &Wiring| matches!(file::read(&wiring.path), Ok(Some(text)) if is_wired(wiring, &text, setup));
        let state = if plan.changes.is_empty() && plan.refused.is_empty() {
            State::Wired
        } else if wirings.iter().any(has_part) {
            State::Outdated
        } else {
            State::Unwired
        };
        Self {
            id: client.id(),
            name: client.name(),
            found: setup.finds(client),
            state,
            files: wirings.into_iter().map(|wiring| wiring.path).collect(),
            problems: plan.refused.iter().map(ToString::to_string).collect(),
        }
    }
}

/// A client's files, each once: people link one file into several config folders.
fn wirings(client: &dyn Client, setup: &Setup) -> Vec<Wiring> {
    let (mut wirings, mut seen) = (client.wiring(setup), HashSet::new());
    wirings.retain(|wiring| seen.insert(file::resolve(&wiring.path)));
    wirings
}

/// Whether `text` has any of Keepwell's part.
fn is_wired(wiring: &Wiring, text: &str, setup: &Setup) -> bool {
    wiring.remove(text, setup, &Original::default()).is_ok_and(|rest| rest.as_deref() != Some(text))
}
