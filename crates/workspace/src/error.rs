//! Why the workspace could not be used, and the errors that every room has in common with it.

use std::io;
use std::path::PathBuf;

use keepwell_model::text::one_line;
use keepwell_model::{Class, Coded, ProjectId};

keepwell_model::errors! {
    /// Why the home, the settings or the store could not be used as asked.
    from {
        Missing(NotFound),
        Parse(keepwell_model::ParseError),
        Pattern(keepwell_model::PatternError),
        Remote(keepwell_remotes::Error),
        Store(keepwell_store::Error),
    }
    Ambiguous { given: String, candidates: String } = "ambiguous", Conflict,
        "{given:?} could mean any of {candidates}";
    OwnerOnly(&'static str) = "owner_only", Forbidden, "only the server's owner may {0}";
    Config { origin: String, problem: String } = "bad_setting", Failed, "bad setting in {origin}: {problem}";
    Io { path: PathBuf, cause: io::Error } = "io", Failed, "cannot use {path}: {cause}";
    StoreEmptied(PathBuf) = "store_emptied", Failed, "{0} has been emptied or deleted",
        "`keepwell doctor --fix` brings back all that a backup, the editors or the remote still have";
    StoreReplaced(PathBuf) = "store_replaced", Failed,
        "{0} has been replaced by another store, or by an earlier copy",
        "`keepwell doctor --fix` keeps it, and adds all that a backup, the editors or the remote have besides";
    MigrationDue = "migration_due", Busy, "the store has yet to be migrated to this version's format",
        "any command does that, such as `keepwell status`";
    BackupOverShare { needed: u64, share: u64 } = "backup_over_share", Failed,
        "automatic backups would take {needed} MB, and their share of the disk is {share} MB",
        "raise backup.disk_percent, or run `keepwell backup FOLDER` for another disk";
    NoRoomForBackup { needed: u64, free: u64 } = "no_room_for_backup", Failed,
        "a backup is made only with {needed} MB free, and there are {free} MB",
        "make room, or run `keepwell backup FOLDER` for another disk";
    NoProject = "no_project", Invalid, "this belongs to a project, and none is named";
    NotExcluded(String) = "not_excluded", Invalid, "{0} is not on the list of exclusions";
    NameTaken { name: String, project: ProjectId } = "project_name_taken", Invalid,
        "{name:?} is the name of {project}";
    SameProject = "same_project", Invalid, "that is one project, not two";
    NothingToSplit(String) = "nothing_to_split", Invalid,
        "{0} is neither one of several checkouts of a project nor a project that was merged",
        "`keepwell projects` lists each one's checkouts";
    NoChange(&'static str) = "no_project_change", Invalid, "there is no {0} to undo";
    BadEndpoint { section: String } = "bad_endpoint", Invalid, "{section}.model is not set";
    ModelNotSet { name: String } = "model_not_set", Invalid, "the variable {name} holds no key";
    KeyMissing(String) = "key_missing", Invalid, "{0}";
    RepositoryIsHome(PathBuf) = "repository_is_home", Invalid,
        "{0} is Keepwell's own home, so this repository can keep no memories there";
    PublishedLink(PathBuf) = "published_link", Invalid,
        "{0} is a link, and a repository's memories are never reached through one";
    IsPublished(String) = "is_published", Invalid, "that memory is the repository's file {0}",
        "edit or delete the file";
    NotASession { id: String } = "not_a_session", Invalid, "{id} is not a session";
    TeammatesHost { teammate: String } = "teammates_host", Invalid,
        "only {teammate} can rename that machine";
    BadHostName { host_name_bytes: String } = "bad_host_name", Invalid,
        "a name is one line of up to {host_name_bytes} bytes";
}

impl Error {
    /// Turns an I/O error into one that names `path`.
    pub fn on(path: impl Into<PathBuf>) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { path: path.into(), cause }
    }

    /// Says that there is no `what` called `given`, and which of the `known` names come close.
    pub fn not_found<'a>(
        what: &'static str,
        given: &str,
        known: impl IntoIterator<Item = &'a str>,
    ) -> Self {
        let given = one_line(given, 200);
        let wanted = given.to_lowercase();
        let mut near: Vec<_> = known
            .into_iter()
            .map(|name| (strsim::jaro_winkler(&wanted, &name.to_lowercase()), name))
            .filter(|(likeness, _)| *likeness > 0.8)
            .collect();
        near.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
        near.dedup();
        let near = near.into_iter().take(3).map(|(_, name)| name.to_owned()).collect();
        NotFound { what, given, near }.into()
    }

    /// Says that a prefix or a name fits several things.
    pub fn ambiguous(given: &str, candidates: impl IntoIterator<Item = impl ToString>) -> Self {
        let candidates: Vec<_> = candidates.into_iter().map(|it| it.to_string()).collect();
        Self::Ambiguous { given: given.to_owned(), candidates: candidates.join(", ") }
    }

    /// Says that a project is switched off.
    pub fn excluded(project: &ProjectId) -> Self {
        keepwell_store::Error::Excluded(format!("the project {project}")).into()
    }
}

/// Nothing has the name or id that was given.
#[derive(Debug, thiserror::Error)]
#[error("there is no {what} {given:?}{}", suggestion(near))]
pub struct NotFound {
    what: &'static str,
    given: String,
    near: Vec<String>,
}

impl Coded for NotFound {
    fn code(&self) -> &'static str {
        "not_found"
    }

    fn class(&self) -> Class {
        Class::NotFound
    }

    fn hint(&self) -> Option<&'static str> {
        Some(match self.what {
            "project" => "`keepwell projects` lists them",
            "agent" => "`keepwell agents` lists them",
            "entity" => "`keepwell graph` lists them",
            "concern" => "`keepwell memory review` lists them",
            "editor" => "`keepwell discover` lists them",
            "member" => "`keepwell team members` lists them",
            "setting" => "`keepwell config get` lists them",
            "webhook" => "`keepwell webhooks list` lists them",
            "key" => "`keepwell keys list` lists them",
            "host" => "`keepwell hosts` lists them",
            _ => return None,
        })
    }
}

fn suggestion(near: &[String]) -> String {
    if near.is_empty() { String::new() } else { format!("; did you mean {}?", near.join(" or ")) }
}

/// Declares a room's errors as [`errors!`](keepwell_model::errors) does, with those of the workspace.
#[macro_export]
macro_rules! room_errors {
    ($(#[$meta:meta])* from { $($wrapper:ident($inner:ty),)* } $($causes:tt)*) => {
        ::keepwell_model::errors! {
            $(#[$meta])*
            from {
                Workspace($crate::Error),
                Store(::keepwell_store::Error),
                Parse(::keepwell_model::ParseError),
                $($wrapper($inner),)*
            }
            $($causes)*
        }

        impl Error {
            /// Turns an I/O error into one that names `path`.
            pub fn on(path: impl Into<::std::path::PathBuf>) -> impl FnOnce(::std::io::Error) -> Self {
                move |cause| $crate::Error::on(path)(cause).into()
            }

            /// Says that there is no `what` called `given`, and which of the `known` names come close.
            pub fn not_found<'a>(
                what: &'static str,
                given: &str,
                known: impl IntoIterator<Item = &'a str>,
            ) -> Self {
                $crate::Error::not_found(what, given, known).into()
            }

            /// Says that a prefix or a name fits several things.
            pub fn ambiguous(given: &str, candidates: impl IntoIterator<Item = impl ToString>) -> Self {
                $crate::Error::ambiguous(given, candidates).into()
            }

            /// Says that a setting, or a file of settings, is wrong.
            pub fn config(origin: impl ToString, problem: impl ToString) -> Self {
                $crate::Error::Config { origin: origin.to_string(), problem: problem.to_string() }.into()
            }
        }

        impl From<::keepwell_store::Refusal> for Error {
            fn from(refusal: ::keepwell_store::Refusal) -> Self {
                Self::Store(refusal.into())
            }
        }
    };
}

impl From<keepwell_store::Refusal> for Error {
    fn from(refusal: keepwell_store::Refusal) -> Self {
        Self::Store(refusal.into())
    }
}
