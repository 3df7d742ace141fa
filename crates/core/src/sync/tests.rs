//! Three replicas, put through whatever can befall them, must agree once they have all synced.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::{fs, thread};

use keepwell_model::{Body, Note, RecordId, Revision, RevisionId, State, Time, Version};
use keepwell_remotes as remotes;
use keepwell_remotes::carrier::{Carrier, decrypted};
use keepwell_remotes::{Digest, Entry, Filter, Greeting, Remote, Row, Search, Table, Total};
use keepwell_store::Access;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::json;
use tempfile::TempDir;

use crate::{Home, Keepwell, Machine, Result, SessionFilter, SyncOptions, Synced, Traffic, Window};

/// A connection that counts its calls, and is cut at one of them. A cut `put` stores half its rows.
struct Line {
    remote: Box<dyn Remote>,
    calls: usize,
    cut_at: usize,
    rows_put: usize,
}

impl Line {
    fn live(&mut self) -> remotes::Result<&mut dyn Remote> {
        self.calls += 1;
        if self.calls > self.cut_at {
            return Err(remotes::Error::Unreachable("cut".into()));
        }
        Ok(&mut *self.remote)
    }
}

impl Remote for Line {
    fn greet(&mut self) -> remotes::Result<Greeting> {
        self.live()?.greet()
    }

    fn migrate(&mut self, dry_run: bool) -> remotes::Result<Vec<String>> {
        self.live()?.migrate(dry_run)
    }

    fn digests(&mut self, tables: &[Table], filter: &Filter) -> remotes::Result<Vec<Digest>> {
        self.live()?.digests(tables, filter)
    }

    fn list(&mut self, table: Table, filter: &Filter) -> remotes::Result<Vec<Entry>> {
        self.live()?.list(table, filter)
    }

    fn get(&mut self, table: Table, filter: &Filter) -> remotes::Result<Vec<Row>> {
        self.live()?.get(table, filter)
    }

    fn put(&mut self, table: Table, rows: &[Row]) -> remotes::Result<()> {
        self.rows_put += rows.len();
        self.remote.put(table, &rows[rows.len() / 2..])?;
        self.live()?.put(table, rows)
    }

    fn stage(&mut self, table: Table, rows: Vec<Row>) -> remotes::Result<()> {
        self.rows_put += rows.len();
        self.remote.stage(table, rows[rows.len() / 2..].into())?;
        self.live()?.stage(table, rows)
    }

    fn erase_all(&mut self, tables: &[Table], filter: &Filter) -> remotes::Result<()> {
        match self.remote.is_personal() {
            true => self.live()?.erase_all(tables, filter),
            // A database may be cut off between two tables.
            false => tables.iter().try_for_each(|table| self.erase(*table, filter)),
        }
    }

    /// That files are still on their way is no fault.
    fn finish(&mut self) -> remotes::Result<Vec<String>> {
        self.remote.finish().map(|_| Vec::new())
    }

    fn is_personal(&self) -> bool {
        self.remote.is_personal()
    }

    fn erase(&mut self, table: Table, filter: &Filter) -> remotes::Result<()> {
        self.live()?.erase(table, filter)
    }

    fn search(&mut self, table: Table, filter: &Filter, it: &Search) -> remotes::Result<Vec<Row>> {
        self.live()?.search(table, filter, it)
    }

    fn totals(&mut self, table: Table, of: &Filter, by: &[String]) -> remotes::Result<Vec<Total>> {
        self.live()?.totals(table, of, by)
    }
}

#[derive(Debug, Clone)]
enum Step {
    Save {
        key: Option<u8>,
    },
    Revise {
        pick: usize,
        state: State,
    },
    Purge {
        pick: usize,
    },
    Talk {
        session: u8,
    },
    PurgeSession {
        pick: usize,
    },
    Sync {
        cut_at: usize,
        archive: bool,
    },
    Backup,
    Restore,
    /// The machine is retired, and a copy of the next one's home takes its place.
    Clone,
}

fn step() -> impl Strategy<Value = Step> {
    let state = prop_oneof![2 => Just(State::Current), 1 => Just(State::Forgotten)];
    let cut_at = prop_oneof![Just(usize::MAX), 1..16_usize];
    prop_oneof![
        5 => proptest::option::of(0..2_u8).prop_map(|key| Step::Save { key }),
        7 => (0..3_usize, state).prop_map(|(pick, state)| Step::Revise { pick, state }),
        1 => (0..9_usize).prop_map(|pick| Step::Purge { pick }),
        3 => (0..2_u8).prop_map(|session| Step::Talk { session }),
        1 => (0..9_usize).prop_map(|pick| Step::PurgeSession { pick }),
        10 => (cut_at, any::<bool>()).prop_map(|(cut_at, archive)| Step::Sync { cut_at, archive }),
        2 => Just(Step::Backup),
        2 => Just(Step::Restore),
        1 => Just(Step::Clone),
    ]
}

/// What the replicas sync with.
enum Medium {
    Database,
    /// Each has its own copy of a folder.
    Folder {
        key: String,
        carrier: RefCell<Carrier>,
    },
    /// A fourth store, as ssh reaches it.
    Store,
}

/// The replicas, and what they should come to hold.
struct World {
    folder: TempDir,
    medium: Medium,
    /// Whose each replica is.
    people: [&'static str; 3],
    /// The record and the person of every revision that was written.
    written: BTreeMap<RevisionId, (RecordId, &'static str)>,
    /// Those that a restore dropped before they had left their machine.
    abandoned: BTreeSet<RevisionId>,
    /// The person of each session, and its prompts.
    said: BTreeMap<String, (&'static str, Vec<String>)>,
    purged: BTreeSet<(String, &'static str)>,
    backups: [Option<PathBuf>; 3],
}

impl World {
    fn new(people: [&'static str; 3]) -> Self {
        Self::through(people, |_| Medium::Database)
    }

    fn through(people: [&'static str; 3], medium: impl FnOnce(&Path) -> Medium) -> Self {
        let (written, abandoned, said, purged, backups) = Default::default();
        let folder = TempDir::new().unwrap();
        let medium = medium(folder.path());
        let world = Self { folder, medium, people, written, abandoned, said, purged, backups };
        (0..3).for_each(|replica| drop(world.line(replica, usize::MAX).migrate(false).unwrap()));
        world
    }

    fn line(&self, replica: usize, cut_at: usize) -> Line {
        let root = self.folder.path();
        let url = |scheme: &str, path: PathBuf| -> remotes::RemoteUrl {
            format!("{scheme}:{}", path.display()).parse().unwrap()
        };
        let remote = match &self.medium {
            Medium::Database => remotes::open(&url("sqlite", root.join("remote.db"))),
            Medium::Folder { key, .. } => {
                let cache = Some(self.home(replica).join("folders"));
                let url = url("folder", carried(root, replica)).with_password(Some(key));
                remotes::open_with(&url, &remotes::ConnectOptions { cache, ..Default::default() })
            }
            Medium::Store => {
                let [(asked, ask), (answered, answer)] = [(); 2].map(|()| io::pipe().unwrap());
                let home = self.home(3);
                thread::spawn(move || Keepwell::answer_ssh(&home, asked, answer));
                remotes::ssh::connect(answered, ask)
            }
        };
        Line { remote: remote.unwrap(), calls: 0, cut_at, rows_put: 0 }
    }

    fn carry(&self, work: impl FnOnce(&mut Carrier)) {
        if let Medium::Folder { carrier, .. } = &self.medium {
            work(&mut carrier.borrow_mut());
        }
    }

    fn home(&self, replica: usize) -> Home {
        let machine = Machine::at(self.folder.path().join(replica.to_string()))
            .with_var("KEEPWELL_SYSTEM_CONFIG", self.folder.path().join("none.toml"))
            .with_var("KEEPWELL_EDITORS", "claude-code");
        Home::of(machine.with_var("KEEPWELL_AUTHOR", self.people[replica % 3]))
    }

    fn open(&self, replica: usize) -> Keepwell {
        Keepwell::open(self.home(replica)).unwrap()
    }

    fn sync(&self, replica: usize, line: &mut Line, archive: bool) -> Result<Synced> {
        let options = SyncOptions { archive, every_project: true, ..SyncOptions::default() };
        self.open(replica).sync_with(line, "remote", &options, &|_| {})
    }

    fn take(&mut self, replica: usize, skew: i64, step: Step) {
        let person = self.people[replica];
        match step {
            Step::Save { key } => {
                let key = key.map(|key| format!("key-{key}").parse().unwrap());
                let note = Note { key, ..Note::default() };
                self.write(replica, skew, RecordId::random(), note, State::Current);
            }
            Step::Revise { pick, state } => {
                if let Some((record, (_, note, _))) = nth(memories(&self.open(replica)), pick) {
                    self.write(replica, skew, record, note, state);
                }
            }
            Step::Purge { pick } => {
                if let Some((record, _)) = nth(memories(&self.open(replica)), pick) {
                    self.purge(replica, record.to_string());
                }
            }
            Step::Talk { session } => {
                let name = format!("{replica}-{session}");
                let (_, said) =
                    self.said.entry(format!("claude-code:{name}")).or_insert((person, Vec::new()));
                let text = format!("prompt {} of {name}", said.len());
                said.push(text.clone());
                talk(&self.folder.path().join(replica.to_string()), &name, &text);
                self.open(replica).ingest(Default::default(), &|_| {}).unwrap();
            }
            Step::PurgeSession { pick } => {
                if let Some(session) = nth(sessions(&self.open(replica)), pick) {
                    self.purge(replica, session.id.to_string());
                }
            }
            Step::Sync { cut_at, archive } => {
                self.carry(|carrier| carrier.meddle(replica));
                match self.sync(replica, &mut self.line(replica, cut_at), archive) {
                    Ok(synced) => assert_eq!(synced.skipped, [""; 0]),
                    Err(error) => assert!(error.to_string().ends_with("cut"), "{error}"),
                }
            }
            Step::Backup => {
                self.backups[replica] =
                    Some(self.open(replica).backups().create(None, None).unwrap().path);
            }
            Step::Restore => {
                let Some(backup) = self.backups[replica].clone() else { return };
                let mut unsent = revisions(&self.open(replica));
                crate::Installation::new(&self.home(replica)).rewind(&backup, &|_| {}).unwrap();
                let (sent, kept) =
                    (self.on_remote(Table::Revisions, "revision"), revisions(&self.open(replica)));
                unsent.retain(|id| !sent.contains(&id.to_string()) && !kept.contains(id));
                self.abandoned.extend(unsent);
            }
            Step::Clone if self.people[(replica + 1) % 3] == person => {
                self.sync(replica, &mut self.line(replica, usize::MAX), false).unwrap();
                let (from, to) = (self.home((replica + 1) % 3), self.home(replica));
                drop(Keepwell::open(from.clone()).unwrap());
                fs::remove_dir_all(to.path()).unwrap();
                fs::create_dir(to.path()).unwrap();
                fs::copy(from.store(), to.store()).unwrap();
            }
            Step::Clone => {}
        }
    }

    /// Writes a revision by a clock that is `skew` days out.
    fn write(&mut self, replica: usize, skew: i64, record: RecordId, note: Note, state: State) {
        let (keepwell, person) = (self.open(replica), self.people[replica]);
        let history = keepwell.workspace.store().memories(Access::ALL).history(record).unwrap();
        let history: Vec<_> = history.into_iter().map(|(revision, _)| revision).collect();
        let revision = Revision {
            at: Time::from_millis(Time::now().millis() + skew * 86_400_000).unwrap(),
            ..Revision::after(&history, state, person, keepwell.workspace.store().host())
        };
        self.written.insert(revision.id, (record, person));
        let body = Body::Memory(Note { text: format!("note {}", self.written.len()), ..note });
        let (store, admission) = (keepwell.workspace.store(), keepwell.workspace.admission());
        let version = admission.version(store, Version { record, revision, body }).unwrap();
        store.records().absorb(Vec::from_iter(version)).unwrap();
    }

    fn purge(&mut self, replica: usize, id: String) {
        let keepwell = self.open(replica);
        keepwell.purger().purge(&keepwell.purger().plan(&id).unwrap(), &|_| {}).unwrap();
        self.purged.insert((id, self.people[replica]));
    }

    fn is_purged(&self, id: &impl ToString, person: &'static str) -> bool {
        self.purged.contains(&(id.to_string(), person))
    }

    fn on_remote(&self, table: Table, column: &str) -> BTreeSet<String> {
        let rows = self.line(0, usize::MAX).get(table, &Filter::all()).unwrap();
        rows.iter().map(|row| row.get(table, column).as_str().unwrap().to_owned()).collect()
    }

    /// Lets everyone sync until they are done, and checks what they then hold.
    fn settle(&self) {
        for replica in 0..3 {
            self.open(replica).ingest(Default::default(), &|_| {}).unwrap();
        }
        self.carry(Carrier::settle);
        for replica in [0, 1, 2, 0, 1, 2, 0, 1] {
            self.sync(replica, &mut self.line(replica, usize::MAX), true).unwrap();
            self.carry(Carrier::settle);
        }
        let sent = self.on_remote(Table::Revisions, "revision");
        for (replica, person) in self.people.into_iter().enumerate() {
            let mut line = self.line(replica, usize::MAX);
            let again = self.sync(replica, &mut line, true).unwrap();
            assert_eq!([again.sent, again.received], [Traffic::default(); 2]);
            assert_eq!(line.calls, 2, "with nothing to do, there is a greeting and the digests");

            let keepwell = self.open(replica);
            let held = revisions(&keepwell);
            for (id, (record, author)) in &self.written {
                let is_sent = sent.contains(&id.to_string());
                if self.is_purged(record, author) {
                    assert!(!is_sent, "a purged revision is on the remote");
                } else {
                    assert!(is_sent || self.abandoned.contains(id), "a revision was lost");
                }
                assert_eq!(held.contains(id), is_sent && !self.is_purged(record, person));
            }
            let first = self.people.iter().position(|other| *other == person).unwrap();
            assert_eq!(memories(&keepwell), memories(&self.open(first)));

            let own = self
                .said
                .iter()
                .filter(|(id, (by, _))| *by == person && !self.is_purged(id, person));
            let expected: BTreeMap<_, _> =
                own.map(|(id, (_, said))| (id.clone(), said.clone())).collect();
            let read = |session: crate::Session| {
                let turns = keepwell.excerpt(&session, Window::default()).unwrap().turns;
                (session.id.to_string(), turns.into_iter().map(|it| it.message.text).collect())
            };
            assert_eq!(
                sessions(&keepwell).into_iter().map(read).collect::<BTreeMap<_, Vec<_>>>(),
                expected
            );
        }
        for table in Table::BODIES.iter().chain([&Table::Sessions]) {
            for id in self.on_remote(*table, "session") {
                assert!(!self.is_purged(&id, self.said[&id].0), "{table} still has {id}");
            }
        }
        match &self.medium {
            Medium::Database => {}
            Medium::Folder { key, .. } => self.check_bytes(key),
            Medium::Store => assert_eq!(memories(&self.open(3)), memories(&self.open(0))),
        }
    }

    /// Checks that the copies of a folder hold the sessions and records that were not purged, alone.
    fn check_bytes(&self, key: &str) {
        for replica in 0..3 {
            let text = decrypted(&carried(self.folder.path(), replica), key);
            for (id, (person, said)) in &self.said {
                assert_eq!(text.contains(&said[0]), !self.is_purged(id, person), "{id}");
            }
            for (id, (record, person)) in &self.written {
                assert!(!self.is_purged(record, person) || !text.contains(&id.to_string()), "{id}");
            }
        }
    }
}

/// A replica's copy of the folder.
fn carried(root: &Path, replica: usize) -> PathBuf {
    root.join(format!("carried-{replica}"))
}

fn nth<T>(all: impl IntoIterator<Item = T>, pick: usize) -> Option<T> {
    let mut all = Vec::from_iter(all);
    (!all.is_empty()).then(|| all.swap_remove(pick % all.len()))
}

fn revisions(keepwell: &Keepwell) -> BTreeSet<RevisionId> {
    keepwell.workspace.store().revisions(Access::ALL).ids().unwrap().into_iter().collect()
}

/// Every memory in whatever state: its revision, what it says, and whether it is flagged.
fn memories(keepwell: &Keepwell) -> BTreeMap<RecordId, (Revision, Note, bool)> {
    let mut all = BTreeMap::new();
    let note = |_, it: keepwell_model::Memory| {
        all.insert(it.id, (it.revision, it.note, it.concurrent));
        Ok::<_, crate::Error>(())
    };
    keepwell.workspace.store().memories(Access::ALL).each_changed(0, note).unwrap();
    all
}

fn sessions(keepwell: &Keepwell) -> Vec<crate::Session> {
    let filter = SessionFilter { elsewhere: true, ..SessionFilter::default() };
    keepwell.workspace.store().sessions(Access::ALL).list(&filter, 0, usize::MAX).unwrap()
}

/// Adds a prompt to a Claude Code transcript.
fn talk(home: &Path, session: &str, text: &str) {
    let folder = home.join(".claude/projects/shop");
    fs::create_dir_all(&folder).unwrap();
    let path = folder.join(session).with_extension("jsonl");
    let mut file = fs::OpenOptions::new().create(true).append(true).open(path).unwrap();
    let message = json!({"role": "user", "content": text});
    let line = json!({"type": "user", "cwd": "/work/shop", "timestamp": "2026-03-01T09:30:00Z", "message": message});
    writeln!(file, "{line}").unwrap();
}

proptest! {
    // PROPTEST_CASES runs more.
    #![proptest_config(Config {
        cases: 8,
        rng_seed: RngSeed::Fixed(7),
        max_shrink_iters: 30,
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn replicas_converge_lose_nothing_and_revive_nothing(
        third in prop_oneof![Just("ana"), Just("ben")],
        skews in [-400..400_i64, -400..400_i64, -400..400_i64],
        steps in proptest::collection::vec((0..3_usize, step()), 40..60),
    ) {
        let mut world = World::new(["ana", "ana", third]);
        for (replica, step) in steps {
            world.take(replica, skews[replica], step);
        }
        world.settle();
    }
}

proptest! {
    // These take longer.
    #![proptest_config(Config {
        cases: 3,
        rng_seed: RngSeed::Fixed(7),
        max_shrink_iters: 10,
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn so_they_do_through_a_folder_with_a_hostile_carrier(
        seed in any::<u64>(),
        steps in proptest::collection::vec((0..3_usize, step()), 40..60),
    ) {
        let mut world = World::through(["ana"; 3], |root| {
            let copies = (0..3).map(|replica| carried(root, replica)).collect();
            let carrier = Carrier::between(copies, seed).into();
            Medium::Folder { key: remotes::folder::new_key(), carrier }
        });
        steps.into_iter().for_each(|(replica, step)| world.take(replica, 0, step));
        world.settle();
    }

    #[test]
    fn so_they_do_through_another_store(
        steps in proptest::collection::vec((0..3_usize, step()), 20..30),
    ) {
        let mut world = World::through(["ana"; 3], |_| Medium::Store);
        steps.into_iter().for_each(|(replica, step)| world.take(replica, 0, step));
        world.settle();
    }
}

#[test]
fn a_sync_that_is_cut_at_any_call_is_finished_by_the_next() {
    let mut world = World::new(["ana"; 3]);
    for cut_at in 1.. {
        for step in [Step::Save { key: None }, Step::Talk { session: 0 }] {
            world.take(0, 0, step);
        }
        let outcomes =
            [0, 1].map(|replica| world.sync(replica, &mut world.line(replica, cut_at), true));
        if outcomes.iter().all(Result::is_ok) {
            assert!(cut_at > 10, "there were only {cut_at} calls to cut");
            break;
        }
    }
    world.settle();
}

#[test]
fn a_session_that_grows_sends_only_what_is_new() {
    let mut world = World::new(["ana"; 3]);
    let mut rows_put = |prompts: usize| {
        for number in 0..prompts {
            talk(&world.folder.path().join("0"), "0-0", &format!("filler {number} of {prompts}"));
        }
        world.take(0, 0, Step::Talk { session: 0 });
        let mut line = world.line(0, usize::MAX);
        world.sync(0, &mut line, false).unwrap();
        line.rows_put
    };
    assert!(rows_put(100) > 100);
    // The turn, its stretch of the source, the parser's state, the source and the header.
    assert!(rows_put(0) <= 5);
}

#[test]
fn a_remote_that_has_lost_its_rows_is_filled_again() {
    let mut world = World::new(["ana"; 3]);
    for step in [Step::Save { key: None }, Step::Talk { session: 0 }] {
        world.take(0, 0, step);
    }
    world.settle();
    fs::remove_file(world.folder.path().join("remote.db")).unwrap();
    world.line(0, usize::MAX).migrate(false).unwrap();
    let sent = world.sync(1, &mut world.line(1, usize::MAX), false).unwrap().sent;
    assert_eq!((sent.revisions, sent.sessions), (1, 1));
    world.settle();
}
