//! Revising where things belong, once an ingest has brought new facts.

use std::collections::BTreeSet;
use std::path::Path;

use keepwell_model::path::resolve;
use keepwell_model::{ProjectId, SessionId};
use keepwell_store::{Access, Checkout, Reason, Session};

use crate::git::Repository;
use crate::layouts::Layout;
use crate::locate::real;
use crate::worktrees::{Candidates, Origin};
use crate::{Projects, Result, Traces};

/// Set by the migration from format 1, until its guesses have been looked at.
const FROM_FORMAT_1: &str = "refile";

/// The last checkout that deleted folders were compared with.
const COMPARED: &str = "checkouts compared";

impl Projects<'_> {
    /// Files deleted worktrees under their repositories, and has the sessions that have `grown`
    /// found from the repositories that they changed.
    pub fn refile(&self, grown: &[SessionId]) -> Result<()> {
        let (store, sessions) = (self.store, self.store.sessions(Access::ALL));
        let is_old = store.meta::<String>(FROM_FORMAT_1)?.is_some_and(|it| !it.is_empty());
        let grown = match is_old {
            true => sessions.all()?,
            false => grown
                .iter()
                .filter_map(|id| sessions.get(id).transpose())
                .collect::<Result<_, _>>()?,
        };
        if is_old {
            self.undo_old_guesses()?;
        }
        store.write(|| grown.iter().try_for_each(|session| self.link(session)))?;

        let last = store.checkouts().last()?.0.to_string();
        let is_gone = |it: &Session| it.cwd.as_ref().is_some_and(|cwd| !Path::new(cwd).exists());
        if store.meta(COMPARED)?.unwrap_or("0".to_owned()) != last || grown.iter().any(is_gone) {
            self.join_worktrees()?;
            store.set_meta(COMPARED, &last)?;
        }
        if is_old {
            store.set_meta(FROM_FORMAT_1, &"")?;
        }
        Ok(())
    }

    /// Links a session to each repository below its folder whose files it changed.
    fn link(&self, session: &Session) -> Result<()> {
        let Some(cwd) = &session.cwd else { return Ok(()) };
        let changed = self.store.touches(Access::ALL).changed_by(session.num)?;
        let folders: BTreeSet<_> =
            changed.iter().filter_map(|it| Some(resolve(cwd, it).parent()?.to_owned())).collect();
        let (start, mut tops) = (resolve("", cwd), BTreeSet::new());
        for folder in &folders {
            for top in folder.ancestors().take_while(|it| it.starts_with(&start) && *it != start) {
                if top.join(".git").exists() || !top.exists() && self.is_known_repository(top)? {
                    tops.insert(top);
                    break;
                }
            }
        }
        for top in tops {
            let place = self.filer().place(self.store, top, None, &Traces::default())?;
            if let Ok(filing) = self.filer().register(self.store, &place)?
                && let Some(checkout) = filing.checkout
            {
                self.store.membership().link(session.num, checkout)?;
            }
        }
        Ok(())
    }

    fn is_known_repository(&self, top: &Path) -> Result<bool> {
        Ok(self.store.checkouts().at(top)?.is_some_and(|it| it.reason != Reason::Folder))
    }

    fn join_worktrees(&self) -> Result<()> {
        let (checkouts, machine) = (self.store.checkouts(), self.home.machine());
        let known = checkouts.current()?;
        let is_open = |it: &&Checkout| {
            let is_alone = it.project == it.identity
                || matches!(Layout::of(&it.path), Some(Layout::Apart { group, .. }) if it.project == ProjectId::from_path(&group));
            it.identity.is_path()
                && (it.reason.is_guess() || it.reason == Reason::Folder && is_alone)
                && !it.path.exists()
        };
        let open: Vec<_> = known.iter().filter(is_open).collect();
        if open.is_empty() {
            return Ok(());
        }
        // The repository that the user is in may never have had a session of its own.
        let mut folders: Vec<_> =
            known.iter().map(|it| (it.project.clone(), it.path.clone())).collect();
        for folder in &machine.workdirs {
            let place = self.workspace.locator().place(folder, None)?;
            folders.extend(place.in_repository.then_some((place.project, place.top)));
        }
        let (candidates, mut origins) = (Candidates::new(machine, folders), Vec::new());
        for checkout in open {
            let outputs = checkouts.commit_outputs(checkout.num)?;
            let traces =
                Traces::new(checkouts.branches(checkout.num)?, outputs.iter().map(|it| &**it));
            origins.push((checkout, candidates.origin(&checkout.path, &traces)));
        }
        self.store.membership().change(None, |mappings| {
            for (checkout, origin) in origins {
                let (project, reason, possible) = match origin {
                    Origin::Known(project, reason) => (project, reason, None),
                    Origin::Possible(project) => {
                        (checkout.identity.clone(), Reason::Folder, Some(project))
                    }
                    Origin::Unknown => (checkout.identity.clone(), Reason::Folder, None),
                };
                if (&project, reason) != (&checkout.project, checkout.reason) {
                    tracing::info!(checkout = checkout.num.0, %reason, "filing a deleted folder");
                    mappings.assign(checkout.num, &project, reason)?;
                }
                let possible =
                    possible.map(|it| self.store.projects().register(&it)).transpose()?;
                checkouts.suggest(checkout.num, possible.as_ref())?;
            }
            Ok(())
        })
    }

    /// Format 1 merged the clones of a template, and knew a folder by a single spelling.
    fn undo_old_guesses(&self) -> Result<()> {
        let (locator, known) = (self.workspace.locator(), self.store.checkouts().current()?);
        let merged = self.store.projects().merged(Access::ALL)?;
        let root = |it: &Checkout| {
            let is_unchanged = locator.identity_now(it).as_ref() == Some(&it.identity);
            is_unchanged
                .then(|| Repository { top: &it.path, machine: locator.machine }.root_commit())?
        };
        // The user merges a fork with its origin. Only a template leaves a third name behind.
        let (mut apart, mut respelled) = (Vec::new(), Vec::new());
        for clone in
            known.iter().filter(|it| it.reason == Reason::Remote && it.identity != it.project)
        {
            let former = merged.iter().filter(|(_, into)| *into == clone.project).map(|(id, _)| id);
            let is_unused =
                |id: &&ProjectId| !id.is_path() && known.iter().all(|it| it.identity != **id);
            let templates: Vec<_> = former.filter(is_unused).collect();
            let mut siblings = known.iter().filter(|it| it.identity == clone.project);
            if !templates.is_empty()
                && root(clone).is_some_and(|own| siblings.any(|it| root(it).as_ref() == Some(&own)))
            {
                apart.extend(templates.into_iter().chain([&clone.identity]));
            }
        }
        for checkout in known.iter().filter(|it| it.identity.is_path() && it.project == it.identity)
        {
            let is_inside = matches!(Layout::of(&checkout.path), Some(Layout::Inside { .. }));
            let folder = real(&checkout.path);
            if folder != checkout.path || is_inside && !folder.exists() {
                respelled.push((&checkout.identity, locator.place(&folder, None)?.project));
            }
        }
        self.workspace.write(|| {
            self.store.membership().change(None, |mappings| {
                apart.iter().try_for_each(|project| mappings.unmerge(project))?;
                respelled.iter().try_for_each(|(from, into)| mappings.merge(from, into, false))
            })?;
            self.restate()
        })
    }
}
