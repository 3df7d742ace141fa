//! The folder of backups: naming, writing and rotating the copies of a store.
//!
//! It is beside the home, not in it, so that it outlives the home's deletion. It is here rather
//! than in a room because a store is backed up before it is migrated, and so before it is open.

use std::borrow::Borrow;
use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use keepwell_model::Time;
use keepwell_store::private::Lock;
use keepwell_store::{Snapshot, Store, private};
use tempfile::NamedTempFile;

use crate::{Config, Error, Home, Result, put_in_place, remove};

/// How many automatic backups are kept, where the share of the disk allows.
const MAX_AUTOMATIC: usize = 3;

/// An automatic backup leaves this much of the disk free, or a tenth of a smaller disk.
const RESERVED_BYTES: u64 = 2_000_000_000;

/// A copy of the tombstones, in the home and beside the backups, for when the store is lost.
pub const TOMBSTONES: &str = "tombstones.json";

/// How the name of a copy begins until it is whole.
const PARTIAL: &str = "partial-";

const TIME_FORMAT: &str = "%Y%m%dT%H%M%S%3f";

/// Why a copy of the store was made.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum BackupKind {
    /// The user asked for it.
    Manual,
    /// The worker or a migration made it. Rotation and purges reach it.
    Automatic,
    /// It is the store that a restore or a repair replaced.
    SetAside,
}

impl BackupKind {
    /// The copies of this kind in a folder, oldest first.
    pub fn copies_in(self, folder: &Path) -> Vec<PathBuf> {
        let files = fs::read_dir(folder).into_iter().flatten().flatten().map(|file| file.path());
        let mut copies: Vec<_> = files.filter(|file| self.time_of(file).is_some()).collect();
        copies.sort_unstable();
        copies
    }

    /// When a copy was made, if its name is that of this kind.
    fn time_of(self, copy: &Path) -> Option<Time> {
        let time = copy.file_name()?.to_str()?.strip_prefix(self.prefix())?.strip_suffix("Z.db")?;
        let (seconds, millis) = time.split_at_checked(15)?;
        let time = DateTime::strptime("%Y%m%dT%H%M%S", seconds).ok()?;
        let whole = TimeZone::UTC.to_timestamp(time).ok()?.as_millisecond();
        Time::from_millis(whole + i64::from(millis.parse::<u16>().ok()?))
    }

    fn fresh_name(self, folder: &Path) -> PathBuf {
        let now = Time::now().local(&TimeZone::UTC);
        folder.join(format!("{}{}Z.db", self.prefix(), now.strftime(TIME_FORMAT)))
    }

    fn prefix(self) -> &'static str {
        match self {
            Self::Manual => "keepwell-",
            Self::Automatic => "auto-",
            Self::SetAside => "replaced-",
        }
    }
}

/// The folder beside a home in which its backups are kept.
#[derive(Clone, Copy)]
pub struct BackupFolder<'a> {
    home: &'a Home,
}

impl<'a> BackupFolder<'a> {
    /// That of this home.
    pub fn new(home: &'a Home) -> Self {
        Self { home }
    }

    /// Where backups go unless another folder is named: `~/.keepwell-backups` for `~/.keepwell`.
    pub fn path(&self) -> PathBuf {
        self.home.backups()
    }

    /// The backups in it, whoever made them, oldest first.
    pub fn list(&self) -> Vec<PathBuf> {
        self.dated().into_iter().map(|(_, backup)| backup).collect()
    }

    /// The newest of those, and when it was made.
    pub fn newest(&self) -> Option<(Time, PathBuf)> {
        self.dated().pop()
    }

    /// Every file in it that holds some of a store.
    pub fn copies(&self) -> Vec<PathBuf> {
        let aside = BackupKind::SetAside.copies_in(&self.path());
        let beside = |it: &PathBuf| ["db-wal", "db-shm"].map(|ending| it.with_extension(ending));
        let logs = aside.iter().flat_map(beside).filter(|it| it.exists()).collect();
        [self.list(), logs, aside, self.partials()].concat()
    }

    /// The lists in it of what must stay out, which are newer than any backup.
    pub fn safeguards(&self) -> [PathBuf; 2] {
        [self.path().join(TOMBSTONES), self.home.copy_of_exclusions()]
    }

    /// The copies that Keepwell made of a sound store, unasked. A purge reaches these.
    pub fn unasked(&self) -> Vec<PathBuf> {
        let mut copies = BackupKind::SetAside.copies_in(&self.path());
        copies.retain(|it| matches!(Snapshot::open(it).and_then(|it| it.enclosure()), Ok(Some(_))));
        [copies, BackupKind::Automatic.copies_in(&self.path())].concat()
    }

    /// Keeps others from writing or rotating backups, and clears up after one that was cut short.
    pub fn lock(&self) -> Result<Lock> {
        let lock = Lock::wait(&self.home.join("backup.lock"))?;
        self.partials().iter().try_for_each(|partial| remove(partial))?;
        Ok(lock)
    }

    /// Writes a copy of a store, with the settings, into any folder.
    pub fn write(
        &self,
        _alone: &Lock,
        store: &Snapshot<impl Borrow<Store>>,
        folder: &Path,
        kind: BackupKind,
    ) -> Result<PathBuf> {
        let partial = verified_copy(store, folder, &self.home.settings_to_back_up()?)?;
        let path = kind.fresh_name(folder);
        put_in_place(partial, &path).map_err(Error::on(&path))?;
        tracing::info!(?kind, "backed up");
        Ok(path)
    }

    /// Replaces a backup by another state of it.
    pub fn rewrite(&self, _alone: &Lock, backup: &Path, store: &Store) -> Result<()> {
        let settings = store.enclosure()?.unwrap_or_default();
        let partial = verified_copy(&store.snapshot(), &self.path(), &settings)?;
        put_in_place(partial, backup).map_err(Error::on(backup))
    }

    /// Makes an automatic backup, if the disk has room for it, and rotates the older ones.
    pub fn write_automatic(
        &self,
        alone: &Lock,
        store: &Snapshot<impl Borrow<Store>>,
        config: &Config,
    ) -> Result<PathBuf> {
        let (folder, bytes, purged) = (self.path(), store.bytes()?, store.tombstones()?);
        private::create_dir(&folder)?;
        let disk = fs4::statvfs(&folder).map_err(Error::on(&folder))?;
        let share = (disk.total_space() as f64 * config.backup.disk_percent / 100.0) as u64;
        let limits = Rotation { count: MAX_AUTOMATIC, bytes: share, purged: &purged };

        let mut copies = Held::all(&BackupKind::Automatic.copies_in(&folder));
        copies.push(Held { path: PathBuf::new(), bytes, holdings: Some(store.holdings()?) });
        let surplus = limits.surplus(&copies);
        let kept: u64 =
            copies.iter().filter(|it| !surplus.contains(&it.path)).map(|it| it.bytes).sum();
        if kept > share {
            return Err(Error::BackupOverShare {
                needed: megabytes(kept),
                share: megabytes(share),
            });
        }
        let needed = bytes + RESERVED_BYTES.min(disk.total_space() / 10);
        if disk.available_space() < needed {
            let free = megabytes(disk.available_space());
            return Err(Error::NoRoomForBackup { needed: megabytes(needed), free });
        }
        let path = self.write(alone, store, &folder, BackupKind::Automatic)?;
        limits.apply(&BackupKind::Automatic.copies_in(&folder))?;
        Ok(path)
    }

    /// Copies the files of a store that cannot be read as one into the folder, if there is any.
    pub fn set_aside_files(&self, store: &Path) -> Result<Option<PathBuf>> {
        let aside = BackupKind::SetAside.fresh_name(&self.path());
        for extension in ["db-wal", "db"] {
            let (from, to) = (store.with_extension(extension), aside.with_extension(extension));
            if from.metadata().is_ok_and(|file| file.len() > 0) {
                let mut partial = partial_in(&self.path())?;
                fs::File::open(&from)
                    .and_then(|mut file| std::io::copy(&mut file, &mut partial))
                    .and_then(|_| put_in_place(partial, &to))
                    .map_err(Error::on(from))?;
            }
        }
        Ok(aside.exists().then_some(aside))
    }

    fn dated(&self) -> Vec<(Time, PathBuf)> {
        let of = |kind: BackupKind| {
            let copies = kind.copies_in(&self.path()).into_iter();
            copies.filter_map(move |copy| Some((kind.time_of(&copy)?, copy)))
        };
        let mut dated: Vec<_> = of(BackupKind::Manual).chain(of(BackupKind::Automatic)).collect();
        dated.sort_unstable();
        dated
    }

    fn partials(&self) -> Vec<PathBuf> {
        let files = fs::read_dir(self.path()).into_iter().flatten().flatten();
        let is_partial =
            |file: &fs::DirEntry| file.file_name().to_string_lossy().starts_with(PARTIAL);
        files.filter(is_partial).map(|file| file.path()).collect()
    }
}

/// How many of a run of backups stay.
#[derive(Debug, Clone, Copy)]
pub struct Rotation<'a> {
    /// At most this many,
    pub count: usize,
    /// of at most this size together.
    pub bytes: u64,
    /// What was purged, and so is no reason to keep one.
    pub purged: &'a BTreeSet<String>,
}

/// A backup, and what it has.
struct Held {
    path: PathBuf,
    bytes: u64,
    /// Nothing if it cannot be read, and so may have anything.
    holdings: Option<HashMap<String, u64>>,
}

impl Held {
    fn all(backups: &[PathBuf]) -> Vec<Self> {
        let read = |path: &PathBuf| Self {
            path: path.clone(),
            bytes: path.metadata().map_or(0, |file| file.len()),
            holdings: Snapshot::open(path).and_then(|it| it.holdings()).ok(),
        };
        backups.iter().map(read).collect()
    }
}

impl Rotation<'_> {
    /// Deletes those of some backups, oldest first, that are beyond the limits, and names them.
    ///
    /// One that has a session, a turn or a record that the newer ones lack always stays.
    pub fn apply(&self, backups: &[PathBuf]) -> Result<Vec<PathBuf>> {
        let surplus = self.surplus(&Held::all(backups));
        surplus.iter().try_for_each(|backup| remove(backup))?;
        Ok(surplus)
    }

    fn surplus(&self, backups: &[Held]) -> Vec<PathBuf> {
        let (mut covered, mut spare, mut bytes) = (HashMap::new(), Vec::new(), 0);
        for (age, backup) in backups.iter().rev().enumerate() {
            let mut is_needed = age == 0 || backup.holdings.is_none();
            for (id, turns) in backup.holdings.iter().flatten() {
                if !self.purged.contains(id) && covered.get(id).is_none_or(|newer| *newer < turns) {
                    covered.insert(id, turns);
                    is_needed = true;
                }
            }
            if is_needed { bytes += backup.bytes } else { spare.push((age, backup)) }
        }
        spare.retain(|(age, backup)| {
            let stays = *age < self.count && bytes + backup.bytes <= self.bytes;
            bytes += if stays { backup.bytes } else { 0 };
            !stays
        });
        spare.into_iter().rev().map(|(_, backup)| backup.path.clone()).collect()
    }
}

/// A copy of which every row has been read back.
fn verified_copy(
    store: &Snapshot<impl Borrow<Store>>,
    folder: &Path,
    settings: &str,
) -> Result<NamedTempFile> {
    let partial = partial_in(folder)?;
    store.back_up(partial.path(), settings)?;
    Snapshot::open(partial.path())?.verify()?;
    Ok(partial)
}

fn partial_in(folder: &Path) -> Result<NamedTempFile> {
    private::create_dir(folder)?;
    NamedTempFile::with_prefix_in(PARTIAL, folder).map_err(Error::on(folder))
}

fn megabytes(bytes: u64) -> u64 {
    bytes.div_ceil(1_000_000)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The places of those that go, of backups of ten bytes that have these sessions and turns.
    fn surplus(count: usize, bytes: u64, backups: &[&[(&str, u64)]]) -> Vec<String> {
        let held = |(place, holdings): (usize, &&[(&str, u64)])| Held {
            path: place.to_string().into(),
            bytes: 10,
            holdings: Some(holdings.iter().map(|(id, turns)| (id.to_string(), *turns)).collect()),
        };
        let backups: Vec<_> = backups.iter().enumerate().map(held).collect();
        let rotation = Rotation { count, bytes, purged: &BTreeSet::from(["purged".into()]) };
        rotation.surplus(&backups).iter().map(|it| it.display().to_string()).collect()
    }

    #[test]
    fn rotation_keeps_the_newest_that_fit_and_any_that_has_more() {
        let same: &[_] = &[("a", 2)];
        assert_eq!(surplus(3, 100, &[same; 5]), ["0", "1"]);
        assert_eq!(surplus(3, 25, &[same; 4]), ["0", "1"]);
        assert_eq!(surplus(1, 5, &[same; 2]), ["0"]);
        assert_eq!(surplus(1, 100, &[&[("b", 1)], &[("a", 3)], &[("a", 1)], same]), ["2"]);
        assert_eq!(surplus(1, 100, &[&[("purged", 9)], same]), ["0"]);
        assert_eq!(surplus(3, 25, &[&[("b", 1)], same, same]), ["1"]);
    }
}
