//! How far a long operation has got.

use keepwell_model::named_enum;

named_enum! {
    /// A part of a long operation.
    pub enum Stage as "stage" {
        /// Another ingest or sync is running.
        Waiting = "waiting",
        /// Kept sources are parsed again; counted in sources.
        Rereading = "rereading",
        /// Stored text is redacted again; counted in sessions.
        Redacting = "redacting",
        /// Editors' files are read; counted in bytes.
        Reading = "reading",
        /// Turns and memories are made searchable; counted in those.
        Indexing = "indexing",
        /// Turns are given vectors; counted in turns.
        Embedding = "embedding",
        /// A model is downloaded; counted in bytes.
        Downloading = "downloading",
        /// Static vectors are made from a model; counted in word pieces.
        Distilling = "distilling",
        /// A language model reads sessions; counted in those.
        Capturing = "capturing",
        /// A remote's changes are taken in; counted in buckets.
        Receiving = "receiving",
        /// Revisions or sessions go to a remote; counted in those.
        Sending = "sending",
        /// The bodies of sessions come from a remote; counted in sessions.
        Fetching = "fetching",
    }
}

/// How far an operation has got with one stage.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Progress {
    /// The stage.
    pub stage: Stage,
    /// How much of it is done.
    pub done: u64,
    /// How much there is.
    pub total: u64,
}
