//! Routes and their OpenAPI description, made together.

use std::mem;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::rejection::PathRejection;
use axum::extract::{Path, State};
use axum::http::Uri;
use axum::response::{IntoResponse, Response};
use axum::routing::{MethodFilter, MethodRouter, get, on};
use axum::{Json, Router};
use keepwell_core::Keepwell;
use schemars::generate::SchemaSettings;
use schemars::transform::RemoveRefSiblings;
use schemars::{JsonSchema, SchemaGenerator};
use serde::Serialize;
use serde_json::{Value, json};

use super::input::{Description, Input, Raw};
use crate::app::{App, Shared};
use crate::body;
use crate::caller::Caller;
use crate::problem::{Failure, Result};

/// The id under which requests without a credential are counted.
pub(super) const ANYONE: &str = "anyone";

/// What an operation answers.
pub(super) trait Output: Serialize + JsonSchema + Send + 'static {}

impl<T: Serialize + JsonSchema + Send + 'static> Output for T {}

/// An operation's method, and with it whether a read-only key may call it.
#[derive(Clone, Copy)]
pub(super) struct Verb {
    name: &'static str,
    filter: MethodFilter,
    writes: bool,
}

pub(super) const GET: Verb = Verb { name: "get", filter: MethodFilter::GET, writes: false };
pub(super) const POST: Verb = Verb { name: "post", filter: MethodFilter::POST, writes: true };
pub(super) const PATCH: Verb = Verb { name: "patch", filter: MethodFilter::PATCH, writes: true };
pub(super) const DELETE: Verb = Verb { name: "delete", filter: MethodFilter::DELETE, writes: true };
/// A `POST` that only reads, for a question too long for a URL.
pub(super) const ASK: Verb = Verb { writes: false, ..POST };

pub(super) struct Api {
    router: Router<App>,
    paths: Value,
    schemas: SchemaGenerator,
}

impl Api {
    pub(super) fn new() -> Self {
        // Generators of clients overlook what stands beside a `$ref`, such as the tag of an enum.
        let settings = SchemaSettings::draft2020_12().for_serialize();
        let mut settings = settings.with_transform(RemoveRefSiblings::default());
        settings.definitions_path = "/components/schemas".into();
        Self { router: Router::new(), paths: json!({}), schemas: settings.into_generator() }
    }

    /// Adds an operation on the caller's store. It goes by the name of its function.
    pub(super) fn add<I: Input, O: Output>(
        &mut self,
        verb: Verb,
        path: &str,
        operation: impl Fn(&Keepwell, I) -> Result<O> + Copy + Send + Sync + 'static,
        summary: &str,
    ) {
        let mut description = Description::default();
        I::describe(&mut description);
        let parse = move |raw: &Raw| -> Result<Work> {
            let input = I::parse(raw)?;
            Ok(Box::new(move |keepwell| Ok(Json(operation(keepwell, input)?).into_response())))
        };
        let handler = handler(verb, description.query_names(), Arc::new(parse));
        let described = self.route::<O>(verb, path, handler, summary);
        described["operationId"] = name_of(&operation).into();
        described["parameters"] = description.parameters.into();
        if let Some(schema) = description.body {
            described["requestBody"] = json!({ "required": true, "content": as_json(schema) });
        }
    }

    /// Adds a `GET` that needs no key, and so tells nothing of what is stored.
    pub(super) fn add_open<O: Output>(
        &mut self,
        path: &str,
        operation: impl Fn(&Shared) -> Result<O> + Copy + Send + Sync + 'static,
        summary: &str,
    ) {
        let handler = move |State(app): State<App>| async move {
            app.count_request(ANYONE)?;
            tokio::task::spawn_blocking(move || operation(&app).map(Json)).await?
        };
        let described = self.route::<O>(GET, path, get(handler), summary);
        described["operationId"] = name_of(&operation).into();
        described["security"] = json!([]);
    }

    /// The routes, and the document that describes them.
    pub(super) fn finish(mut self) -> (Router<App>, Value) {
        let failure = as_json(self.schemas.subschema_for::<Failure<'_>>());
        let document = json!({
            "openapi": "3.1.0",
            "info": {
                "title": "Keepwell",
                "version": env!("CARGO_PKG_VERSION"),
                "description": "One archive and one memory for every coding agent.",
            },
            "security": [{ "key": [] }],
            "paths": self.paths,
            "components": {
                "securitySchemes": { "key": { "type": "http", "scheme": "bearer" } },
                "responses": { "Failure": { "description": "A failure.", "content": failure } },
                "schemas": self.schemas.take_definitions(true),
            },
        });
        (self.router, document)
    }

    /// Adds a route, and gives its description to be completed.
    fn route<O: Output>(
        &mut self,
        verb: Verb,
        path: &str,
        route: MethodRouter<App>,
        summary: &str,
    ) -> &mut Value {
        self.router = mem::take(&mut self.router).route(path, route);
        let content = as_json(self.schemas.subschema_for::<O>());
        let failure = json!({ "$ref": "#/components/responses/Failure" });
        let described = &mut self.paths[path][verb.name];
        *described = json!({
            "summary": summary,
            "responses": {
                "200": { "description": "Success.", "content": content },
                "4XX": failure,
                "503": failure,
            },
        });
        described
    }
}

/// An operation with its input.
type Work = Box<dyn FnOnce(&Keepwell) -> Result<Response> + Send>;

/// Reads an operation's input from a request.
type Parse = Arc<dyn Fn(&Raw) -> Result<Work> + Send + Sync>;

/// It knows no operation's types, or the binary would hold all of this once for each.
fn handler(verb: Verb, known: Vec<String>, parse: Parse) -> MethodRouter<App> {
    type Id = Result<Option<Path<String>>, PathRejection>;
    on(verb.filter, move |caller: Caller, id: Id, uri: Uri, body: Body| async move {
        let body = body::read(body, body::BYTES).await?;
        if verb.writes {
            caller.credential.check_write()?;
        }
        let raw = Raw { id: id?.map(|id| id.0), uri, body };
        raw.refuse_others(&known)?;
        let work = parse(&raw)?;
        if verb.writes { caller.write(work).await } else { caller.read(work).await }
    })
}

fn name_of<F>(function: &F) -> &'static str {
    std::any::type_name_of_val(function).rsplit("::").next().unwrap_or_default()
}

fn as_json(schema: impl Serialize) -> Value {
    json!({ "application/json": { "schema": schema } })
}
