//! What an editor records about a session apart from its turns, such as a title in a file nearby.
//!
//! Such a file changes while the transcript stands still, so it is a strand of its own.

use keepwell_model::{Header, Request, Transcript};
use serde::{Deserialize, Serialize};

use super::json;
use crate::parser::Parser;
use crate::{Part, Result, Sink};

/// Hands `sink` a session's header and requests as the strand `strand`, unless they say nothing.
pub(crate) fn send(
    sink: &mut dyn Sink,
    native: &str,
    strand: &str,
    header: Header,
    requests: Vec<Request>,
) -> Result<()> {
    if header == Header::default() && requests.is_empty() {
        return Ok(());
    }
    let text = serde_json::to_string(&Snapshot { header, requests })?;
    sink.snapshot(Part::strand(native, strand, Facts), None, &mut || Ok(text.clone()))
}

#[derive(Serialize, Deserialize)]
struct Snapshot {
    header: Header,
    requests: Vec<Request>,
}

/// Reads what [`send`] wrote. An editor that calls it lists this among its formats.
#[derive(Serialize, Deserialize)]
pub(crate) struct Facts;

impl Parser for Facts {
    const FORMAT: &'static str = "facts";

    fn parse(&mut self, text: &str, out: &mut Transcript) {
        if let Some(Snapshot { header, requests }) = json::document(text, out) {
            (out.header, out.requests) = (header, requests);
        }
    }
}
