//! What a tool is, and the budget that every result keeps to.

use keepwell_core::model::text::clip;
use keepwell_core::model::{Memory, ProjectId};
use keepwell_core::{Caller, Keepwell, Listener, MemoryFilter, quote};
use rmcp::model::{JsonObject, ToolAnnotations};
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::mcp::error::{Error, Result};

/// What a result keeps free of its budget, for its tags and for saying what it left out.
const MARGIN: usize = 300;

/// Arguments that Gemini CLI and Antigravity add to every tool's schema, for their own use.
const ADDED_BY_CLIENTS: &[&str] = &["wait_for_previous", "toolSummary"];

/// A tool, as its arguments. Their doc comments are what the model reads, so they are terse.
pub(super) trait Tool: DeserializeOwned + JsonSchema {
    const NAME: &'static str;
    /// What it does and when to use it.
    const ABOUT: &'static str;
    /// Whether it changes the store. None destroys anything: every change can be undone.
    const WRITES: bool = false;

    fn call(self, call: &Call<'_>) -> Result<String>;
}

/// A [`Tool`] of any type.
pub(super) struct Entry {
    pub(super) name: &'static str,
    about: &'static str,
    pub(super) writes: bool,
    schema: fn() -> JsonObject,
    call: fn(&Call<'_>, Value) -> Result<String>,
}

impl Entry {
    pub(super) const fn of<T: Tool>() -> Self {
        Self {
            name: T::NAME,
            about: T::ABOUT,
            writes: T::WRITES,
            schema: schema::<T>,
            call: |call, arguments| {
                let bad = |cause| Error::BadArguments { tool: T::NAME, cause };
                serde_path_to_error::deserialize::<_, T>(arguments).map_err(bad)?.call(call)
            },
        }
    }

    pub(super) fn describe(&self) -> rmcp::model::Tool {
        let hints = ToolAnnotations::new().read_only(!self.writes).open_world(false);
        let hints = if self.writes { hints.destructive(false) } else { hints };
        rmcp::model::Tool::new(self.name, self.about, (self.schema)()).with_annotations(hints)
    }

    pub(super) fn run(&self, call: &Call<'_>, mut arguments: JsonObject) -> Result<String> {
        // Some models fill in every argument, with nothing where they mean to give none.
        arguments.retain(|_, value| !value.is_null() && value != "");
        arguments.retain(|name, _| !ADDED_BY_CLIENTS.contains(&name.as_str()));
        let text = (self.call)(call, arguments.into())?;
        if !self.writes {
            call.keepwell
                .usage_log()
                .note_read(&format!("mcp {}", self.name), quote::tokens(&text));
        }
        Ok(text)
    }
}

/// The plainest schema of `T`: it is shorter, and every client's model accepts it.
fn schema<T: JsonSchema>() -> JsonObject {
    let plain = |schema: &mut Schema| {
        for noise in ["title", "format", "default", "minimum", "maximum", "additionalProperties"] {
            schema.remove(noise);
        }
        // What is optional is left out rather than null.
        for keyword in ["type", "enum"] {
            if let Some(Value::Array(options)) = schema.get_mut(keyword) {
                options.retain(|option| !option.is_null() && option != "null");
            }
        }
        if let Some(Value::Array(types)) = schema.get("type").cloned() {
            schema.insert("type".into(), types.into_iter().next().unwrap_or_default());
        }
    };
    let mut settings = SchemaSettings::draft07().with_transform(RecursiveTransform(plain));
    (settings.inline_subschemas, settings.meta_schema) = (true, None);
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("description");
    schema.ensure_object().entry("properties").or_insert(JsonObject::new().into());
    std::mem::take(schema.ensure_object())
}

/// An error message, which may quote what it was given, at a length worth reading.
pub(super) fn brief(message: &str) -> String {
    clip(message, 600).into_owned()
}

/// One call of a tool.
pub(super) struct Call<'a> {
    pub(super) keepwell: &'a Keepwell,
    pub(super) listener: Listener,
    pub(super) caller: Caller,
}

impl Call<'_> {
    /// The caller's project, unless it asks for all.
    pub(super) fn project(&self, all_projects: bool) -> Option<ProjectId> {
        (!all_projects).then(|| self.listener.place.project.clone())
    }

    /// The caller's name, which is empty if it has none.
    pub(super) fn agent(&self) -> &str {
        self.caller.agent.as_deref().unwrap_or_default()
    }

    /// The memories that apply to the caller.
    pub(super) fn memories(&self) -> MemoryFilter {
        let agent = Some(self.agent().to_owned());
        MemoryFilter { project: self.project(false), agent, ..MemoryFilter::default() }
    }

    /// How much a result may hold, in bytes.
    pub(super) fn room(&self) -> usize {
        self.keepwell.config().mcp.bytes.max(4 * MARGIN) - MARGIN
    }

    /// A memory as an item of a list, with whatever should make its reader careful.
    pub(super) fn memory_item(&self, memory: &Memory, limit: usize) -> Result<String> {
        let cautions = self.keepwell.memories().cautions(memory, Some(&self.listener.place))?;
        Ok(quote::memory_item(memory, limit, &self.keepwell.zone())
            + &quote::caution_lines(&cautions))
    }

    /// As many items as fit. Each comes with the cursor at which it would be the first.
    pub(super) fn list(
        &self,
        name: &str,
        items: impl IntoIterator<Item = Result<(usize, String)>>,
        mut next: Option<usize>,
    ) -> Result<String> {
        let mut body = String::new();
        for item in items {
            let (cursor, item) = item?;
            let longer = body.clone() + &clip(&item, self.room() / 2);
            if !body.is_empty() && quote::wrap(name, &longer).len() > self.room() {
                next = Some(cursor);
                break;
            }
            body = longer;
        }
        Ok(with_cursor(quote::wrap(name, &body), next))
    }

    /// As much of a long text as fits, from the byte `cursor` on.
    pub(super) fn page(&self, name: &str, text: &str, cursor: usize) -> String {
        let start = text.floor_char_boundary(cursor);
        let mut end = text.floor_char_boundary(start + self.room());
        loop {
            let page = quote::wrap(name, &text[start..end]);
            // Escaping may lengthen it.
            if page.len() <= self.room() + MARGIN / 2 {
                return with_cursor(page, (end < text.len()).then_some(end));
            }
            end = text.floor_char_boundary(start + (end - start) * 3 / 4);
        }
    }

    /// As much of a result as fits, in JSON.
    pub(super) fn json(&self, name: &str, result: &impl Serialize, cursor: usize) -> String {
        self.page(name, &serde_json::json!(result).to_string(), cursor)
    }

    /// The line that confirms a write, unless the user has muted those.
    pub(super) fn confirm(&self, line: String) -> String {
        if self.keepwell.config().mcp.confirm { line } else { "ok".into() }
    }
}

fn with_cursor(text: String, next: Option<usize>) -> String {
    match next {
        Some(cursor) => format!("{text}\nThere is more: call again with cursor {cursor}."),
        None => text,
    }
}
