//! Admitting the text of one session: redact, refer to Keepwell's own text, parse, drop what is
//! excluded, compress.
//!
//! None of it needs the store, so the threads of an ingest do it side by side.

use std::borrow::Cow;

use keepwell_editors::{Attachment, Reader, Syntax};
use keepwell_model::{
    Fidelity, Header, Redactor, Request, Rewind, Role, SeenSecrets, SessionId, Skip, Transcript,
};

use super::{Admitted, ExcludedCalls, OwnText, SavedResults};
use crate::packed::{Chunk, Prepared, unpack};
use crate::sources::{censored, changed, in_session, is_json};
use crate::{
    Contents, EXCLUDED, Error, Filing, Packer, PlacedTurn, Provenance, Result, SourceNum,
    SourceText, Store, StoredSource,
};

/// What all of one session has to pass.
pub struct SessionGate<'a> {
    pub(super) session: SessionId,
    pub(super) redactor: Cow<'a, Redactor>,
    pub(super) calls: Option<ExcludedCalls<'a>>,
    pub(super) own_text: OwnText,
    /// The secrets that the session, its parent and its subagents have shown so far.
    pub(super) seen: SeenSecrets,
}

/// An admitted stretch of a source, with all that was read from it.
#[derive(Debug)]
pub struct Stretch {
    pub(crate) chunks: Vec<Chunk>,
    pub(crate) header: Header,
    pub(crate) turns: Vec<Prepared>,
    pub(crate) rewinds: Vec<Rewind>,
    pub(crate) requests: Vec<Request>,
    /// The secrets that were known at its end.
    pub(crate) seen: SeenSecrets,
    own_results: SavedResults,
    excluded_results: SavedResults,
    skipped: Vec<Skip>,
}

impl SessionGate<'_> {
    /// Admits a source. Its reader may have been given text from beside it, and so is replaced.
    pub fn source(
        &self,
        reader: Reader,
        strand: String,
        fidelity: Fidelity,
        path: String,
    ) -> Result<(Admitted<Provenance>, Reader)> {
        let (format, seed) = (reader.format(), reader.state().map_err(Error::Reader)?);
        let (reader, seed) = match censored(&self.redactor, &seed, true) {
            None => (reader, seed),
            Some(seed) => (format.reader(&seed).map_err(Error::Reader)?, seed),
        };
        let (session, version, format) = (self.session.clone(), format.version, format.name.into());
        Ok((
            Admitted(Provenance { session, strand, fidelity, format, version, path, seed }),
            reader,
        ))
    }

    /// Takes up a source where it was left, knowing the saved results that it has kept out.
    pub fn resume(&mut self, store: &Store, source: SourceNum) -> Result<()> {
        self.own_text.saved = SavedResults::of(store, source, false)?;
        if let Some(calls) = &mut self.calls {
            calls.saved = SavedResults::of(store, source, true)?;
        }
        Ok(())
    }

    /// Admits the next stretch of a source. Unless it is to be set `aside`, it is compressed against
    /// its own turns.
    pub fn stretch(
        &mut self,
        reader: &mut Reader,
        text: &str,
        aside: bool,
        packer: &mut Packer,
    ) -> Result<Stretch> {
        let is_json = reader.format().syntax == Syntax::Json;
        let known = self.seen.clone();
        let mut text = in_session(&self.redactor, text, is_json, &mut self.seen);
        if self.seen != known {
            // A secret is often pasted bare before anything shows what it is.
            text = in_session(&self.redactor, &text, is_json, &mut self.seen).into_owned().into();
        }
        let text = self.own_text.source(&text, is_json).map_or(text, Cow::Owned);
        let (mut transcript, scrubbed) = match &mut self.calls {
            Some(calls) => calls.parse(reader, &text)?,
            None => (parse(reader, &text), None),
        };
        for turn in &mut transcript.messages {
            self.own_text.turn(turn);
        }
        let (text, mut stretch) =
            (scrubbed.as_deref().unwrap_or(&text), Stretch::of(transcript, packer)?);
        let chunk =
            if aside { packer.chunk(text) } else { packer.chunk_beside(text, &stretch.turns) };
        stretch.chunks.push(chunk?);
        stretch.seen = self.seen.clone();
        stretch.own_results = self.own_text.saved.clone();
        stretch.excluded_results =
            self.calls.as_ref().map(|it| it.saved.clone()).unwrap_or_default();
        Ok(stretch)
    }

    /// Whether the body of a session from another store has a value that was erased.
    pub fn finds_erased(&self, contents: &Contents) -> bool {
        if self.redactor.erased().is_empty() {
            return false;
        }
        let finder = Redactor::default().erasing(self.redactor.erased().to_vec());
        // In JSON the value may be escaped, which only redacting sees through.
        let holds = |text: &str| finder.json(text) != Redactor::default().json(text);
        let mut frames = contents.sources.iter().flatten().flat_map(|(_, frames)| frames);
        contents
            .turns
            .iter()
            .any(|it| finder.finds_erased(&it.message.text) || holds(&it.message.text))
            || frames.any(|frame| unpack(frame).is_ok_and(|text| holds(&text)))
    }

    /// Admits the body of a session from a store that may know nothing of this one's rules.
    pub fn contents(self, mut contents: Contents) -> Result<Admitted<Contents>> {
        let redact = |text: &mut String, json| {
            if let Some(new) = censored(&self.redactor, text, json) {
                *text = new;
            }
        };
        for branch in contents.charges.iter_mut().filter_map(|it| it.request.branch.as_mut()) {
            redact(branch, false);
        }
        let (mut excluded, mut results, mut saved) =
            (Vec::new(), Vec::new(), SavedResults::default());
        for PlacedTurn { turn, message, .. } in &mut contents.turns {
            if let Some(text) = changed(self.redactor.turn(message.role, &message.text)) {
                message.text = text;
            }
            if results.contains(turn) {
                saved.learn(&message.text);
            } else if let Some(mut calls) =
                self.calls.clone().filter(|_| message.role == Role::ToolCall)
                && (calls.covers(message)? || saved.are_named_in(&message.text))
            {
                excluded.push(*turn);
                results.extend(
                    contents.calls.iter().find(|it| it.turn == *turn).and_then(|it| it.result_turn),
                );
            }
        }
        let previews = contents.turns.iter().filter(|it| results.contains(&it.turn));
        let previews: Vec<_> = previews.map(|it| it.message.text.clone()).collect();
        let is_saved_result =
            |strand: &str| previews.iter().any(|it| Attachment::is_named_in(strand, it));
        for PlacedTurn { turn, strand, message, .. } in &mut contents.turns {
            if excluded.contains(turn) || results.contains(turn) || is_saved_result(strand) {
                message.text = EXCLUDED.into();
            }
        }

        let (mut packer, mut own_text) = (Packer::default(), OwnText::default());
        for (StoredSource { provenance, position, .. }, frames) in
            contents.sources.iter_mut().flatten()
        {
            if is_saved_result(&provenance.strand) {
                frames.clear();
            }
            redact(&mut provenance.seed, true);
            redact(&mut position.state, true);
            let mut scrubbing = self.calls.clone().zip(provenance.reader().ok());
            for frame in frames {
                let Ok(text) = unpack(frame) else { continue };
                let mut changed = censored(&self.redactor, &text, is_json(&provenance.format));
                let redacted = changed.as_deref().unwrap_or(&text);
                changed = own_text.source(redacted, is_json(&provenance.format)).or(changed);
                if let Some((calls, reader)) = &mut scrubbing {
                    changed =
                        calls.parse(reader, changed.as_deref().unwrap_or(&text))?.1.or(changed);
                }
                if let Some(text) = changed {
                    *frame = packer.chunk(&text)?.frame;
                }
            }
        }
        own_text.placed_turns(&mut contents.turns, &contents.calls);
        Ok(Admitted(contents))
    }
}

impl Stretch {
    /// Reads text that is kept already. Unless it is `current`, only its requests count.
    pub fn reread(
        reader: &mut Reader,
        text: &SourceText,
        current: bool,
        packer: &mut Packer,
    ) -> Result<Self> {
        let mut transcript = parse(reader, text.as_str());
        transcript.messages.retain(|_| current);
        let mut own_text = OwnText::default();
        for turn in &mut transcript.messages {
            own_text.turn(turn);
        }
        transcript.rewinds.retain(|_| current);
        for request in &mut transcript.requests {
            request.after = request.after.filter(|_| current);
        }
        Self::of(transcript, packer)
    }

    /// Its turns alone, for a batch whose text is kept elsewhere.
    #[must_use]
    pub fn without_text(self) -> Self {
        Self { chunks: Vec::new(), ..self }
    }

    /// What it says about its session.
    pub fn header(&self) -> &Header {
        &self.header
    }

    /// What could not be read of it, with lines counted from its start.
    pub fn skipped(&self) -> &[Skip] {
        &self.skipped
    }

    /// The outputs of tools in it.
    pub fn tool_outputs(&self) -> impl Iterator<Item = &str> {
        let messages = self.turns.iter().map(|turn| &turn.message);
        messages.filter(|message| message.role == Role::ToolResult).map(|message| &*message.text)
    }

    /// Whether it has neither a turn nor a request.
    pub fn is_empty(&self) -> bool {
        self.turns.is_empty() && self.requests.is_empty()
    }

    /// Keeps what admission has learned up to its end, for the source's next stretch.
    pub(crate) fn keep_learned(&self, store: &Store, source: SourceNum) -> Result<()> {
        self.own_results.keep(store, source, false)?;
        self.excluded_results.keep(store, source, true)?;
        store.repeats().keep(source, &self.seen)
    }

    fn of(transcript: Transcript, packer: &mut Packer) -> Result<Self> {
        let Transcript { header, messages, rewinds, requests, skipped } = transcript;
        let turns = messages.into_iter().map(|it| packer.prepare(it)).collect::<Result<_>>()?;
        Ok(Self {
            chunks: Vec::new(),
            header,
            turns,
            rewinds,
            requests,
            seen: SeenSecrets::default(),
            own_results: SavedResults::default(),
            excluded_results: SavedResults::default(),
            skipped,
        })
    }
}

impl StoredSource {
    /// Where it came from, and no filing, for a batch that reads it again.
    pub fn admitted(&self) -> (Admitted<Provenance>, Admitted<Filing>) {
        (Admitted(self.provenance.clone()), Admitted(Filing::default()))
    }
}

fn parse(reader: &mut Reader, text: &str) -> Transcript {
    let mut transcript = Transcript::default();
    reader.parse(text, &mut transcript);
    transcript
}
