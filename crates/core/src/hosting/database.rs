//! The database behind a server, which holds its keys and all that members sync.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use keepwell_remotes::{Call, Error as RemoteError, MemberName, Remote, RemoteUrl};

use crate::{Home, Result, ServerConfig};

/// The database of a server. It has one privileged login, and acts for each member in turn.
///
/// Nothing of it is cached, so any number of servers can front the same one.
#[derive(Clone)]
pub struct Database {
    url: RemoteUrl,
    idle: Arc<Mutex<Vec<Box<dyn Remote>>>>,
    changes: Arc<AtomicU64>,
}

impl fmt::Debug for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.url.fmt(f)
    }
}

impl Home {
    /// The database that `config` names, else a SQLite file in this home. It is not yet reached.
    pub fn database(&self, config: &ServerConfig) -> Result<Database> {
        let own = || format!("sqlite:{}", self.join("hosted.db").display());
        let url: RemoteUrl = config.database.clone().unwrap_or_else(own).parse()?;
        if url.is_server() {
            let problem = "a server stores in a database; ClickHouse's is clickhouse+http(s)://…";
            return Err(RemoteError::Url(problem.into()).into());
        }
        Ok(Database {
            url: self.resolve_remote(&url)?,
            idle: Arc::default(),
            changes: Arc::default(),
        })
    }
}

impl Database {
    /// Answers a client's call as `member`, or as the owner, in JSON.
    pub fn answer(&self, member: Option<&MemberName>, call: &Call) -> Result<Vec<u8>> {
        let answer = self.acting_as(member, |remote| Ok(call.answer(remote, member.is_some())?));
        if call.writes() {
            self.note_change();
        }
        answer
    }

    /// A number that grows whenever this process has written to it.
    pub fn changes(&self) -> u64 {
        self.changes.load(Ordering::Acquire)
    }

    pub(super) fn note_change(&self) {
        self.changes.fetch_add(1, Ordering::Release);
    }

    pub(super) fn url(&self) -> &RemoteUrl {
        &self.url
    }

    /// What a store knows it by.
    pub(super) fn name(&self) -> String {
        self.url.to_string()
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
