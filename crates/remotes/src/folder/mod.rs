//! A folder as a remote, which something else carries between one person's machines.
//!
//! A carrier may bring a file late, in part, twice or out of order, so no file is ever changed and
//! no two machines write the same one. Each write is a new *pack* with a random name, encrypted with
//! `age`. The tables are whatever the packs that have arrived whole amount to (`view`). Sync fills
//! a remote that has lost rows, so the worst that a carrier can do is to have some sent again.
//!
//! Packs lie in a subfolder that is named after their key. Two machines that start one folder at
//! once therefore spoil nothing of each other's, and a wrong key is told without reading a file.

mod directory;
mod pack;
mod packs;
mod query;
mod reader;
mod segment;
#[cfg(test)]
mod tests;
mod tidy;
mod view;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::fs;
use std::path::{Path, PathBuf};

use age::pq::Identity;
use age::secrecy::ExposeSecret;
use xxhash_rust::xxh3::xxh3_64;

use self::directory::Directory;
use self::packs::Packs;
use self::reader::{Found, Reader};
use self::segment::OWNER;
use crate::{
    ConnectOptions, Digest, Entry, Error, Filter, Greeting, Remote, RemoteUrl, Result, Row,
    SCHEMA_VERSION, Schema, Search, Table, Total, Value,
};

/// What the name of a key's subfolder opens with. Sixteen hexadecimal digits follow.
const PREFIX: &str = "keepwell-";

/// Makes the key for a new folder. It is a post-quantum `age` identity.
pub fn new_key() -> String {
    Identity::generate().to_string().expose_secret().to_owned()
}

/// The subfolders of the folder at `url` that another key than the URL's has written to.
pub fn under_other_keys(url: &RemoteUrl) -> Result<Vec<PathBuf>> {
    let own = url.password().map(|_| directory(url, &ConnectOptions::default())).transpose()?;
    Ok(other_subfolders(Path::new(url.folder().unwrap_or_default()), own.as_ref()))
}

/// Moves all that a folder has under the key of `old` to that of `new`.
///
/// While a pack is not here whole, this fails and moves nothing.
pub fn change_key(old: &RemoteUrl, new: &RemoteUrl, options: &ConnectOptions) -> Result<()> {
    let (old, new) = (directory(old, options)?, directory(new, options)?);
    if old.path == new.path || !old.path.exists() {
        return Ok(());
    }
    Packs::new(old).move_to(&new)
}

/// A folder of packs that are not encrypted, for one that stays in a private home.
pub fn open_plain(path: &Path) -> Box<dyn Remote> {
    Box::new(Folder::new(Directory::new(path.into(), None, None)))
}

pub(crate) fn open(url: &RemoteUrl, options: &ConnectOptions) -> Result<Box<dyn Remote>> {
    Ok(Box::new(Folder::new(directory(url, options)?)))
}

fn directory(url: &RemoteUrl, options: &ConnectOptions) -> Result<Directory> {
    let refusal = |why: &str| Error::Login(why.into());
    let key = url.password().ok_or_else(|| refusal("a folder needs its key"))?;
    let key: Identity = key.trim().to_uppercase().parse().map_err(|_| {
        refusal("the key is mistyped; it has 77 characters, and opens with AGE-SECRET-KEY-PQ-1")
    })?;
    let digits = |bytes: &[u8]| format!("{:016x}", xxh3_64(bytes));
    let name = format!("{PREFIX}{}", digits(key.to_public().to_string().as_bytes()));
    let path = Path::new(url.folder().unwrap_or_default()).join(name);
    let cache =
        options.cache.as_ref().map(|it| it.join(digits(path.as_os_str().as_encoded_bytes())));
    Ok(Directory::new(path, Some(key), cache))
}

fn other_subfolders(root: &Path, own: Option<&Directory>) -> Vec<PathBuf> {
    let is_a_keys = |path: &PathBuf| {
        let digits = path.file_name().and_then(|name| name.to_str()?.strip_prefix(PREFIX));
        digits.is_some_and(|it| it.len() == 16 && it.bytes().all(|it| it.is_ascii_hexdigit()))
            && fs::read_dir(path).is_ok_and(|mut files| files.next().is_some())
    };
    let paths = fs::read_dir(root).into_iter().flatten().flatten().map(|entry| entry.path());
    paths.filter(|path| own.is_none_or(|own| own.path != *path)).filter(is_a_keys).collect()
}

struct Folder {
    packs: Packs,
    is_loaded: bool,
}

impl Folder {
    fn new(directory: Directory) -> Self {
        Self { packs: Packs::new(directory), is_loaded: false }
    }

    fn schema(&mut self) -> Result<Schema> {
        let directory = self.packs.directory();
        let root = directory.path.parent().unwrap_or(&directory.path);
        if root.is_file() {
            return Ok(Schema::Foreign);
        }
        if !directory.path.exists() {
            return match other_subfolders(root, Some(directory)).is_empty() {
                true => Ok(Schema::Empty),
                false => Err(Error::Login(format!(
                    "the key is not that of {}; `keepwell remote key` shows it on a machine that \
                     syncs with it",
                    root.display()
                ))),
            };
        }
        self.is_loaded = false;
        match self.loaded() {
            Err(Error::Newer(version)) => Ok(Schema::Version(version)),
            loaded => loaded.map(|_| Schema::Version(SCHEMA_VERSION)),
        }
    }

    /// The packs as they were at the last greeting, with those that were written since.
    fn loaded(&mut self) -> Result<&mut Packs> {
        if !self.is_loaded {
            self.packs.load()?;
            self.is_loaded = true;
        }
        Ok(&mut self.packs)
    }

    fn flushed(&mut self) -> Result<&mut Packs> {
        let packs = self.loaded()?;
        packs.flush().map(|()| packs)
    }

    /// Visits the rows that pass a filter. A request that several sessions repeat is visited once.
    fn scan(
        &mut self,
        table: Table,
        filter: &Filter,
        reads: bool,
        mut visit: impl FnMut(&mut Reader, &Found) -> Result<()>,
    ) -> Result<()> {
        let mut seen = HashSet::new();
        self.flushed()?.scan(table, filter, reads, |reader, found| {
            let is_repeated = table == Table::Usage && !seen.insert(found.key().id.clone());
            if is_repeated { Ok(()) } else { visit(reader, found) }
        })
    }

    fn each_row(
        &mut self,
        table: Table,
        filter: &Filter,
        mut visit: impl FnMut(Row),
    ) -> Result<()> {
        self.scan(table, filter, true, |reader, found| reader.row(found).map(&mut visit))
    }
}

impl Remote for Folder {
    fn greet(&mut self) -> Result<Greeting> {
        let schema = self.schema()?;
        if schema == Schema::Empty && self.packs.directory().is_known() {
            return Err(Error::Unreachable(format!(
                "{} is not there; is its drive mounted? If it is gone for good, \
                 `keepwell remote migrate` starts it again",
                self.packs.directory().path.display()
            )));
        }
        Ok(Greeting { schema, member: OWNER.into(), others: false, vectors: false })
    }

    fn migrate(&mut self, dry_run: bool) -> Result<Vec<String>> {
        if !self.schema()?.needs_migration()? {
            return Ok(Vec::new());
        }
        if !dry_run {
            self.packs.directory().create()?;
        }
        Ok(vec![format!("make {}", self.packs.directory().path.display())])
    }

    fn digests(&mut self, tables: &[Table], filter: &Filter) -> Result<Vec<Digest>> {
        let mut digests = BTreeMap::new();
        for &table in tables {
            self.scan(table, filter, false, |_, found| {
                let bucket = found.key().bucket;
                let empty = Digest { table, bucket, rows: 0, sum: 0 };
                let digest = digests.entry((table, bucket)).or_insert(empty);
                digest.rows += 1;
                digest.sum = digest.sum.wrapping_add(found.key().hash.unwrap_or_default());
                Ok(())
            })?;
        }
        Ok(digests.into_values().collect())
    }

    fn list(&mut self, table: Table, filter: &Filter) -> Result<Vec<Entry>> {
        let mut entries = Vec::new();
        self.scan(table, filter, false, |_, found| {
            entries.push(found.key().entry());
            Ok(())
        })?;
        Ok(entries)
    }

    fn get(&mut self, table: Table, filter: &Filter) -> Result<Vec<Row>> {
        let mut rows = Vec::new();
        self.each_row(table, filter, |row| rows.push(row))?;
        Ok(rows)
    }

    fn put(&mut self, table: Table, rows: &[Row]) -> Result<()> {
        self.loaded()?.put(table, rows)
    }

    fn stage(&mut self, table: Table, rows: Vec<Row>) -> Result<()> {
        self.loaded()?.stage(table, rows)
    }

    fn erase(&mut self, table: Table, filter: &Filter) -> Result<()> {
        self.erase_all(&[table], filter)
    }

    fn erase_all(&mut self, tables: &[Table], filter: &Filter) -> Result<()> {
        let packs = self.flushed()?;
        if packs.erase(tables, filter)? {
            packs.sweep()?;
        }
        packs.directory().delete_partial()
    }

    /// There is no index, so this reads every row.
    fn search(&mut self, table: Table, filter: &Filter, search: &Search) -> Result<Vec<Row>> {
        let Some(column) = table.searched() else { return Ok(Vec::new()) };
        let (wanted, mut best) = (BTreeSet::from_iter(search.words.iter().cloned()), Vec::new());
        let keep_best = |rows: &mut Vec<(usize, Row)>| {
            rows.sort_by_key(|(words, _)| Reverse(*words));
            rows.truncate(search.limit);
        };
        self.each_row(table, filter, |row| {
            let text = row.get(table, column).as_str().unwrap_or_default().to_lowercase();
            let words = text.split(|it: char| !it.is_alphanumeric());
            let found = BTreeSet::from_iter(words.filter(|word| wanted.contains(*word))).len();
            best.extend((found > 0).then_some((found, row)));
            if best.len() / 2 > search.limit {
                keep_best(&mut best);
            }
        })?;
        keep_best(&mut best);
        Ok(best.into_iter().map(|(_, row)| row).collect())
    }

    fn totals(&mut self, table: Table, filter: &Filter, by: &[String]) -> Result<Vec<Total>> {
        by.iter().try_for_each(|name| table.column(name).map(drop))?;
        let mut groups = BTreeMap::new();
        self.each_row(table, filter, |row| {
            let keys: Vec<Value> = by.iter().map(|name| row.get(table, name).clone()).collect();
            let (total, roots) = groups.entry(format!("{keys:?}")).or_insert_with(|| {
                let sums = vec![0.0; table.summed().len()];
                (Total { keys, rows: 0, sessions: 0, sums }, HashSet::new())
            });
            total.rows += 1;
            let root = row.get(table, "root").as_str().map(String::from);
            total.sessions += i64::from(root.is_some_and(|root| roots.insert(root)));
            for (sum, name) in total.sums.iter_mut().zip(table.summed()) {
                *sum += row.get(table, name).as_real().unwrap_or_default();
            }
        })?;
        Ok(groups.into_values().map(|(total, _)| total).collect())
    }

    fn left_out(&self) -> Vec<String> {
        self.packs.left_out()
    }

    fn finish(&mut self) -> Result<Vec<String>> {
        self.flushed()?.tidy()
    }

    /// Whoever has the key reads everything, so there is nobody to keep apart.
    fn is_personal(&self) -> bool {
        true
    }
}
