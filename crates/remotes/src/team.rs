//! Members, and what they let each other read.

use std::fmt;
use std::str::FromStr;

use keepwell_model::{ParseError, Time, stored_as_text};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use crate::rows::{Head, ShareRow};
use crate::{Error, Result};

/// What a backend offers that can keep members apart.
///
/// Logins are an administrator's to manage. A backend that has none leaves those methods out.
pub trait Team {
    /// Readies the database for members, and gives the statements. A dry run only gives them.
    fn init(&mut self, _dry_run: bool) -> Result<Vec<String>> {
        no_logins()
    }

    /// Gives a new member a login.
    fn invite(&mut self, _name: &MemberName, _password: &str) -> Result<()> {
        no_logins()
    }

    /// Takes a member's login away. Their rows stay.
    fn remove(&mut self, _name: &MemberName) -> Result<()> {
        no_logins()
    }

    /// Changes a member's password: one's own, or as an administrator anyone's.
    fn set_password(&mut self, _name: &MemberName, _password: &str) -> Result<()> {
        no_logins()
    }

    /// The members, by name.
    fn members(&mut self) -> Result<Vec<Member>>;

    /// Lets another member read one's archive. A limit that cannot be enforced is refused.
    fn share(&mut self, share: &Share) -> Result<()>;

    /// The shares that one has given.
    fn shares(&mut self) -> Result<Vec<Share>>;

    /// Takes back every share given to a member.
    fn revoke(&mut self, member: &MemberName) -> Result<()>;

    /// The shares that one has been given, where they can be read.
    fn received(&mut self) -> Result<Vec<ShareRow>> {
        Ok(Vec::new())
    }

    /// How the team's prices differ from the bundled ones, if it has one price list.
    fn prices(&mut self) -> Result<Option<String>> {
        Ok(None)
    }
}

fn no_logins<T>() -> Result<T> {
    Err(Error::Unsupported("this kind of remote has no logins to manage".into()))
}

/// A member of a team.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Member {
    /// The name on their rows.
    pub name: String,
    /// Whether they may manage logins.
    pub admin: bool,
}

/// The owner of a server.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Owner {
    /// The author of their rows, which is the server's login.
    pub login: String,
    /// What the team calls them.
    pub name: MemberName,
}

/// A member's name: lower-case letters and digits, so it is safe in any database's identifiers.
///
/// ClickHouse grants by prefix, which is why a name cannot hold the `_` that ends one.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct MemberName(String);

impl MemberName {
    /// The name.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// A name made from the start of a git email, else `owner`, with a number if it is `taken`.
    pub fn like(email: &str, taken: &[Self]) -> Self {
        let start = email.split(['@', '.', '+', ' ']).next().unwrap_or_default().to_lowercase();
        let letters: String = start.chars().filter(char::is_ascii_alphanumeric).take(24).collect();
        let stem = letters.parse().unwrap_or_else(|_| Self("owner".into()));
        let mut numbered = (2..).map(|number| Self(format!("{stem}{number}")));
        match taken.contains(&stem) {
            true => numbered.find(|name| !taken.contains(name)).unwrap_or_else(|| stem.clone()),
            false => stem.clone(),
        }
    }
}

impl FromStr for MemberName {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let valid = text.len() <= 32
            && text.starts_with(|first: char| first.is_ascii_lowercase())
            && text.bytes().all(|it| it.is_ascii_lowercase() || it.is_ascii_digit());
        let expected = "up to 32 lower-case letters and digits, starting with a letter";
        valid.then(|| Self(text.into())).ok_or_else(|| ParseError::new("name", text, expected))
    }
}

impl fmt::Display for MemberName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

stored_as_text!(MemberName);

/// What a share of totals has for a session. No session has this id, so to every database's own
/// rules, and to an earlier release, it opens nothing.
const TOTALS: &str = "totals";

/// Leave to read an archive. Every limit of one share must hold; several shares add up.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Share {
    /// Who may read.
    pub member: MemberName,
    /// Only this project.
    pub project: Option<String>,
    /// Only this session, with its subagents.
    pub session: Option<String>,
    /// Only this machine's sessions.
    pub host: Option<String>,
    /// Only this editor's.
    pub editor: Option<String>,
    /// Only what happened at or after this time.
    pub since: Option<Time>,
    /// Only what happened before this time.
    pub until: Option<Time>,
}

impl Share {
    /// A share of the whole archive.
    pub fn whole(member: MemberName) -> Self {
        let (project, session, host, editor) = Default::default();
        Self { member, project, session, host, editor, since: None, until: None }
    }

    /// A share of what was spent by day, project and model, which a server adds up. It opens no row.
    pub fn totals(member: MemberName) -> Self {
        Self { session: Some(TOTALS.into()), ..Self::whole(member) }
    }

    /// Whether it is such a share.
    pub fn is_totals(&self) -> bool {
        self.session.as_deref() == Some(TOTALS)
    }

    /// What tells it from its author's other shares.
    pub fn id(&self) -> String {
        format!("{:032x}", xxh3_128(serde_json::json!(self).to_string().as_bytes()))
    }

    /// Whether it has any limit.
    pub fn is_limited(&self) -> bool {
        *self != Self::whole(self.member.clone())
    }
}

impl ShareRow {
    /// Whether it gives only totals.
    pub fn is_totals(&self) -> bool {
        self.only_session.as_deref() == Some(TOTALS)
    }

    /// Whether it has no limit.
    pub fn is_whole(&self) -> bool {
        let limits = [&self.only_project, &self.only_session, &self.only_host, &self.only_editor];
        limits.iter().all(|limit| limit.is_none()) && self.since.or(self.until).is_none()
    }
}

impl From<Share> for ShareRow {
    fn from(share: Share) -> Self {
        Self {
            head: Head { id: share.id(), ..Head::default() },
            member: share.member.0,
            only_project: share.project,
            only_session: share.session,
            only_host: share.host,
            only_editor: share.editor,
            since: share.since,
            until: share.until,
        }
    }
}

impl TryFrom<ShareRow> for Share {
    type Error = Error;

    fn try_from(row: ShareRow) -> Result<Self> {
        let malformed = |why: ParseError| Error::Malformed(why.to_string());
        Ok(Self {
            member: row.member.parse().map_err(malformed)?,
            project: row.only_project,
            session: row.only_session,
            host: row.only_host,
            editor: row.only_editor,
            since: row.since,
            until: row.until,
        })
    }
}
