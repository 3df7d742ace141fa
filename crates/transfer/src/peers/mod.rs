//! Readers for the stores of other memory tools: their files in, a [`PeerData`] of records out.
//!
//! A file is recognised by what it holds, never by its name, and is only ever read. To add a tool,
//! write its module and list it in [`PEERS`].

mod claude_code;
mod claude_db;
mod claude_mem;
mod data;
mod ghost;
mod input;
mod markdown;
mod mcp_memory;
mod mementos;
mod memhouse;
mod neo4j_memory;
mod row;

use std::fs;
use std::path::{Path, PathBuf};

use keepwell_editors::{Machine, Result};
use keepwell_model::SkipKind;

pub(crate) use self::data::{ImportedSession, Item, Owner, PeerData, Step};
use self::input::Input;
pub(crate) use self::input::json_lines;
pub(crate) use self::memhouse::memhouse_rows;

/// Every tool that can be imported from.
pub(crate) static PEERS: &[Peer] = &[
    ghost::PEER,
    mementos::PEER,
    claude_db::PEER,
    neo4j_memory::PEER,
    claude_mem::PEER,
    mcp_memory::PEER,
    memhouse::PEER,
    claude_code::PEER,
    markdown::PEER,
];

/// Another memory tool.
#[derive(Debug)]
pub(crate) struct Peer {
    /// What its records are marked with, and their ids are made from. It never changes.
    pub(crate) id: &'static str,
    /// What people call it.
    pub(crate) name: &'static str,
    /// The files or folders where it keeps its store, whether or not they exist.
    places: fn(&Machine) -> Vec<PathBuf>,
    recognises: fn(&Input<'_>) -> bool,
    read: fn(&Input<'_>, &Machine, &mut PeerData) -> Result<()>,
}

/// Files of one tool.
#[derive(Debug)]
pub(crate) struct Found {
    /// The tool.
    pub(crate) peer: &'static Peer,
    /// Its files.
    pub(crate) files: Vec<PathBuf>,
}

impl Peer {
    /// Its files in its usual places.
    fn files(&self, machine: &Machine) -> Vec<PathBuf> {
        let places = (self.places)(machine).into_iter();
        let files =
            places.flat_map(|place| if place.is_dir() { files_in(&place) } else { vec![place] });
        let mut files: Vec<_> = files.filter_map(|file| dunce::canonicalize(file).ok()).collect();
        files.sort();
        files.dedup();
        files.retain(|file| Input::open(file).map_or(true, |input| (self.recognises)(&input)));
        files
    }

    /// Reads one of its files. Damaged rows are counted in the data.
    pub(crate) fn read(&'static self, file: &Path, machine: &Machine) -> Result<PeerData> {
        let mut data = PeerData::new(self, file);
        (self.read)(&Input::open(file)?, machine, &mut data)?;
        Ok(data)
    }
}

/// The stores that a file is, or that a folder holds.
///
/// Of a tool's database and its export side by side, only the database is taken: it holds more.
pub(crate) fn recognise(path: &Path) -> Result<Vec<Found>> {
    let is_folder = fs::metadata(path)?.is_dir();
    let files = if is_folder { files_in(path) } else { vec![path.to_owned()] };
    let mut recognised = Vec::new();
    for file in &files {
        let input = match Input::open(file) {
            Err(error) if is_folder && error.kind() == SkipKind::Oversized => continue,
            input => input?,
        };
        if let Some(peer) = PEERS.iter().find(|peer| (peer.recognises)(&input)) {
            recognised.push((peer, input.database().is_some(), file.clone()));
        } else if !is_folder {
            input.check_syntax()?;
        }
    }
    // A list beside a tool's store is its README.
    if recognised.iter().any(|(peer, ..)| peer.id != markdown::PEER.id) {
        recognised.retain(|(peer, ..)| peer.id != markdown::PEER.id);
    }
    Ok(group(|peer| {
        let own = recognised.iter().filter(|(other, ..)| other.id == peer.id);
        let has_database = own.clone().any(|(_, is_database, _)| *is_database);
        own.filter(|(_, is_database, _)| *is_database == has_database)
            .map(|(.., file)| file.clone())
            .collect()
    }))
}

/// The stores in each tool's usual places. One that cannot be opened is listed, to be reported.
pub(crate) fn discover(machine: &Machine) -> Vec<Found> {
    group(|peer| peer.files(machine))
}

/// Those of Claude Code's memory files that lie in the folder of a project.
pub(crate) fn claude_code_projects(machine: &Machine) -> Found {
    let peer = &claude_code::PEER;
    let mut files = peer.files(machine);
    files.retain(|file| claude_code::project_of(file).is_some());
    Found { peer, files }
}

fn group(files: impl Fn(&Peer) -> Vec<PathBuf>) -> Vec<Found> {
    let found = PEERS.iter().map(|peer| Found { peer, files: files(peer) });
    found.filter(|found| !found.files.is_empty()).collect()
}

/// The files directly in a folder, and Claude Code's memory files below it.
fn files_in(folder: &Path) -> Vec<PathBuf> {
    let folders = std::iter::once(folder.to_owned()).chain(claude_code::memory_folders(folder));
    folders.flat_map(|folder| entries(&folder)).filter(|path| path.is_file()).collect()
}

/// What is in a folder, in order; nothing if there is no such folder.
fn entries(folder: &Path) -> Vec<PathBuf> {
    let listing = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut paths: Vec<_> = listing.map(|entry| entry.path()).collect();
    paths.sort();
    paths
}
