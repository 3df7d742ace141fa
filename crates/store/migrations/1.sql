-- Times are milliseconds since 1970. A column named `num` is a number local to this file, never
-- used twice; an `id` means the same on every machine.

CREATE TABLE meta (
    key   TEXT PRIMARY KEY,
    value TEXT NOT NULL
) STRICT, WITHOUT ROWID;

-- The installations that wrote rows here. `meta.host` names this one.
CREATE TABLE hosts (
    num      INTEGER PRIMARY KEY,
    id       TEXT NOT NULL UNIQUE,
    name     TEXT,
    teammate TEXT,                          -- whose it is, unless it is the user's own
    renamed  INTEGER NOT NULL DEFAULT 0     -- and no remote has been told
) STRICT;

CREATE TABLE projects (
    id          TEXT PRIMARY KEY,
    name        TEXT NOT NULL,
    merged_into TEXT REFERENCES projects
) STRICT, WITHOUT ROWID;

-- Where projects have been seen on this machine.
CREATE TABLE folders (
    path        TEXT PRIMARY KEY,
    project     TEXT NOT NULL REFERENCES projects,
    anchor      TEXT                        -- a commit that the repository had
) STRICT, WITHOUT ROWID;

CREATE TABLE sessions (
    num         INTEGER PRIMARY KEY AUTOINCREMENT,
    id          TEXT NOT NULL UNIQUE,
    host        INTEGER NOT NULL REFERENCES hosts,
    editor      TEXT NOT NULL,
    project     TEXT REFERENCES projects,
    fidelity    TEXT NOT NULL,
    epoch       INTEGER NOT NULL DEFAULT 1,
    last_turn   INTEGER NOT NULL DEFAULT 0, -- over all epochs; 0 while there is nothing to show
    prose_bytes INTEGER NOT NULL DEFAULT 0,
    tool_bytes  INTEGER NOT NULL DEFAULT 0,
    started     INTEGER,
    updated     INTEGER,
    parent      TEXT,
    forked_from TEXT,
    agent       TEXT,
    branch      TEXT,
    cwd         TEXT,
    title       TEXT,                       -- the editor's
    opening     TEXT,                       -- the start of the first prompt
    copy        TEXT NOT NULL DEFAULT 'original', -- or from a remote: header, stale or whole
    teammate    TEXT,                       -- whose it is, unless it is the user's own
    version     INTEGER NOT NULL DEFAULT 0, -- rises whenever anything of it changes
    censored    INTEGER NOT NULL DEFAULT 0  -- the version in which words were last taken out
) STRICT;
CREATE TRIGGER sessions_count_changes AFTER UPDATE ON sessions WHEN new.version = old.version BEGIN
    UPDATE sessions SET version = version + 1 WHERE num = new.num;
END;
CREATE INDEX sessions_by_project ON sessions (project, updated);
CREATE INDEX sessions_by_parent ON sessions (parent) WHERE parent IS NOT NULL;

CREATE TABLE branches (
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    name    TEXT NOT NULL,
    PRIMARY KEY (session, name)
) STRICT, WITHOUT ROWID;

-- One copy of one strand of a session, and how far it has been read.
CREATE TABLE sources (
    num      INTEGER PRIMARY KEY AUTOINCREMENT,
    session  INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    host     INTEGER NOT NULL REFERENCES hosts,
    strand   TEXT NOT NULL,
    fidelity TEXT NOT NULL,
    format   TEXT NOT NULL,
    version  INTEGER NOT NULL,              -- of the parser that read it
    path     TEXT NOT NULL,
    bytes    INTEGER NOT NULL,              -- read so far, before redaction
    hash     INTEGER NOT NULL,              -- of those bytes
    lines    INTEGER NOT NULL,
    turn     INTEGER NOT NULL,              -- the last turn that it was lined up with
    aside    INTEGER NOT NULL DEFAULT 0,    -- imported after a better copy, so never lined up
    seed     TEXT NOT NULL,                 -- the parser before it read anything
    state    TEXT NOT NULL                  -- the parser now
) STRICT;
CREATE INDEX sources_by_session ON sources (session, strand);
CREATE INDEX sources_by_format ON sources (format, version);

-- The redacted text of a source: zstd frames, to be joined in order. Where `primer` lists turns of
-- the session, their texts are the frame's prefix, with \, " and line ends escaped as in JSON.
CREATE TABLE source_chunks (
    num    INTEGER PRIMARY KEY,
    source INTEGER NOT NULL REFERENCES sources ON DELETE CASCADE,
    primer TEXT,
    frame  BLOB NOT NULL
) STRICT;
CREATE INDEX source_chunks_by_source ON source_chunks (source);

-- Epochs share the turns they have in common: a turn belongs to the epochs from `epoch` up to, but
-- not including, `replaced_in`. Epoch 0 holds what only an import has of a session that was known.
-- Long text from tools is in `packed`, as a zstd frame.
CREATE TABLE messages (
    num         INTEGER PRIMARY KEY AUTOINCREMENT,
    session     INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    turn        INTEGER NOT NULL,
    host        INTEGER NOT NULL REFERENCES hosts,
    strand      TEXT NOT NULL,
    epoch       INTEGER NOT NULL,
    replaced_in INTEGER,
    role        TEXT NOT NULL,
    at          INTEGER,
    model       TEXT,
    tool        TEXT,
    failed      INTEGER NOT NULL,
    digest      INTEGER NOT NULL,
    text        TEXT,
    packed      BLOB,
    UNIQUE (session, turn)
) STRICT;

CREATE TRIGGER primers_stay BEFORE UPDATE OF digest ON messages
WHEN new.digest != old.digest AND EXISTS (
    SELECT 1 FROM sources k JOIN source_chunks c ON c.source = k.num
    WHERE k.session = old.session AND c.primer IS NOT NULL)
BEGIN SELECT raise(ABORT, 'a kept source can be read only with this turn as it is'); END;

-- Joins the turn that holds a tool's input to the one that holds its output. It repeats what
-- counting the calls needs of those turns, which are too large to read through.
CREATE TABLE tool_calls (
    session     INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    turn        INTEGER NOT NULL,
    host        INTEGER NOT NULL REFERENCES hosts,
    name        TEXT NOT NULL,
    call_id     TEXT,
    result_turn INTEGER,
    at          INTEGER,
    identity    INTEGER,                    -- shared with a fork's copy, where that can be told
    failed      INTEGER NOT NULL DEFAULT 0,
    replaced    INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (session, turn)
) STRICT, WITHOUT ROWID;
CREATE INDEX tool_calls_unanswered ON tool_calls (session, call_id) WHERE result_turn IS NULL;

-- The files that tool calls name.
CREATE TABLE touches (
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    turn    INTEGER NOT NULL,
    path    TEXT NOT NULL,
    changed INTEGER NOT NULL,
    PRIMARY KEY (session, turn, path)
) STRICT, WITHOUT ROWID;

-- One row for each model request, however many files repeat it.
CREATE TABLE usage (
    id             BLOB NOT NULL UNIQUE,    -- a hash of the editor and its key for the request
    session        INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    source         INTEGER NOT NULL,
    host           INTEGER NOT NULL REFERENCES hosts,
    claim          INTEGER NOT NULL,
    counted        INTEGER NOT NULL DEFAULT 1, -- 0 for imported rows, once the editor's are known
    at             INTEGER,
    model          TEXT,
    input          INTEGER NOT NULL,
    output         INTEGER NOT NULL,
    cache_read     INTEGER NOT NULL,
    cache_write    INTEGER NOT NULL,
    cache_write_1h INTEGER NOT NULL,
    reasoning      INTEGER NOT NULL,
    tier           TEXT,
    region         TEXT,
    web_searches   INTEGER NOT NULL,
    summed         INTEGER NOT NULL,
    reported_usd   REAL
) STRICT;
CREATE INDEX usage_by_session ON usage (session, at);

-- The counted requests, added up by the hour, so that totals need not read each one. The bounds on
-- their times and prompts only ever widen. Requests without a time after 1970 have the hour -1.
CREATE TABLE usage_sums (
    session        INTEGER NOT NULL,
    hour           INTEGER NOT NULL,
    model          TEXT NOT NULL,
    tier           TEXT NOT NULL,
    region         TEXT NOT NULL,
    summed         INTEGER NOT NULL,
    requests       INTEGER NOT NULL,
    first          INTEGER,
    last           INTEGER,
    least_prompt   INTEGER NOT NULL,
    most_prompt    INTEGER NOT NULL,
    input          INTEGER NOT NULL,
    output         INTEGER NOT NULL,
    cache_read     INTEGER NOT NULL,
    cache_write    INTEGER NOT NULL,
    cache_write_1h INTEGER NOT NULL,
    reasoning      INTEGER NOT NULL,
    web_searches   INTEGER NOT NULL,
    reported_usd   REAL NOT NULL,
    PRIMARY KEY (session, hour, model, tier, region, summed)
) STRICT, WITHOUT ROWID;

-- A row put into this view adds a request to its sum (sign 1) or takes it out again (sign -1).
CREATE VIEW usage_changes (request, sign) AS SELECT NULL, NULL;
CREATE TRIGGER sum_usage INSTEAD OF INSERT ON usage_changes BEGIN
    INSERT INTO usage_sums
    SELECT session, iif(at >= 0, at / 3600000, -1), coalesce(model, ''), coalesce(tier, ''),
           coalesce(region, ''), summed, new.sign, at, at,
           input + cache_read + cache_write, input + cache_read + cache_write,
           new.sign * input, new.sign * output, new.sign * cache_read, new.sign * cache_write,
           new.sign * min(cache_write_1h, cache_write), new.sign * reasoning,
           new.sign * web_searches, new.sign * coalesce(reported_usd, 0)
    FROM usage WHERE rowid = new.request AND counted
    ON CONFLICT DO UPDATE SET
        requests = requests + excluded.requests,
        first = min(first, excluded.first), last = max(last, excluded.last),
        least_prompt = min(least_prompt, excluded.least_prompt),
        most_prompt = max(most_prompt, excluded.most_prompt),
        input = input + excluded.input, output = output + excluded.output,
        cache_read = cache_read + excluded.cache_read, cache_write = cache_write + excluded.cache_write,
        cache_write_1h = cache_write_1h + excluded.cache_write_1h, reasoning = reasoning + excluded.reasoning,
        web_searches = web_searches + excluded.web_searches, reported_usd = reported_usd + excluded.reported_usd;
END;
CREATE TRIGGER usage_added AFTER INSERT ON usage BEGIN INSERT INTO usage_changes VALUES (new.rowid, 1); END;
CREATE TRIGGER usage_changing BEFORE UPDATE ON usage BEGIN INSERT INTO usage_changes VALUES (old.rowid, -1); END;
CREATE TRIGGER usage_changed AFTER UPDATE ON usage BEGIN INSERT INTO usage_changes VALUES (new.rowid, 1); END;
CREATE TRIGGER usage_removed BEFORE DELETE ON usage BEGIN INSERT INTO usage_changes VALUES (old.rowid, -1); END;
CREATE TRIGGER usage_sum_emptied AFTER UPDATE ON usage_sums WHEN new.requests = 0 BEGIN
    DELETE FROM usage_sums WHERE session = new.session AND hour = new.hour AND requests = 0;
END;
CREATE TRIGGER sessions_follow_usage AFTER UPDATE OF session ON usage BEGIN
    UPDATE sessions SET version = version + 1 WHERE num = old.session;
END;

-- How editors' files looked when they were last read. `part` is empty for the file as a whole.
CREATE TABLE stamps (
    part  TEXT NOT NULL,
    path  TEXT NOT NULL,
    stamp INTEGER NOT NULL,
    PRIMARY KEY (part, path)
) STRICT, WITHOUT ROWID;

-- What could not be read.
CREATE TABLE problems (
    path   TEXT NOT NULL,
    part   TEXT NOT NULL,
    kind   TEXT NOT NULL,
    detail TEXT NOT NULL,
    editor TEXT NOT NULL,
    count  INTEGER NOT NULL,
    line   INTEGER,                         -- of the first
    PRIMARY KEY (path, part, kind, detail)
) STRICT, WITHOUT ROWID;

-- Sessions of excluded projects, so that sources which name no folder are kept out as well.
CREATE TABLE excluded_sessions (
    id TEXT PRIMARY KEY
) STRICT, WITHOUT ROWID;

-- What was purged, and must not come back.
CREATE TABLE tombstones (
    id TEXT PRIMARY KEY
) STRICT, WITHOUT ROWID;

-- Every version of every record. Rows are never changed.
CREATE TABLE revisions (
    num      INTEGER PRIMARY KEY AUTOINCREMENT,
    id       TEXT NOT NULL UNIQUE,
    record   TEXT NOT NULL,
    type     TEXT NOT NULL,
    counter  INTEGER NOT NULL,
    parents  TEXT NOT NULL,                 -- a JSON list of revision ids
    state    TEXT NOT NULL,
    author   TEXT NOT NULL,
    teammate INTEGER NOT NULL DEFAULT 0,
    host     INTEGER NOT NULL REFERENCES hosts,
    at       INTEGER NOT NULL,
    audience TEXT NOT NULL,
    project  TEXT,                          -- as it was called then
    body     TEXT NOT NULL                  -- JSON
) STRICT;
CREATE INDEX revisions_by_record ON revisions (record);

-- Runs of revisions that one command wrote, and that can be undone together.
CREATE TABLE batches (
    num      INTEGER PRIMARY KEY AUTOINCREMENT,
    label    TEXT NOT NULL,
    project  TEXT,
    at       INTEGER NOT NULL,
    first    INTEGER NOT NULL,
    last     INTEGER NOT NULL,
    reverted INTEGER NOT NULL DEFAULT 0
) STRICT;

-- The imports that can be undone. The revisions of each are the batch `import NUM`.
CREATE TABLE imports (
    num INTEGER PRIMARY KEY AUTOINCREMENT
) STRICT;

-- The sessions that each import made, and how it left them.
CREATE TABLE imported_sessions (
    session   INTEGER PRIMARY KEY REFERENCES sessions ON DELETE CASCADE,
    import    INTEGER NOT NULL REFERENCES imports ON DELETE CASCADE,
    last_turn INTEGER NOT NULL
) STRICT;

-- Each memory and task as its current revision has it. Like `entities` and `relations`, it depends
-- only on the set of revisions, not on the order in which they came.
CREATE TABLE memories (
    num         INTEGER PRIMARY KEY AUTOINCREMENT,
    id          TEXT NOT NULL UNIQUE,
    revision    INTEGER NOT NULL,
    change      INTEGER NOT NULL UNIQUE,    -- rises whenever this row changes; the index follows it
    host        INTEGER NOT NULL REFERENCES hosts,
    concurrent  INTEGER NOT NULL,
    state       TEXT NOT NULL,
    replaced_by TEXT,
    shadowed    INTEGER NOT NULL DEFAULT 0, -- replaced only in that a concurrent save has its key
    project     TEXT REFERENCES projects,
    scope       TEXT NOT NULL,
    audience    TEXT NOT NULL,
    origin      TEXT NOT NULL,
    kind        TEXT NOT NULL,
    status      TEXT,                       -- of a task or a decision
    importance  INTEGER NOT NULL,
    pinned      INTEGER NOT NULL,
    repeats     INTEGER NOT NULL,
    agent       TEXT,
    key         TEXT,
    entity      TEXT,                       -- its name, folded as a key is
    subsystem   TEXT,
    tags        TEXT NOT NULL,              -- a JSON list
    files       TEXT NOT NULL,              -- a JSON list
    created     INTEGER NOT NULL,
    updated     INTEGER NOT NULL,
    expires     INTEGER,
    digest      INTEGER NOT NULL,           -- of the text, less case and spacing
    text        TEXT NOT NULL
) STRICT;
-- It covers a briefing's glance at every memory, which then reads no text.
CREATE INDEX memories_by_project ON memories (
    project, state, updated, kind, pinned, importance, repeats, origin, subsystem, status, expires,
    scope, agent
);
CREATE INDEX memories_by_key ON memories (key) WHERE key IS NOT NULL;
CREATE INDEX memories_by_entity ON memories (entity) WHERE entity IS NOT NULL;
CREATE INDEX memories_by_successor ON memories (replaced_by) WHERE replaced_by IS NOT NULL;
CREATE INDEX memories_by_digest ON memories (digest);

CREATE TABLE entities (
    id       TEXT PRIMARY KEY,
    revision INTEGER NOT NULL,
    state    TEXT NOT NULL,
    project  TEXT REFERENCES projects,
    key      TEXT NOT NULL,
    name     TEXT NOT NULL,
    kind     TEXT
) STRICT, WITHOUT ROWID;
CREATE INDEX entities_by_key ON entities (key);

-- An end is the id of a memory, or `entity:` and the key of an entity.
CREATE TABLE relations (
    id       TEXT PRIMARY KEY,
    revision INTEGER NOT NULL,
    state    TEXT NOT NULL,
    project  TEXT REFERENCES projects,
    source   TEXT NOT NULL,
    label    TEXT NOT NULL,
    target   TEXT NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX relations_by_source ON relations (source);
CREATE INDEX relations_by_target ON relations (target);

-- The remotes that this store has synced with.
CREATE TABLE remotes (
    num      INTEGER PRIMARY KEY AUTOINCREMENT,
    name     TEXT NOT NULL UNIQUE,          -- its URL, without a password
    identity TEXT NOT NULL,                 -- who the user was there
    settings TEXT NOT NULL,                 -- those that decide which rows are passed over
    others   INTEGER NOT NULL DEFAULT 0     -- whether it has other members
) STRICT;

-- The rows that each held when it was last looked at; see `ledger.rs`.
CREATE TABLE ledger (
    remote  INTEGER NOT NULL REFERENCES remotes ON DELETE CASCADE,
    source  TEXT NOT NULL,                  -- the table there
    id      TEXT NOT NULL,
    author  TEXT NOT NULL,
    bucket  INTEGER NOT NULL,
    hash    INTEGER NOT NULL,
    mine    INTEGER NOT NULL,
    subject TEXT NOT NULL,
    record  TEXT,
    turns   INTEGER NOT NULL,
    passed  INTEGER NOT NULL,
    problem TEXT,
    settled INTEGER,                        -- of a session, the version that was sent
    UNIQUE (remote, source, id, author)
) STRICT;
CREATE INDEX ledger_by_bucket ON ledger (remote, source, bucket, hash);
CREATE INDEX ledger_by_subject ON ledger (subject, remote, source, mine);
CREATE INDEX ledger_problems ON ledger (remote) WHERE problem IS NOT NULL;

-- The agents that were registered. Any other is known only by the memories that it saved.
CREATE TABLE agents (
    name TEXT PRIMARY KEY,
    role TEXT
) STRICT, WITHOUT ROWID;

-- How far capture has read each session that it was asked to. The session may not be archived yet.
CREATE TABLE captures (
    session  TEXT PRIMARY KEY,
    turn     INTEGER NOT NULL DEFAULT 0,    -- the last one read
    due      INTEGER,                       -- NULL while nothing waits
    backfill INTEGER NOT NULL,
    tries    INTEGER NOT NULL DEFAULT 0,    -- failures since the last success
    error    TEXT
) STRICT, WITHOUT ROWID;
CREATE TRIGGER captures_follow_sessions AFTER DELETE ON sessions BEGIN
    DELETE FROM captures WHERE session = old.id;
END;

-- The suggested rules that the user has accepted or dismissed, by a hash of project and words.
CREATE TABLE answered_suggestions (
    id TEXT PRIMARY KEY
) STRICT, WITHOUT ROWID;

-- What has happened to memories, tasks and sessions. It holds no text.
CREATE TABLE events (
    num      INTEGER PRIMARY KEY AUTOINCREMENT,
    id       TEXT NOT NULL DEFAULT (lower(hex(randomblob(16)))),
    type     TEXT NOT NULL,
    at       INTEGER NOT NULL DEFAULT (CAST(unixepoch('subsec') * 1000 AS INTEGER)),
    revision INTEGER REFERENCES revisions ON DELETE CASCADE,
    session  INTEGER REFERENCES sessions ON DELETE CASCADE
) STRICT;
CREATE INDEX events_by_revision ON events (revision) WHERE revision IS NOT NULL;
CREATE INDEX events_by_session ON events (session) WHERE session IS NOT NULL;

CREATE TRIGGER events_follow_revisions AFTER INSERT ON revisions WHEN new.type = 'memory' BEGIN
    INSERT INTO events (revision, type) VALUES (
        new.num,
        iif(json_extract(new.body, '$.kind') = 'task', 'task.', 'memory.') || CASE
            WHEN new.state != 'current' THEN new.state
            WHEN new.counter = 1 THEN 'created'
            WHEN json_extract(new.body, '$.kind') = 'task'
                AND json_extract(new.body, '$.task.status') = 'done'
                AND (SELECT status FROM memories WHERE id = new.record) IS NOT 'done' THEN 'completed'
            ELSE 'updated'
        END);
END;

CREATE TRIGGER events_follow_sessions AFTER UPDATE OF last_turn ON sessions
WHEN new.last_turn > old.last_turn AND new.copy = 'original' BEGIN
    DELETE FROM events WHERE session = new.num AND type = 'session.updated';
    INSERT INTO events (session, type)
    VALUES (new.num, iif(old.last_turn = 0, 'session.created', 'session.updated'));
END;

-- How far each webhook, and capture, has followed `events`.
CREATE TABLE followers (
    name     TEXT PRIMARY KEY,
    position INTEGER NOT NULL,
    tries    INTEGER NOT NULL DEFAULT 0,    -- failures since the last success
    due      INTEGER,
    error    TEXT
) STRICT, WITHOUT ROWID;
