//! Writing the store out as JSON Lines.

use std::collections::HashSet;
use std::io;
use std::io::{BufWriter, Write};
use std::path::Path;

use keepwell_model::{ProjectId, Time};
use keepwell_store::{Access, Damage, Position, Provenance, StoredSource};
use keepwell_workspace::{CopyKind, put_in_place};
use serde::Serialize;

use crate::format::{FORMAT, Line, Source, is_export};
use crate::{Error, Result, Transfer};

/// What an export holds.
#[derive(Debug, Clone, Default, Serialize)]
#[non_exhaustive]
pub struct Exported {
    /// How many memories, tasks, entities and relations, each with its history.
    pub records: usize,
    /// How many sessions.
    pub sessions: usize,
    /// How many records and sessions were left out because their project is excluded.
    pub excluded: usize,
    /// What was left out because it is damaged.
    pub damaged: Vec<Damage>,
}

impl Transfer<'_> {
    /// Exports to a private file, which is replaced whole or not at all.
    pub fn export_to(&self, path: &Path, archive: bool) -> Result<Exported> {
        let path =
            std::path::absolute(self.workspace.machine().expand(path)).map_err(Error::on(path))?;
        let path = dunce::canonicalize(&path).unwrap_or(path);
        if path.exists() && !(path.is_file() && is_export(&path)) {
            let path = path.display();
            return Err(Error::NotAnExport { path: path.to_string() });
        }
        let folder = path.parent().unwrap_or(&path);
        folder.metadata().map_err(Error::on(folder))?;
        let mut file = tempfile::NamedTempFile::new_in(folder).map_err(Error::on(folder))?;
        let exported = self.export(&mut file, archive)?;
        put_in_place(file, &path).map_err(Error::on(&path))?;
        CopyKind::Exports.note(self.store, &path)?;
        Ok(exported)
    }

    /// Writes every revision, project, agent and tombstone as they are at one moment, and with
    /// `archive` every session's kept sources. Excluded projects are left out.
    pub fn export(&self, out: &mut dyn Write, archive: bool) -> Result<Exported> {
        let (store, mut out) = (self.store, BufWriter::new(out));
        let mut write = |line: Line| {
            let written = serde_json::to_writer(&mut out, &line).map_err(io::Error::from);
            written.and_then(|()| writeln!(out)).map_err(Error::on("the export"))
        };
        let exported = store.read(|| {
            let (access, admission) = (self.access, self.workspace.admission());
            let merged = store.projects().merged(access)?;

            write(Line::Keepwell { format: FORMAT, exported: Time::now() })?;
            let standing =
                store.projects().all(access)?.into_iter().map(|it| (it.id, it.name, None));
            let merged = merged
                .into_iter()
                .map(|(id, into)| (id.clone(), id.last_part().into(), Some(into)));
            for (id, name, merged_into) in standing.chain(merged) {
                write(Line::Project { id, name, merged_into })?;
            }
            for agent in store.agents().all(access)? {
                write(Line::Agent { name: agent.name, role: agent.role })?;
            }
            for id in store.tombstones().all()? {
                write(Line::Tombstone(id))?;
            }
            let mut records = HashSet::new();
            store.revisions(access).each(|version| {
                records.insert(version.record);
                write(Line::Revision(Box::new(version)))
            })?;
            let count = |access: &Access| store.revisions(access).count_records();
            let excluded = count(&access.ignoring_exclusions())?.saturating_sub(count(access)?);
            let damaged = store.integrity().of_rows("revisions")?;
            let mut exported = Exported { records: records.len(), sessions: 0, excluded, damaged };

            let sessions = if archive { store.sessions(access).all()? } else { Vec::new() };
            if archive {
                exported.damaged.extend(store.integrity().of_rows("sessions")?);
                exported.damaged.extend(store.integrity().losses()?);
                exported.excluded += store.sessions(Access::ALL).all()?.len() - sessions.len();
            }
            for session in sessions {
                let damage = store.integrity().of_session(session.num, &session.id)?;
                let mut sources = store.sources(access).of(&session.id)?;
                if !damage.is_empty() {
                    sources.retain(|it| store.integrity().is_readable(it.num).unwrap_or(false));
                }
                exported.sessions += usize::from(damage.is_empty() || !sources.is_empty());
                exported.damaged.extend(damage);
                for kept in sources {
                    let parts = store.sources(access).stretches(kept.num)?;
                    write(Line::Source(source(kept.clone(), session.project.clone(), parts)))?;
                    store
                        .withholding()
                        .text(&kept, access, admission, |text| write(Line::Text(text)))?;
                }
            }
            write(Line::End {}).map(|()| exported)
        })?;
        out.flush().map_err(Error::on("the export"))?;
        Ok(exported)
    }
}

fn source(kept: StoredSource, project: Option<ProjectId>, parts: usize) -> Source {
    let Provenance { session, strand, fidelity, format, path, seed, .. } = kept.provenance;
    let Position { bytes, hash, lines, .. } = kept.position;
    let aside = kept.aside;
    Source {
        session,
        project,
        strand,
        fidelity,
        format,
        path,
        seed,
        bytes,
        hash,
        lines,
        aside,
        parts,
    }
}
