//! Importing from memhouse's server, a page of sessions at a time, with no copy on disk.

use std::collections::HashMap;
use std::path::Path;

use keepwell_remotes::RemoteUrl;
use keepwell_remotes::memhouse::House;
use keepwell_workspace::read_text;

use super::{Import, Importable, Kind};
use crate::Result;
use crate::peers::memhouse_rows;

/// A larger file is not one of settings.
const SETTINGS_BYTES: u64 = 64 * 1024;

/// The server that `path` names: by being its URL, memhouse's settings, or the folder of those.
pub(super) fn server_at(path: &Path) -> Result<Option<Importable>> {
    let url = match path.to_str().filter(|text| text.contains("://")) {
        Some(url) => Some(url.parse()?),
        None if path.is_dir() => from_settings(&path.join("env"))?,
        None => from_settings(path)?,
    };
    Ok(url.map(|url: RemoteUrl| Importable {
        name: "memhouse",
        files: vec![url.to_string().into()],
        kind: Kind::MemhouseServer(url),
    }))
}

fn from_settings(file: &Path) -> Result<Option<RemoteUrl>> {
    if !file.metadata().is_ok_and(|it| it.is_file() && it.len() <= SETTINGS_BYTES) {
        return Ok(None);
    }
    // The file is made for a shell to read.
    let text = read_text(file)?.unwrap_or_default();
    let words: Vec<_> = text.lines().filter_map(shlex::split).flatten().collect();
    let settings: HashMap<_, _> = words.iter().filter_map(|word| word.split_once('=')).collect();
    let setting = |name| settings.get(name).copied().filter(|value| !value.is_empty());
    let Some(address) = setting("MEMHOUSE_URL") else { return Ok(None) };
    let database = setting("MEMHOUSE_DB").unwrap_or_default();
    let url: RemoteUrl =
        format!("clickhouse+{}/{database}", address.trim_end_matches('/')).parse()?;
    let user = setting("MEMHOUSE_USER").or(url.user()).unwrap_or("default");
    let password = setting("MEMHOUSE_PASSWORD").or(url.password()).unwrap_or_default();
    Ok(Some(url.with_login(user, password)))
}

impl Import<'_> {
    pub(super) fn memhouse(&mut self, url: &RemoteUrl) -> Result<()> {
        let house = House::open(url)?;
        house.pages()?.iter().try_for_each(|page| self.data(memhouse_rows(&house.rows(page)?)))
    }
}
