//! Looking through editors' folders, opening no file.

use std::path::{Path, PathBuf};

use keepwell_editors::{EDITORS, Editor, Machine, Scan};
use keepwell_store::{Access, Problem};

use crate::{Error, Ingest, Result};

/// What was found in the folders of one editor.
pub struct Survey<'a> {
    /// The editor.
    pub editor: &'static dyn Editor,
    /// Its files.
    pub scan: Scan<'a>,
}

impl<'a> Survey<'a> {
    pub(crate) fn of(editor: &'static dyn Editor, roots: &[PathBuf], machine: &'a Machine) -> Self {
        let mut scan = Scan::new(machine);
        for root in roots {
            editor.scan(root, &mut scan);
        }
        Self { editor, scan }
    }

    /// What is there but will not be read.
    pub(crate) fn problems(&self) -> impl Iterator<Item = Problem> {
        self.scan.skipped.iter().map(|(path, skip)| Problem::of(self.editor.id(), path, skip))
    }
}

impl Ingest<'_> {
    /// The editors that the settings choose.
    pub(crate) fn editors(&self) -> impl Iterator<Item = &'static dyn Editor> {
        let chosen = &self.config.editors;
        let is_chosen = |id| chosen.is_empty() || chosen.iter().any(|it| it == id);
        EDITORS.iter().copied().filter(move |editor| is_chosen(editor.id()))
    }

    /// The folders that are read for an editor. One that the settings name must exist.
    pub(crate) fn roots(&self, editor: &dyn Editor, machine: &Machine) -> Result<Vec<PathBuf>> {
        let Some(roots) = self.configured_roots(editor) else { return Ok(editor.roots(machine)) };
        let existing = |root: &PathBuf| match self.home.path().join(machine.expand(root)) {
            root if root.is_dir() => Ok(root),
            root => Err(Error::config(
                format!("roots.{}", editor.id()),
                format!("there is no folder {}", root.display()),
            )),
        };
        roots.iter().map(existing).collect()
    }

    /// Fails if a setting names a folder that is not there.
    pub fn check_roots(&self) -> Result<()> {
        self.editors().try_for_each(|editor| self.roots(editor, self.workspace.machine()).map(drop))
    }

    pub(crate) fn configured_roots(&self, editor: &dyn Editor) -> Option<&Vec<PathBuf>> {
        self.config.roots.get(editor.id()).filter(|roots| !roots.is_empty())
    }

    /// The machine as readers see it: with the folders that archived sessions worked in.
    pub fn readers_machine(&self) -> Result<Machine> {
        let mut machine = self.workspace.machine().clone();
        machine
            .workdirs
            .extend(self.store.sessions(Access::ALL).folders()?.into_iter().map(PathBuf::from));
        machine.workdirs.extend(self.store.checkouts().current()?.into_iter().map(|it| it.path));
        machine.workdirs.sort_unstable();
        machine.workdirs.dedup();
        machine.devin_rpc |= self.config.devin.rpc;
        Ok(machine)
    }

    /// Looks through the folders of every chosen editor.
    pub fn survey<'a>(&self, machine: &'a Machine) -> Result<Vec<Survey<'a>>> {
        let survey = |editor| Ok(Survey::of(editor, &self.roots(editor, machine)?, machine));
        self.editors().map(survey).collect()
    }

    /// Finds the sources of one transcript: its own, and those in the folder of the same name.
    ///
    /// A client may run with a config folder that no setting names, so the folders above the
    /// transcript are tried as roots too.
    pub(super) fn survey_transcript<'a>(
        &self,
        editor: &'static dyn Editor,
        transcript: &Path,
        machine: &'a Machine,
    ) -> Result<Option<Survey<'a>>> {
        const DEEPEST: usize = 6;
        let mut roots = self.roots(editor, machine)?;
        roots.retain(|root| transcript.starts_with(root));
        roots.extend(transcript.ancestors().skip(1).take(DEEPEST).map(Path::to_owned));
        let beside = transcript.with_extension("");
        Ok(roots.into_iter().find_map(|root| {
            let mut survey = Survey { editor, scan: Scan::towards(transcript, machine) };
            editor.scan(&root, &mut survey.scan);
            let belongs = |path: &Path| path == transcript || path.starts_with(&beside);
            survey.scan.sources.retain(|source| source.paths().any(belongs));
            (!survey.scan.sources.is_empty()).then_some(survey)
        }))
    }
}
