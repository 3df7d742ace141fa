//! Choosing a remote: looking at it, saying what would go there, and only then saving it.

use std::collections::BTreeSet;

use keepwell_model::ProjectId;
use keepwell_remotes::rows::{HostRow, ProjectRow};
use keepwell_remotes::{Filter, Remote, RemoteUrl, Schema, Table, Typed};
use keepwell_workspace::Workspace;
use serde::Serialize;

use crate::link::{Identity, Link};
use crate::{Limits, Result, SavedRemotes, Syncer, Traffic, shapes};

/// How the user wants a remote's limits changed. The default leaves them as they are.
#[derive(Debug, Clone, Default)]
pub struct Picks {
    /// Projects to send, besides any that were picked before.
    pub projects: Vec<ProjectId>,
    /// Projects to stop sending.
    pub without: Vec<ProjectId>,
    /// Whether to send every project: on a remote with other members, every one known now.
    pub all_projects: bool,
    /// Whether sessions are to stay out of it.
    pub memories_only: Option<bool>,
    /// The project that the user is in. It is the one picked for a team's remote, if none is named.
    pub here: Option<ProjectId>,
}

/// What using a remote would mean.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct RemotePlan {
    /// The remote. It is written without its password.
    pub url: RemoteUrl,
    /// The login that it stamps on the user's rows.
    pub member: String,
    /// The name that personal records are filed under.
    pub person: String,
    /// Whether its tables are still to be made.
    pub creates: bool,
    /// Whether the user may only receive.
    pub read_only: bool,
    /// Whether other people use it.
    pub others: bool,
    /// What it is limited to.
    pub limits: Limits,
    /// What the next sync would send, at most.
    pub waiting: Traffic,
    /// The size of the sessions among that, in bytes of text.
    pub bytes: u64,
    /// The projects that go there.
    pub projects: BTreeSet<ProjectId>,
    /// Those that stay local.
    pub held_back: BTreeSet<ProjectId>,
}

impl Syncer<'_> {
    /// Connects to a remote and works out what using it would mean. Nothing is written.
    pub fn plan(&self, url: &RemoteUrl, picks: &Picks) -> Result<RemotePlan> {
        let url = self.keyed(url)?;
        let mut remote = self.connect(&url)?;
        let greeting = remote.greet()?;
        let (me, creates) = (
            Identity::new(self.workspace, &*remote, &url.to_string(), greeting.member)?,
            greeting.schema == Schema::Empty,
        );
        let (others, sent) = if creates {
            (false, BTreeSet::new())
        } else {
            greeting.schema.check()?;
            let hosts = readable::<HostRow>(&mut *remote, &Filter::all())?;
            let sent = readable::<ProjectRow>(&mut *remote, &me.own())?;
            (
                greeting.others || hosts.iter().any(|host| me.teammate(&host.head).is_some()),
                sent.iter().filter_map(|row| shapes::project(&row.head)).collect(),
            )
        };
        let limits = self.limits_after(
            picks,
            SavedRemotes::new(self.home).saved(&url)?.limits,
            others,
            sent,
        )?;
        let due = self.due(self.store.ledger(&url.to_string())?, &limits, false)?;
        let mut projects: BTreeSet<_> = due.projects().into_iter().cloned().collect();
        projects.extend(limits.projects.clone().unwrap_or(picks.here.iter().cloned().collect()));
        projects.retain(|project| !self.access.hidden_projects().contains(project));
        Ok(RemotePlan {
            waiting: due.traffic(),
            bytes: due.sessions.iter().map(|session| session.bytes).sum(),
            held_back: due.held_back,
            member: me.member,
            person: me.person,
            url,
            creates,
            read_only: remote.is_read_only(),
            others,
            limits,
            projects,
        })
    }

    /// Makes the remote's tables if need be, proves that it can be written, and then saves it.
    pub fn adopt(workspace: &mut Workspace, plan: &RemotePlan) -> Result<()> {
        let syncer = Syncer::new(workspace);
        syncer.take_key(&plan.url)?;
        let (name, _alone) = (plan.url.to_string(), syncer.lock_sync(&|_| {})?);
        let mut remote = syncer.connect(&plan.url)?;
        if plan.creates {
            remote.migrate(false)?;
        }
        let me = Identity { member: plan.member.clone(), person: plan.person.clone(), owner: None };
        workspace.store().close_ledger_unless(&name, &me.key())?;
        Link::open(workspace, &mut *remote, &name, &|_| {})?.reintroduce(&plan.projects)?;
        Self::save(workspace, &plan.url, &plan.limits)?;
        Syncer::new(workspace).await_changes(&name)
    }

    /// Stops using the remote, and forgets its password. Nothing is erased, here or there.
    ///
    /// A folder's key is kept, as it may be the only one.
    pub fn leave(workspace: &mut Workspace) -> Result<RemoteUrl> {
        let url = Syncer::new(workspace).url()?.with_password(None);
        workspace.set("remote", None::<&str>)?;
        if url.folder().is_none() {
            SavedRemotes::new(workspace.home()).save_password(&url)?;
        }
        Ok(url)
    }

    /// Makes the tables of the remote at `url`, else the one in use, or brings them up to date.
    ///
    /// It gives the steps that this takes, and destroys nothing. A dry run only gives them.
    pub fn migrate(&self, url: Option<&RemoteUrl>, dry_run: bool) -> Result<Vec<String>> {
        let url =
            url.map_or_else(|| self.url(), |url| SavedRemotes::new(self.home).resolve(url))?;
        Ok(self.connect(&url)?.migrate(dry_run)?)
    }

    /// Applies picks to limits. The projects that were `sent` there before count as picked.
    fn limits_after(
        &self,
        picks: &Picks,
        before: Limits,
        others: bool,
        sent: BTreeSet<ProjectId>,
    ) -> Result<Limits> {
        let known = self.store.projects().all(self.access)?.into_iter().map(|project| project.id);
        let mut projects = match before.projects {
            _ if picks.all_projects => others.then(|| known.clone().collect()),
            Some(picked) => Some(picked),
            None if !picks.projects.is_empty() => Some(if others { sent } else { BTreeSet::new() }),
            None => others.then(|| sent.into_iter().chain(picks.here.clone()).collect()),
        };
        if let Some(picked) = &mut projects {
            picked.extend(picks.projects.iter().cloned());
        }
        if !picks.without.is_empty() {
            let picked = projects.get_or_insert_with(|| known.collect());
            picked.retain(|project| !picks.without.contains(project));
        }
        Ok(Limits { projects, memories_only: picks.memories_only.unwrap_or(before.memories_only) })
    }
}

impl Link<'_> {
    /// Introduces this machine even if it was before, so that something is sure to be written.
    fn reintroduce(&mut self, projects: &BTreeSet<ProjectId>) -> Result<()> {
        if self.remote.is_read_only() {
            return Ok(());
        }
        let host = self.workspace.store().host().to_string();
        for line in self.ledger.lines(Table::Hosts.as_str())? {
            if line.subject == host {
                self.ledger.strike(Table::Hosts.as_str(), &line)?;
            }
        }
        self.introduce(projects)
    }
}

/// The rows of a small table. Those that are malformed are left for a sync to name.
fn readable<R: Typed>(remote: &mut dyn Remote, filter: &Filter) -> Result<Vec<R>> {
    Ok(remote.get(R::TABLE, filter)?.into_iter().flat_map(R::from_row).collect())
}
