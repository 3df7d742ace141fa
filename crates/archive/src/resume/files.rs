//! Looking for a session among its editor's files, and putting it back there.

use std::collections::HashSet;
use std::io;
use std::io::{BufRead, Write};
use std::path::{Path, PathBuf};

use keepwell_editors::{Attachment, Editor, Machine, Original, Restore, Rewritten, open_log};
use keepwell_model::{Redactor, Time};
use keepwell_store::{EXCLUDED, Holding, Session, StoredSource, private};
use keepwell_workspace::Workspace;

use super::{Resumption, TranscriptState, cannot_restore};
use crate::ingest::survey::Survey;
use crate::{Error, Ingest, Result};

/// The files that an editor has now, and the way to add to them.
pub(super) struct EditorFiles<'a> {
    workspace: &'a Workspace,
    editor: &'a dyn Editor,
    way: &'a dyn Restore,
    roots: Vec<PathBuf>,
    files: Vec<PathBuf>,
    /// The working directory that the session goes on in, if that is not its own.
    moved_to: Option<String>,
    /// The editor's folder for that, below a root.
    folder: Option<PathBuf>,
}

impl<'a> EditorFiles<'a> {
    pub(super) fn of(
        workspace: &'a Workspace,
        editor: &'static dyn Editor,
        way: &'a dyn Restore,
        moved_to: Option<String>,
    ) -> Result<Self> {
        let roots = Ingest::new(workspace).roots(editor, workspace.machine())?;
        let sources = Survey::of(editor, &roots, workspace.machine()).scan.sources;
        let files = sources.iter().flat_map(|source| source.paths()).map(Path::to_owned).collect();
        Ok(Self { workspace, editor, way, roots, files, moved_to, folder: None })
    }

    /// Finds out whether the editor has a session and, if asked, restores it.
    pub(super) fn check(
        mut self,
        session: &Session,
        restore: bool,
        into: &mut Resumption,
    ) -> Result<()> {
        let places = self.places(session)?;
        let Some((main, place)) = places.first() else {
            let names = |file: &PathBuf| file.to_string_lossy().contains(session.id.native());
            let present = self.files.iter().any(names);
            if restore && !present {
                let kept = if session.partial {
                    "only its prompts"
                } else {
                    "no file that can be resumed"
                };
                return Err(Error::NothingToRestore {
                    id: session.id.to_string(),
                    kept: kept.to_string(),
                });
            }
            into.transcript =
                if present { TranscriptState::Present } else { TranscriptState::Lost };
            return Ok(());
        };
        let own =
            self.workspace.store().sessions(self.workspace.access()).get(&session.id.origin())?;
        if let Some(file) = self.find(place)
            && own.is_some_and(|own| own.id != session.id && own.holding == Holding::Original)
        {
            let (id, file) = (session.id.to_string(), file.display().to_string());
            return Err(Error::ContinuedHere { id, file });
        }
        let root =
            self.root_of(self.find(place).unwrap_or(main.provenance.path.as_ref()))?.to_owned();
        into.env = selector(self.editor, &root, self.workspace.machine());
        self.folder = self.moved_to.as_ref().and_then(|cwd| self.way.folder_of(&root, cwd));
        if let Some(folder) = self.folder.as_ref().filter(|_| !self.way.looks_everywhere()) {
            self.files.retain(|file| file.starts_with(root.join(folder)));
        }
        if restore {
            self.restore(session, &root, into)?;
        }
        let was_gone = !into.restored.is_empty();
        // Beside a transcript that has moved, the editor would not look for them.
        if restore && (was_gone || self.path(&root, place).exists()) {
            self.restore_the_rest(session, &root, into)?;
        }
        into.transcript = if was_gone {
            TranscriptState::Restored
        } else if restore || places.iter().all(|(_, place)| self.find(place).is_some()) {
            TranscriptState::Present
        } else {
            TranscriptState::Missing
        };
        Ok(())
    }

    /// Writes a session's missing files, each after the one whose history it refers to.
    fn restore(&mut self, session: &Session, root: &Path, into: &mut Resumption) -> Result<()> {
        for (place, mut file) in self.needed(session)?.into_iter().rev() {
            // A name that needs a tag is also that of other sessions' files.
            let is_unique = session.id.origin() == session.id.untagged();
            if self.path(root, &place).exists() || (is_unique && self.find(&place).is_some()) {
                continue;
            }
            if let Some(base) = &file.base {
                file.text = self.way.rebase(file.text, &self.base_text(base)?);
            }
            let mut first_lines =
                self.files.iter().filter_map(|path| open_log(path).ok()?.lines().next()?.ok());
            file.text =
                self.way.fit(file.text, &place, &mut first_lines, &[EXCLUDED, Redactor::MARK]);
            into.thinking_left_out += file.left_out;
            for (path, text) in file.beside.into_iter().chain([(place, file.text)]) {
                let path = self.path(root, &path);
                into.restored.extend(create(&path, &text)?.then(|| path.clone()));
                self.files.push(path);
            }
        }
        Ok(())
    }

    /// Writes the missing transcripts of a session's subagents, and the files that any of them point to.
    fn restore_the_rest(
        &mut self,
        session: &Session,
        root: &Path,
        into: &mut Resumption,
    ) -> Result<()> {
        let (store, access) = (self.workspace.store(), self.workspace.access());
        for id in store.sessions(access).family(&session.id)? {
            let member = store.sessions(access).get(&id)?;
            let Some(member) = member.filter(|it| it.id == session.id || it.parent.is_some())
            else {
                continue;
            };
            if member.id != session.id {
                match self.restore(&member, root, into) {
                    // The session itself is whole without that subagent.
                    Err(Error::BaseMissing { .. }) => continue,
                    outcome => outcome?,
                }
            }
            for kept in store.sources(access).fullest(&id)?.iter().filter(|it| is_attachment(it)) {
                let mut text = String::new();
                store.withholding().text(kept, access, self.workspace.admission(), |stretch| {
                    text.push_str(&stretch);
                    Ok::<_, Error>(())
                })?;
                let place = self.way.place(&original(kept, &member));
                if let Some((place, content)) = place.zip(Attachment::content(&text)) {
                    let path = self.path(root, &place);
                    into.restored.extend(create(&path, &content)?.then_some(path));
                }
            }
        }
        Ok(())
    }

    /// The files that resuming a session takes, the latest first.
    fn needed(&self, session: &Session) -> Result<Vec<(PathBuf, Rewritten)>> {
        let store = self.workspace.store();
        let (mut needed, mut next, mut seen) = (Vec::new(), Some(session.clone()), HashSet::new());
        while let Some(session) = next.take().filter(|session| seen.insert(session.num)) {
            for (kept, place) in self.places(&session)?.into_iter().rev() {
                let mut text = String::new();
                store.sources(self.workspace.access()).text(kept.num, |stretch| {
                    text.push_str(stretch.as_str());
                    Ok::<_, Error>(())
                })?;
                let cwd = self.moved_to.as_deref().or(session.cwd.as_deref());
                let source = Original { cwd, ..original(&kept, &session) };
                let file = self.way.rewrite(&source, &text, Time::now());
                if let Some(origin) = session.forked_from.as_ref().filter(|_| file.base.is_some()) {
                    next = store.sessions(self.workspace.access()).get(origin)?;
                }
                needed.push((place, file));
            }
        }
        Ok(needed)
    }

    /// The text of the file whose name ends so.
    fn base_text(&self, end: &str) -> Result<String> {
        let is_base = |file: &&PathBuf| {
            file.file_prefix().is_some_and(|name| name.to_string_lossy().ends_with(end))
        };
        let path = self
            .files
            .iter()
            .find(is_base)
            .ok_or_else(|| Error::BaseMissing { end: end.to_string() })?;
        open_log(path).and_then(io::read_to_string).map_err(Error::on(path))
    }

    /// The kept sources that the editor needs for a session, each with its path below a root.
    fn places(&self, session: &Session) -> Result<Vec<(StoredSource, PathBuf)>> {
        let placed = |kept: StoredSource| {
            self.way.place(&original(&kept, session)).map(|place| (kept, place))
        };
        Ok(self
            .workspace
            .store()
            .sources(self.workspace.access())
            .fullest(&session.id)?
            .into_iter()
            .filter(|kept| !is_attachment(kept))
            .filter_map(placed)
            .collect())
    }

    /// Where a place is on this machine.
    fn path(&self, root: &Path, place: &Path) -> PathBuf {
        match self.folder.as_ref().filter(|folder| folder.iter().next() == place.iter().next()) {
            Some(folder) => root.join(folder).join(place.iter().skip(2).collect::<PathBuf>()),
            None => root.join(place),
        }
    }

    /// A file that belongs at `place`, which the editor may have moved, converted or compressed.
    fn find(&self, place: &Path) -> Option<&Path> {
        let name = place.file_prefix();
        self.files.iter().map(PathBuf::as_path).find(|file| file.file_prefix() == name)
    }

    /// The root that holds a path, else the usual one: a path may come from another machine.
    fn root_of(&self, path: &Path) -> Result<&Path> {
        let root = self.roots.iter().find(|root| path.starts_with(root)).or(self.roots.first());
        root.map(PathBuf::as_path).ok_or_else(|| cannot_restore(self.editor))
    }
}

fn original<'a>(kept: &'a StoredSource, session: &'a Session) -> Original<'a> {
    Original {
        format: &kept.provenance.format,
        path: &kept.provenance.path,
        cwd: session.cwd.as_deref(),
        strand: &kept.provenance.strand,
        agent: session.agent.as_deref(),
    }
}

fn is_attachment(kept: &StoredSource) -> bool {
    kept.provenance.format == Attachment::FORMAT
}

/// The variable that makes an editor use `root`, unless it would anyway.
fn selector(editor: &dyn Editor, root: &Path, machine: &Machine) -> Option<(String, String)> {
    let uses_root =
        |machine: &Machine| editor.roots(machine).first().is_some_and(|first| first == root);
    let name = *editor.moved_by().first().filter(|_| !uses_root(machine))?;
    let value =
        root.ancestors().take(2).find(|value| uses_root(&machine.clone().with_var(name, value)))?;
    Some((name.into(), value.to_str()?.into()))
}

/// Makes a private file, whole or not at all. If there is one already it stays, and this is false.
fn create(path: &Path, text: &str) -> Result<bool> {
    let folder = path.parent().unwrap_or(path);
    private::create_dir(folder)?;
    let write = || {
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(text.as_bytes())?;
        file.as_file().sync_all()?;
        file.persist_noclobber(path)?;
        private::flush_folder(folder)
    };
    match write() {
        Ok(_) => Ok(true),
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        Err(error) => Err(Error::on(path)(error)),
    }
}
