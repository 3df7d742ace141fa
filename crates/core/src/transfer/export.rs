//! Writing the store out as JSON Lines.

use std::collections::HashSet;
use std::io::{self, BufWriter, Write};
use std::path::Path;

use keepwell_model::{ProjectId, Time};
use keepwell_store::{Kept, Position, Provenance};
use serde::Serialize;

use super::format::{FORMAT, Line, Source};
use crate::{Error, Keepwell, Result};

/// What an export holds.
#[derive(Debug, Clone, Copy, Default, Serialize)]
#[non_exhaustive]
pub struct Exported {
    /// How many memories, tasks, entities and relations, each with its history.
    pub records: usize,
    /// How many sessions.
    pub sessions: usize,
    /// How many records and sessions were left out because their project is excluded.
    pub excluded: usize,
}

impl Keepwell {
    /// Exports to a private file, which is replaced whole or not at all.
    pub fn export_to(&self, path: &Path, archive: bool) -> Result<Exported> {
        let path = std::path::absolute(self.machine().expand(path)).map_err(Error::on(path))?;
        let path = dunce::canonicalize(&path).unwrap_or(path);
        if path.exists() && !(path.is_file() && super::restore::is_export(&path)) {
            let path = path.display();
            return Err(Error::Invalid(format!("{path} exists and is not an earlier export")));
        }
        let folder = path.parent().unwrap_or(&path);
        folder.metadata().map_err(Error::on(folder))?;
        let mut file = tempfile::NamedTempFile::new_in(folder).map_err(Error::on(folder))?;
        let exported = self.export(&mut file, archive)?;
        file.as_file().sync_all().map_err(Error::on(&path))?;
        file.persist(&path).map_err(io::Error::from).map_err(Error::on(&path))?;
        self.note_place("exports", &path)?;
        Ok(exported)
    }

    /// Writes every revision, project, agent and tombstone as they are at one moment, and with
    /// `archive` every session's kept sources. Excluded projects are left out.
    pub fn export(&self, out: &mut dyn Write, archive: bool) -> Result<Exported> {
        let (store, mut out) = (&self.store, BufWriter::new(out));
        let mut write = |line: Line| {
            let written = serde_json::to_writer(&mut out, &line).map_err(io::Error::from);
            written.and_then(|()| writeln!(out)).map_err(Error::on("the export"))
        };
        let exported = store.read(|| {
            let merged = store.projects().merged()?;
            let mut hidden = self.hidden_projects()?;
            let former = merged.iter().filter(|(_, into)| hidden.contains(into));
            hidden.extend(former.map(|(id, _)| id.clone()).collect::<Vec<_>>());
            let shown = |project: Option<&ProjectId>| project.is_none_or(|id| !hidden.contains(id));

            write(Line::Keepwell { format: FORMAT, exported: Time::now() })?;
            let standing = store.projects().all()?.into_iter().map(|it| (it.id, it.name, None));
            let merged = merged
                .into_iter()
                .map(|(id, into)| (id.clone(), id.last_part().into(), Some(into)));
            for (id, name, merged_into) in standing.chain(merged).filter(|it| shown(Some(&it.0))) {
                write(Line::Project { id, name, merged_into })?;
            }
            for agent in store.agents().all()? {
                write(Line::Agent { name: agent.name, role: agent.role })?;
            }
            for id in store.revisions().tombstones()? {
                write(Line::Tombstone(id))?;
            }
            let (mut records, mut left_out) = (HashSet::new(), HashSet::new());
            store.revisions().each(|version| {
                if !shown(version.body.project()) {
                    left_out.insert(version.record);
                    return Ok(());
                }
                records.insert(version.record);
                write(Line::Revision(Box::new(version)))
            })?;

            let mut exported =
                Exported { records: records.len(), sessions: 0, excluded: left_out.len() };
            for session in if archive { store.sessions().all()? } else { Vec::new() } {
                if !shown(session.project.as_ref()) {
                    exported.excluded += 1;
                    continue;
                }
                exported.sessions += 1;
                for kept in store.sources().of(&session.id)? {
                    let (num, parts) = (kept.num, store.sources().stretches(kept.num)?);
                    write(Line::Source(source(kept, session.project.clone(), parts)))?;
                    store.sources().text(num, |text| write(Line::Text(text)))?;
                }
            }
            write(Line::End {}).map(|()| exported)
        })?;
        out.flush().map_err(Error::on("the export"))?;
        Ok(exported)
    }
}

fn source(kept: Kept, project: Option<ProjectId>, parts: usize) -> Source {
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
