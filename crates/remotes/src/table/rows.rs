//! The rows of each table. A field is a column of the same name.

use keepwell_model::Time;

use super::columns;

columns! {
    /// The columns that every table opens with.
    Head [] {
        /// The member who wrote the row. The backend stamps it, whatever the row says.
        author: String,
        /// Short ASCII, unique among the author's rows in the table.
        id: String,
        /// Which of 256 parts of the table the row is compared in.
        bucket: i64,
        /// Of all that the row says.
        hash: i64,
        /// Whose row it is, by git email. This tells apart people who share a login.
        person: String,
        /// The person that it is for; empty if it is for the whole team.
        reader: String,
        /// The project.
        project: Option<String>,
        /// The machine that it was made on.
        host: String,
        /// When it happened; for a session, when it began.
        at: Option<Time>,
    }
}

columns! {
    /// The session that a row belongs to.
    Within [] {
        /// Its id.
        session: String,
        /// The session that it worked for if it is a subagent, else its own id.
        root: String,
        /// Its editor.
        editor: String,
    }
}

columns! {
    /// Something that was purged.
    TombstoneRow in Tombstones [head: Head] {
        /// The id of a record, a revision or a session.
        purged: String,
    }
}

columns! {
    /// A machine.
    HostRow in Hosts [head: Head] {
        /// What it is called.
        name: String,
    }
}

columns! {
    /// A project that its person sends here.
    ProjectRow in Projects [head: Head] {
        /// What it is called.
        name: String,
    }
}

columns! {
    /// One version of a memory, task, entity or relation.
    RevisionRow in Revisions [head: Head] {
        /// The record.
        record: String,
        /// This version.
        revision: String,
        /// One more than the highest of its parents.
        counter: u32,
        /// The revisions that it follows, as a JSON list.
        parents: String,
        /// `current`, `replaced` or `forgotten`.
        state: String,
        /// The name that it was saved under.
        signed: String,
        /// `memory`, `entity` or `relation`. A task is a memory of the kind `task`.
        shape: String,
        /// The kind of a memory or entity, or the label of a relation.
        kind: Option<String>,
        /// The scope of a memory.
        scope: Option<String>,
        /// The status of a task or decision.
        status: Option<String>,
        /// Where a relation starts.
        source: Option<String>,
        /// Where it ends.
        target: Option<String>,
        /// What a memory says, or the name of an entity.
        text: String,
        /// Every field, as JSON.
        body: String,
        /// The model that made the embedding.
        embedder: Option<String>,
        /// The meaning of the text.
        embedding: Option<Vec<f32>>,
    }
}

columns! {
    /// The header of a session. It is written after the body, and so vouches for it.
    SessionRow in Sessions [head: Head, within: Within] {
        /// For a subagent, the session that started it.
        parent: Option<String>,
        /// For a fork, the session that it came from.
        forked_from: Option<String>,
        /// For a subagent, its type or name.
        agent: Option<String>,
        /// The editor's title.
        title: Option<String>,
        /// The start of the first prompt.
        opening: Option<String>,
        /// The folder that it began in.
        cwd: Option<String>,
        /// The branch that it was last on.
        branch: Option<String>,
        /// Every branch that it was on, as a JSON list.
        branches: String,
        /// When it last changed.
        updated: Option<Time>,
        /// The number of its last turn.
        turns: u32,
        /// Its newest epoch.
        epoch: u32,
        /// How much of the session was recovered.
        fidelity: String,
        /// Changes whenever the body does. If it is negative, its upper half stays while the body only grows.
        fingerprint: i64,
    }
}

columns! {
    /// A turn, or one part of a long one.
    MessageRow in Messages [head: Head, within: Within] {
        /// Its number in the session.
        turn: u32,
        /// Which part of the text this is, from 0.
        part: u32,
        /// Its strand of the session; empty for the main one.
        strand: String,
        /// The first epoch that has it.
        epoch: u32,
        /// The first epoch that no longer has it.
        replaced_in: Option<u32>,
        /// Who wrote it.
        role: String,
        /// Whether `at` is the turn's own time, rather than the session's.
        timed: bool,
        /// The model that wrote it.
        model: Option<String>,
        /// The tool, for its input or output.
        tool: Option<String>,
        /// Whether a tool's output reports a failure.
        failed: bool,
        /// What it says.
        text: String,
    }
}

columns! {
    /// A call of a tool.
    ToolCallRow in ToolCalls [head: Head, within: Within] {
        /// The turn that holds its input.
        turn: u32,
        /// The tool.
        name: String,
        /// The editor's id of the call.
        call_id: Option<String>,
        /// The turn that holds its output.
        result_turn: Option<u32>,
        /// Whether that reports a failure.
        failed: bool,
    }
}

columns! {
    /// A model request.
    UsageRow in Usage [head: Head, within: Within] {
        /// A hash of the editor's key for it.
        request: String,
        /// The kept source that it was read from.
        source: u32,
        /// When it was first written down, in milliseconds.
        claim: i64,
        /// Whether it counts: another tool's copy does not, once the editor's own is known.
        counted: bool,
        /// Whether `at` is the request's own time, rather than the session's.
        timed: bool,
        /// The date, where its person was.
        day: Option<String>,
        /// The model.
        model: Option<String>,
        /// Uncached input.
        input: i64,
        /// Output, reasoning included.
        output: i64,
        /// Input read from the cache.
        cache_read: i64,
        /// Input written to the cache.
        cache_write: i64,
        /// The part of that which was cached for an hour.
        cache_write_1h: i64,
        /// The part of the output that was reasoning.
        reasoning: i64,
        /// The highest length at which some provider raises its rates, that the prompt is above.
        band: i64,
        /// The service tier.
        tier: Option<String>,
        /// A region that is charged extra.
        region: Option<String>,
        /// Searches that the provider ran.
        web_searches: u32,
        /// Whether the figures add up several requests.
        summed: bool,
        /// The editor's own estimate in dollars.
        reported_usd: Option<f64>,
    }
}

columns! {
    /// One kept copy of an editor's file.
    SourceRow in Sources [head: Head, within: Within] {
        /// Its place among the session's sources, from 0.
        source: u32,
        /// Its strand of the session.
        strand: String,
        /// How much of the session it holds.
        fidelity: String,
        /// The name of its format.
        format: String,
        /// The version of the parser that read it.
        version: u32,
        /// Where the file was.
        path: String,
        /// How many bytes were read.
        bytes: i64,
        /// A hash of them.
        checksum: i64,
        /// How many lines they make.
        lines: i64,
        /// The last turn that it was lined up with.
        turn: u32,
        /// Whether it was imported after a better copy.
        aside: bool,
        /// The sum of the hashes of its chunks.
        seal: i64,
    }
}

columns! {
    /// A stretch of a kept source, or one part of a long one.
    ChunkRow in Chunks [head: Head, within: Within] {
        /// The source.
        source: u32,
        /// Its place in the source, from 1. Chunk 0 is the state of the parser, as JSON.
        chunk: u32,
        /// Which part of the data this is, from 0.
        part: u32,
        /// The parts of a stretch join to one zstd frame.
        data: Vec<u8>,
    }
}

columns! {
    /// A [`Share`](crate::Share) of the author's archive. Each limit that is not null must hold.
    ShareRow in Shares [head: Head] {
        /// Who may read.
        member: String,
        /// Only rows with this `project`.
        only_project: Option<String>,
        /// Only rows with this `root`.
        only_session: Option<String>,
        /// Only rows with this `host`.
        only_host: Option<String>,
        /// Only rows with this `editor`.
        only_editor: Option<String>,
        /// Only rows whose `at` is this or later.
        since: Option<Time>,
        /// Only rows whose `at` is before this.
        until: Option<Time>,
    }
}

columns! {
    /// A key to a server that fronts this database. Its `id` is the hash of the key.
    ///
    /// Any member can write such a row, so a server trusts only those whose author is its own
    /// login, and never lets a client reach this table.
    KeyRow in Keys [head: Head] {
        /// What the key is called.
        name: String,
        /// The member that it acts as; the server's own login if null.
        member: Option<String>,
        /// Whether it may only read.
        read_only: bool,
    }
}
