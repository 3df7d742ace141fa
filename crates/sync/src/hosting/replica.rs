//! The stores that a server keeps in step with its database: one for each member, and its own.
//!
//! A member's holds only what the database lets them read, so no route, page or tool has to filter
//! anything. What is left to guard is the server's machine, whose files are not the member's.

use std::fs;

use keepwell_editors::Machine;
use keepwell_remotes::{MemberName, Table};
use keepwell_search::Models;
use keepwell_workspace::{Database, Home, Membership};
use serde_json::json;

use crate::{Hosting, Result, Syncer};

const FOLDER: &str = "members";

impl Syncer<'_> {
    /// Whether this store has ever been synced with a server's database.
    pub fn knows(&self, database: &Database) -> Result<bool> {
        Ok(!self.store.ledger(&database.name())?.lines(Table::Hosts.as_str())?.is_empty())
    }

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
            .with_var("KEEPWELL_MODELS", Models::new(self.workspace).status().folder);
        let membership = Membership { member: member.clone(), database: database.clone() };
        Home::at(&folder, machine).kept_for(membership)
    }
}

impl Hosting<'_> {
    /// The members for whom a store is kept here.
    pub fn replicas(&self) -> Vec<MemberName> {
        let folders = fs::read_dir(self.home.join(FOLDER)).into_iter().flatten().flatten();
        folders.filter_map(|folder| folder.file_name().to_str()?.parse().ok()).collect()
    }
}
