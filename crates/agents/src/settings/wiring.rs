//! One file of a client and Keepwell's part in it, whatever its format. Nothing here does I/O.

use std::path::PathBuf;

use super::json::{self, Entry, Switched};
use super::{Fault, SERVER, Setup, toml};

/// How a file that is all Keepwell's begins.
const SIGNATURE: &str = "// Written by Keepwell.";

/// A file of a client, and what Keepwell needs in it.
#[derive(Debug, Clone)]
pub struct Wiring {
    pub(crate) path: PathBuf,
    part: Part,
}

#[derive(Debug, Clone)]
enum Part {
    Json(Vec<Entry>),
    /// The command of the MCP server.
    Toml(Vec<String>),
    Whole(String),
}

/// A file as it was before Keepwell. The default is one that did not exist.
#[derive(Debug, Default)]
pub(crate) struct Original {
    pub(crate) text: Option<String>,
    pub(crate) switched: Switched,
}

impl Wiring {
    pub(crate) fn json(path: PathBuf, entries: impl Into<Vec<Entry>>) -> Self {
        Self { path, part: Part::Json(entries.into()) }
    }

    pub(crate) fn toml(path: PathBuf, server: Vec<String>) -> Self {
        Self { path, part: Part::Toml(server) }
    }

    pub(crate) fn whole(path: PathBuf, text: String) -> Self {
        Self { path, part: Part::Whole(text) }
    }

    /// Keepwell's part, a line for each thing in it. The rest of the file may hold secrets.
    pub(crate) fn summary(&self) -> Vec<String> {
        match &self.part {
            Part::Json(entries) => entries.iter().filter_map(Entry::summary).collect(),
            Part::Toml(_) => vec![format!("the MCP server {SERVER}")],
            Part::Whole(_) => vec!["a plugin that runs the hooks".into()],
        }
    }

    /// `text` with Keepwell's part. Settings of the user's that this overrides go into `switched`.
    pub(crate) fn add(
        &self,
        text: &str,
        setup: &Setup,
        switched: &mut Switched,
    ) -> Result<String, Fault> {
        let (mark, text) = split_mark(text);
        let added = match &self.part {
            Part::Json(entries) => json::add(text, entries, setup, switched)?,
            Part::Toml(server) => toml::add(text, server)?,
            Part::Whole(_) if !text.is_empty() && !text.starts_with(SIGNATURE) => {
                return Err(Fault::Foreign);
            }
            Part::Whole(whole) => whole.clone(),
        };
        Ok(format!("{mark}{added}"))
    }

    /// `text` without Keepwell's part; nothing if the file has no other reason to exist.
    pub(crate) fn remove(
        &self,
        text: &str,
        setup: &Setup,
        original: &Original,
    ) -> Result<Option<String>, Fault> {
        let (mark, body) = split_mark(text);
        let (_, was) = split_mark(original.text.as_deref().unwrap_or_default());
        let rest = match &self.part {
            Part::Json(entries) => json::remove(body, entries, setup, was, &original.switched)?,
            Part::Toml(_) => toml::remove(body, was)?,
            Part::Whole(_) => if body.starts_with(SIGNATURE) { "" } else { body }.into(),
        };
        let is_spent = rest.is_empty() && !body.is_empty() && original.text.is_none();
        Ok((!is_spent).then(|| format!("{mark}{rest}")))
    }
}

/// Parts a byte order mark, if there is one, from the text after it.
fn split_mark(text: &str) -> (&str, &str) {
    text.split_at(text.len() - text.trim_start_matches('\u{feff}').len())
}
