//! Archiving the files that transcripts point to.
//!
//! Pointers are taken from archived turns, not from the editors' files. Those turns have passed
//! admission, so the result of an excluded call points nowhere and its file stays out.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::ops::ControlFlow;
use std::path::PathBuf;

use keepwell_editors::{Attachment, Editor, Machine};
use keepwell_model::{Fidelity, SessionId};
use keepwell_store::{Access, MessageNum, Packer, SessionNum};

use super::Ingested;
use super::intake::Intake;
use super::run::Run;
use crate::{Error, Ingest, Result};

/// A session, with its editor and the file that it was last read from.
type Holder = (SessionId, &'static dyn Editor, PathBuf);

/// Files by their session and path, each with its editor.
type PointedTo = BTreeMap<(SessionId, PathBuf), (&'static str, Attachment)>;

impl Ingest<'_> {
    /// Archives what the turns since the last time point to, or with `full` all turns.
    pub(super) fn archive_attachments(&self, machine: &Machine, full: bool) -> Result<Ingested> {
        let (files, last) = (self.store.files(), self.store.messages(Access::ALL).last()?);
        let after = if full { MessageNum::default() } else { files.attached()? };
        if after == last {
            return Ok(Ingested::default());
        }
        let (run, mut packer) = (Run::new(self.workspace, machine, full)?, Packer::default());
        for ((session, path), (editor, file)) in self.pointed_to(after, last)? {
            run.store().files().clear_problems(&path.to_string_lossy(), "")?;
            let mut intake = Intake {
                run: &run,
                packer: &mut packer,
                editor,
                path: &path,
                fidelity: Fidelity::Annotation,
                retry: false,
                fatal: None,
            };
            if intake.attach(session, &file).is_err()
                && let Some(error) = intake.fatal
            {
                return Err(error);
            }
        }
        files.set_attached(self.store.messages(Access::ALL).last()?)?;
        run.finish()
    }

    /// The files that are there, of those to which the turns in a span point.
    fn pointed_to(&self, after: MessageNum, last: MessageNum) -> Result<PointedTo> {
        let (mut holders, mut found) = (HashMap::new(), BTreeMap::new());
        self.store.messages(Access::ALL).each_tool_turn(after, last, |turn| {
            if let Entry::Vacant(entry) = holders.entry(turn.session) {
                entry.insert(self.holder(turn.session)?);
            }
            if let Some((session, editor, transcript)) = &holders[&turn.session] {
                let files = editor.attachments(&turn.turn.message, transcript);
                for file in files.into_iter().filter(Attachment::exists) {
                    found.insert((session.clone(), file.path.clone()), (editor.id(), file));
                }
            }
            Ok::<_, Error>(ControlFlow::Continue(()))
        })?;
        Ok(found)
    }

    fn holder(&self, session: SessionNum) -> Result<Option<Holder>> {
        let Some(session) = self.store.sessions(Access::ALL).by_num(session)? else {
            return Ok(None);
        };
        let editor = self.editors().find(|editor| editor.id() == session.editor);
        let lead = self.store.sources(Access::ALL).lead(&session.id, "")?;
        Ok(editor.zip(lead).map(|(editor, lead)| (session.id, editor, lead.provenance.path.into())))
    }
}
