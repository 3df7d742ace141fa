//! Noting the checkout that something is about to be filed by, and following a change of its remote.

use std::path::Path;

use keepwell_model::ProjectId;
use keepwell_store::{
    Admission, Admitted, Checkout, CheckoutNum, Filing, Reason, Refusal, Remapping, Store, Verdict,
};

use crate::locate::Locator;
use crate::{Config, Error, Excluded, Home, Place, Result, Traces, Workspace};

/// Places and registers folders through any connection to the store.
#[derive(Clone, Copy)]
pub struct Filer<'a> {
    home: &'a Home,
    config: &'a Config,
    exclusions: &'a Excluded,
    admission: Admission<'a>,
}

impl<'a> Filer<'a> {
    /// The filer of a workspace.
    pub fn new(workspace: &'a Workspace) -> Self {
        let (home, config) = (workspace.home(), workspace.config());
        Self { home, config, exclusions: workspace.exclusions(), admission: workspace.admission() }
    }

    /// Places a folder, which may be gone or on another machine; `remote` is what it then had.
    pub fn place(
        &self,
        store: &Store,
        folder: &Path,
        remote: Option<&str>,
        traces: &Traces,
    ) -> Result<Place> {
        let locator = Locator::new(store, self.home, self.config);
        let place = locator.place(folder, remote)?;
        Ok(Place { excluded: self.exclusions.covers(locator, &place, traces)?, ..place })
    }

    /// Remembers a place, unless it is excluded, and gives what to file things by there.
    pub fn register(&self, store: &Store, place: &Place) -> Result<Verdict<Admitted<Filing>>> {
        if place.excluded {
            return Ok(Err(Refusal::Excluded(format!("the project {}", place.project))));
        }
        let checkout = self.checkout(store, place)?;
        let (project, folder) = (Some(checkout.project), Some(place.folder.clone()));
        Ok(self
            .admission
            .filing(store, Filing { project, checkout: Some(checkout.num), folder })?)
    }

    /// The checkout of a place, which is made known if it is not.
    pub(super) fn checkout(&self, store: &Store, place: &Place) -> Result<Checkout> {
        let (checkouts, Place { top, identity, .. }) = (store.checkouts(), place);
        let repository = place.repository(self.home.machine());
        let known = || Ok::<_, Error>(checkouts.at(top)?.filter(|it| it.identity == *identity));
        if let Some(known) = known()? {
            if known.anchor.is_none()
                && let Some(head) = repository.and_then(|it| it.head())
            {
                checkouts.anchor(known.num, &head)?;
            }
            return Ok(known);
        }

        let locator = Locator::new(store, self.home, self.config);
        let head = repository.and_then(|it| it.head());
        let main = repository.map(|it| locator.split_main(it)).transpose()?.flatten();
        let moved =
            place.before.as_ref().map(|before| Move::of(locator, before, identity)).transpose()?;
        let name = match (identity.root_commit(), &place.before) {
            (None, _) => identity.last_part().to_owned(),
            (Some(_), Some(before)) => store.projects().name(&before.project)?,
            (Some(_), None) => ProjectId::from_path(top).last_part().to_owned(),
        };
        store.write(|| {
            if let Some(known) = known()? {
                return Ok(known);
            }
            let merged_into =
                store.projects().register_named(identity, &self.admission.text(&name))?;
            let num = checkouts.add(top, identity, head.as_deref())?;
            let membership = store.membership();
            let was_guessed = place.in_repository && membership.is_guessed(identity)?;
            if was_guessed || moved.is_some() || main.is_some() {
                membership.change(None, |mappings| {
                    if was_guessed {
                        mappings.unmerge(identity)?;
                        checkouts.suggest(num, Some(&merged_into).filter(|_| moved.is_none()))?;
                    }
                    main.iter()
                        .try_for_each(|it| mappings.assign(num, &it.project, Reason::User))?;
                    moved.iter().try_for_each(|moved| moved.apply(mappings, identity))
                })?;
            }
            known()?.ok_or_else(|| {
                keepwell_store::Error::Damaged("a checkout was not stored".into()).into()
            })
        })
    }
}

/// What follows a checkout to its new remote.
///
/// A renamed repository and a clone of a template look alike. So what the checkout itself filed goes
/// with it, which is right for both, and the rest only where the names suggest a rename.
#[derive(Debug)]
enum Move {
    /// Nothing: another clone still has the old remote.
    Fork,
    /// The user had merged the old project into this one, and the new one goes there too.
    Merged(ProjectId),
    /// What these checkouts filed, and on a guess all else of the `renamed` project.
    Follows { checkouts: Vec<CheckoutNum>, renamed: Option<ProjectId> },
}

impl Move {
    fn of(locator: Locator<'_>, before: &Checkout, now: &ProjectId) -> Result<Self> {
        if locator.is_fork(before)? {
            return Ok(Self::Fork);
        }
        let (store, old) = (locator.store, &before.identity);
        if before.reason == Reason::Remote
            && before.project != *old
            && !store.membership().is_guessed(old)?
        {
            return Ok(Self::Merged(before.project.clone()));
        }
        let all = store.checkouts().all()?;
        let (mut checkouts, mut is_template) = (vec![before.num], false);
        for other in all.iter().filter(|it| it.num != before.num) {
            if other.path == before.path {
                let followed =
                    other.reason == Reason::RemoteChanged && other.project == before.project;
                checkouts.extend(followed.then_some(other.num));
            } else if other.identity == *old && other.reason != Reason::User {
                match locator.identity_now(other) {
                    Some(its) if its == *now => checkouts.push(other.num),
                    Some(_) => is_template = true,
                    None => {}
                }
            }
        }
        let is_rename = !is_template && before.reason != Reason::User && is_alike(old, now);
        Ok(Self::Follows { checkouts, renamed: is_rename.then(|| old.clone()) })
    }

    fn apply(&self, mappings: &Remapping<'_>, now: &ProjectId) -> keepwell_store::Result<()> {
        tracing::info!(what = self.name(), "a checkout has changed its remote");
        match self {
            Self::Fork => Ok(()),
            Self::Merged(into) => mappings.merge(now, into, false),
            Self::Follows { checkouts, renamed } => {
                checkouts
                    .iter()
                    .try_for_each(|it| mappings.assign(*it, now, Reason::RemoteChanged))?;
                renamed.iter().try_for_each(|old| mappings.merge(old, now, !old.is_path()))
            }
        }
    }

    fn name(&self) -> &'static str {
        match self {
            Self::Fork => "fork",
            Self::Merged(_) => "merged",
            Self::Follows { renamed: Some(_), .. } => "renamed",
            Self::Follows { renamed: None, .. } => "its own project",
        }
    }
}

/// Whether two identities could be one repository's: it gained or lost its remote, kept its name, or
/// changed nothing but that.
fn is_alike(old: &ProjectId, new: &ProjectId) -> bool {
    match old.parts().zip(new.parts()) {
        Some((old, new)) => old[2] == new[2] || old[..2] == new[..2],
        None => true,
    }
}
