//! The database behind a server, which holds its keys and all that members sync.

use std::fmt;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use keepwell_model::{Class, Coded};
use keepwell_remotes::{Call, Error as RemoteError, Front, MemberName, Remote, RemoteUrl};

use crate::Result;

/// The database of a server. It has one privileged login, and acts for each member in turn.
///
/// Nothing of it is cached, so any number of servers can front the same one.
#[derive(Clone)]
pub struct Database {
    url: RemoteUrl,
    idle: Arc<Mutex<Vec<Connection>>>,
    changes: Arc<AtomicU64>,
}

/// An open connection, and the name of its login.
struct Connection {
    remote: Box<dyn Remote>,
    login: String,
}

impl fmt::Debug for Database {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.url.fmt(f)
    }
}

impl Database {
    /// The database at `url`, which is not yet reached.
    pub fn at(url: RemoteUrl) -> Self {
        Self { url, idle: Arc::default(), changes: Arc::default() }
    }

    /// Answers a client's call as `member`, or as the owner, in JSON.
    pub fn answer(
        &self,
        member: Option<&MemberName>,
        read_only: bool,
        call: &Call,
    ) -> Result<Vec<u8>, RemoteError> {
        let answer = self.fronted(member, |front| {
            front.set_read_only(read_only);
            call.answer(front, member.is_some())
        });
        if call.writes() {
            self.note_change();
        }
        answer
    }

    /// A number that grows whenever this process has written to it.
    pub fn changes(&self) -> u64 {
        self.changes.load(Ordering::Acquire)
    }

    /// Notes that this process has written to it.
    pub fn note_change(&self) {
        self.changes.fetch_add(1, Ordering::Release);
    }

    /// Where it is.
    pub fn url(&self) -> &RemoteUrl {
        &self.url
    }

    /// What a store knows it by.
    pub fn name(&self) -> String {
        self.url.to_string()
    }

    /// Makes its tables, unless it has them.
    pub fn create(&self) -> Result<(), RemoteError> {
        keepwell_remotes::open(&self.url)?.migrate(false).map(drop)
    }

    /// Runs `work` on a connection that reads and writes as `member`, or as the login itself.
    pub fn acting_as<T, E: From<RemoteError> + Coded>(
        &self,
        member: Option<&MemberName>,
        work: impl FnOnce(&mut dyn Remote) -> Result<T, E>,
    ) -> Result<T, E> {
        self.fronted(member, |front| work(front))
    }

    fn fronted<T, E: From<RemoteError> + Coded>(
        &self,
        member: Option<&MemberName>,
        work: impl FnOnce(&mut Front<'_>) -> Result<T, E>,
    ) -> Result<T, E> {
        let kept = self.idle().pop();
        let mut connection = kept.map_or_else(|| self.connect(), Ok)?;
        let front = Front::new(&mut *connection.remote, &connection.login, member);
        let outcome = front.map_err(Into::into).and_then(|mut front| work(&mut front));
        if outcome.as_ref().is_err_and(|error| error.class() == Class::Unreachable) {
            // Whatever cut this connection has cut the others.
            self.idle().clear();
        } else {
            self.idle().push(connection);
        }
        outcome
    }

    fn connect(&self) -> Result<Connection, RemoteError> {
        let mut remote = keepwell_remotes::open(&self.url)?;
        let greeting = remote.greet()?;
        greeting.schema.check()?;
        Ok(Connection { remote, login: greeting.member })
    }

    fn idle(&self) -> MutexGuard<'_, Vec<Connection>> {
        self.idle.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Whom a store is kept for, and what it is a copy of.
///
/// Such a store has no `remote` setting. Whatever opened that would be the server's own login.
#[derive(Debug, Clone)]
pub struct Membership {
    /// The member.
    pub member: MemberName,
    /// The server's database.
    pub database: Database,
}

impl Membership {
    /// Runs `work` on the database as the member, with the name that their store knows it by.
    pub fn connected<T, E: From<RemoteError> + Coded>(
        &self,
        work: impl FnOnce(&mut dyn Remote, &str) -> Result<T, E>,
    ) -> Result<T, E> {
        self.database.acting_as(Some(&self.member), |remote| work(remote, &self.database.name()))
    }
}
