//! A session has paused: its transcript is archived, and it is queued for capture.
//!
//! The client waits meanwhile, so what cannot be done at once is left in a note for the worker. A
//! plain ingest would not do: the transcript may lie in a folder that no setting names.

use std::fs;
use std::path::{Path, PathBuf};
use std::process;

use keepwell_model::{SessionId, Time};
use keepwell_store::private::Lock;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use super::run::Run;
use super::{LOCK, changed};
use crate::home::write_whole;
use crate::{Error, Keepwell, Pause, Result, lookup};

const FOLDER: &str = "paused";

/// The most that is archived while a client waits, in bytes of changed files.
const AT_ONCE: u64 = 8 << 20;

/// What a client says of a session that has paused.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Paused {
    /// The id of its editor.
    pub editor: String,
    /// The session, if the client names it.
    pub session: Option<SessionId>,
    /// Its transcript, if the client names one. It may not exist.
    pub transcript: Option<PathBuf>,
    /// Why it has paused.
    pub pause: Pause,
}

impl Keepwell {
    /// Archives a session and queues it for capture, or leaves that to the worker. The caller
    /// should wake the worker in either case, since it also does the indexing.
    pub fn note_pause(&self, paused: &Paused) -> Result<()> {
        let at_once =
            Lock::try_take(&self.home.join(LOCK))?.map(|_alone| self.act_on(paused, AT_ONCE));
        // An error is the worker's to meet again and report. Mostly it is only a busy store.
        if matches!(at_once, Some(Ok(true))) {
            return Ok(());
        }
        let name = xxh3_64(format!("{} {}", Time::now(), process::id()).as_bytes());
        let note = self.home.join(FOLDER).join(format!("{name:016x}.json"));
        write_whole(&note, serde_json::json!(paused).to_string().as_bytes())
    }

    /// Whether nothing is left to do, having read at most `most` bytes.
    fn act_on(&self, paused: &Paused, most: u64) -> Result<bool> {
        if let Some(transcript) = paused.transcript.as_deref().filter(|path| path.exists())
            && !self.archive_transcript(&paused.editor, transcript, most)?
        {
            return Ok(false);
        }
        let Some(id) = paused.session.as_ref().filter(|_| self.config.capture.enabled) else {
            return Ok(true);
        };
        // One that is not archived may be of an excluded project, and must leave no trace.
        let is_archived = self.store.sessions().get(id)?.is_some();
        if is_archived {
            self.queue_capture(id, paused.pause)?;
        }
        Ok(is_archived)
    }

    /// Archives one transcript and its subagents, unless they have over `most` bytes.
    fn archive_transcript(&self, editor: &str, transcript: &Path, most: u64) -> Result<bool> {
        let editor = lookup::editor(editor)?;
        if !self.editors().any(|chosen| chosen.id() == editor.id()) {
            return Ok(true);
        }
        let machine = self.readers_machine()?;
        let surveys = Vec::from_iter(self.survey_transcript(editor, transcript, &machine)?);
        let changed = changed(&surveys, &mut self.stamps()?);
        let fits = changed.iter().map(|it| it.bytes).sum::<u64>() <= most;
        if fits && !changed.is_empty() {
            Run::new(self, &machine, false)?.read(changed, &|_| {})?;
        }
        Ok(fits)
    }
}

/// The worker's job: what hooks had to leave. A note that fails stays for the next round.
pub(crate) fn work(keepwell: &Keepwell) -> Result<()> {
    let files = fs::read_dir(keepwell.home.join(FOLDER)).into_iter().flatten().flatten();
    let notes =
        files.map(|file| file.path()).filter(|path| path.extension() == Some("json".as_ref()));
    let settle = |note: PathBuf| {
        let _alone = keepwell.lock_ingest(&|_| {})?;
        if let Ok(paused) = serde_json::from_slice(&fs::read(&note).map_err(Error::on(&note))?) {
            keepwell.act_on(&paused, u64::MAX)?;
            keepwell.update_index(&|_| {})?;
        }
        fs::remove_file(&note).map_err(Error::on(&note))
    };
    let outcomes: Vec<_> = notes.map(settle).collect();
    outcomes.into_iter().collect()
}
