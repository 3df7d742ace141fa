//! Choosing a remote: looking at it, saying what would go there, and only then saving it.

use std::collections::BTreeSet;

use keepwell_model::ProjectId;
use keepwell_remotes::rows::{HostRow, ProjectRow};
use keepwell_remotes::{Filter, Remote, RemoteUrl, Schema, Table, Typed};
use serde::Serialize;

use super::link::{Identity, Link};
use super::{Limits, Traffic, shapes};
use crate::{Keepwell, Result};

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
pub struct Adoption {
    /// The remote. It is written without its password.
    pub url: RemoteUrl,
    /// The login that it stamps on the user's rows.
    pub member: String,
    /// The name that personal records are filed under.
    pub person: String,
    /// Whether its tables are still to be made.
    pub creates: bool,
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

impl Keepwell {
    /// Connects to a remote and works out what using it would mean. Nothing is written.
    pub fn plan_remote(&self, url: &RemoteUrl, picks: &Picks) -> Result<Adoption> {
        let url = self.home.resolve_remote(url)?;
        let mut remote = self.connect(&url)?;
        let greeting = remote.greet()?;
        let (me, creates) =
            (Identity::new(self, &*remote, greeting.member), greeting.schema == Schema::Empty);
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
        let limits = self.limits_after(picks, self.home.saved(&url)?.limits, others, sent)?;
        let due = self.due(self.store.ledger(&url.to_string())?, &limits, false)?;
        let mut projects: BTreeSet<_> = due.projects().into_iter().cloned().collect();
        projects.extend(limits.projects.clone().unwrap_or(picks.here.iter().cloned().collect()));
        let hidden = self.hidden_projects()?;
        projects.retain(|project| !hidden.contains(project));
        Ok(Adoption {
            waiting: due.traffic(),
            bytes: due.sessions.iter().map(|session| session.bytes).sum(),
            held_back: due.held_back,
            member: me.member,
            person: me.person,
            url,
            creates,
            others,
            limits,
            projects,
        })
    }

    /// Makes the remote's tables if need be, proves that it can be written, and then saves it.
    pub fn adopt_remote(&mut self, plan: &Adoption) -> Result<()> {
        let (name, _alone) = (plan.url.to_string(), self.lock_sync(&|_| {})?);
        let mut remote = self.connect(&plan.url)?;
        if plan.creates {
            remote.migrate(false)?;
        }
        let me = Identity { member: plan.member.clone(), person: plan.person.clone() };
        self.store.close_ledger_unless(&name, &me.key())?;
        let mut link = Link::open(self, &mut *remote, &name, &|_| {})?;
        link.reintroduce(&plan.projects)?;
        self.save_remote(&plan.url, &plan.limits)?;
        self.await_changes(&name)
    }

    /// Stops using the remote, and forgets its password. Nothing is erased, here or there.
    pub fn leave_remote(&mut self) -> Result<RemoteUrl> {
        let url = self.remote_url()?.with_password(None);
        self.set("remote", None::<&str>)?;
        self.home.save_password(&url)?;
        Ok(url)
    }

    /// Makes the tables of the remote at `url`, else the one in use, or brings them up to date.
    ///
    /// It gives the steps that this takes, and destroys nothing. A dry run only gives them.
    pub fn migrate_remote(&self, url: Option<&RemoteUrl>, dry_run: bool) -> Result<Vec<String>> {
        let url = url.map_or_else(|| self.remote_url(), |url| self.home.resolve_remote(url))?;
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
        let known = self.store.projects().all()?.into_iter().map(|project| project.id);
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
        let host = self.keepwell.store.host().to_string();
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
