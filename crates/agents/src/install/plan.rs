//! What installing or removing would change, how a client stands now, and making the changes.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use keepwell_model::named_enum;
use serde::Serialize;

use super::receipts::{self, Receipt, Receipts};
use crate::clients::{CLIENTS, Client};
use crate::settings::{Error, Fault, Setup, Switched, Wiring, file};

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
    /// The folder of skills that the file is in, if it is a skill.
    #[serde(skip)]
    pub skills: Option<PathBuf>,
    #[serde(skip)]
    before: Option<Vec<u8>>,
    #[serde(skip)]
    after: Option<Vec<u8>>,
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
    /// What it takes to wire each of `clients`. A file that they share is in the first one's plan.
    pub fn install(clients: &[&'static dyn Client], setup: &Setup) -> Vec<Self> {
        let decide = |wiring: &Wiring, before: Option<Vec<u8>>| {
            let mut switched = Switched::new();
            let content = before.as_deref().unwrap_or_default();
            let after = Some(wiring.add(content, setup, &mut switched)?);
            let action = match before {
                None => Action::Create,
                Some(_) if wiring.is_in(content, setup) => Action::Update,
                Some(_) => Action::Add,
            };
            Ok(Change { switched, ..Change::new(wiring, action, before, after) })
        };
        let mut taken = HashSet::new();
        clients.iter().map(|client| Self::of(*client, setup, &mut taken, decide)).collect()
    }

    /// What it takes to leave each of `clients` as it was before. Skills stay while another wired
    /// client reads them.
    pub fn remove(clients: &[&'static dyn Client], setup: &Setup) -> Vec<Self> {
        let receipts = Receipts::load(setup);
        let decide = |wiring: &Wiring, before: Option<Vec<u8>>| {
            let original = receipts.original(&file::resolve(&wiring.path));
            let after = match &before {
                Some(content) => wiring.remove(content, setup, &original)?,
                None => None,
            };
            let action = if after.is_some() { Action::Restore } else { Action::Delete };
            let mut change = Change::new(wiring, action, before, after);
            change
                .summary
                .extend(original.switched.keys().map(|key| format!("its change to {key}")));
            Ok(change)
        };
        let others = CLIENTS.iter().filter(|it| clients.iter().all(|named| named.id() != it.id()));
        let staying = others.filter(|other| has_part(**other, setup));
        let kept = staying.flat_map(|other| skills(*other, setup));
        let mut taken: HashSet<_> = kept.map(|skill| file::resolve(&skill.path)).collect();
        clients.iter().map(|client| Self::of(*client, setup, &mut taken, decide)).collect()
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

    /// Decides about a client's files, but for those that are `taken`, which its own then join.
    /// Clients share skills, and people link one file into several config folders.
    fn of(
        client: &'static dyn Client,
        setup: &Setup,
        taken: &mut HashSet<PathBuf>,
        decide: impl Fn(&Wiring, Option<Vec<u8>>) -> Result<Change, Fault>,
    ) -> Self {
        let mut plan = Self { client, changes: Vec::new(), refused: Vec::new() };
        let wirings = client.wiring(setup).into_iter().chain(skills(client, setup));
        for wiring in wirings.filter(|wiring| taken.insert(file::resolve(&wiring.path))) {
            let path = &wiring.path;
            match file::read(path).and_then(|before| decide(&wiring, before)) {
                Ok(change) if change.before == change.after => {}
                Ok(_) if file::is_read_only(path) => plan.refused.push(Fault::ReadOnly.at(path)),
                Ok(change) => plan.changes.push(change),
                // The user has made this skill their own.
                Err(Fault::Foreign) if wiring.skills.is_some() => {}
                Err(fault) => plan.refused.push(fault.at(path)),
            }
        }
        plan
    }
}

impl Change {
    fn new(
        wiring: &Wiring,
        action: Action,
        before: Option<Vec<u8>>,
        after: Option<Vec<u8>>,
    ) -> Self {
        let (path, skills, summary) =
            (wiring.path.clone(), wiring.skills.clone(), wiring.summary());
        Self {
            path,
            action,
            summary,
            backup: None,
            skills,
            before,
            after,
            switched: Switched::new(),
        }
    }

    /// Makes the change, and gives the backup of the file if there was one.
    fn write(&self, path: &Path, setup: &Setup) -> Result<Option<PathBuf>, Fault> {
        let _alone = Receipts::lock(setup)?;
        let mut receipts = Receipts::load(setup);
        let key = path.to_string_lossy().into_owned();
        let backup =
            self.before.as_ref().map(|was| receipts::back_up(setup, path, was)).transpose()?;
        let folders = file::missing_folders(path);

        // Checked last, since a running client may write at any moment.
        if file::read(path)? != self.before {
            return Err(Fault::Changed);
        }
        match &self.after {
            Some(content) => file::write(path, content)?,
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
        let plan = Plan::install(&[client], setup).remove(0);
        let state = if plan.changes.is_empty() && plan.refused.is_empty() {
            State::Wired
        } else if has_part(client, setup) {
            State::Outdated
        } else {
            State::Unwired
        };
        let mut files: Vec<_> = client.wiring(setup).into_iter().map(|it| it.path).collect();
        let mut seen = HashSet::new();
        files.retain(|path| seen.insert(file::resolve(path)));
        Self {
            id: client.id(),
            name: client.name(),
            found: setup.finds(client),
            state,
            files,
            problems: plan.refused.iter().map(ToString::to_string).collect(),
        }
    }
}

/// The files of the skills, in each folder where a client is to find them.
fn skills(client: &dyn Client, setup: &Setup) -> Vec<Wiring> {
    let folders = client.skill_folders(setup);
    let each = folders.iter().flat_map(|folder| setup.skills.iter().map(move |it| (it, folder)));
    each.map(|(skill, folder)| Wiring::skill(folder, skill, setup)).collect()
}

/// Whether a client's own files have any of Keepwell's part. Its skills may be another's.
fn has_part(client: &dyn Client, setup: &Setup) -> bool {
    client.wiring(setup).iter().any(|wiring| {
        file::read(&wiring.path).ok().flatten().is_some_and(|content| wiring.is_in(&content, setup))
    })
}
