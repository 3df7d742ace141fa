//! Reading a request's body, up to a limit.

use axum::body::{Body, HttpBody};
use axum::extract::Request;
use http_body_util::BodyExt;
use serde::de::DeserializeOwned;

use crate::problem::{Code, Problem, Result};

/// The largest body of a form, or of a call of REST or MCP.
pub(crate) const BYTES: usize = 1_000_000;

/// How much is read and dropped of a body that is too large. Most clients send all of theirs
/// before they read, and if the server hung up at once would never see why.
const DRAINED: usize = 64_000_000;

pub(crate) async fn read(mut body: Body, limit: usize) -> Result<Vec<u8>> {
    let too_large =
        || Problem::new(Code::TooLarge, format!("the body is over the limit of {limit} bytes"));
    if body.size_hint().lower() > DRAINED as u64 {
        return Err(too_large());
    }
    let (mut bytes, mut length) = (Vec::new(), 0);
    while length <= DRAINED
        && let Some(frame) = body.frame().await
    {
        let data = frame.map_err(Problem::invalid)?.into_data().unwrap_or_default();
        length += data.len();
        if length <= limit {
            bytes.extend_from_slice(&data);
        }
    }
    if length <= limit { Ok(bytes) } else { Err(too_large()) }
}

/// A request with its body read, for code that would hold it to no limit or to one of its own.
pub(crate) async fn limited(request: Request) -> Result<Request> {
    let (parts, body) = request.into_parts();
    Ok(Request::from_parts(parts, read(body, BYTES).await?.into()))
}

/// Parses a body, of which an empty one is an empty object. An error names the field.
pub(crate) fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T> {
    let body = body.strip_prefix("\u{feff}".as_bytes()).unwrap_or(body);
    let body = if body.trim_ascii().is_empty() { b"{}" } else { body };
    let bad = |why: &dyn std::fmt::Display| Problem::invalid(format!("bad JSON: {why}"));
    let mut json = serde_json::Deserializer::from_slice(body);
    let value = serde_path_to_error::deserialize(&mut json).map_err(|why| bad(&why))?;
    json.end().map_err(|why| bad(&why))?;
    Ok(value)
}
