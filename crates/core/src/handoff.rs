//! Going on with a session in another agent: its brief, and the command that starts it with that.
//!
//! Arguments are open to every user of a machine, so the brief goes by a private file to each agent
//! that can be made to read one. The others take it as an argument, which no shell sees.

use std::fs;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use keepwell_archive::command_line;
use keepwell_model::{SessionId, handoff};
use keepwell_store::private;
use keepwell_workspace::{BRIEFS, remove, write_whole};
use serde::Serialize;
use xxhash_rust::xxh3::xxh3_64;

use crate::{Error, Holding, Home, Keepwell, Os, Result, Session};

/// After this long, a brief is deleted when the next is written.
const BRIEF_LASTS: Duration = Duration::from_secs(7 * 86_400);

/// An agent that can go on with any session.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Successor {
    /// The id of its editor.
    pub id: &'static str,
    /// What people call it.
    pub name: &'static str,
    program: &'static str,
    /// The flag before a first prompt that leaves it interactive.
    prompt_flag: Option<&'static str>,
    /// The flag that lets it read another folder.
    folder_flag: Option<&'static str>,
    mention: Option<Mention>,
}

/// How a prompt names a file for the client itself to put into the request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Mention {
    /// `@"a b"`
    Quoted,
    /// `@a\ b`, and on Windows as the other.
    Escaped,
}

impl Successor {
    /// All of them.
    #[rustfmt::skip]
    pub const ALL: &[Self] = &[
        Self { id: "claude-code", name: "Claude Code", program: "claude", prompt_flag: None, folder_flag: None, mention: Some(Mention::Quoted) },
        Self { id: "codex", name: "Codex", program: "codex", prompt_flag: None, folder_flag: None, mention: None },
        Self { id: "gemini-cli", name: "Gemini CLI", program: "gemini", prompt_flag: Some("-i"), folder_flag: Some("--include-directories"), mention: Some(Mention::Escaped) },
        Self { id: "opencode", name: "opencode", program: "opencode", prompt_flag: Some("--prompt"), folder_flag: None, mention: None },
        Self { id: "copilot-cli", name: "Copilot CLI", program: "copilot", prompt_flag: Some("-i"), folder_flag: Some("--add-dir"), mention: None },
    ];

    /// The line for a shell that continues a session in this agent.
    pub fn command_for(&self, session: &SessionId) -> String {
        command_line(&self.resume_argv("keepwell", session), Os::CURRENT)
    }

    /// The words of that line, where Keepwell is run as `program`.
    fn resume_argv<'a>(&self, program: &'a str, session: &'a SessionId) -> Vec<&'a str> {
        vec![program, "resume", session.as_str(), "--in", self.id, "--run"]
    }

    /// How a prompt names `file`, unless the brief is better given whole.
    ///
    /// On Windows it never is: npm's programs start through `cmd`, which takes no line break and
    /// only 8,191 characters. An agent that follows no mention there reads the file by a tool.
    fn pointer(&self, file: &str, os: Os) -> Option<String> {
        let escape = |c: char| {
            let is_plain = !c.is_ascii() || c.is_alphanumeric() || "/._-".contains(c);
            (!is_plain).then_some('\\').into_iter().chain([c])
        };
        match (self.mention, os) {
            (None, Os::Windows) => Some(format!("the file {file}. Read that first.")),
            (Some(_), Os::Windows) => Some(format!("@\"{file}\"")),
            // These end a mention or a list of folders, however they are escaped.
            _ if file.contains(|c: char| ",\"#".contains(c) || c.is_control()) => None,
            (Some(Mention::Quoted), _) => Some(format!("@\"{file}\"")),
            (Some(Mention::Escaped), _) => {
                Some(format!("@{}", file.chars().flat_map(escape).collect::<String>()))
            }
            (None, _) => None,
        }
    }

    /// The program and its arguments, which let it into the `folder` of a brief.
    fn argv(&self, prompt: String, folder: Option<&Path>) -> Vec<String> {
        let mut argv = vec![self.program.to_owned()];
        if let Some((flag, folder)) = self.folder_flag.zip(folder) {
            argv.extend([flag.into(), folder.display().to_string()]);
        }
        argv.extend(self.prompt_flag.map(Into::into));
        argv.push(prompt);
        argv
    }
}

impl FromStr for Successor {
    type Err = Error;

    /// Takes an editor's id, or the name of its program.
    fn from_str(given: &str) -> Result<Self> {
        let name = given.trim().to_lowercase();
        Self::ALL.iter().copied().find(|it| name == it.id || name == it.program).ok_or_else(|| {
            let able = Vec::from_iter(Self::ALL.iter().map(|it| it.id)).join(", ");
            Error::NoSuchSuccessor { given: given.into(), able }
        })
    }
}

/// How to go on with a session in another agent.
#[derive(Debug, Clone, Serialize)]
#[non_exhaustive]
pub struct Handoff {
    /// The session. For a subagent it is the one that started it.
    pub session: SessionId,
    /// The id of the agent's editor.
    pub editor: &'static str,
    /// A line for a shell that has Keepwell start the agent, and holds nothing of the brief.
    pub command: String,
    /// The agent's program and its arguments.
    pub argv: Vec<String>,
    /// The folder to run it in.
    pub cwd: Option<String>,
    /// What the agent is told.
    pub brief: String,
    /// The file that the arguments lead to, unless they hold the brief themselves.
    pub brief_file: Option<PathBuf>,
    /// Whether the program is on the `PATH`.
    pub installed: bool,
}

impl Keepwell {
    /// What another agent must know to go on with a session. It writes nothing.
    pub fn handoff_brief(&self, session: &Session) -> Result<String> {
        Ok(self.recall().handoff_brief(&self.handed_over(session)?)?)
    }

    /// Readies a session to go on in another agent. `binary` is this program.
    pub fn handoff(&self, session: &Session, to: Successor, binary: &Path) -> Result<Handoff> {
        self.home().owner_only("start an agent")?;
        let (session, machine) = (self.handed_over(session)?, self.home().machine());
        let brief = self.recall().handoff_brief(&session)?;
        let request = handoff::request(&session.id);
        let name = format!("{:016x}", xxh3_64(session.id.as_str().as_bytes()));
        let folder = self.home().join(BRIEFS).join(name);
        let file = folder.join("brief.md");
        let (argv, brief_file) = match to.pointer(&file.display().to_string(), machine.os) {
            Some(pointer) => {
                delete_old_briefs(self.home())?;
                private::create_dir(&folder)?;
                write_whole(&file, format!("{brief}\n").as_bytes())?;
                (to.argv(format!("{request} Its brief is in {pointer}"), Some(&folder)), Some(file))
            }
            None => (to.argv(format!("{request}\n{brief}"), None), None),
        };

        let (binary, home) = (binary.to_string_lossy(), self.home().path().to_string_lossy());
        let program =
            if machine.programs("keepwell").next().is_some() { "keepwell" } else { &binary };
        let mut words = to.resume_argv(program, &session.id);
        if Home::of(machine.clone()).path() != self.home().path() {
            words.extend(["--home", &home]);
        }
        Ok(Handoff {
            command: command_line(&words, machine.os),
            cwd: self.archive().folder_for(&session)?,
            installed: machine.programs(to.program).next().is_some(),
            session: session.id,
            editor: to.id,
            argv,
            brief,
            brief_file,
        })
    }

    /// The session that started this one, if that is archived. It is fetched if it has to be.
    fn handed_over(&self, session: &Session) -> Result<Session> {
        let top = self.archive().top_session(session).unwrap_or_else(|_| session.clone());
        if top.holding == Holding::Header {
            self.remote().fetch_bodies(std::slice::from_ref(&top))?;
        }
        self.find_session(top.id.as_str())
    }
}

fn delete_old_briefs(home: &Home) -> Result<()> {
    for entry in fs::read_dir(home.join(BRIEFS)).into_iter().flatten().flatten() {
        let age = || entry.metadata().ok()?.modified().ok()?.elapsed().ok();
        if age().is_some_and(|age| age > BRIEF_LASTS) {
            remove(&entry.path())?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn on_windows_every_agent_is_pointed_to_the_file() {
        let file = r"C:\Users\Jo Lee\.keepwell\handoffs\1\brief.md";
        for successor in Successor::ALL {
            assert!(successor.pointer(file, Os::Windows).unwrap().contains(file));
        }
    }
}
