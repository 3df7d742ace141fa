//! Editors by their ids.

use keepwell_editors::{EDITORS, Editor};

use crate::{Error, Result};

/// The editor with this id.
pub fn editor(id: &str) -> Result<&'static dyn Editor> {
    keepwell_editors::editor(id)
        .ok_or_else(|| Error::not_found("editor", id, EDITORS.iter().map(|editor| editor.id())))
}

/// What people call the editor with this id. An unknown one goes by its id.
pub fn editor_name(id: &str) -> &str {
    keepwell_editors::editor(id).map_or(id, |editor| editor.name())
}
