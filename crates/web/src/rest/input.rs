//! What an operation is given: an id from its path, parameters from its query, a JSON body.

use axum::extract::Query as UrlQuery;
use axum::http::Uri;
use keepwell_core::model::{Origin, ProjectId, Time};
use keepwell_core::{Caller, Keepwell, Period, Place, SessionFilter};
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::body;
use crate::problem::{Problem, Result};

/// A request, before it is parsed.
pub(super) struct Raw {
    pub(super) id: Option<String>,
    pub(super) uri: Uri,
    pub(super) body: Vec<u8>,
}

impl Raw {
    /// Refuses a parameter that is not `known`: a misspelt filter would quietly widen the answer.
    pub(super) fn refuse_others(&self, known: &[String]) -> Result<()> {
        let UrlQuery(given) = UrlQuery::<Vec<(String, String)>>::try_from_uri(&self.uri)?;
        let Some((name, _)) = given.iter().find(|(name, _)| !known.contains(name)) else {
            return Ok(());
        };
        let known = if known.is_empty() { "none".into() } else { known.join(", ") };
        Err(Problem::invalid(format!("there is no parameter {name:?}; this takes {known}")))
    }
}

/// What OpenAPI says of an operation's input.
#[derive(Default)]
pub(super) struct Description {
    pub(super) parameters: Vec<Value>,
    pub(super) body: Option<Value>,
}

impl Description {
    pub(super) fn query_names(&self) -> Vec<String> {
        let in_query = self.parameters.iter().filter(|it| it["in"] == "query");
        in_query.filter_map(|it| it["name"].as_str().map(Into::into)).collect()
    }
}

/// A part of a request. A tuple of them is one too.
pub(super) trait Input: Sized + Send + 'static {
    fn describe(description: &mut Description);

    fn parse(raw: &Raw) -> Result<Self>;
}

/// The `{id}` in the path.
pub(super) struct Id(pub(super) String);

impl Input for Id {
    fn describe(description: &mut Description) {
        description.parameters.push(json!({
            "name": "id",
            "in": "path",
            "required": true,
            "description": "An id, or the start of one that no other shares.",
            "schema": { "type": "string" },
        }));
    }

    fn parse(raw: &Raw) -> Result<Self> {
        Ok(Self(raw.id.clone().unwrap_or_default()))
    }
}

/// The body.
pub(super) struct Body<T>(pub(super) T);

impl<T: DeserializeOwned + JsonSchema + Send + 'static> Input for Body<T> {
    fn describe(description: &mut Description) {
        description.body = Some(schema::<T>());
    }

    fn parse(raw: &Raw) -> Result<Self> {
        body::parse(&raw.body).map(Self)
    }
}

/// Parameters of the query, one for each field of `T`.
pub(super) struct Query<T>(pub(super) T);

impl<T: DeserializeOwned + JsonSchema + Send + 'static> Input for Query<T> {
    fn describe(description: &mut Description) {
        let whole = schema::<T>();
        let required = whole["required"].as_array().cloned().unwrap_or_default();
        for (name, mut schema) in whole["properties"].as_object().cloned().unwrap_or_default() {
            // A URL has no null: what is optional is left out.
            for keyword in ["type", "enum"] {
                if let Some(Value::Array(options)) = schema.get_mut(keyword) {
                    options.retain(|option| !option.is_null() && option != "null");
                }
            }
            if let Some([only]) = schema["type"].as_array().cloned().as_deref() {
                schema["type"] = only.clone();
            }
            let about = schema.as_object_mut().and_then(|schema| schema.remove("description"));
            description.parameters.push(json!({
                "name": name,
                "in": "query",
                "required": required.contains(&json!(name)),
                "description": about.unwrap_or("".into()),
                "schema": schema,
            }));
        }
    }

    fn parse(raw: &Raw) -> Result<Self> {
        Ok(Self(UrlQuery::try_from_uri(&raw.uri)?.0))
    }
}

macro_rules! tuples {
    ($(($($part:ident),*))+) => {$(
        impl<$($part: Input),*> Input for ($($part,)*) {
            fn describe(_description: &mut Description) {
                $($part::describe(_description);)*
            }

            fn parse(_raw: &Raw) -> Result<Self> {
                Ok(($($part::parse(_raw)?,)*))
            }
        }
    )+};
}
tuples! { () (A, B) (A, B, C) (A, B, C, D) }

fn schema<T: JsonSchema>() -> Value {
    let mut settings = SchemaSettings::draft2020_12();
    (settings.inline_subschemas, settings.meta_schema) = (true, None);
    settings.into_generator().into_root_schema_for::<T>().into()
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct InProject {
    /// Only this project, by its name or remote.
    pub(super) project: Option<String>,
}

impl InProject {
    pub(super) fn id(&self, keepwell: &Keepwell) -> Result<Option<ProjectId>> {
        let found =
            self.project.as_deref().map(|name| keepwell.projects().find(name)).transpose()?;
        Ok(found.map(|project| project.id))
    }

    pub(super) fn place(&self, keepwell: &Keepwell) -> Result<Place> {
        Ok(keepwell.place_named(self.project.as_deref())?)
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct AsAgent {
    /// The name of the agent that is calling. Without one, the words are the user's own.
    pub(super) agent: Option<String>,
}

impl From<AsAgent> for Caller {
    fn from(AsAgent { agent }: AsAgent) -> Self {
        let agent = agent.filter(|name| !name.trim().is_empty());
        let origin = if agent.is_some() { Origin::Agent } else { Origin::User };
        Self { origin, agent, session: None }
    }
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Within {
    /// Only this project, by its name or remote.
    project: Option<String>,
    /// Only sessions of these editors, with commas between.
    editor: Option<String>,
    /// Only sessions on this git branch.
    branch: Option<String>,
    /// Only from this time on: `2026-03-01`, `yesterday`, `2w`.
    since: Option<String>,
    /// Only up to this time; a day is included whole.
    until: Option<String>,
}

impl Within {
    pub(super) fn filter(self, keepwell: &Keepwell) -> Result<SessionFilter> {
        let editors = self.editor.iter().flat_map(|ids| ids.split(','));
        Ok(SessionFilter {
            project: InProject { project: self.project }.id(keepwell)?,
            editors: editors.map(|id| id.trim().to_lowercase()).collect(),
            branch: self.branch,
            since: period(keepwell, self.since)?.map(|period| period.start),
            until: period(keepwell, self.until)?.map(|period| period.end),
            ..SessionFilter::default()
        })
    }
}

pub(super) fn period(keepwell: &Keepwell, text: Option<String>) -> Result<Option<Period>> {
    Ok(text.map(|text| Period::parse(&text, &keepwell.zone(), Time::now())).transpose()?)
}
