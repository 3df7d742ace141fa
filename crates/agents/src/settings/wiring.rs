//! One file of a client and Keepwell's part in it, whatever its format. Nothing here does I/O.

use std::path::{Path, PathBuf};

use super::json::{self, Entry, Switched};
use super::{Fault, SERVER, SIGNATURE, Setup, Skill, file, toml};

/// A file of a client, and what Keepwell needs in it.
#[derive(Debug, Clone)]
pub struct Wiring {
    pub(crate) path: PathBuf,
    /// The folder of skills that it is in, if it is a skill.
    pub(crate) skills: Option<PathBuf>,
    part: Part,
}

#[derive(Debug, Clone)]
enum Part {
    Json(Vec<Entry>),
    /// The command of the MCP server.
    Toml(Vec<String>),
    Whole {
        text: String,
        summary: String,
    },
}

/// A file as it was before Keepwell. The default is one that did not exist.
#[derive(Debug, Default)]
pub(crate) struct Original {
    pub(crate) content: Option<Vec<u8>>,
    pub(crate) switched: Switched,
}

impl Wiring {
    pub(crate) fn json(path: PathBuf, entries: impl Into<Vec<Entry>>) -> Self {
        Self { path, skills: None, part: Part::Json(entries.into()) }
    }

    pub(crate) fn toml(path: PathBuf, server: Vec<String>) -> Self {
        Self { path, skills: None, part: Part::Toml(server) }
    }

    /// A file that is all Keepwell's. Its text must have the [`SIGNATURE`].
    pub(crate) fn whole(path: PathBuf, summary: impl Into<String>, text: String) -> Self {
        Self { path, skills: None, part: Part::Whole { text, summary: summary.into() } }
    }

    /// A skill's file in a folder of skills.
    pub(crate) fn skill(folder: &Path, skill: &Skill, setup: &Setup) -> Self {
        let is_usual = Path::new(&setup.home) == setup.machine.home.join(".keepwell");
        let text = skill.installed_text(&setup.binary, (!is_usual).then_some(&setup.home));
        let name = skill.installed_name();
        let (path, summary) = (folder.join(&name).join("SKILL.md"), format!("the skill {name}"));
        Self { skills: Some(folder.into()), ..Self::whole(path, summary, text) }
    }

    /// Keepwell's part, a line for each thing in it. The rest of the file may hold secrets.
    pub(crate) fn summary(&self) -> Vec<String> {
        match &self.part {
            Part::Json(entries) => entries.iter().filter_map(Entry::summary).collect(),
            Part::Toml(_) => vec![format!("the MCP server {SERVER}")],
            Part::Whole { summary, .. } => vec![summary.clone()],
        }
    }

    /// `content` with Keepwell's part. Settings of the user's that this overrides go into `switched`.
    ///
    /// It is UTF-8 with no byte order mark, whatever it was: some clients read nothing else.
    pub(crate) fn add(
        &self,
        content: &[u8],
        setup: &Setup,
        switched: &mut Switched,
    ) -> Result<Vec<u8>, Fault> {
        let text = file::decode(content)?;
        let added = match &self.part {
            Part::Json(entries) => json::add(&text, entries, setup, switched)?,
            Part::Toml(server) => toml::add(&text, server)?,
            Part::Whole { .. } if !text.is_empty() && !text.contains(SIGNATURE) => {
                return Err(Fault::Foreign);
            }
            Part::Whole { text, .. } => text.clone(),
        };
        Ok(added.into())
    }

    /// `content` without Keepwell's part; nothing if the file has no other reason to exist.
    pub(crate) fn remove(
        &self,
        content: &[u8],
        setup: &Setup,
        original: &Original,
    ) -> Result<Option<Vec<u8>>, Fault> {
        let text = file::decode(content)?;
        let was = original.content.as_deref().and_then(|was| file::decode(was).ok());
        let was = was.unwrap_or_default();
        let rest = match &self.part {
            Part::Json(entries) => json::remove(&text, entries, setup, &was, &original.switched)?,
            Part::Toml(_) => toml::remove(&text, &was)?,
            Part::Whole { .. } if text.contains(SIGNATURE) => String::new(),
            Part::Whole { .. } => text.clone(),
        };
        Ok(if rest == text {
            Some(content.into())
        } else if rest == was {
            original.content.clone()
        } else {
            Some(rest.into())
        })
    }

    /// Whether the file has any of Keepwell's part.
    pub(crate) fn is_in(&self, content: &[u8], setup: &Setup) -> bool {
        let rest = self.remove(content, setup, &Original::default());
        rest.is_ok_and(|rest| rest.as_deref() != Some(content))
    }
}
