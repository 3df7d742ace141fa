//! The way back into a session: its editor's command and, if need be, its transcript.

mod files;
mod folder;
mod shell;

use std::path::PathBuf;

use keepwell_editors::{EDITORS, Editor, Resume};
use keepwell_model::{SessionId, named_enum};
use keepwell_store::Session;
use schemars::JsonSchema;
use serde::Serialize;

use self::files::EditorFiles;
pub use self::shell::command_line;
use crate::{Archive, Error, Result};

/// The longest chain of parents that is followed.
const MAX_ANCESTORS: usize = 256;

named_enum! {
    /// Whether the editor has the session.
    pub enum TranscriptState as "state of a transcript" {
        /// Its file is there.
        Present = "present",
        /// Its file is gone, and can be restored.
        Missing = "missing",
        /// Its file has just been put back.
        Restored = "restored",
        /// Its file is gone, and the archive has no copy of it.
        Lost = "lost",
        /// Keepwell does not look, for this editor.
        Unchecked = "unchecked",
    }
}

/// How to reopen a session.
#[derive(Debug, Clone, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Resumption {
    /// The session. For a subagent it is the one that started it.
    pub session: SessionId,
    /// The whole command line, for a POSIX shell or, on Windows, PowerShell.
    pub command: String,
    /// The program and its arguments.
    pub argv: Vec<String>,
    /// The folder to run it in.
    pub cwd: Option<String>,
    /// The variable that leads the editor to the session, where that is not in its usual folder.
    #[schemars(with = "Option<[String; 2]>")]
    pub env: Option<(String, String)>,
    /// Whether the vendor documents the command, or it was seen to work.
    pub verified: bool,
    /// Whether the editor has the session.
    pub transcript: TranscriptState,
    /// The files that were written.
    pub restored: Vec<PathBuf>,
    /// How many signed thinking blocks were left out of them, since redaction had changed them.
    pub thinking_left_out: usize,
}

impl Archive<'_> {
    /// How to reopen a session. With `restore`, its deleted files are first put back.
    ///
    /// No file is ever overwritten.
    pub fn resume(&self, session: &Session, restore: bool) -> Result<Resumption> {
        let session = &self.top_session(&self.workspace.find_session(session.id.as_str())?)?;
        if let Some(teammate) = &session.teammate {
            let id = &session.id;
            return Err(Error::TeammatesSession {
                id: id.to_string(),
                teammate: teammate.to_string(),
            });
        }

        let editor = keepwell_workspace::editor(&session.editor)?;
        let sources = self.store.sources(self.access).fullest(&session.id)?;
        let format = sources.first().map_or("", |main| &main.provenance.format);
        let (mut argv, verified) = command(editor, &session.id, format)?;
        let cwd = self.folder_for(session)?;
        let moved_to = cwd.clone().filter(|_| cwd != session.cwd);
        if let Some((flag, folder)) = editor.folder_flag().zip(moved_to.clone()) {
            argv.extend([flag.into(), folder]);
        }
        let mut resumption = Resumption {
            session: session.id.clone(),
            command: String::new(),
            argv,
            cwd,
            env: None,
            verified,
            transcript: TranscriptState::Unchecked,
            restored: Vec::new(),
            thinking_left_out: 0,
        };
        match editor.restore() {
            _ if self.home.member().is_some() && !restore => {}
            _ if self.home.member().is_some() => self.home.owner_only("restore a session")?,
            Some(way) => EditorFiles::of(self.workspace, editor, way, moved_to)?.check(
                session,
                restore,
                &mut resumption,
            )?,
            None if restore => return Err(cannot_restore(editor)),
            None => {}
        }
        resumption.command = resumption.whole_line(self.workspace.machine().os);
        Ok(resumption)
    }

    /// The sessions that resuming one takes: the one that started it, with all its subagents.
    pub fn family(&self, session: &Session) -> Result<Vec<Session>> {
        let sessions = self.store.sessions(self.access);
        let family = sessions.family(&self.top_session(session)?.id)?;
        Ok(family.iter().filter_map(|id| sessions.get(id).transpose()).collect::<Result<_, _>>()?)
    }

    /// The session itself or, for a subagent, the one that started it.
    pub fn top_session(&self, session: &Session) -> Result<Session> {
        let mut session = session.clone();
        for _ in 0..MAX_ANCESTORS {
            let Some(parent) = &session.parent else { break };
            session = self.store.sessions(self.access).get(parent)?.ok_or_else(|| {
                Error::ParentNotArchived { id: session.id.to_string(), parent: parent.to_string() }
            })?;
        }
        Ok(session)
    }
}

fn command(editor: &dyn Editor, id: &SessionId, format: &str) -> Result<(Vec<String>, bool)> {
    let name = editor.name();
    let problem = match editor.resume(id.native(), format) {
        _ if id.native().starts_with('-') || id.native().contains(char::is_control) => {
            format!("{name} would not take this id as that of a session")
        }
        Resume::Verified(argv) => return Ok((argv, true)),
        Resume::Unverified(argv) => return Ok((argv, false)),
        Resume::Unknown => {
            format!("Keepwell knows of no verified way to resume a session of {name}")
        }
        Resume::Impossible => format!("{name} has no command that reopens this session"),
    };
    Err(Error::CannotResume { problem: problem.to_string(), id: id.to_string() })
}

fn cannot_restore(editor: &dyn Editor) -> Error {
    let able: Vec<_> =
        EDITORS.iter().filter(|it| it.restore().is_some()).map(|it| it.name()).collect();
    Error::CannotRestore { editor: editor.name().to_string(), able: able.join(", ").to_string() }
}
