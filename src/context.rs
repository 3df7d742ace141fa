//! What every command is given: the home, the current folder, and the way to answer.

use std::env;
use std::io::{self, BufWriter, IsTerminal, Write};
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use anyhow::{Context as _, Result, bail};
use keepwell_agents::install::Setup;
use keepwell_core::model::Origin;
use keepwell_core::{Asker, BUSY_TIMEOUT, Caller, Home, Keepwell, Machine, Place, Updater, Worker};
use serde::Serialize;

use crate::output::{Styled, WARN, pager};
use crate::skills::SKILLS;

/// The surroundings of a command.
#[derive(Clone)]
pub(crate) struct Context {
    pub(crate) home: Home,
    /// The current folder.
    pub(crate) folder: PathBuf,
    /// Whether stdout is to be one JSON value.
    pub(crate) json: bool,
    /// Whether that value has been printed, so that no error may follow it there.
    pub(crate) printed: Arc<AtomicBool>,
    /// Whether long text goes through a pager, if a person is watching.
    pub(crate) paged: bool,
    /// Whether it is on the made-up history, which is only to be looked at.
    pub(crate) is_demo: bool,
}

impl Context {
    pub(crate) fn new(home: Option<PathBuf>, json: bool) -> Result<Self> {
        let mut machine = Machine::current().context("there is no home folder; set HOME")?;
        machine.workdirs.extend(env::current_dir());
        let home = match home {
            Some(path) => Home::at(&path, machine),
            None => Home::of(machine),
        };
        Ok(Self {
            home,
            folder: ".".into(),
            json,
            paged: false,
            is_demo: false,
            printed: Arc::default(),
        })
    }

    /// Opens the store for the user, or for the agent that `KEEPWELL_AGENT` names.
    pub(crate) fn open(&self) -> Result<Keepwell> {
        let agent = Caller::of(self.home.machine(), None).agent;
        let asker = agent.map_or(Asker::User, |name| Asker::Agent(Some(name)));
        Ok(Keepwell::open_for(self.home.clone(), asker, BUSY_TIMEOUT)?)
    }

    /// The same surroundings, in which `ssh` may ask the user, if there is one, for a password.
    pub(crate) fn attended(&self) -> Self {
        let home = self.home.clone();
        Self { home: if self.is_interactive() { home.attended() } else { home }, ..self.clone() }
    }

    /// This program, by the link that it was called or installed under, which outlives an upgrade.
    pub(crate) fn binary(&self) -> Result<PathBuf> {
        let real = dunce::canonicalize(env::current_exe()?)?;
        let called = env::args_os().next().and_then(|path| std::path::absolute(path).ok());
        let called = called.filter(|path| dunce::canonicalize(path).is_ok_and(|path| path == real));
        let (machine, home) = (self.home.machine().clone(), self.home.path());
        Ok(Setup::new(machine, &called.unwrap_or(real), home)?.binary().into())
    }

    /// The same for what is started later, when the cache that this program is in may be gone.
    pub(crate) fn lasting_binary(&self) -> Result<PathBuf> {
        Updater::new(&self.home).keep_copy()?.map_or_else(|| self.binary(), Ok)
    }

    /// This installation, as clients are to be wired to it.
    pub(crate) fn setup(&self) -> Result<Setup> {
        Ok(Setup::current(&self.home, SKILLS)?)
    }

    /// Has the worker send webhooks whatever a command has left for them.
    pub(crate) fn dispatch_events(&self) {
        if let Ok(binary) = env::current_exe() {
            Worker::new(&self.home).dispatch(&binary);
        }
    }

    /// The current folder and its project, whose rows first follow it if its remote has changed.
    pub(crate) fn here(&self, keepwell: &Keepwell) -> Result<Place> {
        let place = keepwell.place(&self.folder)?;
        // A store that cannot be written is still read, under the project's old name.
        Ok(keepwell.projects().follow(&place).unwrap_or(place))
    }

    /// A path as the user typed it, or in the demo as if they stood in its project.
    pub(crate) fn path(&self, typed: PathBuf) -> PathBuf {
        if self.is_demo { self.folder.join(typed) } else { typed }
    }

    /// Prints the command's result: `value` as JSON, or what `text` writes for a person.
    ///
    /// Styles are dropped where stdout is no terminal or `NO_COLOR` is set.
    pub(crate) fn print(
        &self,
        value: &impl Serialize,
        text: impl FnOnce(&mut dyn Write) -> Result<()>,
    ) -> Result<()> {
        if self.json {
            self.printed.store(true, Ordering::Relaxed);
            let mut out = BufWriter::new(io::stdout().lock());
            serde_json::to_writer(&mut out, value).map_err(io::Error::from)?;
            writeln!(out)?;
            Ok(out.flush()?)
        } else if self.paged && is_watched() {
            pager::print(text)
        } else {
            let mut out = BufWriter::new(anstream::stdout().lock());
            text(&mut out)?;
            Ok(out.flush()?)
        }
    }

    /// Tells the user something on stderr, beside the result.
    pub(crate) fn note(&self, message: impl AsRef<str>) {
        // A note that cannot be shown is no reason to fail.
        let _ = writeln!(anstream::stderr(), "{}", message.as_ref().safe());
    }

    /// Tells the user on stderr of something that went less than well.
    pub(crate) fn warn(&self, message: impl AsRef<str>) {
        let _ =
            writeln!(anstream::stderr(), "{} {}", "warning:".styled(WARN), message.as_ref().safe());
    }

    /// Whether there is someone to ask.
    pub(crate) fn is_interactive(&self) -> bool {
        io::stdin().is_terminal() && io::stderr().is_terminal()
    }

    /// Whether a picker may take over the screen.
    pub(crate) fn can_pick(&self) -> bool {
        !self.json && !self.is_demo && self.is_interactive() && is_watched()
    }

    /// Asks a question to which Enter means yes. Having no one to ask still means no.
    pub(crate) fn recommend(&self, question: &str) -> Result<bool> {
        if !self.is_interactive() {
            return Ok(false);
        }
        Ok(matches!(self.prompt(&format!("{question} [Y/n]"))?.as_deref(), Some("" | "y" | "yes")))
    }

    /// Asks a question to which anything but yes, or having no one to ask, means no.
    pub(crate) fn ask(&self, question: &str) -> Result<bool> {
        if !self.is_interactive() {
            return Ok(false);
        }
        Ok(matches!(self.prompt(&format!("{question} [y/N]"))?.as_deref(), Some("y" | "yes")))
    }

    /// Asks a question, and gives the answer in lower case, unless the input has ended.
    pub(crate) fn prompt(&self, question: &str) -> Result<Option<String>> {
        write!(anstream::stderr(), "{} ", question.safe())?;
        let mut answer = String::new();
        Ok((io::stdin().read_line(&mut answer)? > 0).then(|| answer.trim().to_lowercase()))
    }

    /// Goes on only with `--yes`, or a yes to the question.
    pub(crate) fn confirm(&self, yes: bool, question: &str) -> Result<()> {
        if !yes && !self.is_interactive() {
            writeln!(anstream::stderr(), "{}", question.safe())?;
        }
        if !yes && !self.ask(question)? {
            bail!("nothing was changed; --yes goes ahead without asking");
        }
        Ok(())
    }
}

/// Whether stdout is a terminal with a person at it. Some agents run commands on one too, and would
/// wait for ever on a pager or a picker.
pub(crate) fn is_watched() -> bool {
    let is_persons = |machine: Machine| {
        machine.var("TERM") != Some("dumb") && Caller::of(&machine, None).origin == Origin::User
    };
    io::stdout().is_terminal() && Machine::current().is_some_and(is_persons)
}
