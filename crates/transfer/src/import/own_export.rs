//! Importing Keepwell's own export. Its revisions keep their ids, authors and audiences.

use std::collections::{HashMap, HashSet};
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};

use keepwell_model::{ProjectId, RecordId, SkipKind, State, Version};
use keepwell_store::{Access, Admitted};
use walkdir::WalkDir;

use super::Import;
use super::placing::Placed;
use super::saves::Exported;
use crate::format::{FORMAT, Line, is_export};
use crate::peers::{Step, json_lines};
use crate::{Error, Result};

/// The exports that a file is, or that lie directly in a folder.
pub(super) fn exports_at(path: &Path) -> Vec<PathBuf> {
    let entries = WalkDir::new(path).max_depth(1).sort_by_file_name().into_iter().flatten();
    entries
        .map(|entry| entry.into_path())
        .filter(|file| file.is_file() && is_export(file))
        .collect()
}

/// What is held while an export is read.
#[derive(Default)]
struct Reading {
    /// Each record's revisions, with the place of its first among those of all records.
    records: HashMap<RecordId, (usize, Vec<Version>)>,
    /// The source whose text is being gathered.
    source: Option<Exported>,
    /// The earlier saves that wait for the whole one.
    saves: Vec<Exported>,
    ended: bool,
}

impl Import<'_> {
    pub(super) fn own_export(&mut self, path: &Path) -> Result<()> {
        let mut reading = Reading::default();
        let stopped = json_lines(path, |line| {
            match line.map_err(|skip| self.skipped(&skip)).map(|line| self.line(line, &mut reading))
            {
                Ok(Err(error)) => ControlFlow::Break(error),
                _ => ControlFlow::Continue(()),
            }
        });
        if let ControlFlow::Break(error) = stopped.map_err(Error::on(path))? {
            return Err(error);
        }
        self.abandon(reading.source);
        self.stray_saves(reading.saves)?;
        if !reading.ended {
            self.skip(
                SkipKind::Malformed,
                "the export is cut short: its last line is missing".into(),
            );
        }
        let mut records: Vec<_> = reading.records.into_iter().collect();
        records.sort_by_key(|(_, (place, _))| *place);
        records.into_iter().try_for_each(|(record, (_, versions))| self.record(record, versions))
    }

    fn line(&mut self, line: Line, reading: &mut Reading) -> Result<()> {
        let (store, admission) = (self.workspace.store(), self.workspace.admission());
        reading.ended = matches!(line, Line::End {});
        match line {
            Line::Keepwell { format, .. } if format > FORMAT => {
                return Err(Error::ExportTooNew {
                    file: self.file.1.display().to_string(),
                    format: FORMAT.to_string(),
                });
            }
            Line::Keepwell { .. } | Line::End {} => {}
            Line::Project { .. } | Line::Agent { .. } if self.options.preview => {}
            Line::Project { id, name, merged_into } => {
                self.adopt_project(&id, &admission.text(&name), merged_into.as_ref())?;
            }
            Line::Agent { name, role } => {
                let role = role.as_deref().map(|role| admission.text(role));
                store.agents().register(&admission.text(&name), role.as_ref())?;
            }
            Line::Tombstone(id) => self.tombstone(id)?,
            Line::Revision(version) => {
                let place = reading.records.len();
                let (_, versions) =
                    reading.records.entry(version.record).or_insert((place, Vec::new()));
                versions.reserve_exact(1);
                versions.push(*version);
            }
            Line::Source(source) => self.abandon(reading.source.replace((source, Vec::new()))),
            Line::Text(text) => match &mut reading.source {
                Some((_, parts)) => parts.push(text),
                None => self.skip(SkipKind::Malformed, "text of no source".into()),
            },
        }
        if let Some(whole) = reading.source.take_if(|(source, parts)| parts.len() == source.parts) {
            self.exported_source(whole, &mut reading.saves)?;
        }
        Ok(())
    }

    /// Counts a source that has lost some of its text. With a gap it could not be read on from.
    fn abandon(&mut self, unfinished: Option<Exported>) {
        if let Some((source, _)) = unfinished {
            self.skip(SkipKind::Malformed, format!("part of {} is missing", source.session));
        }
    }

    /// Takes over a project's name and merger, unless this store has its own view of it.
    fn adopt_project(
        &self,
        id: &ProjectId,
        name: &Admitted<String>,
        into: Option<&ProjectId>,
    ) -> Result<()> {
        let projects = self.workspace.store().projects();
        let Placed::In(filing) = self.project(into.unwrap_or(id))? else { return Ok(()) };
        if projects.get(id)?.is_none() && matches!(self.project(id)?, Placed::In(_)) {
            projects.register_named(id, name)?;
            if let Some(into) = filing.project.as_ref().filter(|into| *into != id) {
                self.workspace.store().membership().change(None, |it| it.merge(id, into, false))?;
            }
        }
        Ok(())
    }

    /// Takes over a tombstone, unless it would destroy something: an import can be undone.
    fn tombstone(&mut self, id: String) -> Result<()> {
        let store = self.workspace.store();
        let revisions = store.revisions(Access::ALL);
        let is_here = match (id.parse(), id.parse(), id.parse()) {
            (Ok(record), Ok(revision), _) => {
                !revisions.history(record)?.is_empty() || revisions.get(revision)?.is_some()
            }
            (.., Ok(session)) => store.sessions(Access::ALL).get(&session)?.is_some(),
            _ => false,
        };
        if is_here {
            self.remark(format!("{id} was purged where the export was made, and is still here."));
        } else if self.tombstones.insert(id.clone()) && !self.options.preview {
            store.records().erase([id])?;
        }
        Ok(())
    }

    fn record(&mut self, record: RecordId, mut versions: Vec<Version>) -> Result<()> {
        let purged: Vec<_> =
            versions.iter().map(|it| self.is_purged(&it.revision.id)).collect::<Result<_>>()?;
        let mut purged = purged.into_iter();
        versions.retain(|_| purged.next() == Some(false));
        if versions.is_empty() || self.is_purged(&record)? {
            self.report.purged += 1;
            return Ok(());
        }
        let mut shown = Vec::with_capacity(versions.len());
        for version in versions {
            let placed = version.body.project().map(|id| self.project(id)).transpose()?;
            shown.extend((!matches!(placed, Some(Placed::Out))).then_some(version));
        }
        if shown.is_empty() {
            self.report.excluded += 1;
        }
        shown.retain_mut(|version| self.ready(&mut version.body));
        let Some(theirs) = Version::current(&shown).cloned() else { return Ok(()) };

        let author = &theirs.revision.author;
        if !theirs.revision.teammate && author != self.workspace.author() {
            self.remark(format!("What {author} saved will count as your own, rules included."));
        }

        let history = self.workspace.store().revisions(Access::ALL).history(record)?;
        let mut seen: HashSet<_> = history.iter().map(|version| version.revision.id).collect();
        shown.retain(|version| seen.insert(version.revision.id));
        let ours = Version::current(&history);
        let undone =
            ours.map_or(Ok(false), |it| self.workspace.store().imports().undid(it.revision.id))?;
        let again = undone
            && ours.is_some_and(|it| {
                (&it.body, it.revision.state) != (&theirs.body, theirs.revision.state)
            });
        match ours.map(|it| it.revision.state) {
            None => self.count_added(&theirs.body, theirs.revision.state),
            Some(State::Forgotten) if again => {
                self.count_added(&theirs.body, theirs.revision.state)
            }
            Some(_) if again || !shown.is_empty() => self.report.updated += 1,
            Some(_) => self.report.known += 1,
        }
        if again {
            let all = history.iter().chain(&shown).map(|it| it.revision.clone()).collect();
            let Version { revision, body, .. } = theirs;
            self.write(record, all, [Step { body, state: revision.state, at: revision.at }])?;
        }
        if !self.options.preview {
            shown.into_iter().try_for_each(|version| self.queue(version))?;
        }
        Ok(())
    }
}
