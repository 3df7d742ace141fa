//! What each editor has on this machine, and how much of it is archived.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use keepwell_editors as editors;
use keepwell_editors::{Checked, EDITORS, Editor, Machine, Part, Sink, Source, Stamp};
use keepwell_model::{Fidelity, SessionId, Skip, SkipKind};
use keepwell_store::{Problem, SessionFilter};
use serde::Serialize;

use crate::ingest::survey::Survey;
use crate::{Ingest, Result};

/// One editor, as it is found on this machine.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Discovered {
    /// Its id.
    pub id: &'static str,
    /// What people call it.
    pub name: &'static str,
    /// Whether the setting `editors` lets it be read.
    pub enabled: bool,
    /// The folders that are read and watched.
    pub roots: Vec<Root>,
    /// The setting that replaces those folders.
    pub setting: String,
    /// Whether that setting is in use.
    pub configured: bool,
    /// The variables with which the editor itself moves its files.
    pub moved_by: &'static [&'static str],
    /// What its reader was checked against.
    pub checked: Checked,
    /// How many files, or groups of files, hold its sessions.
    pub files: usize,
    /// How many of its sessions are archived, subagents aside.
    pub sessions: usize,
    /// How many more await an ingest. Subagents and empty sessions count, since none is parsed.
    pub waiting: usize,
    /// What cannot be read, and why.
    pub problems: Vec<Problem>,
}

/// A folder in which an editor's sessions are looked for.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Root {
    /// The folder.
    pub path: PathBuf,
    /// Whether it is there.
    pub exists: bool,
}

impl Ingest<'_> {
    /// Looks for every editor, archiving nothing. One that is switched off is not looked into.
    pub fn discover(&self) -> Result<Vec<Discovered>> {
        let (machine, stamps) = (self.readers_machine()?, self.store.files().stamps()?);
        let mut recorded = self.store.files().problems()?;
        recorded.retain(|problem| Path::new(&problem.path).exists());
        let discover = |&editor: &&'static dyn Editor| {
            let id = editor.id();
            let enabled = self.editors().any(|chosen| chosen.id() == id);
            let roots = if enabled { self.roots(editor, &machine)? } else { Vec::new() };
            let survey = Survey::of(editor, &roots, &machine);

            let mut problems: Vec<_> = survey.problems().collect();
            problems.extend(recorded.iter().filter(|it| enabled && it.editor == id).cloned());
            let mut census = Census::default();
            for source in &survey.scan.sources {
                if stamps.get(&*source.path().to_string_lossy()) != Some(&source.measure().0) {
                    let mut found = census.take(source, &machine);
                    for skip in &mut found {
                        skip.detail = self.redactor.text(&skip.detail).into_owned();
                    }
                    let found = found.iter().map(|skip| Problem::of(id, source.path(), skip));
                    // An ingest that failed to read it has said so already.
                    let is_news = |new: &Problem| {
                        !recorded.iter().any(|old| (&old.path, old.kind) == (&new.path, new.kind))
                    };
                    problems.extend(found.filter(is_news));
                }
            }
            let mut waiting = 0;
            for session in census.natives.iter().map(|native| SessionId::new(id, native)) {
                let session = self.store.aliases().latest(session)?;
                let is_dealt_with = self.store.sessions(self.access).get(&session)?.is_some()
                    || self.workspace.admission().session(self.store, &session)?.is_err();
                waiting += usize::from(!is_dealt_with);
            }

            let own =
                SessionFilter { editors: vec![id.into()], top_level: true, ..Default::default() };
            Ok(Discovered {
                id,
                name: editor.name(),
                enabled,
                roots: roots.into_iter().map(|path| Root { exists: path.is_dir(), path }).collect(),
                setting: format!("roots.{id}"),
                configured: self.configured_roots(editor).is_some(),
                moved_by: editor.moved_by(),
                checked: editor.checked(),
                files: survey.scan.sources.len(),
                sessions: self.store.sessions(self.access).count(&own)?,
                waiting,
                problems: Problem::merged(problems),
            })
        };
        EDITORS.iter().map(discover).collect()
    }
}

/// Notes which sessions there are, and asks for the text of none.
#[derive(Default)]
struct Census {
    natives: HashSet<String>,
    skipped: Vec<Skip>,
}

impl Census {
    /// Counts the sessions of a source, and gives what kept any from being counted.
    fn take(&mut self, source: &Source, machine: &Machine) -> Vec<Skip> {
        if source.fidelity() > Fidelity::Annotation
            && let Err(error) = source.read(machine, self)
        {
            self.skip(error.kind(), &error.to_string());
        }
        std::mem::take(&mut self.skipped)
    }
}

impl Sink for Census {
    fn log(&mut self, _: &Path, part: Part) -> editors::Result<()> {
        self.natives.insert(part.native);
        Ok(())
    }

    fn snapshot(
        &mut self,
        part: Part,
        _: Option<Stamp>,
        _: &mut dyn FnMut() -> editors::Result<String>,
    ) -> editors::Result<()> {
        self.natives.insert(part.native);
        Ok(())
    }

    fn skip(&mut self, kind: SkipKind, detail: &str) {
        self.skipped.push(Skip { kind, detail: detail.into(), line: None });
    }
}
