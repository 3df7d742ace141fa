//! Reading and replacing another program's file, through any links that lead to it.

use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use keepwell_model::limits;
use tempfile::NamedTempFile;

use super::Fault;

/// More links in a row than this are a loop.
const MAX_LINKS: usize = 40;

/// The file that `path` leads to, which need not exist. Replacing it leaves the links in place.
pub(crate) fn resolve(path: &Path) -> PathBuf {
    let mut path = path.to_owned();
    for _ in 0..MAX_LINKS {
        let Ok(target) = fs::read_link(&path) else { break };
        path.pop();
        path.push(target);
    }
    let real = path.ancestors().find_map(|known| {
        let mut real = dunce::canonicalize(known).ok()?;
        real.extend(path.strip_prefix(known).ok()?);
        Some(real)
    });
    real.unwrap_or(path)
}

/// The content of a file, if there is one.
pub(crate) fn read(path: &Path) -> Result<Option<Vec<u8>>, Fault> {
    match fs::metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error.into()),
        Ok(file) if !file.is_file() || file.len() > limits::RECORD_BYTES as u64 => {
            Err(Fault::Unfit)
        }
        Ok(_) => Ok(Some(fs::read(path)?)),
    }
}

/// The text that a file's content stands for, without the byte order mark that Windows may add.
pub(crate) fn decode(content: &[u8]) -> Result<String, Fault> {
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(content);
    if is_damaged { Err(Fault::Encoding) } else { Ok(text.into_owned()) }
}

/// The text of a file, if it is there and can be read.
pub(crate) fn text(path: &Path) -> Option<String> {
    decode(&read(path).ok()??).ok()
}

/// Replaces a file in one step, so that a client never reads half of it. Its permissions stay.
pub(crate) fn write(path: &Path, content: &[u8]) -> Result<(), Fault> {
    let folder = path.parent().ok_or(Fault::Unfit)?;
    fs::create_dir_all(folder)?;
    let mut draft = NamedTempFile::new_in(folder)?;
    draft.write_all(content)?;
    if let Ok(old) = fs::metadata(path) {
        draft.as_file().set_permissions(old.permissions())?;
    }
    Ok(keepwell_core::put_in_place(draft, path)?)
}

/// Whether its owner, or a tool that manages it, wants a file left alone.
pub(crate) fn is_read_only(path: &Path) -> bool {
    fs::metadata(path).is_ok_and(|file| file.permissions().readonly())
}

/// The folders above `path` that do not exist yet, innermost first.
pub(crate) fn missing_folders(path: &Path) -> Vec<PathBuf> {
    path.ancestors().skip(1).take_while(|folder| !folder.exists()).map(Into::into).collect()
}
