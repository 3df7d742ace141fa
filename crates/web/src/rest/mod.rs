//! REST, under `/v1`. Each operation is a plain function of the store and its input.
//!
//! [`Api`] makes the route and the OpenAPI description from the same types, so they cannot differ.
//! To add an operation, write its function and one line in its module's `add`.

mod api;
mod archive;
mod blame;
mod graph;
mod input;
mod memories;
mod page;
mod probes;
mod search;
mod tidying;

use axum::Router;
use axum::extract::State;
use axum::http::header::CONTENT_TYPE;
use axum::routing::{any, get};
use serde_json::Value;

use self::api::Api;
use crate::app::App;
use crate::problem::{Code, Problem, Result};

fn api() -> Api {
    let mut api = Api::new();
    for add in [
        search::add,
        memories::add,
        tidying::add,
        graph::add,
        archive::add,
        blame::add,
        probes::add,
    ] {
        add(&mut api);
    }
    api
}

/// The OpenAPI document that describes the REST API.
pub fn openapi() -> Value {
    api().finish().1
}

pub(crate) fn router() -> Router<App> {
    let (router, document) = api().finish();
    let document = document.to_string();
    let described = async move |State(app): State<App>| -> Result<_> {
        app.count_request(api::ANYONE)?;
        Ok(([(CONTENT_TYPE, "application/json")], document))
    };
    let unknown = async || {
        Problem::new(Code::NotFound, "there is no such operation").hint("/openapi.json lists them")
    };
    router.route("/openapi.json", get(described)).route("/v1/{*rest}", any(unknown))
}
