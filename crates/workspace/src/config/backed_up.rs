//! The settings that a backup holds, and putting them back.

use std::collections::BTreeMap;

use keepwell_store::private;
use serde_json::{Value, json};
use url::Url;

use crate::{Home, Result, read_text, write_whole};

/// The settings that keep text out of the store. Without them a restore would let it in.
const SAFEGUARDS: [&str; 2] = ["exclude", "redact.patterns"];

impl Home {
    /// The settings of this home's file, and every exclusion and pattern in force, as JSON.
    ///
    /// Passwords and keys are kept elsewhere, but one may have been written into an address.
    pub fn settings_to_back_up(&self) -> Result<String> {
        let text = read_text(&self.config_file())?.unwrap_or_default();
        let file: Value = toml_edit::de::from_str(&text).unwrap_or_default();
        let mut settings = self.config()?.values();
        settings.retain(|key, _| {
            let path = format!("/{}", key.replace('.', "/"));
            SAFEGUARDS.contains(&&**key) || file.pointer(&path).is_some()
        });
        for (_, value) in settings.iter_mut().filter(|(key, _)| key.ends_with(".url")) {
            let Some(mut url) = value.as_str().and_then(|it| Url::parse(it).ok()) else { continue };
            if url.query().is_some() || url.password().is_some() || !url.username().is_empty() {
                url.set_query(None);
                let _ = (url.set_password(None), url.set_username(""));
                *value = json!(url.as_str());
            }
        }
        Ok(json!(settings).to_string())
    }

    /// Keeps a copy of the exclusions in this home's file, beside the backups if that can be written.
    pub(crate) fn copy_exclusions(&self) -> Result<()> {
        let (folder, entries) = (self.backups(), self.written_list("exclude")?.unwrap_or_default());
        let copy = self.copy_of_exclusions();
        if (!entries.is_empty() || copy.exists()) && private::create_dir(&folder).is_ok() {
            let _ = write_whole(&copy, json!(entries).to_string().as_bytes());
        }
        Ok(())
    }

    /// Puts that copy back if the file has been deleted or emptied, which lifts no exclusion.
    pub(crate) fn recover_exclusions(&self) -> Result<()> {
        if self.has_settings()? {
            return Ok(());
        }
        let copy = read_text(&self.copy_of_exclusions()).ok().flatten();
        match copy.and_then(|it| serde_json::from_str::<Vec<String>>(&it).ok()) {
            Some(entries) if !entries.is_empty() => self.set("exclude", json!(entries)),
            _ => Ok(()),
        }
    }

    fn has_settings(&self) -> Result<bool> {
        Ok(read_text(&self.config_file())?.is_some_and(|it| !it.trim().is_empty()))
    }

    /// Puts back a backup's settings if this home has none, and names those that changed.
    ///
    /// With `safeguards`, its exclusions and patterns are added to the home's in any case.
    pub fn restore_settings(&self, backed_up: &str, safeguards: bool) -> Result<Vec<String>> {
        let settings: BTreeMap<String, Value> = serde_json::from_str(backed_up).unwrap_or_default();
        let has_none = !self.config_file().exists();
        self.recover_exclusions()?;
        let now = self.config()?.values();
        let mut changed = Vec::new();
        for (key, mut value) in settings {
            let (Some(current), is_safeguard) = (now.get(&key), SAFEGUARDS.contains(&&*key)) else {
                continue;
            };
            if let (true, Some(current), Some(old)) =
                (is_safeguard, current.as_array(), value.as_array())
            {
                value = current
                    .iter()
                    .chain(old.iter().filter(|it| !current.contains(it)))
                    .cloned()
                    .collect();
            }
            if value != *current && (has_none || (is_safeguard && safeguards)) {
                self.set(&key, value)?;
                changed.push(key);
            }
        }
        Ok(changed)
    }
}
