//! Parsers: pure functions from a source's redacted text to a transcript.

use keepwell_model::Transcript;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::Result;
use crate::dialogue::{self, Dialogue};

/// Added to every parser's version. Raise it when what they share reads a source differently.
const SHARED_VERSION: u32 = 1;

/// How a format writes its text, which redaction must know to keep it well-formed.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Syntax {
    /// One JSON document, or JSON Lines.
    Json,
    /// Plain text.
    Text,
}

/// The parser of one format.
///
/// Its first value holds whatever it needs from outside the text, such as a working directory from
/// a file nearby. That value is kept with the source, and so is its value after each stretch of a
/// log. Parsing a log in any pieces must give the same result as parsing it whole.
pub(crate) trait Parser: Serialize + DeserializeOwned + Send + 'static {
    /// The name that sources are kept under, such as `codex/rollout`. It never changes.
    const FORMAT: &'static str;
    /// Raise this to have every kept source of the format read again.
    const VERSION: u32 = 1;
    /// How the text is written.
    const SYNTAX: Syntax = Syntax::Json;
    /// Whether its turns already say who spoke, as those do that have passed a [`Dialogue`].
    ///
    /// A format with rewinds or questions needs its own. Any other's turns are given one each.
    const KNOWS_SPEAKERS: bool = false;

    /// Reads the next whole lines of a log, or all of a snapshot.
    fn parse(&mut self, text: &str, out: &mut Transcript);
}

/// The object-safe face of a [`Parser`].
trait AnyParser: Send {
    fn parse(&mut self, text: &str, out: &mut Transcript);
    fn state(&self) -> serde_json::Result<String>;
}

impl<P: Parser> AnyParser for P {
    fn parse(&mut self, text: &str, out: &mut Transcript) {
        let known = out.messages.len();
        Parser::parse(self, text, out);
        if !P::KNOWS_SPEAKERS {
            dialogue::redo(known, out, |turn, out| Dialogue::default().add(turn, out));
        }
    }

    fn state(&self) -> serde_json::Result<String> {
        serde_json::to_string(self)
    }
}

/// A format that sources are kept in.
#[derive(Debug, Clone, Copy)]
pub struct Format {
    /// Its name, such as `codex/rollout`.
    pub name: &'static str,
    /// The version of its parser.
    pub version: u32,
    /// How its text is written.
    pub syntax: Syntax,
    revive: fn(&str) -> serde_json::Result<Reader>,
}

impl Format {
    pub(crate) fn of<P: Parser>() -> Self {
        Self {
            name: P::FORMAT,
            version: P::VERSION + SHARED_VERSION,
            syntax: P::SYNTAX,
            revive: |state| serde_json::from_str::<P>(state).map(Reader::new),
        }
    }

    /// A reader that goes on from a saved [`Reader::state`].
    pub fn reader(&self, state: &str) -> Result<Reader> {
        Ok((self.revive)(state)?)
    }
}

/// A parser of any format, at some point in its source.
pub struct Reader {
    format: Format,
    parser: Box<dyn AnyParser>,
}

impl Reader {
    pub(crate) fn new<P: Parser>(parser: P) -> Self {
        Self { format: Format::of::<P>(), parser: Box::new(parser) }
    }

    /// The format it reads.
    pub fn format(&self) -> Format {
        self.format
    }

    /// Reads the next whole lines of a log, or all of a snapshot, adding what it finds to `out`.
    pub fn parse(&mut self, text: &str, out: &mut Transcript) {
        self.parser.parse(text, out);
    }

    /// All that it remembers, as JSON.
    pub fn state(&self) -> Result<String> {
        Ok(self.parser.state()?)
    }
}
