//! Packs as files: encrypting them, and telling those that are whole from whatever else a carrier
//! leaves. Nothing else touches the disk.
//!
//! A file is read to its end when it is first seen, which proves it whole. Its index is then cached
//! on this machine, so a sync with nothing new opens no file of the folder, nor has one downloaded.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsStr;
use std::fs::{self, File};
use std::io::{self, BufWriter, ErrorKind, Read, Seek, SeekFrom, Write};
use std::iter;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use age::pq::Identity;
use xxhash_rust::xxh3::xxh3_128;

use super::pack::{Index, Pack, Stored};
use super::segment::Encoded;
use crate::{Error, Result};

/// How many hexadecimal digits a pack's name has.
const NAME_DIGITS: usize = 32;

/// The extension of a pack that is being written.
const PARTIAL: &str = "partial";

/// What iCloud, Nextcloud, ownCloud, odrive and Resilio add to the name of a file that they have
/// not downloaded. Other carriers keep the name, and download a file when it is read.
const PLACEHOLDERS: [&str; 5] = ["icloud", "nextcloud", "owncloud", "cloud", "rsls"];

/// How many packs are kept open. Opening one takes a key exchange.
const MAX_OPEN: usize = 32;

trait Source: Read + Seek + Send {}
impl<T: Read + Seek + Send> Source for T {}

/// The packs that have not arrived whole, by name, with no more of each than its index.
pub(super) type Unread = BTreeMap<String, Option<Arc<Pack>>>;

/// Where packs are.
pub(super) struct Directory {
    pub(super) path: PathBuf,
    /// Nothing if they are not encrypted.
    key: Option<Identity>,
    /// Where this machine keeps their indexes.
    cache: Option<PathBuf>,
    open: RefCell<BTreeMap<String, Box<dyn Source>>>,
}

impl Directory {
    pub(super) fn new(path: PathBuf, key: Option<Identity>, cache: Option<PathBuf>) -> Self {
        Self { path, key, cache, open: RefCell::default() }
    }

    pub(super) fn create(&self) -> Result<()> {
        // A carrier may run as another user, and what it carries is encrypted.
        let created = match self.key {
            Some(_) => fs::create_dir_all(&self.path),
            None => keepwell_system::private_folder().create(&self.path),
        };
        created.map_err(failure(&self.path))
    }

    /// Whether this machine has seen it.
    pub(super) fn is_known(&self) -> bool {
        self.cache.as_deref().is_some_and(Path::exists)
    }

    /// Its packs, and those that cannot be read yet.
    pub(super) fn load(&self) -> Result<(Vec<Pack>, Unread)> {
        self.open.take();
        let (mut packs, mut unread) = (Vec::new(), Unread::new());
        for (name, mut files) in self.files()? {
            files.retain(|file| !has_extension(file, &[PARTIAL]));
            files.sort_by_key(|file| file.as_os_str().len());
            match self.load_pack(&name, &files)? {
                Some((file, index)) => packs.push(Pack { name, file, index }),
                None if files.is_empty() => {}
                None => {
                    let pack = |index| Arc::new(Pack { name: name.clone(), file: None, index });
                    let pack = self.index_alone(&name, &files).map(pack);
                    unread.insert(name, pack);
                }
            }
        }
        let present = packs.iter().map(|pack| &pack.name).chain(unread.keys());
        let present: BTreeSet<_> = present.map(OsStr::new).collect();
        for cached in self.cache.iter().flat_map(fs::read_dir).flatten().flatten() {
            if !present.contains(&*cached.file_name()) {
                let _tried_again_next_time = keepwell_system::remove(&cached.path());
            }
        }
        Ok((packs, unread))
    }

    /// Writes a pack, which gets its name only once it is on the disk.
    pub(super) fn write(&self, index: Index, segments: &[Encoded]) -> Result<Pack> {
        let name = uuid::Uuid::new_v4().simple().to_string();
        let partial = self.path.join(&name).with_extension(PARTIAL);
        let file = partial.with_extension(if self.key.is_some() { "age" } else { "pack" });
        let bytes = iter::once(&index.bytes).chain(segments.iter().map(|it| &it.data));
        let written = (self.write_file(&partial, bytes))
            .and_then(|()| keepwell_system::rename(&partial, &file))
            .and_then(|()| keepwell_system::flush_folder(&self.path));
        if let Err(cause) = written {
            let _the_cause_says_more = keepwell_system::remove(&partial);
            return Err(failure(&self.path)(cause));
        }
        self.remember(&name, &mark(&file), &index);
        Ok(Pack { name, file: Some(file), index })
    }

    /// A stretch of a segment's data.
    pub(super) fn read(&self, stored: &Stored, range: Range<usize>) -> io::Result<Vec<u8>> {
        let absent = || io::Error::new(ErrorKind::NotFound, "it has not been downloaded");
        let (Pack { name, file, .. }, mut open) = (&*stored.pack, self.open.borrow_mut());
        let mut source = match open.remove(name) {
            Some(source) => source,
            None => self.open(file.as_ref().ok_or_else(absent)?)?,
        };
        source.seek(SeekFrom::Start((stored.data_at() + range.start) as u64))?;
        let mut bytes = vec![0; range.len()];
        source.read_exact(&mut bytes)?;
        if open.len() >= MAX_OPEN {
            open.clear();
        }
        open.insert(name.clone(), source);
        Ok(bytes)
    }

    /// Says why a pack could not be read. One that is damaged counts as new at the next sync.
    pub(super) fn unreadable(&self, pack: &Pack, cause: io::Error) -> Error {
        if matches!(cause.kind(), ErrorKind::InvalidData | ErrorKind::UnexpectedEof) {
            match pack.file {
                // Its index still tells a purge what it holds.
                Some(_) => self.remember(&pack.name, "", &pack.index),
                None => self.forget(&pack.name),
            }
        }
        failure(&pack.file.clone().unwrap_or_else(|| self.path.join(&pack.name)))(cause)
    }

    /// Deletes some packs, with every copy that a carrier has made of them.
    pub(super) fn delete(&self, names: &BTreeSet<String>) -> Result<()> {
        self.open.take();
        for (name, files) in self.files()?.iter().filter(|(name, _)| names.contains(*name)) {
            files.iter().try_for_each(|file| remove(file))?;
            self.forget(name);
        }
        Ok(())
    }

    /// Deletes what writes that were cut off have left, which may hold anything.
    pub(super) fn delete_partial(&self) -> Result<()> {
        let files = self.files()?.into_values().flatten();
        files.filter(|file| has_extension(file, &[PARTIAL])).try_for_each(|file| remove(&file))
    }

    pub(super) fn delete_all(&self) -> Result<()> {
        self.open.take();
        iter::once(&self.path).chain(&self.cache).try_for_each(|path| remove(path))
    }

    /// The files that stand for each pack. A carrier's copy has the pack's name within its own.
    fn files(&self) -> Result<BTreeMap<String, Vec<PathBuf>>> {
        let mut files = BTreeMap::<_, Vec<_>>::new();
        for entry in fs::read_dir(&self.path).map_err(failure(&self.path))? {
            let entry = entry.map_err(failure(&self.path))?;
            let (path, called) = (entry.path(), entry.file_name().to_string_lossy().into_owned());
            let mut words = called.split(|it: char| !it.is_ascii_hexdigit());
            let name = match words.find(|word| word.len() == NAME_DIGITS) {
                Some(name) => name.to_lowercase(),
                None if has_extension(&path, &["age"]) => {
                    format!("{:032x}", xxh3_128(called.as_bytes()))
                }
                None => continue,
            };
            files.entry(name).or_default().push(path);
        }
        Ok(files)
    }

    /// The index of a pack, and the one of its `files` that is whole.
    fn load_pack(&self, name: &str, files: &[PathBuf]) -> Result<Option<(Option<PathBuf>, Index)>> {
        let (placeholders, copies): (Vec<_>, Vec<_>) =
            files.iter().partition(|file| has_extension(file, &PLACEHOLDERS));
        let mut known = None;
        if let Some((index, seen)) = self.remembered(name) {
            if let Some(file) = copies.iter().find(|file| mark(file) == seen) {
                return Ok(Some((Some(file.to_path_buf()), index)));
            }
            known = Some((None, index));
        }
        for file in copies {
            match self.verify(file).map_err(io::Error::downcast::<Error>) {
                Ok(index) => {
                    self.remember(name, &mark(file), &index);
                    return Ok(Some((Some(file.clone()), index)));
                }
                Err(Ok(newer)) => return Err(newer),
                Err(Err(_not_whole)) => {}
            }
        }
        Ok(known.filter(|_| !placeholders.is_empty()))
    }

    /// The index of a pack that is not whole, if it is cached or lies before the damage.
    fn index_alone(&self, name: &str, files: &[PathBuf]) -> Option<Index> {
        let mut copies = files.iter().filter(|file| !has_extension(file, &PLACEHOLDERS));
        let cached = self.remembered(name).map(|(index, _)| index);
        cached.or_else(|| copies.find_map(|file| Index::read(&mut self.open(file).ok()?).ok()))
    }

    fn verify(&self, file: &Path) -> io::Result<Index> {
        let mut source = self.open(file)?;
        let index = Index::read(&mut source)?;
        if self.key.is_some() {
            io::copy(&mut source, &mut io::sink())?;
        }
        Ok(index)
    }

    fn open(&self, file: &Path) -> io::Result<Box<dyn Source>> {
        let file = File::open(file)?;
        let Some(key) = &self.key else { return Ok(Box::new(file)) };
        let decrypted = age::Decryptor::new_buffered(io::BufReader::new(file))
            .and_then(|it| it.decrypt(iter::once(key as &dyn age::Identity)));
        match decrypted {
            Ok(reader) => Ok(Box::new(reader)),
            Err(age::DecryptError::Io(cause)) => Err(cause),
            Err(why) => Err(io::Error::new(ErrorKind::InvalidData, why.to_string())),
        }
    }

    fn write_file<'a>(
        &self,
        path: &Path,
        mut bytes: impl Iterator<Item = &'a Vec<u8>>,
    ) -> io::Result<()> {
        let mut options =
            if self.key.is_some() { File::options() } else { keepwell_system::private_file() };
        let mut file = BufWriter::new(options.write(true).create_new(true).open(path)?);
        if let Some(recipient) = self.key.as_ref().map(Identity::to_public) {
            let to = iter::once(&recipient as &dyn age::Recipient);
            let encryptor = age::Encryptor::with_recipients(to).map_err(io::Error::other)?;
            let mut writer = encryptor.wrap_output(&mut file)?;
            bytes.try_for_each(|bytes| writer.write_all(bytes))?;
            writer.finish()?;
        } else {
            bytes.try_for_each(|bytes| file.write_all(bytes))?;
        }
        file.into_inner()?.sync_all()
    }

    /// A cached index, and the [`mark`] of the file that it came from.
    fn remembered(&self, name: &str) -> Option<(Index, String)> {
        let cached = fs::read(self.cache.as_ref()?.join(name)).ok()?;
        let mut rest = &cached[..];
        Some((Index::read(&mut rest).ok()?, str::from_utf8(rest).ok()?.into()))
    }

    fn remember(&self, name: &str, mark: &str, index: &Index) {
        let Some(cache) = &self.cache else { return };
        let _read_again_next_time =
            keepwell_system::private_folder().create(cache).and_then(|()| {
                let mut options = keepwell_system::private_file();
                let mut cached =
                    options.write(true).create(true).truncate(true).open(cache.join(name))?;
                cached.write_all(&index.bytes)?;
                cached.write_all(mark.as_bytes())
            });
    }

    fn forget(&self, name: &str) {
        let _dropped_when_loading = self.cache.as_ref().map(|cache| remove(&cache.join(name)));
    }
}

/// What is the same for as long as a file is. Carriers change its times.
fn mark(file: &Path) -> String {
    let size = file.metadata().map_or(0, |metadata| metadata.len());
    format!("{size} {}", file.file_name().unwrap_or_default().display())
}

fn has_extension(file: &Path, any: &[&str]) -> bool {
    file.extension().and_then(OsStr::to_str).is_some_and(|it| any.contains(&it))
}

fn remove(path: &Path) -> Result<()> {
    keepwell_system::remove(path).map_err(failure(path))
}

pub(super) fn failure(path: &Path) -> impl FnOnce(io::Error) -> Error + use<> {
    let path = path.display().to_string();
    move |cause| match cause.kind() {
        ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem | ErrorKind::StorageFull => {
            Error::Failed(format!("{path}: {cause}"))
        }
        _ => Error::Unreachable(format!("{path}: {cause}")),
    }
}
