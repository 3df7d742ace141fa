//! The stores that a server keeps in step with its database: one for each member, and its own.
//!
//! A member's holds only what the database lets them read, so no route, page or tool has to filter
//! anything. What is left to guard is the server's machine, whose files are not the member's.

use std::fs;

use keepwell_remotes::{MemberName, Remote, Table};
use serde_json::json;

use super::Database;
use crate::{Error, Home, Keepwell, Machine, Result, SyncOptions, Traffic};

const FOLDER: &str = "members";

/// What the failures to sync the owner's store go by.
const TASK: &str = "hosting";

/// Whom a store is kept for, and what it is a copy of.
///
/// Such a store has no `remote` setting. Whatever opened that would be the server's own login.
#[derive(Debug, Clone)]
pub(crate) struct Membership {
    pub(crate) member: MemberName,
    database: Database,
}

impl Membership {
    /// Runs `work` on the database as the member, with the name that their store knows it by.
    pub(crate) fn connected<T>(
        &self,
        work: impl FnOnce(&mut dyn Remote, &str) -> Result<T>,
    ) -> Result<T> {
        self.database.acting_as(Some(&self.member), |remote| work(remote, &self.database.name()))
    }
}

impl Keepwell {
    /// The home of a member's store.
    ///
    /// Of this one's settings it has the redaction, the time zone and the local models. It has no
    /// provider, webhook or variable, so a member spends nothing of the owner's.
    pub fn replica(&self, database: &Database, member: &MemberName) -> Home {
        let folder = self.home.join(FOLDER).join(member.as_str());
        let machine = Machine::at(&folder)
            .with_var("KEEPWELL_SYSTEM_CONFIG", folder.join("system.toml"))
            .with_var("KEEPWELL_AUTHOR", member.as_str())
            .with_var("KEEPWELL_REDACT_PATTERNS", json!(self.config.redact.patterns).to_string())
            .with_var("KEEPWELL_TIMEZONE", self.config.timezone.clone().unwrap_or_default())
            .with_var("KEEPWELL_MODELS", self.models().folder);
        let membership = Membership { member: member.clone(), database: database.clone() };
        Home::at(&folder, machine).kept_for(membership)
    }
}

impl Database {
    /// Whether a store has ever been synced with it.
    pub fn knows(&self, keepwell: &Keepwell) -> Result<bool> {
        Ok(!keepwell.store.ledger(&self.name())?.lines(Table::Hosts.as_str())?.is_empty())
    }

    /// Syncs a member's store or the owner's, and says whether it did.
    ///
    /// The owner's is of use without the database, so a failure is only recorded. Nor does it wait
    /// for another sync, which may be with this very server.
    pub fn sync(&self, keepwell: &Keepwell) -> Result<bool> {
        let home = keepwell.home();
        let options = SyncOptions { archive: true, ..SyncOptions::default() };
        let synced = if let Some(membership) = home.membership() {
            let options = SyncOptions { every_project: true, ..options };
            Some(membership.connected(|it, name| keepwell.sync_with(it, name, &options, &|_| {}))?)
        } else {
            let options = SyncOptions { limits: home.limits(self.url())?, ..options };
            let sync = |it: &mut dyn Remote| keepwell.try_sync_with(it, &self.name(), &options);
            home.attempt(TASK, self.acting_as(None, sync))?.flatten()
        };
        if synced.as_ref().is_some_and(|synced| synced.sent != Traffic::default()) {
            self.note_change();
        }
        Ok(synced.is_some())
    }
}

impl Home {
    /// The members for whom a store is kept here.
    pub fn replicas(&self) -> Vec<MemberName> {
        let folders = fs::read_dir(self.join(FOLDER)).into_iter().flatten().flatten();
        folders.filter_map(|folder| folder.file_name().to_str()?.parse().ok()).collect()
    }

    /// Whose store this is, if it is one that a server keeps for a member.
    pub fn member(&self) -> Option<&MemberName> {
        self.membership().map(|membership| &membership.member)
    }

    /// Fails in a member's store. `what` would read or change files of the server's machine.
    pub(crate) fn owner_only(&self, what: &'static str) -> Result<()> {
        self.member().map_or(Ok(()), |_| Err(Error::OwnerOnly(what)))
    }
}
