//! The way back into a session: its editor's command and, if need be, its transcript.

mod shelf;
mod shell;

use std::path::{Path, PathBuf};

use keepwell_editors::{EDITORS, Editor, Resume};
use keepwell_model::{SessionId, named_enum};
use schemars::JsonSchema;
use serde::Serialize;

use self::shelf::Shelf;
use crate::{Error, Keepwell, Result, Session, lookup};

/// The longest chain of parents that is followed.
const MOST_ANCESTORS: usize = 256;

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

impl Keepwell {
    /// How to reopen a session. With `restore`, its deleted files are first put back.
    ///
    /// No file is ever overwritten.
    pub fn resume(&self, session: &Session, restore: bool) -> Result<Resumption> {
        self.refuse_excluded(session.project.as_ref())?;
        let session = &self.top_session(session)?;
        if let Some(teammate) = &session.teammate {
            let id = &session.id;
            return Err(Error::Invalid(format!("{id} is {teammate}'s; `keepwell show` prints it")));
        }
        let family = self.store.erasure().family(&session.id)?;
        let family = family.iter().filter_map(|id| self.store.sessions().get(id).transpose());
        self.fetch_bodies(&family.collect::<Result<Vec<_>, _>>()?)?;
        let editor = lookup::editor(&session.editor)?;
        let sources = self.store.sources().fullest(&session.id)?;
        let format = sources.first().map_or("", |main| &main.provenance.format);
        let (argv, verified) = command(editor, &session.id, format)?;
        let mut resumption = Resumption {
            session: session.id.clone(),
            command: String::new(),
            argv,
            // A URI names a folder on another machine, and a terminal would act on a control character.
            cwd: session
                .cwd
                .clone()
                .filter(|cwd| Path::new(cwd).has_root() && !cwd.contains(char::is_control)),
            env: None,
            verified,
            transcript: TranscriptState::Unchecked,
            restored: Vec::new(),
            thinking_left_out: 0,
        };
        match editor.restore() {
            _ if self.home.member().is_some() && !restore => {}
            _ if self.home.member().is_some() => self.home.owner_only("restore a session")?,
            Some(way) => Shelf::of(self, editor, way)?.check(session, restore, &mut resumption)?,
            None if restore => return Err(cannot_restore(editor)),
            None => {}
        }
        resumption.command = resumption.command_line(self.machine().os);
        Ok(resumption)
    }

    fn top_session(&self, session: &Session) -> Result<Session> {
        let mut session = session.clone();
        for _ in 0..MOST_ANCESTORS {
            let Some(parent) = &session.parent else { break };
            session = self.store.sessions().get(parent)?.ok_or_else(|| {
                Error::Invalid(format!(
                    "{} is a subagent of {parent}, which is not archived",
                    session.id
                ))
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
    Err(Error::Invalid(format!("{problem}; `keepwell show {id}` prints it")))
}

fn cannot_restore(editor: &dyn Editor) -> Error {
    let able: Vec<_> =
        EDITORS.iter().filter(|it| it.restore().is_some()).map(|it| it.name()).collect();
    Error::Invalid(format!(
        "sessions of {} cannot be restored, only those of {}",
        editor.name(),
        able.join(", ")
    ))
}
