//! Moving to another remote: copy, verify, and only then repoint.

use std::collections::HashSet;

use keepwell_model::ProjectId;
use keepwell_remotes::{BATCH_BYTES, Entry, Filter, Remote, Row, Table};
use keepwell_workspace::{Progress, Stage};
use serde::Serialize;

use crate::link::{CHUNKS_AT_ONCE, PAGE, runs};
use crate::{Error, Picks, RemotePlan, Result, SavedRemotes, SyncOptions, Syncer};

/// What a move copied.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Moved {
    /// How many rows the new remote was found to have afterwards.
    pub rows: usize,
    /// The rows that could not be read, and were left behind.
    pub skipped: Vec<String>,
}

/// A remote, and the rows there that its login wrote.
struct Side {
    remote: Box<dyn Remote>,
    own: Filter,
}

impl Side {
    fn new(mut remote: Box<dyn Remote>) -> Result<Self> {
        let greeting = remote.greet()?;
        greeting.schema.check()?;
        Ok(Self { remote, own: Filter::all().is("author", greeting.member) })
    }

    fn list(&mut self, table: Table) -> Result<HashSet<(String, i64)>> {
        let entries = self.remote.list(table, &self.own)?;
        Ok(entries.into_iter().map(|Entry { id, hash, .. }| (id, hash)).collect())
    }
}

impl Syncer<'_> {
    /// What moving from the remote in use to the one at `url` would mean. Nothing is written.
    pub fn plan_move(&self, url: &keepwell_remotes::RemoteUrl) -> Result<RemotePlan> {
        let old = self.url()?;
        let plan = self.plan(url, &Picks::default())?;
        if plan.url.to_string() == old.to_string() {
            return Err(Error::SameRemote { old: old.to_string() });
        }
        let mut limits = SavedRemotes::new(self.home).saved(&old)?.limits;
        if plan.others {
            limits.projects = self.picked(self.store.ledger(&old.to_string())?, &limits)?;
            if limits.projects.is_none() {
                return Err(Error::PickProjectsFirst { url: plan.url.to_string() });
            }
        }
        Ok(RemotePlan { limits, ..plan })
    }

    /// Copies all that the login has written to the remote in use, to the new one.
    ///
    /// The old remote is left as it is. Others' rows are theirs to move, since nobody can write
    /// under another's name. A remote with other members gets only the projects that were picked.
    pub fn copy_to(&self, plan: &RemotePlan, progress: &dyn Fn(Progress)) -> Result<Moved> {
        self.take_key(&plan.url)?;
        let mut new = self.connect(&plan.url)?;
        if plan.creates {
            new.migrate(false)?;
        }
        let (mut old, mut new) = (Side::new(self.open()?)?, Side::new(new)?);
        if old.remote.is_personal() != new.remote.is_personal() {
            return self.send_anew(&mut old, &mut new, plan, progress);
        }
        let _alone = self.lock_sync(progress)?;
        let mut moved = Moved::default();
        let picked = plan.limits.projects.as_ref().filter(|_| plan.others);
        let travels = |table: Table, row: &Row| -> Result<bool> {
            let Some(picked) = picked else { return Ok(true) };
            let Some(Ok(id)) = row.get(table, "project").as_str().map(str::parse::<ProjectId>)
            else {
                return Ok(table != Table::Sessions && !Table::BODIES.contains(&table));
            };
            Ok(picked.contains(&self.store.projects().get(&id)?.map_or(id, |today| today.id)))
        };
        let (records, headers) = Table::COMPARED.split_at(Table::COMPARED.len() - 1);
        for &table in records.iter().chain(Table::BODIES).chain(headers) {
            copy(table, &mut old, &mut new, travels, &mut moved, progress)?;
        }
        Ok(moved)
    }

    /// A row says whose it is. Where the user goes by another name, copies would be a stranger's,
    /// so all is fetched into the store and sent from there.
    fn send_anew(
        &self,
        old: &mut Side,
        new: &mut Side,
        plan: &RemotePlan,
        progress: &dyn Fn(Progress),
    ) -> Result<Moved> {
        let options = SyncOptions {
            limits: plan.limits.clone(),
            archive: true,
            every_project: false,
            unannounced: false,
        };
        let mut moved = Moved::default();
        for (side, url) in [(old, &self.url()?), (&mut *new, &plan.url)] {
            let synced = self.sync_with(&mut *side.remote, &url.to_string(), &options, progress)?;
            moved.skipped.extend(synced.skipped);
        }
        for &table in Table::COMPARED.iter().chain(Table::BODIES) {
            moved.rows += new.list(table)?.len();
        }
        Ok(moved)
    }
}

fn copy(
    table: Table,
    old: &mut Side,
    new: &mut Side,
    travels: impl Fn(Table, &Row) -> Result<bool>,
    moved: &mut Moved,
    progress: &dyn Fn(Progress),
) -> Result<()> {
    let mut wanted = old.list(table)?;
    let mut ids: Vec<_> = wanted.difference(&new.list(table)?).map(|(id, _)| id.clone()).collect();
    ids.sort_unstable();
    let mut done = 0;
    for page in ids.chunks(if table == Table::Chunks { CHUNKS_AT_ONCE } else { PAGE }) {
        progress(Progress { stage: Stage::Sending, done, total: ids.len() as u64 });
        let mut rows = Vec::new();
        for row in old.remote.get(table, &old.own.clone().any("id", page.to_vec()))? {
            let is_sound =
                row.check(table).map_err(|why| moved.skipped.push(why.to_string())).is_ok();
            if is_sound && travels(table, &row)? {
                rows.push(row);
            } else {
                let Entry { id, hash, .. } = row.entry();
                wanted.remove(&(id, hash));
            }
        }
        runs(&rows, BATCH_BYTES, Row::size).try_for_each(|batch| new.remote.put(table, batch))?;
        done += page.len() as u64;
    }
    match wanted.difference(&new.list(table)?).count() {
        0 => moved.rows += wanted.len(),
        missing => {
            return Err(Error::MoveIncomplete {
                missing: missing.to_string(),
                table: table.to_string(),
            });
        }
    }
    Ok(())
}
