//! Keeping what is here of teammates' sessions to what their shares open now.
//!
//! A share can change and leave every header as it was, so the digests do not show it.

use std::collections::{BTreeMap, BTreeSet};

use keepwell_remotes::Table;
use keepwell_store::Line;
use keepwell_workspace::Stage;

use crate::Result;
use crate::link::{Link, TURNS_AT_ONCE, runs};

/// How many of the newest shared turns a member's own machine fetches unasked.
const MAX_SHARED_TURNS: u32 = 50_000;

/// A hash that no row has.
const OUTDATED: i64 = -1;

/// The ids of the shares that the user has been given, by their authors.
type Shares = BTreeMap<String, BTreeSet<String>>;

impl Link<'_> {
    /// Drops the sessions of whoever has taken a share back, and has those of whoever has added one
    /// looked at again. The pull that follows brings all that is still open.
    pub(crate) fn follow_shares(&mut self, remote: &str) -> Result<()> {
        let has_others = self.ledger.has_others()?;
        let Some(team) = self.remote.team().filter(|_| has_others) else { return Ok(()) };
        let (mut now, mut whole) = (Shares::new(), BTreeSet::new());
        for share in team.received()?.into_iter().filter(|share| !share.is_totals()) {
            whole.extend(share.is_whole().then(|| share.head.author.clone()));
            now.entry(share.head.author).or_default().insert(share.head.id);
        }
        let (store, key) = (self.workspace.store(), format!("shares {remote}"));
        let before: Option<Shares> =
            store.meta::<String>(&key)?.and_then(|text| serde_json::from_str(&text).ok());
        if before.as_ref() == Some(&now) {
            return Ok(());
        }

        let (table, none) = (Table::Sessions.as_str(), BTreeSet::new());
        store.write(|| {
            for line in self.ledger.lines(table)?.into_iter().filter(|line| !line.mine) {
                let Ok(session) = line.subject.parse() else { continue };
                let has = now.get(&line.author).unwrap_or(&none);
                // Where it was not noted what a session came under, that may have been more.
                let had = before.as_ref().map(|before| before.get(&line.author).unwrap_or(&none));
                if had == Some(has) {
                    continue;
                } else if whole.contains(&line.author) || had.is_some_and(|had| had.is_subset(has))
                {
                    self.ledger.note(table, &Line { hash: OUTDATED, ..line })?;
                } else {
                    store.incoming().withdraw(&session, false)?;
                    self.ledger.strike(table, &line)?;
                }
            }
            store.set_meta(&key, &serde_json::json!(now).to_string())
        })?;
        Ok(())
    }

    /// Fetches the sessions that teammates share, so that they are searched: the newest, or `all`.
    pub(crate) fn fetch_shared(&mut self, all: bool) -> Result<()> {
        if !self.ledger.has_others()? {
            return Ok(());
        }
        let due = self.ledger.unfetched_shared(if all { u32::MAX } else { MAX_SHARED_TURNS })?;
        let mut done = 0;
        for run in runs(&due, TURNS_AT_ONCE, |(_, turns)| *turns as usize) {
            self.advance(Stage::Fetching, done, due.len());
            self.fetch(&Vec::from_iter(run.iter().map(|(id, _)| id.clone())))?;
            done += run.len();
        }
        Ok(())
    }
}
