//! Reading, replacing and deleting the small files of a home.

use std::io::Write;
use std::path::Path;
use std::{fs, io};

use keepwell_store::private;
use keepwell_system::persist;
use tempfile::NamedTempFile;

use crate::{Error, Result};

/// The text of a file that a person may have saved, in UTF-8 or with a byte-order mark.
pub fn read_text(path: &Path) -> Result<Option<String>> {
    match fs::read(path) {
        Ok(bytes) => Ok(Some(encoding_rs::UTF_8.decode(&bytes).0.into_owned())),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(Error::on(path)(cause)),
    }
}

/// Replaces a file by a private one, whole or not at all, even across a power cut. A symbolic link
/// is written through.
pub fn write_whole(path: &Path, contents: &[u8]) -> Result<()> {
    write_by(put_in_place, path, contents)
}

/// The same without waiting for the disk, for a hook's note that is of no use after a power cut.
pub fn write_transient(path: &Path, contents: &[u8]) -> Result<()> {
    write_by(persist, path, contents)
}

/// Gives a finished file its name, once it is on the disk, and waits until the name is too.
pub fn put_in_place(file: NamedTempFile, path: &Path) -> io::Result<()> {
    file.as_file().sync_all()?;
    persist(file, path)?;
    private::flush_folder(path.parent().unwrap_or(path))
}

fn write_by(
    rename: fn(NamedTempFile, &Path) -> io::Result<()>,
    path: &Path,
    contents: &[u8],
) -> Result<()> {
    let path = dunce::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let folder = path.parent().unwrap_or(&path);
    private::create_dir(folder)?;
    let write = || {
        let mut file = NamedTempFile::new_in(folder)?;
        file.write_all(contents)?;
        rename(file, &path)
    };
    write().map_err(Error::on(&path))
}

/// Deletes a file or folder, if it is there. A link goes, and what it leads to stays.
pub fn remove(path: &Path) -> Result<()> {
    keepwell_system::remove(path).map_err(Error::on(path))
}
