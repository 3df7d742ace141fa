//! The plugin's skills, as they are installed without it.

use super::{SERVER, SIGNATURE};

/// One of the plugin's skills.
#[derive(Debug, Clone, Copy)]
pub struct Skill {
    /// Its name within the plugin.
    pub name: &'static str,
    /// Its `SKILL.md`.
    pub text: &'static str,
}

impl Skill {
    /// Its name in a folder that it shares with others' skills.
    pub(super) fn installed_name(&self) -> String {
        format!("{SERVER}-{}", self.name)
    }

    /// Its text there, which says how to reach the binary and, if that is unusual, its home.
    pub(super) fn installed_text(&self, binary: &str, home: Option<&str>) -> String {
        let (own, name) = (self.name, self.installed_name());
        let text = self.text.replacen(&format!("name: {own}"), &format!("name: {name}"), 1);
        let home =
            home.map(|home| format!("Give each command `--home` with the folder `{home}`.\n"));
        format!(
            "{text}\nIf `keepwell` is not found, it is at `{binary}`.\n{}\n\
             <!-- {SIGNATURE} Delete this line to keep your changes. -->\n",
            home.unwrap_or_default()
        )
    }
}
