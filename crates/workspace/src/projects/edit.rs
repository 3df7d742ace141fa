//! The user's corrections: naming, merging and splitting projects.

use std::path::Path;

use keepwell_model::{Name, ProjectId, Version};
use keepwell_store::{Access, Checkout, Project, Reason};

use crate::git::Repository;
use crate::locate::real;
use crate::{Error, Projects, Result};

const MERGE: &str = "merge";
const SPLIT: &str = "split";

impl Projects<'_> {
    /// Makes the project of a folder known before anything is stored of it.
    pub fn register_folder(&self, folder: &Path, name: Option<&Name>) -> Result<Project> {
        let place = self.place(folder)?;
        place.folder.read_dir().map_err(Error::on(folder))?;
        self.store.write(|| {
            let id = self.register(&place)?.into_inner().project.ok_or(Error::NoProject)?;
            name.map_or_else(|| self.find(id.as_str()), |name| self.rename(&id, name))
        })
    }

    /// Changes what a project is called on this machine. Its id stays.
    pub fn rename(&self, id: &ProjectId, name: &Name) -> Result<Project> {
        let (projects, name) =
            (self.store.projects(), self.workspace.admission().text(name.as_str()));
        let is_holder = |it: &Project| it.id != *id && it.name.eq_ignore_ascii_case(&name);
        if let Some(holder) = projects.all(Access::ALL)?.into_iter().find(is_holder) {
            return Err(Error::NameTaken { name: name.into_inner(), project: holder.id });
        }
        projects.rename(id, &name)?;
        self.find(id.as_str())
    }

    /// Makes all of the project `from` belong to `into`, now and from now on.
    pub fn merge(&self, from: &ProjectId, into: &ProjectId) -> Result<()> {
        let (from, into) = (self.find(from.as_str())?.id, self.find(into.as_str())?.id);
        if from == into {
            return Err(Error::SameProject);
        }
        [&from, &into].into_iter().try_for_each(|id| self.require_included(Some(id)))?;
        Ok(self.store.membership().change(Some(MERGE), |it| it.merge(&from, &into, false))?)
    }

    /// Makes a project of its own of a checkout with its worktrees, or of a project that was merged.
    pub fn split(&self, given: &str) -> Result<Project> {
        let (projects, given) = (self.store.projects(), given.trim());
        let checkouts = self.checkouts_at(given)?;
        let Ok(id) = given.parse();
        let id = match checkouts.iter().find(|it| it.current) {
            Some(checkout) => checkout.identity.clone(),
            None => self.workspace.locator().named(given).unwrap_or(id),
        };
        let was =
            checkouts.first().map_or_else(|| projects.today(&id), |it| Ok(it.project.clone()))?;
        self.require_included(Some(&was))?;
        let is_ours = |it: &Checkout| checkouts.iter().any(|ours| ours.num == it.num);
        let others: Vec<_> =
            self.store.checkouts().all()?.into_iter().filter(|it| !is_ours(it)).collect();
        let has_company = others.iter().any(|it| it.project == was);
        let is_shared = others.iter().any(|it| it.identity == id);
        let own = match checkouts.first() {
            None if was != id => id,
            Some(_) if was != id && !is_shared => id,
            // Its identity is that of the project which it leaves, so its folder has to name it.
            Some(checkout) if has_company => ProjectId::from_path(&checkout.path),
            _ => return Err(Error::NothingToSplit(given.into())),
        };
        self.workspace.write(|| {
            self.store.membership().change(Some(SPLIT), |mappings| {
                mappings.unmerge(&own)?;
                let followers = others.iter().filter(|_| checkouts.is_empty());
                let followers =
                    followers.filter(|it| it.identity == own && it.reason == Reason::RemoteChanged);
                checkouts
                    .iter()
                    .chain(followers)
                    .try_for_each(|it| mappings.assign(it.num, &own, Reason::User))
            })?;
            self.restate()
        })?;
        self.find(own.as_str())
    }

    /// Takes back the last merge.
    pub fn undo_merge(&self) -> Result<()> {
        self.undo(MERGE)
    }

    /// Takes back the last split.
    pub fn undo_split(&self) -> Result<()> {
        self.undo(SPLIT)
    }

    /// Revises the records that have changed project, so that other machines learn of it.
    pub(super) fn restate(&self) -> Result<()> {
        let admission = self.workspace.admission().ignoring_exclusions();
        for (record, project) in self.store.membership().misstated()? {
            let history = self.store.revisions(Access::ALL).history(record)?;
            let Some(Version { revision, mut body, .. }) = Version::current(&history).cloned()
            else {
                continue;
            };
            body.move_to(project);
            let moved = admission.revision(self.store, record, body)??;
            self.store.records().append(moved, revision.state, self.workspace.author())?;
        }
        Ok(())
    }

    fn undo(&self, label: &'static str) -> Result<()> {
        self.workspace.write(|| match self.store.membership().undo(label)? {
            true => self.restate(),
            false => Err(Error::NoChange(label)),
        })
    }

    /// The checkout that a folder is in, with what it was before and with its worktrees.
    fn checkouts_at(&self, given: &str) -> Result<Vec<Checkout>> {
        let machine = self.home.machine();
        let folder = machine.expand(given.as_ref());
        let top = match folder.is_dir() {
            true => self.follow(&self.place(&folder)?)?.top,
            false => real(&folder),
        };
        let Some(checkout) = self.store.checkouts().at(&top)? else { return Ok(Vec::new()) };
        let is_clone = top.join(".git").is_dir();
        let worktrees =
            if is_clone { Repository { top: &top, machine }.worktrees() } else { Vec::new() };
        let mut all = self.store.checkouts().all()?;
        all.retain(|it| {
            it.project == checkout.project && (it.path == top || worktrees.contains(&it.path))
        });
        all.sort_by_key(|it| it.num != checkout.num);
        Ok(all)
    }
}
