//! Settings: a `KEEPWELL_*` variable, else the home's `config.toml`, else the system's, else the
//! default.
//!
//! To add one, add a field to [`Config`] or to one of its sections. Its variable is its path in
//! capitals, such as `KEEPWELL_PROJECT_REMOTE`, and is read as the type that its default has.

mod backed_up;
mod providers;
mod sections;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use jiff::tz::TimeZone;
use keepwell_editors::{EDITORS, Os};
use keepwell_model::Redactor;
use keepwell_store::private::Lock;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use toml_edit::ser::ValueSerializer;
use toml_edit::{DocumentMut, Item};

pub use self::providers::{
    AssistConfig, DailyTokens, EmbeddingProvider, EmbeddingsConfig, LlmBackend, LlmConfig,
};
pub use self::sections::{
    BackupConfig, BriefingConfig, CaptureConfig, DevinConfig, HabitsConfig, HooksConfig,
    ImportConfig, McpConfig, ProjectConfig, RedactConfig, ServerConfig, SyncConfig, UpdateConfig,
};
use crate::editors::editor;
use crate::{Error, Home, Result, read_text, write_whole};

/// Every setting.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Config {
    /// The name on what is saved here.
    pub author: Option<String>,
    /// The time zone, by its IANA name.
    pub timezone: Option<String>,
    /// The editors to archive; all of them if it is empty.
    pub editors: Vec<String>,
    /// For any editor, the folders to read in place of its usual ones.
    pub roots: BTreeMap<String, Vec<PathBuf>>,
    /// The projects, and the folders, of which nothing is stored or served.
    pub exclude: Vec<String>,
    /// The remote to sync with. It is shown without its password.
    pub remote: Option<keepwell_remotes::RemoteUrl>,
    /// When it is synced with.
    pub sync: SyncConfig,
    /// The backups that are made unasked.
    pub backup: BackupConfig,
    /// How Devin is read.
    pub devin: DevinConfig,
    /// What a session is told as it starts.
    pub briefing: BriefingConfig,
    /// What hooks do besides.
    pub hooks: HooksConfig,
    /// How projects are told apart.
    pub project: ProjectConfig,
    /// What is redacted besides the known kinds of secret.
    pub redact: RedactConfig,
    /// The folder of the local models, if not `models` in the home.
    pub models: Option<PathBuf>,
    /// What turns text into vectors.
    pub embeddings: EmbeddingsConfig,
    /// The MCP server.
    pub mcp: McpConfig,
    /// The log behind `stats memory`.
    pub habits: HabitsConfig,
    /// Decision assistance.
    pub assist: AssistConfig,
    /// The server.
    pub server: ServerConfig,
    /// Where updates come from.
    pub update: UpdateConfig,
    /// The language model.
    pub llm: LlmConfig,
    /// Capture.
    pub capture: CaptureConfig,
    /// Importing.
    pub import: ImportConfig,
}

impl Config {
    /// Every setting by its dotted key, such as `project.remote`.
    pub fn values(&self) -> BTreeMap<String, Value> {
        let mut values = BTreeMap::new();
        for editor in EDITORS {
            values.insert(format!("roots.{}", editor.id()), json!([]));
        }
        flatten("", json!(self), &mut values);
        values
    }

    /// One setting, by its dotted key.
    pub fn value(&self, key: &str) -> Result<Value> {
        let mut values = self.values();
        let value = values.remove(key);
        value.ok_or_else(|| Error::not_found("setting", key, values.keys().map(String::as_str)))
    }

    pub(crate) fn zone(&self) -> TimeZone {
        let named = self.timezone.as_ref().and_then(|name| TimeZone::get(name).ok());
        named.unwrap_or_else(TimeZone::system)
    }

    /// Reads one layer of settings, refusing what its types alone would let through.
    fn checked<E: ToString>(layer: Result<Self, E>, origin: &str) -> Result<Self> {
        let bad = |problem: String| Error::Config { origin: origin.to_owned(), problem };
        let config = layer.map_err(|error| bad(error.to_string().trim_end().to_owned()))?;
        for id in config.editors.iter().chain(config.roots.keys()) {
            editor(id).map_err(|error| bad(error.to_string()))?;
        }
        if let Some(name) = config.timezone.as_ref().filter(|name| TimeZone::get(name).is_err()) {
            return Err(bad(format!("{name:?} is no time zone; expected one like Europe/Paris")));
        }
        Redactor::new(&config.redact.patterns).map_err(|error| bad(error.to_string()))?;
        Ok(config)
    }
}

impl Home {
    /// The file that holds this home's settings, whether or not it exists.
    pub fn config_file(&self) -> PathBuf {
        self.join("config.toml")
    }

    /// The settings as they are now.
    pub fn config(&self) -> Result<Config> {
        let mut settings = self.settings_of_files()?;
        for (key, default) in Config::default().values() {
            let variable = variable(&key);
            if let Some(text) = self.machine().var(&variable) {
                let layer = nest(&key, parse_like(&default, text));
                Config::checked(Config::deserialize(&layer), &variable)?;
                overlay(&mut settings, layer);
            }
        }
        Config::deserialize(settings).map_err(|error| Error::Config {
            origin: "the settings".into(),
            problem: error.to_string(),
        })
    }

    /// A list as this home's own file has it, if it does.
    pub fn written_list(&self, key: &str) -> Result<Option<Vec<String>>> {
        let file = self.config_file();
        Ok(list_in(&parse_file(&file, &read_text(&file)?.unwrap_or_default())?, key))
    }

    /// A list as it would be if no variable were set.
    pub fn list_of_files(&self, key: &str) -> Result<Vec<String>> {
        Ok(list_in(&self.settings_of_files()?, key).unwrap_or_default())
    }

    fn settings_of_files(&self) -> Result<Value> {
        let mut settings = json!({});
        for file in [self.system_config_file(), self.config_file()] {
            if let Some(text) = read_text(&file)? {
                overlay(&mut settings, parse_file(&file, &text)?);
            }
        }
        Ok(settings)
    }

    /// Sets one setting from text, read as its variable would be.
    pub fn set_from_text(&self, key: &str, text: &str) -> Result<()> {
        self.set(key, parse_like(&Config::default().value(key)?, text))
    }

    /// Sets one setting in this home's file, keeping its comments and order. Null removes it.
    pub fn set(&self, key: &str, value: Value) -> Result<()> {
        self.create()?;
        if key != "exclude" {
            self.recover_exclusions()?;
        }
        let _editing = Lock::wait(&self.join("config.lock"))?;
        let file = self.config_file();
        let bad = |problem: String| Error::Config { origin: file.display().to_string(), problem };
        let text = read_text(&file)?.unwrap_or_default();
        let mut document = text.parse::<DocumentMut>().map_err(|error| bad(error.to_string()))?;
        // A key that is no setting can still be taken out of the file.
        let written = key.split('.').try_fold(document.as_item(), |item, part| item.get(part));
        if !value.is_null() || written.is_none() {
            Config::default().value(key)?;
        }
        let mut item = document.as_item_mut();
        for part in key.split('.') {
            if item.is_none() {
                *item = toml_edit::table();
            }
            item = item.get_mut(part).ok_or_else(|| bad(format!("{key} is in no table")))?;
        }
        *item = match value {
            Value::Null => Item::None,
            value => Item::Value(
                value.serialize(ValueSerializer::new()).map_err(|error| bad(error.to_string()))?,
            ),
        };
        let text = document.to_string();
        parse_file(&file, &text)?;
        write_whole(&file, text.as_bytes())?;
        if key == "exclude" { self.copy_exclusions() } else { Ok(()) }
    }

    fn system_config_file(&self) -> PathBuf {
        let machine = self.machine();
        machine.path_var("KEEPWELL_SYSTEM_CONFIG").unwrap_or_else(|| match machine.os {
            Os::Windows => {
                machine.dir("ProgramData", "C:/ProgramData").join("keepwell/config.toml")
            }
            Os::Linux | Os::Mac => "/etc/keepwell/config.toml".into(),
        })
    }
}

/// The environment variable of a setting.
pub fn variable(key: &str) -> String {
    format!("KEEPWELL_{}", key.replace(['.', '-'], "_").to_uppercase())
}

/// The settings that a file gives, and none that it leaves out.
fn parse_file(file: &Path, text: &str) -> Result<Value> {
    Config::checked(toml_edit::de::from_str(text), &file.display().to_string())?;
    toml_edit::de::from_str(text).map_err(|error| Error::Config {
        origin: "the settings".into(),
        problem: error.to_string(),
    })
}

/// Reads text as the type of `default`. A list is JSON, or else separated by commas.
fn parse_like(default: &Value, text: &str) -> Value {
    let text = text.trim();
    match (default, text.to_lowercase().as_str()) {
        (Value::Bool(_), "true" | "yes" | "on" | "1") => json!(true),
        (Value::Bool(_), "false" | "no" | "off" | "0") => json!(false),
        (Value::Number(_), _) => text.parse().map_or_else(|_| json!(text), Value::Number),
        (Value::Array(_), _) => serde_json::from_str(text).map_or_else(
            |_| text.split(',').map(str::trim).filter(|item| !item.is_empty()).collect(),
            Value::Array,
        ),
        _ => json!(text),
    }
}

fn list_in(settings: &Value, key: &str) -> Option<Vec<String>> {
    Vec::deserialize(key.split('.').try_fold(settings, |section, part| section.get(part))?).ok()
}

fn nest(key: &str, value: Value) -> Value {
    key.rsplit('.').fold(value, |inner, part| json!({ part: inner }))
}

fn flatten(key: &str, value: Value, into: &mut BTreeMap<String, Value>) {
    let Value::Object(section) = value else {
        into.insert(key.trim_start_matches('.').to_owned(), value);
        return;
    };
    for (name, value) in section {
        flatten(&format!("{key}.{name}"), value, into);
    }
}

fn overlay(base: &mut Value, layer: Value) {
    match (base, layer) {
        (Value::Object(base), Value::Object(layer)) => {
            for (name, value) in layer {
                overlay(base.entry(name).or_insert(Value::Null), value);
            }
        }
        (base, layer) => *base = layer,
    }
}
