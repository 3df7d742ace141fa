//! Letting another member read one's archive, or a part of it.

use keepwell_model::{Time, named_enum};
use keepwell_remotes::{Filter, MemberName, Share, Table};
use keepwell_workspace::{Hosts, Period, Projects};
use serde::Serialize;

use super::{called, expect_other, greet, team_of};
use crate::{Error, Result, SavedRemotes, Teammates};

named_enum! {
    /// What a share can be limited by.
    pub enum ShareLimit as "limit" {
        /// A project, by its name, remote or folder.
        Project = "project",
        /// A session, with its subagents.
        Session = "session",
        /// A machine, by its name or id.
        Host = "host",
        /// An editor.
        Editor = "editor",
        /// The earliest time.
        Since = "since",
        /// The latest time. A day is included whole.
        Until = "until",
    }
}

/// A share that has just been given.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Shared {
    /// The share.
    #[serde(flatten)]
    pub share: Share,
    /// Why it opens nothing, if what it names is never sent.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub unsent: Option<String>,
}

/// A share that the user has been given.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Received {
    /// Who gave it.
    pub from: String,
    /// The share.
    #[serde(flatten)]
    pub share: Share,
}

impl Teammates<'_> {
    /// Lets a member read the part of one's archive that is within all of `limits`.
    ///
    /// This adds to what they were given before.
    pub fn share(&self, member: &MemberName, limits: &[(ShareLimit, String)]) -> Result<Shared> {
        self.give(self.limited(Share::whole(member.clone()), limits)?)
    }

    /// Lets a member see what one spent by day, project and model, and read nothing.
    pub fn share_totals(&self, member: &MemberName) -> Result<Shared> {
        self.give(Share::totals(member.clone()))
    }

    /// The shares that one has been given, by their authors.
    pub fn received(&self) -> Result<Vec<Received>> {
        self.connected(|remote| {
            greet(remote)?;
            let mut received = Vec::new();
            for row in team_of(remote)?.received()? {
                let from = called(remote, row.head.author.clone());
                received.extend(row.try_into().ok().map(|share| Received { from, share }));
            }
            received.sort_by(|a, b| a.from.cmp(&b.from));
            Ok(received)
        })
    }

    /// Takes back the one share that has this [id](Share::id).
    pub fn revoke_share(&self, id: &str) -> Result<Share> {
        self.with_team(|team, _| {
            let mut shares = team.shares()?;
            let share = shares.extract_if(.., |share| share.id() == id).next();
            let share = share.ok_or_else(|| Error::not_found("share", id, []))?;
            // A failure between the two steps leaves the member with too little, never too much.
            team.revoke(&share.member)?;
            let mut kept = shares.iter().filter(|other| other.member == share.member);
            kept.try_for_each(|other| team.share(other))?;
            Ok(share)
        })
    }

    /// What a share opens, in words. `whose` is such as `your` or `their`.
    pub fn describe(&self, share: &Share, whose: &str) -> String {
        if share.is_totals() {
            return format!("only the totals of {whose} spend, by day, project and model");
        }
        let zone = self.workspace.zone();
        let time =
            |time: Option<Time>| time.map(|it| it.local(&zone).strftime("%F %R").to_string());
        let limits = [
            ("in", share.project.clone()),
            ("within", share.session.clone()),
            ("on the machine", share.host.clone()),
            ("with", share.editor.clone()),
            ("from", time(share.since)),
            ("before", time(share.until)),
        ];
        let limits = limits.into_iter().filter_map(|(word, it)| Some(format!(" {word} {}", it?)));
        let all = if share.is_limited() { "" } else { "all " };
        format!("{all}{whose} sessions{}", limits.collect::<String>())
    }

    fn give(&self, share: Share) -> Result<Shared> {
        let is_on_remote = self.connected(|remote| {
            let me = greet(remote)?;
            let owner = remote.owner().filter(|owner| owner.name.as_str() == me);
            let login = owner.map_or(&me, |owner| &owner.login).clone();
            if share.is_totals() && remote.owner().is_none() {
                return Err(Error::TotalsNeedServer);
            }
            let team = team_of(remote)?;
            expect_other(team, &me, &share.member)?;
            team.share(&share)?;
            let mut mine = Filter::all().is("author", login);
            for (column, limit) in [("project", &share.project), ("root", &share.session)] {
                if let Some(limit) = limit.as_deref().filter(|_| !share.is_totals()) {
                    mine = mine.is(column, limit);
                }
            }
            Ok(!remote.totals(Table::Sessions, &mine, &[])?.is_empty())
        })?;
        let unsent = if is_on_remote { None } else { self.why_empty(&share)? };
        Ok(Shared { share, unsent })
    }

    /// Why the remote has none of the sessions that a share names, unless the next sync brings them.
    fn why_empty(&self, share: &Share) -> Result<Option<String>> {
        if self.home.member().is_some() {
            let why = "no machine of yours has sent such sessions; `keepwell team send PROJECT` there sends a project";
            return Ok(Some(why.into()));
        } else if SavedRemotes::new(self.home).limits(&self.url()?)?.memories_only {
            let why = "no session is sent from here; `keepwell use --with-sessions` sends them";
            return Ok(Some(why.into()));
        }
        let project = match share.session.as_deref().filter(|_| !share.is_totals()) {
            Some(session) => self.workspace.find_session(session)?.project,
            None => share.project.as_deref().and_then(|id| id.parse().ok()),
        };
        match project {
            Some(project) => self.why_unsent(&project),
            None if self.sent_projects()?.is_some_and(|picked| picked.is_empty()) => {
                Ok(Some("no project is sent; `keepwell team send PROJECT` sends one".into()))
            }
            None => Ok(None),
        }
    }

    /// The shares that one has given: to `member`, or to anyone.
    pub fn shares(&self, member: Option<&MemberName>) -> Result<Vec<Share>> {
        let mut shares = self.with_team(|team, _| Ok(team.shares()?))?;
        shares.retain(|share| member.is_none_or(|member| share.member == *member));
        shares.sort_by(|a, b| a.member.cmp(&b.member));
        Ok(shares)
    }

    /// Takes back every share that was given to a member, and says which those were.
    pub fn revoke_shares(&self, member: &MemberName) -> Result<Vec<Share>> {
        self.with_team(|team, me| {
            let mut shares = team.shares()?;
            shares.retain(|share| share.member == *member);
            if shares.is_empty() {
                // A slip in the name must not pass for success.
                expect_other(team, me, member)?;
            }
            team.revoke(member)?;
            Ok(shares)
        })
    }

    fn limited(&self, mut share: Share, limits: &[(ShareLimit, String)]) -> Result<Share> {
        for (limit, given) in limits {
            let period = || Period::parse(given, &self.workspace.zone(), Time::now());
            let repeated = match limit {
                ShareLimit::Project => share
                    .project
                    .replace(Projects::new(self.workspace).find(given)?.id.to_string())
                    .is_some(),
                ShareLimit::Session => share.session.replace(self.find_root(given)?).is_some(),
                ShareLimit::Host => share
                    .host
                    .replace(Hosts::new(self.workspace).find(given)?.id.to_string())
                    .is_some(),
                ShareLimit::Editor => {
                    let editor = keepwell_workspace::editor(&given.trim().to_lowercase())?;
                    share.editor.replace(editor.id().into()).is_some()
                }
                ShareLimit::Since => share.since.replace(period()?.start).is_some(),
                ShareLimit::Until => share.until.replace(period()?.end).is_some(),
            };
            if repeated {
                let why = format!("a share has one {limit}; shares add up, so make one for each");
                return Err(Error::RepeatedLimit(why));
            }
        }
        if share.since.zip(share.until).is_some_and(|(since, until)| since >= until) {
            return Err(Error::EmptyPeriod);
        }
        Ok(share)
    }

    /// A share opens a session with all its subagents, so one of those cannot stand for it.
    fn find_root(&self, id: &str) -> Result<String> {
        let session = self.workspace.find_session(id)?;
        match session.parent {
            None => Ok(session.id.to_string()),
            Some(parent) => Err(Error::SubagentShared {
                id: session.id.to_string(),
                parent: parent.to_string(),
            }),
        }
    }
}
