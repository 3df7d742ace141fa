//! The format in which another tool's copy of a session is kept: a transcript as JSON.

use keepwell_model::Transcript;
use serde::{Deserialize, Serialize};

use crate::Reader;
use crate::parser::Parser;
use crate::support::json;

#[derive(Serialize, Deserialize)]
pub(crate) struct Imported;

impl Parser for Imported {
    const FORMAT: &'static str = "imported";

    fn parse(&mut self, text: &str, out: &mut Transcript) {
        if let Some(transcript) = json::document(text, out) {
            *out = transcript;
        }
    }
}

impl Reader {
    /// The reader of a [`Transcript`] that was written as JSON.
    pub fn of_imported() -> Self {
        Self::new(Imported)
    }
}
