//! The operations of a team and its server that take more than one room.

use keepwell_remotes::{Remote, Setting};
use schemars::JsonSchema;
use serde::Serialize;

use crate::{Database, Keepwell, Result, SavedRemotes, StatsQuery, SyncOptions, Synced, Traffic};

/// What the failures to sync a server's own store go by.
const HOSTING: &str = "hosting";

/// The members of whose spend a total of the team's lacks something.
#[derive(Debug, Clone, Default, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Uncounted {
    /// Those who share nothing with the user.
    pub unshared: Vec<String>,
    /// Those who share only some of their sessions.
    pub partly_shared: Vec<String>,
    /// Those who share only totals, which cannot be split as was asked.
    pub totals_only: Vec<String>,
}

impl Uncounted {
    /// What to tell the user.
    pub fn lines(&self) -> Vec<String> {
        let lists = [
            ("Not shared with you, and not counted", &self.unshared),
            ("Counted only as far as shared", &self.partly_shared),
            (
                "Shared only as totals, which cannot be split this way, and not counted",
                &self.totals_only,
            ),
        ];
        let lists = lists.into_iter().filter(|(_, names)| !names.is_empty());
        lists.map(|(what, names)| format!("{what}: {}.", names.join(", "))).collect()
    }
}

impl Keepwell {
    /// Syncs a store that a server keeps with its database, unless it cannot now.
    ///
    /// The owner's is of use without the database, so a failure is only recorded. Nor does it wait
    /// for another sync, which may be with this very server.
    pub fn sync_hosted(&self, database: &Database) -> Result<Option<Synced>> {
        let options = SyncOptions { archive: true, ..SyncOptions::default() };
        let synced = if let Some(membership) = self.home().membership() {
            let options = SyncOptions { every_project: true, ..options };
            Some(membership.connected(|it, name| self.sync_with(it, name, &options, &|_| {}))?)
        } else {
            let limits = SavedRemotes::new(self.home()).limits(database.url())?;
            let options = SyncOptions { limits, unannounced: true, ..options };
            let before = self.cleanup().last_change()?;
            let sync = |it: &mut dyn Remote| {
                let synced = self.remote().try_sync_with(it, &database.name(), &options)?;
                self.publish_prices(it)?;
                synced.map(|synced| self.follow_up(before, synced, &|_| {})).transpose()
            };
            self.home().attempt(HOSTING, database.acting_as(None, sync))?.flatten()
        };
        if synced.as_ref().is_some_and(|synced| synced.sent != Traffic::default()) {
            database.note_change();
        }
        Ok(synced)
    }

    /// Text that changes when another process has put a server's store out of step with its database.
    pub fn hosted_mark(&self, database: &Database) -> Result<String> {
        let prices = self.prices().stamp();
        Ok(format!("{prices:?} {}", self.remote().hosted_mark(database)?))
    }

    /// Whose spend [`remote_stats`](Self::remote_stats) leaves out for this query, wholly or in part.
    pub fn uncounted(&self, query: &StatsQuery) -> Result<Uncounted> {
        let team = self.team();
        let (members, received) = match team.members() {
            Err(keepwell_sync::Error::NoMembers) => return Ok(Uncounted::default()),
            members => (members?, team.received()?),
        };
        let (me, mut uncounted) = (team.standing()?.name, Uncounted::default());
        for name in members.into_iter().map(|member| member.name).filter(|name| *name != me) {
            let shares = received.iter().filter(|it| it.from == name).map(|it| &it.share);
            let (totals, shares): (Vec<_>, Vec<_>) = shares.partition(|share| share.is_totals());
            if !totals.is_empty() && query.takes_totals() {
                continue;
            } else if shares.is_empty() && totals.is_empty() {
                uncounted.unshared.push(name);
            } else if shares.is_empty() {
                uncounted.totals_only.push(name);
            } else if shares.iter().all(|share| share.is_limited()) {
                uncounted.partly_shared.push(name);
            }
        }
        Ok(uncounted)
    }

    /// Makes the owner's prices the team's. A further server with none of its own changes nothing.
    fn publish_prices(&self, database: &mut dyn Remote) -> Result<()> {
        if let Some(prices) = self.prices().for_team()?
            && Setting::Prices.get(database)?.as_ref() != Some(&prices)
        {
            Setting::Prices.set(database, &prices)?;
        }
        Ok(())
    }
}
