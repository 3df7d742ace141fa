//! The keys to a server. Only their hashes are stored.

use std::collections::BTreeSet;

use keepwell_model::{Name, RevisionId, Time, named_enum};
use keepwell_remotes::rows::{Head, KeyRow};
use keepwell_remotes::{Error as RemoteError, Filter, MemberName, Remote, Setting, Table, Typed};
use keepwell_workspace::Database;
use serde::Serialize;
use sha2::{Digest, Sha256};

use crate::{Error, Result};

/// How every key begins, so that redaction knows one in a transcript.
const PREFIX: &str = "kwk_";

named_enum! {
    /// What a credential allows.
    pub enum Permission as "access" {
        /// Looking.
        Read = "read-only",
        /// Looking and changing.
        Write = "read-write",
    }
}

/// What is known of a key.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct ApiKey {
    /// Its SHA-256 hash.
    pub id: String,
    /// What it is called.
    pub name: String,
    /// Whose it is; the store's owner's if nobody's.
    pub member: Option<MemberName>,
    /// What it allows.
    pub access: Permission,
    /// When it was made.
    pub created: Option<Time>,
}

/// A key that has just been made, which is the only time that its text is known.
#[derive(Clone, Serialize)]
#[non_exhaustive]
pub struct NewKey {
    /// What to send as a bearer token.
    pub key: String,
    /// What is kept of it.
    #[serde(flatten)]
    pub kept: ApiKey,
}

/// The keys in a server's database.
#[derive(Clone, Copy)]
pub struct Keys<'a>(pub &'a Database);

impl Keys<'_> {
    /// Makes a key for a member, or for the store's owner.
    pub fn create_key(
        &self,
        name: &Name,
        member: Option<&MemberName>,
        access: Permission,
    ) -> Result<NewKey> {
        self.0.create()?;
        let name = name.to_string();
        if self.keys()?.iter().any(|key| key.name == name) {
            return Err(Error::KeyExists { name: name.to_string() });
        }
        let key = random_key();
        let row = KeyRow {
            head: Head { id: hash(&key), at: Some(Time::now()), ..Head::default() },
            name,
            member: member.map(MemberName::to_string),
            read_only: access == Permission::Read,
        };
        let login = self.acting_as(None, |remote| Ok(remote.greet()?.member))?;
        if row.member.as_ref() == Some(&login) {
            return Err(Error::OwnLogin { login: login.to_string() });
        }
        if let Some(member) = member
            && self.owner()?.as_ref() == Some(member)
        {
            return Err(Error::OwnersName { name: member.to_string() });
        }
        // A login that may not act for members is better found out now than by the member.
        self.acting_as(member, |remote| Ok(remote.greet()?))?;
        self.acting_as(None, |remote| Ok(remote.put(Table::Keys, &[row.clone().into_row()])?))?;
        Ok(NewKey { key, kept: row.try_into()? })
    }

    /// Every key, oldest first.
    pub fn keys(&self) -> Result<Vec<ApiKey>> {
        let mut keys = self.keys_that_pass(&Filter::all().is("reader", ""))?;
        keys.sort_by_key(|key| key.created);
        Ok(keys)
    }

    /// Ends the key of this name, at once and on every server. What it wrote stays.
    pub fn revoke_key(&self, name: &str) -> Result<ApiKey> {
        let keys = self.keys()?;
        let key = keys.iter().find(|key| key.name == name.trim());
        let key =
            key.ok_or_else(|| Error::not_found("key", name, keys.iter().map(|it| &*it.name)))?;
        let named = Filter::all().is("name", &*key.name);
        self.acting_as(None, |remote| Ok(remote.erase(Table::Keys, &named)?))?;
        Ok(key.clone())
    }

    /// The key with this text, unless it is unknown or revoked.
    pub fn find_key(&self, text: &str) -> Result<Option<ApiKey>> {
        if !text.starts_with(PREFIX) {
            return Ok(None);
        }
        Ok(self.keys_that_pass(&Filter::all().is("id", hash(text)))?.pop())
    }

    /// The members who hold a key.
    pub fn holders(&self) -> Result<BTreeSet<MemberName>> {
        Ok(self.keys()?.into_iter().filter_map(|key| key.member).collect())
    }

    /// What the team calls the owner, once there is a team.
    pub fn owner(&self) -> Result<Option<MemberName>> {
        let name = self.acting_as(None, |remote| Ok(Setting::Owner.get(remote)?))?;
        Ok(name.and_then(|name| name.parse().ok()))
    }

    /// Gives the owner a name. Their rows and the shares given to them stay theirs.
    pub fn name_owner(&self, name: &MemberName) -> Result<()> {
        self.0.create()?;
        if self.members_ever()?.contains(name) {
            return Err(Error::NameTaken { name: name.to_string() });
        }
        self.acting_as(None, |remote| Ok(Setting::Owner.set(remote, name.as_str())?))?;
        self.0.note_change();
        Ok(())
    }

    /// Names the owner after their git `email`, if there are members and the owner has no name yet.
    pub fn name_owner_after(&self, email: &str) -> Result<()> {
        if self.holders()?.is_empty() || self.owner()?.is_some() {
            return Ok(());
        }
        self.name_owner(&MemberName::like(email, &self.members_ever()?))
    }

    /// The members who have synced, or used the server's store for them.
    pub fn joined(&self) -> Result<BTreeSet<MemberName>> {
        let hosts =
            self.acting_as(None, |remote| Ok(remote.list(Table::Hosts, &Filter::all())?))?;
        Ok(hosts.iter().flat_map(|host| host.author.parse()).collect())
    }

    /// Those who hold a key, and those whose rows have outlived theirs.
    fn members_ever(&self) -> Result<Vec<MemberName>> {
        Ok(self.holders()?.into_iter().chain(self.joined()?).collect())
    }

    fn acting_as<T>(
        &self,
        member: Option<&MemberName>,
        work: impl FnOnce(&mut dyn Remote) -> Result<T>,
    ) -> Result<T> {
        self.0.acting_as(member, work)
    }

    /// The table is private to each author, so these are only keys that the server's login made.
    fn keys_that_pass(&self, filter: &Filter) -> Result<Vec<ApiKey>> {
        match self.acting_as(None, |remote| Ok(remote.get(Table::Keys, filter)?)) {
            Err(Error::Remote(RemoteError::Empty)) => Ok(Vec::new()),
            rows => rows?.into_iter().map(|row| KeyRow::from_row(row)?.try_into()).collect(),
        }
    }
}

impl TryFrom<KeyRow> for ApiKey {
    type Error = Error;

    fn try_from(row: KeyRow) -> Result<Self> {
        Ok(Self {
            id: row.head.id,
            name: row.name,
            member: row.member.map(|name| name.parse()).transpose()?,
            access: if row.read_only { Permission::Read } else { Permission::Write },
            created: row.head.at,
        })
    }
}

pub(super) fn random_key() -> String {
    format!("{PREFIX}{}{}", RevisionId::random(), RevisionId::random())
}

/// A key is too long to guess, so its hash need be neither salted nor slow.
pub(super) fn hash(key: &str) -> String {
    Sha256::digest(key).iter().map(|byte| format!("{byte:02x}")).collect()
}
