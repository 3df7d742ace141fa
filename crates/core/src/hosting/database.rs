//! The database behind a server, which holds its keys and all that members sync.

use std::sync::{Mutex, MutexGuard, PoisonError};

use keepwell_remotes::{Call, Error as RemoteError, MemberName, Remote, RemoteUrl};

use crate::{Home, Result, ServerConfig};

/// The database of a server. It has one privileged login, and acts for each member in turn.
///
/// Nothing of it is cached, so any number of servers can front the same one.
pub struct Database {
    url: RemoteUrl,
    idle: Mutex<Vec<Box<dyn Remote>>>,
}

impl Home {
    /// The database that `config` names, else a SQLite file in this home. It is not yet reached.
    pub fn database(&self, config: &ServerConfig) -> Result<Database> {
        let own = || format!("sqlite:{}", self.join("hosted.db").display());
        let url: RemoteUrl = config.database.clone().unwrap_or_else(own).parse()?;
        if url.scheme().starts_with("http") {
            return Err(RemoteError::Url("a server needs a database, not a server".into()).into());
        }
        Ok(Database { url, idle: Mutex::default() })
    }
}

impl Database {
    /// Answers a client's call as `member`, or as the owner, in JSON.
    pub fn answer(&self, member: Option<&MemberName>, call: &Call) -> Result<Vec<u8>> {
        self.acting_as(member, |remote| Ok(call.answer(remote, member.is_some())?))
    }

    /// Makes its tables, unless it has them.
    pub(super) fn create(&self) -> Result<()> {
        Ok(keepwell_remotes::open(&self.url)?.migrate(false).map(drop)?)
    }

    /// Runs `work` on a connection that reads and writes as `member`, or as the login itself.
    pub(super) fn acting_as<T>(
        &self,
        member: Option<&MemberName>,
        work: impl FnOnce(&mut dyn Remote) -> Result<T>,
    ) -> Result<T> {
        let kept = self.idle().pop();
        let mut remote = kept.map_or_else(|| self.connect(), Ok)?;
        let outcome = remote.act_as(member).map_err(Into::into).and_then(|()| work(&mut *remote));
        if let Err(crate::Error::Remote(RemoteError::Unreachable(_))) = outcome {
            // Whatever cut this connection has cut the others.
            self.idle().clear();
        } else {
            self.idle().push(remote);
        }
        outcome
    }

    fn connect(&self) -> Result<Box<dyn Remote>> {
        let mut remote = keepwell_remotes::open(&self.url)?;
        remote.greet()?.schema.check()?;
        Ok(remote)
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Box<dyn Remote>>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
