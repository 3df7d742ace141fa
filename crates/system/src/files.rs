//! Keeping files private, and replacing or deleting those that another process may have open.

use std::fs::{DirBuilder, File, OpenOptions};
#[cfg(unix)]
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::{fs, io, thread};

use tempfile::NamedTempFile;

use crate::windows;

/// Options that make a file for its owner alone. Windows leaves that to the user's profile.
pub fn private_file() -> OpenOptions {
    #[cfg_attr(not(unix), expect(unused_mut))]
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    options.mode(0o600);
    options
}

/// The same for a folder, and any that are missing above it.
pub fn private_folder() -> DirBuilder {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    builder.mode(0o700);
    builder.recursive(true);
    builder
}

/// Whether anyone but its owner may use a file or folder.
#[cfg_attr(not(unix), expect(unused_variables))]
pub fn is_exposed(metadata: &fs::Metadata) -> bool {
    cfg_select! {
        unix => { metadata.mode() & 0o077 != 0 }
        _ => { false }
    }
}

/// Takes away everyone's rights to a file or folder but its owner's.
#[cfg_attr(not(unix), expect(unused_variables))]
pub fn restrict(path: &Path) -> io::Result<()> {
    #[cfg(unix)]
    fs::set_permissions(path, PermissionsExt::from_mode(fs::metadata(path)?.mode() & 0o700))?;
    Ok(())
}

/// The number of the user who owns a file or folder, where users have numbers.
#[cfg_attr(not(unix), expect(unused_variables))]
pub fn owner(path: &Path) -> io::Result<u32> {
    cfg_select! {
        unix => { Ok(fs::metadata(path)?.uid()) }
        _ => { Err(io::ErrorKind::Unsupported.into()) }
    }
}

/// Waits until a folder's list of files is on the disk, where the system has a way to ask.
pub fn flush_folder(folder: &Path) -> io::Result<()> {
    let folder = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
    match File::open(folder).map(|folder| folder.sync_all()) {
        // Some file systems flush no folders, and Windows opens none.
        Ok(Err(error))
            if !matches!(
                error.kind(),
                io::ErrorKind::InvalidInput | io::ErrorKind::Unsupported
            ) =>
        {
            Err(error)
        }
        _ => Ok(()),
    }
}

/// Gives a finished file its name, in place of any file that has it. If that fails it is deleted.
///
/// On Windows, [`NamedTempFile::persist`] fails if anyone is so much as reading the old file.
pub fn persist(file: NamedTempFile, path: &Path) -> io::Result<()> {
    let finished = file.into_temp_path().keep()?;
    rename(&finished, path).inspect_err(|_| drop(remove(&finished)))
}

/// Moves a file, in place of any that is there.
pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    when_free(|| fs::rename(from, to))
}

/// Deletes a file or folder, if it is there. A link goes, and what it leads to stays.
pub fn remove(path: &Path) -> io::Result<()> {
    let removed = when_free(|| match path.symlink_metadata()? {
        found if found.is_dir() => fs::remove_dir_all(path),
        // To Windows a link to a folder is a folder.
        found if cfg!(windows) && found.is_symlink() && path.is_dir() => fs::remove_dir(path),
        _ => fs::remove_file(path),
    });
    removed.or_else(|error| match error.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => Ok(()),
        _ => Err(error),
    })
}

/// Makes a change that Windows refuses while a search, a virus scanner or an indexer has the file.
fn when_free(mut change: impl FnMut() -> io::Result<()>) -> io::Result<()> {
    if cfg!(windows) { windows::retry_while_in_use(change, thread::sleep) } else { change() }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn a_file_is_replaced_and_removed_under_its_reader() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("settings");
        fs::write(&path, "old").unwrap();
        let reader = File::open(&path).unwrap();
        let mut new = NamedTempFile::new_in(&folder).unwrap();
        new.write_all(b"new").unwrap();
        persist(new, &path).unwrap();
        assert_eq!(fs::read_to_string(&path).unwrap(), "new");
        assert_eq!(io::read_to_string(reader).unwrap(), "old");

        let _reader = File::open(&path).unwrap();
        for _ in 0..2 {
            remove(&path).unwrap();
            assert!(!path.exists());
        }
    }

    #[test]
    fn a_file_that_cannot_take_its_place_is_not_left_behind() {
        let folder = tempfile::tempdir().unwrap();
        let new = NamedTempFile::new_in(&folder).unwrap();
        assert!(persist(new, &folder.path().join("missing/settings")).is_err());
        assert_eq!(fs::read_dir(&folder).unwrap().count(), 0);
    }
}
