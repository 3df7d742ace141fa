//! What every room borrows: the home, the settings, the open store, and the two rules that guard it.

use std::path::Path;
use std::sync::OnceLock;
use std::time::Duration;

use jiff::tz::TimeZone;
use keepwell_editors::Machine;
use keepwell_model::{Body, RecordId, Redactor, State};
use keepwell_store::private::Lock;
use keepwell_store::{Access, Admission, Store};

use crate::locate::Locator;
use crate::{Config, Endpoint, Excluded, Home, Progress, Result, Stage, git};

/// How long a write waits its turn behind those of other processes, unless told otherwise.
pub const BUSY_TIMEOUT: Duration = Duration::from_secs(60);

const INGEST_LOCK: &str = "ingest.lock";

/// Who a workspace is opened for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Asker {
    /// The user, who sees every agent's memories.
    User,
    /// An agent, which sees no other's. One without a name has none of its own.
    Agent(Option<String>),
}

/// An open store, with the settings that go with it. Any number of processes may have one.
pub struct Workspace {
    home: Home,
    config: Config,
    store: Store,
    asker: Asker,
    redactor: Redactor,
    exclusions: Excluded,
    access: Access,
    author: OnceLock<String>,
}

impl Workspace {
    /// Opens the store in `home`, making it on first use. A write fails rather than wait longer
    /// than `timeout` for another process.
    pub fn open(home: Home, asker: Asker, timeout: Duration) -> Result<Self> {
        home.recover_exclusions()?;
        let config = home.config()?;
        Self::open_with(home, config, asker, timeout)
    }

    /// The same with other settings than the home's own.
    pub fn open_with(home: Home, config: Config, asker: Asker, timeout: Duration) -> Result<Self> {
        home.create()?;
        let store = home.open_store(&config, timeout)?;
        Self::assemble(home, config, store, asker)
    }

    /// A workspace for the user whose home folder this is, with no variables set.
    pub fn at(folder: &Path) -> Result<Self> {
        Self::open(Home::of(Machine::at(folder)), Asker::User, BUSY_TIMEOUT)
    }

    fn assemble(home: Home, config: Config, store: Store, asker: Asker) -> Result<Self> {
        // A damaged store must still open. Admission asks again, and fails there.
        let erased = store.tombstones().erased_values().unwrap_or_default();
        let redactor = Redactor::new(&config.redact.patterns)?.erasing(erased);
        let exclusions = Excluded::new(&config.exclude, Locator::new(&store, &home, &config))?;
        let access = match &asker {
            Asker::User => exclusions.access(),
            Asker::Agent(name) => exclusions.access().for_agent(name.as_deref()),
        };
        Ok(Self {
            home,
            config,
            store,
            asker,
            redactor,
            exclusions,
            access,
            author: OnceLock::new(),
        })
    }

    /// Tunes the store for much writing, of which a power cut may undo the last.
    pub fn for_bulk(self) -> Result<Self> {
        Ok(Self { store: self.store.for_bulk()?, ..self })
    }

    /// Where the store is.
    pub fn home(&self) -> &Home {
        &self.home
    }

    /// The machine.
    pub fn machine(&self) -> &Machine {
        self.home.machine()
    }

    /// The settings, as they were when the store was opened.
    pub fn config(&self) -> &Config {
        &self.config
    }

    /// The store.
    pub fn store(&self) -> &Store {
        &self.store
    }

    /// Who it was opened for.
    pub fn asker(&self) -> &Asker {
        &self.asker
    }

    /// What they may see. Every read of the store takes it.
    pub fn access(&self) -> &Access {
        &self.access
    }

    /// What the user may see, for work that is theirs whoever sets it off, such as a sync.
    pub fn users_access(&self) -> Access {
        self.exclusions.access()
    }

    /// The step that every write to the store passes.
    pub fn admission(&self) -> Admission<'_> {
        Admission::new(&self.redactor, &self.exclusions)
    }

    /// What takes secrets out of text that is sent or compared, rather than stored.
    pub fn redactor(&self) -> &Redactor {
        &self.redactor
    }

    /// What is switched off.
    pub fn exclusions(&self) -> &Excluded {
        &self.exclusions
    }

    /// The time zone in which days begin and times are shown.
    pub fn zone(&self) -> TimeZone {
        self.config.zone()
    }

    /// The name on what is saved here: the setting, else the git email, else the login name.
    pub fn author(&self) -> &str {
        self.author.get_or_init(|| {
            let machine = self.machine();
            let login = || machine.var("USER").or(machine.var("USERNAME")).unwrap_or("me").into();
            self.config.author.clone().or_else(|| git::email(machine)).unwrap_or_else(login)
        })
    }

    /// Runs `work` as one transaction. Git is asked for the author first, while nobody waits.
    pub fn write<T, E: From<keepwell_store::Error>>(
        &self,
        work: impl FnOnce() -> Result<T, E>,
    ) -> Result<T, E> {
        self.author();
        self.store.write(work)
    }

    /// Writes the next revision of a record, or its first.
    pub fn revise(&self, record: RecordId, body: Body, state: State) -> keepwell_store::Result<()> {
        let revision = self.admission().revision(&self.store, record, body)??;
        self.store.records().append(revision, state, self.author()).map(drop)
    }

    /// Changes a setting, in the file and for this process.
    pub fn set(&mut self, key: &str, value: impl serde::Serialize) -> Result<()> {
        self.home.set(key, serde_json::json!(value))?;
        self.reload(self.home.config()?)
    }

    pub(crate) fn reload(&mut self, config: Config) -> Result<()> {
        *self =
            Self::assemble(self.home.clone(), config, self.store.reopen()?, self.asker.clone())?;
        Ok(())
    }

    /// Writes an endpoint to the settings of `section`, in place of the one there.
    pub fn set_endpoint(&mut self, section: &str, endpoint: &Endpoint) -> Result<()> {
        endpoint.check()?;
        let Endpoint { url, model, key_variable } = endpoint;
        for (name, value) in [("url", url), ("model", model), ("key_variable", key_variable)] {
            self.set(&format!("{section}.{name}"), value.as_deref())?;
        }
        Ok(())
    }

    /// Takes one of the home's locks, and says so if that means waiting.
    pub fn take_turn(&self, lock: &str, progress: &dyn Fn(Progress)) -> Result<Lock> {
        if let Some(lock) = Lock::try_take(&self.home.join(lock))? {
            return Ok(lock);
        }
        tracing::debug!(lock, "waiting for another process");
        progress(Progress { stage: Stage::Waiting, done: 0, total: 0 });
        Ok(Lock::wait(&self.home.join(lock))?)
    }

    /// Waits until no ingest is running, and keeps any from starting.
    pub fn lock_ingest(&self, progress: &dyn Fn(Progress)) -> Result<Lock> {
        self.take_turn(INGEST_LOCK, progress)
    }

    /// The same, unless one is running.
    pub fn try_lock_ingest(&self) -> Result<Option<Lock>> {
        Ok(Lock::try_take(&self.home.join(INGEST_LOCK))?)
    }

    /// Whether an ingest is running.
    pub fn is_ingesting(&self) -> bool {
        Lock::is_held(&self.home.join(INGEST_LOCK)).unwrap_or(false)
    }

    /// Fails if nothing could be saved now. The writes of an ingest are short, and do not count.
    pub fn check_writable(&self) -> Result<()> {
        match self.store.try_writing() {
            Err(keepwell_store::Error::Busy) if self.is_ingesting() => Ok(()),
            tried => Ok(tried?),
        }
    }

    pub(crate) fn locator(&self) -> Locator<'_> {
        Locator::new(&self.store, &self.home, &self.config)
    }
}

/// Declares a room: a type that borrows the workspace, and by name the parts of it that it uses.
#[macro_export]
macro_rules! room {
    ($(#[$meta:meta])* $room:ident { $($part:ident: $type:ty),* $(,)? }) => {
        $(#[$meta])*
        #[derive(Clone, Copy)]
        pub struct $room<'a> {
            pub(crate) workspace: &'a $crate::Workspace,
            $(pub(crate) $part: &'a $type,)*
        }

        impl<'a> $room<'a> {
            /// This room of a workspace.
            pub fn new(workspace: &'a $crate::Workspace) -> Self {
                Self { workspace, $($part: workspace.$part(),)* }
            }
        }
    };
}

/// Declares a room that borrows only the home, and so works even when the store will not open.
#[macro_export]
macro_rules! home_room {
    ($(#[$meta:meta])* $room:ident) => {
        $(#[$meta])*
        #[derive(Clone, Copy)]
        pub struct $room<'a> {
            pub(crate) home: &'a $crate::Home,
        }

        impl<'a> $room<'a> {
            /// This room of a home.
            pub fn new(home: &'a $crate::Home) -> Self {
                Self { home }
            }
        }
    };
}
