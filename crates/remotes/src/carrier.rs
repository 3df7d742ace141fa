//! For tests: a copier between copies of a folder, as unkind as Dropbox or a USB stick can be.

use std::fs;
use std::io::Read;
use std::path::{Path, PathBuf};

use xxhash_rust::xxh3::xxh3_64;

/// Carries files and their deletions late, in part, twice and out of order, and leaves placeholders.
#[derive(Debug)]
pub struct Carrier {
    copies: Vec<PathBuf>,
    files: Vec<Carried>,
    dice: u64,
}

#[derive(Debug)]
struct Carried {
    path: PathBuf,
    bytes: Vec<u8>,
    /// Whether each copy of the folder was given it whole.
    delivered: Vec<bool>,
    deleted: bool,
}

impl Carrier {
    /// One for these folders, whose choices follow from `seed`.
    pub fn between(copies: Vec<PathBuf>, seed: u64) -> Self {
        Self { copies, files: Vec::new(), dice: seed }
    }

    /// Does something, or nothing, with each file in one copy.
    pub fn meddle(&mut self, copy: usize) {
        self.notice();
        for file in &mut self.files {
            self.dice = xxh3_64(&self.dice.to_le_bytes());
            let path = self.copies[copy].join(&file.path);
            let half = &file.bytes[..file.bytes.len() / 2];
            match (file.deleted, file.delivered[copy], self.dice % 12) {
                (true, _, 0..=5) => file.remove(copy, &path),
                (true, _, 6) | (false, false, 0..=4) => file.deliver(copy, &path),
                (false, false, 5) => write(&path, half),
                (false, false, 6) => write(&path, &[half, &vec![0; half.len()][..]].concat()),
                (false, _, 7) => {
                    file.remove(copy, &path);
                    write(&placeholder(&path), b"bplist00");
                }
                (false, _, 8) => write(&path.with_extension("conflicted copy.age"), &file.bytes),
                _ => {}
            }
        }
    }

    /// Catches up everywhere. The second copies that it has made stay.
    pub fn settle(&mut self) {
        self.notice();
        for file in &mut self.files {
            for (copy, folder) in self.copies.iter().enumerate() {
                let path = folder.join(&file.path);
                match (file.deleted, file.delivered[copy]) {
                    (true, _) => file.remove(copy, &path),
                    (false, false) => file.deliver(copy, &path),
                    (false, true) => {}
                }
            }
        }
    }

    /// Sees what the machines have written and deleted.
    fn notice(&mut self) {
        for (copy, folder) in self.copies.iter().enumerate() {
            for file in &mut self.files {
                file.deleted |= file.delivered[copy] && !folder.join(&file.path).exists();
            }
            let mut found = files_in(folder);
            found.retain(|it| it.file_stem().is_some_and(|stem| stem.len() == 32));
            found.sort_by_key(|path| path.metadata().unwrap().modified().unwrap());
            for whole in found {
                let path = whole.strip_prefix(folder).unwrap().to_owned();
                if self.files.iter().all(|file| file.path != path) {
                    let delivered = (0..self.copies.len()).map(|it| it == copy).collect();
                    let bytes = fs::read(whole).unwrap();
                    self.files.push(Carried { path, bytes, delivered, deleted: false });
                }
            }
        }
    }
}

impl Carried {
    fn deliver(&mut self, copy: usize, path: &Path) {
        self.remove(copy, path);
        write(path, &self.bytes);
        self.delivered[copy] = true;
    }

    fn remove(&mut self, copy: usize, path: &Path) {
        keepwell_system::remove(path).unwrap();
        keepwell_system::remove(&placeholder(path)).unwrap();
        self.delivered[copy] = false;
    }
}

/// Every file in the subfolders of a folder.
pub fn files_in(folder: &Path) -> Vec<PathBuf> {
    let within =
        |path: &Path| fs::read_dir(path).into_iter().flatten().map(|it| it.unwrap().path());
    within(folder).flat_map(|subfolder| within(&subfolder)).collect()
}

/// All the text in a folder's files, as far as each can be decrypted with `key` and each zstd frame
/// in it unpacked. It knows no more of the format than that. Turns that were compressed against
/// their source are not unpacked, but that source is.
pub fn decrypted(folder: &Path, key: &str) -> String {
    let (key, mut all) = (key.parse::<age::pq::Identity>().unwrap(), Vec::new());
    for file in files_in(folder) {
        let mut plain = Vec::new();
        let _as_far_as_it_goes = age::Decryptor::new(fs::File::open(file).unwrap())
            .and_then(|it| it.decrypt(std::iter::once(&key as &dyn age::Identity)))
            .map(|mut reader| reader.read_to_end(&mut plain));
        let magic = zstd::zstd_safe::MAGICNUMBER.to_le_bytes();
        for start in (0..plain.len()).filter(|at| plain[*at..].starts_with(&magic)) {
            let mut frame = zstd::Decoder::new(&plain[start..]).unwrap().single_frame();
            let _as_far_as_it_goes = frame.read_to_end(&mut all);
        }
        all.extend(plain);
    }
    String::from_utf8_lossy(&all).into_owned()
}

fn placeholder(path: &Path) -> PathBuf {
    path.with_file_name(format!(".{}.icloud", path.file_name().unwrap().display()))
}

fn write(path: &Path, bytes: &[u8]) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, bytes).unwrap();
}
