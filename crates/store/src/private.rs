//! Files, folders and locks that only their owner can open.

use std::fs::{File, TryLockError};
use std::path::Path;

pub use keepwell_system::{flush_folder, is_exposed, restrict};
use keepwell_system::{private_file, private_folder};

use crate::{Error, Result};

/// Makes a folder, and any that are missing above it.
pub fn create_dir(path: &Path) -> Result<()> {
    private_folder().create(path).map_err(Error::on(path))
}

/// Opens a file for appending, making it if need be. Windows lets nothing else be done through it.
pub fn open(path: &Path) -> Result<File> {
    private_file().read(true).append(true).create(true).open(path).map_err(Error::on(path))
}

/// Opens a file for writing anywhere in it, making it if need be.
pub fn open_to_write(path: &Path) -> Result<File> {
    private_file().write(true).create(true).truncate(false).open(path).map_err(Error::on(path))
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
