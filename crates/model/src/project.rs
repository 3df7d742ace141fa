//! What names a project: its git remote, else its root commit, else its path.

use std::convert::Infallible;
use std::fmt;
use std::path::Path;
use std::str::FromStr;

use url::Url;

use crate::stored_as_text;

/// A project, written `host/owner/repo`, `commit:HASH` or as an absolute path.
#[derive(Debug, Clone, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct ProjectId(String);

impl ProjectId {
    /// The project at a remote URL, the same over ssh and https, and free of credentials.
    ///
    /// A remote that is a folder on this machine names no project: ask that folder instead.
    pub fn from_remote(remote: &str) -> Option<Self> {
        let remote = remote.trim();
        let url = match remote.split_once(':') {
            Some((_, rest)) if rest.starts_with("//") => Url::parse(remote),
            // The id of a project that has no remote.
            Some(("commit", _)) => return None,
            // git's `user@host:path`. A single letter is a Windows drive.
            Some((host, path)) if host.len() > 1 && !host.contains('/') => {
                Url::parse(&format!("ssh://{host}/{path}"))
            }
            _ => return None,
        };
        let url = url.ok()?;
        let host = url.host_str().filter(|host| !host.is_empty())?.to_lowercase();
        let path = url.path().trim_matches('/').to_lowercase();
        let path = path.strip_suffix(".git").unwrap_or(&path);
        // Some forges serve ssh from another name, or under another path, than https.
        let id = match host.as_str() {
            "ssh.github.com"
            | "ssh.bitbucket.org"
            | "altssh.bitbucket.org"
            | "altssh.gitlab.com" => {
                format!("{}/{path}", host.split_once('.')?.1)
            }
            "ssh.dev.azure.com" => format!("dev.azure.com/{}", path.trim_start_matches("v3/")),
            "dev.azure.com" => format!("{host}/{}", path.replace("/_git/", "/")),
            _ => format!("{host}/{path}"),
        };
        Some(Self(id))
    }

    /// The same repository on another host.
    #[must_use]
    pub fn on_host(&self, host: &str) -> Self {
        let path = self.0.split_once('/').map_or("", |(_, path)| path);
        Self::from_remote(&format!("ssh://{host}/{path}")).unwrap_or_else(|| self.clone())
    }

    /// The host, owner and name of a project that is named by its remote.
    pub fn parts(&self) -> Option<[&str; 3]> {
        let (host, path) = self.0.split_once('/').filter(|_| !self.is_path())?;
        let (owner, name) = path.rsplit_once('/').unwrap_or(("", path));
        Some([host, owner, name])
    }

    /// The project of a repository that has no remote.
    pub fn from_root_commit(hash: &str) -> Self {
        Self(format!("commit:{hash}"))
    }

    /// The project of a folder that is no repository, or has no commit yet.
    pub fn from_path(path: &Path) -> Self {
        Self(path.to_string_lossy().into_owned())
    }

    /// The repository's or folder's own name, which serves as the project's until it is given one.
    pub fn last_part(&self) -> &str {
        self.0.rsplit(['/', '\\']).find(|part| !part.is_empty()).unwrap_or(&self.0)
    }

    /// The commit that names the project, if it has no remote.
    pub fn root_commit(&self) -> Option<&str> {
        self.0.strip_prefix("commit:")
    }

    /// Whether the project is known only by its folder.
    pub fn is_path(&self) -> bool {
        crate::path::resolve("", &self.0).has_root()
    }

    /// The id as it is written.
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for ProjectId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

impl FromStr for ProjectId {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(Self(text.to_owned()))
    }
}

stored_as_text!(ProjectId);

#[cfg(test)]
mod tests {
    use super::*;

    fn id(remote: &str) -> Option<String> {
        ProjectId::from_remote(remote).map(|id| id.0)
    }

    #[test]
    fn every_spelling_of_a_remote_is_one_project() {
        for remote in [
            "git@github.com:Acme/shop.git",
            "https://github.com/acme/shop",
            "https://dev:hunter2@GitHub.com/acme/shop.git/",
            "ssh://git@ssh.github.com:443/acme/shop.git",
            "github.com:/acme/shop\n",
        ] {
            assert_eq!(id(remote).as_deref(), Some("github.com/acme/shop"), "{remote}");
        }
        assert_eq!(
            id("git@ssh.dev.azure.com:v3/acme/web/shop"),
            id("https://acme@dev.azure.com/acme/web/_git/shop")
        );
    }

    #[test]
    fn a_folder_is_no_remote() {
        for remote in ["/srv/git/shop.git", "../shop", "file:///srv/shop", r"C:\code\shop", ""] {
            assert_eq!(id(remote), None, "{remote}");
        }
    }

    #[test]
    fn nor_is_the_id_of_a_repository_without_one() {
        assert_eq!(id(ProjectId::from_root_commit("bfa7f673").as_str()), None);
    }
}
