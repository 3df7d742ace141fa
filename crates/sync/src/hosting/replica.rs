//! The stores that a server keeps in step with its database: one for each member, and its own.
//!
//! A member's holds only what the database lets them read, so no route, page or tool has to filter
//! anything. What is left to guard is the server's machine, whose files are not the member's.

use std::fs;

use keepwell_editors::Machine;
use keepwell_remotes::{Error as RemoteError, MemberName, Table};
use keepwell_search::Models;
use keepwell_workspace::{Database, Home, Membership, remove};
use serde_json::json;

use crate::{Hosting, Keys, Result, SavedRemotes, Syncer};

const FOLDER: &str = "members";

impl Syncer<'_> {
    /// Whether this store has ever been synced with a server's database.
    pub fn knows(&self, database: &Database) -> Result<bool> {
        Ok(!self.store.ledger(&database.name())?.lines(Table::Hosts.as_str())?.is_empty())
    }

    /// Has the owner take part in their server's team, if it has members, and says whether it has.
    ///
    /// From then on only the projects that the owner picks are sent, even if every member leaves.
    pub fn join_own_team(&self, database: &Database) -> Result<bool> {
        if Keys(database).holders()?.is_empty() {
            return Ok(false);
        }
        Keys(database).name_owner_after(self.workspace.author())?;
        if SavedRemotes::new(self.home).limits(database.url())?.projects.is_none() {
            self.change_picks(database.url(), |_| {})?;
        }
        Ok(true)
    }

    /// Text that changes with what another process can do to put a server's store out of date: give
    /// or take a share, or in the owner's, store something or pick a project.
    pub fn hosted_mark(&self, database: &Database) -> Result<String> {
        let mut shares = database.acting_as(self.home.member(), |remote| {
            remote.team().map_or(Ok::<_, RemoteError>(Vec::new()), |team| team.received())
        })?;
        shares.sort_by(|a, b| (&a.head.author, &a.head.id).cmp(&(&b.head.author, &b.head.id)));
        if self.home.member().is_some() {
            return Ok(json!(shares).to_string());
        }
        let limits = SavedRemotes::new(self.home).limits(database.url())?;
        Ok(json!([shares, limits, self.store.watermark()?]).to_string())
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

    /// Deletes the store that is kept for a member. All that it held is in the database.
    pub fn remove_replica(&self, member: &MemberName) -> Result<()> {
        let folder = self.home.join(FOLDER).join(member.as_str());
        remove(&folder.with_file_name(format!("{member}-backups")))?;
        Ok(remove(&folder)?)
    }
}
