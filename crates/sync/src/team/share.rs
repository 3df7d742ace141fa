//! Letting another member read one's archive, or a part of it.

use keepwell_model::{Time, named_enum};
use keepwell_remotes::{MemberName, Share};
use keepwell_workspace::{Hosts, Period, Projects};

use super::expect_other;
use crate::{Error, Result, Teammates};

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

impl Teammates<'_> {
    /// Lets a member read the part of one's archive that is within all of `limits`.
    ///
    /// This adds to what they were given before.
    pub fn share(&self, member: &MemberName, limits: &[(ShareLimit, String)]) -> Result<Share> {
        let share = self.limited(Share::whole(member.clone()), limits)?;
        self.with_team(|team, me| {
            expect_other(team, me, member)?;
            Ok(team.share(&share)?)
        })?;
        Ok(share)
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
