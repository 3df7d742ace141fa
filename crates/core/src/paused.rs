//! A session has paused: its transcript is archived, and it is queued for capture.
//!
//! The client waits meanwhile, so what cannot be done at once is left in a note for the worker. A
//! plain ingest would not do: the transcript may lie in a folder that no setting names.

use std::path::PathBuf;
use std::{fs, process};

use keepwell_model::{SessionId, Time};
use keepwell_store::private::Lock;
use keepwell_workspace::write_transient;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64;

use crate::{Error, Keepwell, Pause, Result};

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
        if paused.pause != Pause::Turn || !paused.transcript.as_ref().is_some_and(|it| it.exists())
        {
            self.home().want_ingest()?;
        }
        let at_once =
            self.workspace.try_lock_ingest()?.map(|alone| self.act_on(&alone, paused, AT_ONCE));
        // An error is the worker's to meet again and report. Mostly it is only a busy store.
        if matches!(at_once, Some(Ok(true))) {
            return Ok(());
        }
        tracing::info!("left to the worker");
        let name = xxh3_64(format!("{} {}", Time::now(), process::id()).as_bytes());
        let note = self.home().join(FOLDER).join(format!("{name:016x}.json"));
        Ok(write_transient(&note, serde_json::json!(paused).to_string().as_bytes())?)
    }

    /// Finishes what hooks have archived, at a cost that does not grow with the archive.
    pub(crate) fn follow_hooks(&self) -> Result<()> {
        let alone = self.workspace.lock_ingest(&|_| {})?;
        self.editors().follow_hooks(&alone)?;
        self.home().note_progress(self.workspace.store())?;
        if self.workspace.store().erasure().is_pending()? {
            self.home().attempt("purge", self.purger().sweep(&|_| {}))?;
        }
        Ok(())
    }

    /// Whether nothing is left to do, having read at most `most` bytes.
    fn act_on(&self, alone: &Lock, paused: &Paused, most: u64) -> Result<bool> {
        if let Some(transcript) = paused.transcript.as_deref().filter(|path| path.exists())
            && !self.editors().archive_transcript(alone, &paused.editor, transcript, most)?
        {
            return Ok(false);
        }
        let Some(id) = paused.session.as_ref().filter(|_| self.config().capture.enabled) else {
            return Ok(true);
        };
        // One that is not archived may be of an excluded project, and must leave no trace.
        let is_archived =
            self.workspace.store().sessions(self.workspace.access()).get(id)?.is_some();
        if is_archived {
            self.capture().queue(id, paused.pause)?;
        }
        Ok(is_archived)
    }
}

/// The worker's job: what hooks had to leave. A note that fails stays for the next round.
pub(crate) fn work(keepwell: &Keepwell) -> Result<()> {
    let files = fs::read_dir(keepwell.home().join(FOLDER)).into_iter().flatten().flatten();
    let notes =
        files.map(|file| file.path()).filter(|path| path.extension() == Some("json".as_ref()));
    let handle = |note: PathBuf| {
        let alone = keepwell.workspace.lock_ingest(&|_| {})?;
        if let Ok(paused) = serde_json::from_slice(&fs::read(&note).map_err(Error::on(&note))?) {
            keepwell.act_on(&alone, &paused, u64::MAX)?;
            keepwell.editors().follow_hooks(&alone)?;
        }
        fs::remove_file(&note).map_err(Error::on(&note))
    };
    let outcomes: Vec<_> = notes.map(handle).collect();
    outcomes.into_iter().collect()
}
