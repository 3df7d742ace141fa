//! Which project an imported row goes to, from whatever its tool knew of that.

use keepwell_model::{ProjectId, SessionId};
use keepwell_store::{Access, Admitted, Filing, Refusal};
use keepwell_workspace::{Filer, Place, Projects, Traces};

use super::Import;
use crate::Result;
use crate::peers::Owner;

/// Where a row goes.
#[derive(Debug, Clone)]
pub(super) enum Placed {
    /// To a project, or to none if it is global.
    In(Admitted<Filing>),
    /// Nowhere: its project is excluded.
    Out,
}

impl Import<'_> {
    /// Places a row. The session that it came from, if archived, knows better than a mere name.
    pub(super) fn place(&mut self, owner: &Owner, session: Option<&SessionId>) -> Result<Placed> {
        let store = self.workspace.store();
        if let (Owner::Named(_) | Owner::Unknown, Some(id)) = (owner, session) {
            match store.sessions(Access::ALL).get(id)?.and_then(|session| session.project) {
                Some(project) => return self.project(&project),
                None if self.is_excluded(id)? => return Ok(Placed::Out),
                None => {}
            }
        }
        if let Some(placed) = self.placed.get(owner) {
            return Ok(placed.clone());
        }
        let placed = match (owner, self.options.project) {
            (Owner::Global, _) => self.filed(Filing::default())?,
            (Owner::Folder(folder, remote), _) => {
                self.folder(&Filer::new(self.workspace).place(
                    store,
                    folder,
                    remote.as_deref(),
                    &Traces::default(),
                )?)?
            }
            (Owner::Remote(project), _) | (Owner::Unknown, Some(project)) => {
                self.project(project)?
            }
            (Owner::Named(name), _) => self.named(name)?,
            (Owner::Unknown, None) => self.folder(self.options.here)?,
        };
        self.placed.insert(owner.clone(), placed.clone());
        Ok(placed)
    }

    /// Whether a session was kept out of the archive for its project.
    pub(super) fn is_excluded(&self, session: &SessionId) -> Result<bool> {
        let verdict = self.workspace.admission().session(self.workspace.store(), session)?;
        Ok(matches!(verdict, Err(Refusal::Excluded(_))))
    }

    /// Places what belongs to a project of this id, which may since have been merged into another.
    pub(super) fn project(&self, id: &ProjectId) -> Result<Placed> {
        self.filed(Filing {
            project: Some(self.workspace.store().projects().today(id)?),
            ..Filing::default()
        })
    }

    /// Places what is filed so, unless admission refuses it.
    pub(super) fn filed(&self, filing: Filing) -> Result<Placed> {
        Ok(self
            .workspace
            .admission()
            .filing(self.workspace.store(), filing)?
            .map_or(Placed::Out, Placed::In))
    }

    fn folder(&self, place: &Place) -> Result<Placed> {
        Ok(match place.excluded {
            true => Placed::Out,
            false if self.options.preview => self.project(&place.project)?,
            false => Placed::In(Projects::new(self.workspace).register(place)?),
        })
    }

    /// A name is the current project's, or that of the one project that has it. Failing both it
    /// becomes a project of its own: guessing would brief one project with another's memories.
    fn named(&mut self, name: &str) -> Result<Placed> {
        let is_it = |other: &str| other.eq_ignore_ascii_case(name);
        let here = self.options.here;
        if is_it(here.project.last_part()) || here.top.file_name().is_some_and(|it| it == name) {
            return self.folder(here);
        }
        let mut fitting = self.workspace.store().projects().all(Access::ALL)?;
        fitting.retain(|project| is_it(&project.name) || is_it(project.id.last_part()));
        let hidden = self.workspace.access().hidden_projects();
        if self.workspace.exclusions().has_name(name)
            || fitting.iter().any(|it| hidden.contains(&it.id))
        {
            return Ok(Placed::Out);
        }
        if let [only] = &fitting[..] {
            return self.project(&only.id);
        }
        let Ok(id) = name.parse();
        if self.workspace.store().projects().get(&id)?.is_none() {
            self.remark(format!(
                "{name:?} is known only by its name, and becomes a project of its own; \
                 `keepwell projects merge` joins it to another."
            ));
        }
        self.project(&id)
    }
}
