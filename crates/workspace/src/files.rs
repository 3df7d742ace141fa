//! Reading, replacing and deleting the small files of a home.

use std::io::Write;
use std::path::Path;
use std::{fs, io};

use keepwell_store::private;

use crate::{Error, Result};

/// The text of a file that a person may have saved, in UTF-8 or with a byte-order mark.
pub fn read_text(path: &Path) -> Result<Option<String>> {
    match fs::read(path) {
        Ok(bytes) => Ok(Some(encoding_rs::UTF_8.decode(&bytes).0.into_owned())),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(cause) => Err(Error::on(path)(cause)),
    }
}

/// Replaces a file by a private one, whole or not at all. A symbolic link is written through.
pub fn write_whole(path: &Path, contents: &[u8]) -> Result<()> {
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let folder = path.parent().unwrap_or(&path);
    private::create_dir(folder)?;
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(contents)?;
        file.persist(&path).map(drop).map_err(io::Error::from)
    };
    write().map_err(Error::on(&path))
}

/// Deletes a file or folder, if it is there. A link goes, and what it leads to stays.
pub fn remove(path: &Path) -> Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
    .map_err(Error::on(path))
}
