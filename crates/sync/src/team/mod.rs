//! The members of a remote: who one is there, and who else may come in.

mod invitation;
mod sending;
mod share;

use std::path::{Path, PathBuf};
use std::{fs, path};

use keepwell_model::HostId;
use keepwell_remotes::{Error as RemoteError, Member, MemberName, Remote, RemoteUrl, Team};
use keepwell_workspace::Hosts;
use serde::Serialize;
use uuid::Uuid;

use self::invitation::PendingInvitation;
pub use self::share::{Received, ShareLimit, Shared};
use crate::{Error, Result, SavedRemotes, Syncer, Teammates};

/// Who the user is, on this machine and to the remote.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Whoami {
    /// The name on what they save.
    pub person: String,
    /// This machine.
    pub host: HostId,
    /// What it is called.
    pub host_name: Option<String>,
    /// The remote in use.
    pub remote: Option<RemoteUrl>,
    /// The name that the remote stamps on their rows.
    pub member: Option<String>,
    /// Whether they manage its logins.
    pub admin: bool,
    /// Why the remote could not say.
    pub error: Option<String>,
}

/// How a login is to be handed over.
#[derive(Debug, Clone, Default)]
pub struct Handover {
    /// A new file for the invitation, in place of one in Keepwell's folder.
    pub file: Option<PathBuf>,
    /// The remote as the member reaches it, if that is not as this machine does.
    pub url: Option<RemoteUrl>,
}

/// A login that was written to a file, for `team join`.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Invited {
    /// Whose it is.
    pub member: MemberName,
    /// The file, which holds the password.
    pub file: PathBuf,
    /// Where it leads.
    pub url: RemoteUrl,
}

impl Teammates<'_> {
    /// Says who the user is. A remote that cannot be asked is no failure.
    pub fn whoami(&self) -> Result<Whoami> {
        let host = self.store.host();
        let hosted = self.hosted().ok().flatten().map(|database| database.url().clone());
        let remote = hosted.or(self.config.remote.clone()).map(|url| url.with_password(None));
        let standing = remote.as_ref().map(|_| self.standing());
        let error = standing.as_ref().and_then(|it| it.as_ref().err()).map(Error::to_string);
        let standing = standing.and_then(Result::ok);
        Ok(Whoami {
            person: self.workspace.author().into(),
            host,
            host_name: Hosts::new(self.workspace).name(host)?,
            remote,
            admin: standing.as_ref().is_some_and(|member| member.admin),
            member: standing.map(|member| member.name),
            error,
        })
    }

    /// Readies the remote at `url`, else the one in use, for members, and gives the statements.
    ///
    /// A dry run only gives them, for an administrator to run.
    pub fn init(&self, url: Option<&RemoteUrl>, dry_run: bool) -> Result<Vec<String>> {
        let mut remote = url.map_or_else(
            || Syncer::new(self.workspace).open(),
            |url| Syncer::new(self.workspace).connect(url),
        )?;
        Ok(team_of(&mut *remote)?.init(dry_run)?)
    }

    /// The members, by name.
    pub fn members(&self) -> Result<Vec<Member>> {
        self.with_team(|team, _| Ok(team.members()?))
    }

    /// Gives a new member a login, and writes the file that they join with.
    pub fn invite(&self, name: &MemberName, handover: &Handover) -> Result<Invited> {
        let password = new_password();
        self.with_team(|team, me| {
            self.issue_login(me, name, &password, handover, || team.invite(name, &password))
        })
    }

    /// Takes a member's login away. What they wrote stays.
    pub fn remove_member(&self, name: &MemberName) -> Result<()> {
        self.with_team(|team, me| {
            expect_other(team, me, name)?;
            Ok(team.remove(name)?)
        })?;
        // It opens nothing now, and seldom is still there.
        fs::remove_file(self.invitation_file(name)).ok();
        Ok(())
    }

    /// Changes a member's password, or one's own, and writes a new file to join with.
    ///
    /// Unless a password is given, one is made up. One's own is also saved for this machine.
    pub fn change_password(
        &self,
        name: Option<&MemberName>,
        password: Option<&str>,
        handover: &Handover,
    ) -> Result<Invited> {
        let password = password.map_or_else(new_password, Into::into);
        if password.is_empty() || password.contains(char::is_control) {
            return Err(Error::BadPassword);
        }
        self.with_team(|team, me| {
            let name = name.cloned().map_or_else(|| me.parse(), Ok)?;
            let invited = self.issue_login(me, &name, &password, handover, || {
                team.set_password(&name, &password)
            })?;
            if name.as_str() == me {
                SavedRemotes::new(self.home).save_password(
                    &Syncer::new(self.workspace).url()?.with_password(Some(&password)),
                )?;
            }
            Ok(invited)
        })
    }

    /// The remote that an invitation leads to, with its login. Nothing is connected to or saved.
    pub fn read_invitation(&self, file: &Path) -> Result<RemoteUrl> {
        invitation::read(file, self.home)
    }

    /// Writes a password down before `grant` makes it the only one that works.
    fn issue_login(
        &self,
        me: &str,
        name: &MemberName,
        password: &str,
        handover: &Handover,
        grant: impl FnOnce() -> Result<(), RemoteError>,
    ) -> Result<Invited> {
        let file = handover.file.clone().unwrap_or_else(|| self.invitation_file(name));
        let file = path::absolute(&file).map_err(Error::on(&file))?;
        if handover.file.is_some() && file.exists() {
            return Err(Error::FileExists { file: file.display().to_string() });
        }
        let url = handover.url.clone().map_or_else(|| Syncer::new(self.workspace).url(), Ok)?;
        let url = url.for_member(me, name.as_str(), password);
        let draft = PendingInvitation::new(&url, &file)?;
        match grant() {
            Ok(()) => draft.keep()?,
            Err(RemoteError::Unreachable(why)) => {
                draft.keep()?;
                let why = format!("{why}; if it took the password, that is in {}", file.display());
                return Err(RemoteError::Unreachable(why).into());
            }
            Err(refusal) => return Err(refusal.into()),
        }
        Ok(Invited { member: name.clone(), file, url: url.with_password(None) })
    }

    fn invitation_file(&self, name: &MemberName) -> PathBuf {
        self.home.join("invitations").join(format!("{name}.json"))
    }

    /// The user, as a member.
    pub fn standing(&self) -> Result<Member> {
        self.connected(|remote| {
            let name = greet(remote)?;
            let members = remote.team().map(|team| team.members()).transpose()?.unwrap_or_default();
            Ok(Member { admin: members.iter().any(|it| it.name == name && it.admin), name })
        })
    }

    /// Gives `work` the team, once its schema is known to fit, and one's name there.
    fn with_team<T>(&self, work: impl FnOnce(&mut dyn Team, &str) -> Result<T>) -> Result<T> {
        self.connected(|remote| {
            let me = greet(remote)?;
            work(team_of(remote)?, &me)
        })
    }
}

fn greet(remote: &mut dyn Remote) -> Result<String> {
    let greeting = remote.greet()?;
    greeting.schema.check()?;
    Ok(called(remote, greeting.member))
}

/// What the team calls the author of some rows.
fn called(remote: &dyn Remote, author: String) -> String {
    let owner = remote.owner().filter(|owner| owner.login == author);
    owner.map_or(author, |owner| owner.name.to_string())
}

fn team_of(remote: &mut dyn Remote) -> Result<&mut dyn Team> {
    remote.team().ok_or_else(|| Error::NoMembers)
}

/// Refuses a name that is one's own, or no member's.
fn expect_other(team: &mut dyn Team, me: &str, name: &MemberName) -> Result<()> {
    if name.as_str() == me {
        return Err(Error::OwnName { name: name.to_string() });
    }
    let members = team.members()?;
    let names = members.iter().map(|member| member.name.as_str());
    if names.clone().any(|known| known == name.as_str()) {
        return Ok(());
    }
    Err(Error::not_found("member", name.as_str(), names))
}

/// 122 random bits, after a prefix for servers that demand every class of character.
fn new_password() -> String {
    format!("Kw1-{}", Uuid::new_v4().simple())
}
