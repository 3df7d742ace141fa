//! Files, folders and locks that only their owner can open.

use std::fs::{DirBuilder, File, OpenOptions, TryLockError};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::{fs, io};

use crate::{Error, Result};

#[cfg(unix)]

/// Makes a folder, and any that are missing above it.
pub fn create_dir(path: &Path) -> Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    builder.mode(0o700);
    builder.recursive(true).create(path).map_err(Error::on(path))
}

/// Opens a file for appending, making it if need be.
pub fn open(path: &Path) -> Result<File> {
    let mut options = OpenOptions::new();
    #[cfg(unix)]
    options.mode(0o600);
    options.read(true).append(true).create(true).open(path).map_err(Error::on(path))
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

/// Whether anyone but its owner may use a file or folder. Windows leaves that to the profile.
pub fn is_exposed(metadata: &fs::Metadata) -> bool {
    #[cfg(unix)]
    return metadata.permissions().mode() & 0o077 != 0;
    #[cfg(not(unix))]
    return false;
}

/// Takes away everyone's rights to a file or folder but its owner's.
pub fn restrict(path: &Path) -> io::Result<()> {
    #[cfg(unix)]
    fs::set_permissions(
        path,
        PermissionsExt::from_mode(fs::metadata(path)?.permissions().mode() & 0o700),
    )?;
    Ok(())
}

/// A lock between processes. The system releases it when its holder ends, however that happens.
#[derive(Debug)]
pub struct Lock {
    file: File,
}

impl Lock {
    /// Waits for the lock.
    pub fn wait(path: &Path) -> Result<Self> {
        let file = open(path)?;
        file.lock().map_err(Error::on(path))?;
        Ok(Self { file })
    }

    /// Takes the lock, unless someone has it.
    pub fn try_take(path: &Path) -> Result<Option<Self>> {
        let file = open(path)?;
        match file.try_lock() {
            Ok(()) => Ok(Some(Self { file })),
            Err(TryLockError::WouldBlock) => Ok(None),
            Err(TryLockError::Error(cause)) => Err(Error::on(path)(cause)),
        }
    }

    /// Whether someone has the lock. Finding out takes it for a moment, and makes no file.
    pub fn is_held(path: &Path) -> Result<bool> {
        Ok(path.exists() && Self::try_take(path)?.is_none())
    }
}

/// Closing the file would not do. A program that another thread is just starting has a copy of it,
/// and would keep the lock until it runs.
impl Drop for Lock {
    fn drop(&mut self) {
        let _ = self.file.unlock();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lock_ends_with_its_holder_though_a_copy_of_its_file_is_open() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("lock");
        let lock = Lock::wait(&path).unwrap();
        let _copy = lock.file.try_clone().unwrap();
        assert!(Lock::try_take(&path).unwrap().is_none());
        drop(lock);
        assert!(Lock::try_take(&path).unwrap().is_some());
    }
}
