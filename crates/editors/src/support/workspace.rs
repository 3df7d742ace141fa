//! The folders of `workspaceStorage`, in which VS Code and its forks keep each window's state.

use std::path::Path;

use super::{file, json};

/// The name of the key-value database in a workspace's storage, and in the global one.
pub(crate) const STATE: &str = "state.vscdb";

/// The folder that a workspace's storage belongs to. Of several, it is the first.
pub(crate) fn folder(storage: &Path) -> Option<String> {
    let link = file::optional_json(&storage.join("workspace.json"));
    if let Some(uri) = json::said(&link["folder"]) {
        return Some(file::from_uri(uri));
    }
    let list = file::from_uri(json::said(&link["workspace"])?);
    let beside = Path::new(&list).parent()?;
    let first = &file::optional_json(Path::new(&list))["folders"][0];
    if let Some(uri) = json::said(&first["uri"]) {
        return Some(file::from_uri(uri));
    }
    let folder =
        json::said(&first["path"]).and_then(|path| dunce::canonicalize(beside.join(path)).ok());
    Some(folder.as_deref().unwrap_or(beside).to_string_lossy().into_owned())
}
