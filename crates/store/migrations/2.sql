-- Rows keep the facts that they were filed by. Their `project` follows from those and from two
-- mappings that can be revised: `checkouts.project` and `projects.via`. See `membership.rs`.

-- The project that this one was merged into directly. `merged_into` is where that chain ends.
ALTER TABLE projects ADD COLUMN via TEXT REFERENCES projects;
-- Whether nobody asked for that merge.
ALTER TABLE projects ADD COLUMN guessed INTEGER NOT NULL DEFAULT 0;
UPDATE projects SET via = merged_into;

-- A folder of this machine, for as long as it had one remote.
CREATE TABLE checkouts (
    num       INTEGER PRIMARY KEY AUTOINCREMENT,
    path      TEXT NOT NULL,
    identity  TEXT NOT NULL,                -- its remote, else its root commit, else its path
    anchor    TEXT,                         -- a commit that it had
    current   INTEGER NOT NULL DEFAULT 1,   -- 0 once the folder has another identity
    project   TEXT NOT NULL REFERENCES projects,
    reason    TEXT NOT NULL,                -- why it belongs there
    suggested TEXT REFERENCES projects      -- where it may belong, on evidence too thin to act on
) STRICT;

CREATE UNIQUE INDEX checkouts_by_path ON checkouts (path) WHERE current;

INSERT INTO checkouts (path, identity, anchor, project, reason)
SELECT path, project, anchor, project,
       CASE WHEN project = path THEN 'folder' WHEN project LIKE 'commit:%' THEN 'root-commit' ELSE 'remote' END
FROM folders;

DROP TABLE folders;

-- The project that a session was filed under, which counts if it has no checkout here.
ALTER TABLE sessions ADD COLUMN filed TEXT;
ALTER TABLE sessions ADD COLUMN checkout INTEGER REFERENCES checkouts;
-- `cwd` as this machine spells it, with links followed.
ALTER TABLE sessions ADD COLUMN folder TEXT;

-- Filing a session changes nothing that a remote has of it.
DROP TRIGGER sessions_count_changes;

UPDATE sessions SET filed = project, checkout = (
    SELECT c.num FROM checkouts c JOIN projects p ON p.id = c.project
    WHERE sessions.copy = 'original' AND coalesce(p.merged_into, p.id) = sessions.project
      AND instr(replace(sessions.cwd, '\', '/') || '/', replace(c.path, '\', '/') || '/') = 1
    ORDER BY length(c.path) DESC);

CREATE TRIGGER sessions_count_changes AFTER UPDATE ON sessions WHEN new.version = old.version BEGIN
    UPDATE sessions SET version = version + 1 WHERE num = new.num;
END;

CREATE INDEX sessions_by_cwd ON sessions (cwd) WHERE copy = 'original';
CREATE INDEX sessions_by_checkout ON sessions (checkout) WHERE checkout IS NOT NULL;

-- The repositories that a session changed from a folder above them. It is found from those too.
CREATE TABLE changed_checkouts (
    session  INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    checkout INTEGER NOT NULL REFERENCES checkouts,
    PRIMARY KEY (session, checkout)
) STRICT, WITHOUT ROWID;

-- The same facts for each memory, entity and relation that has a project.
CREATE TABLE filings (
    record   TEXT PRIMARY KEY,
    filed    TEXT NOT NULL,
    said     TEXT NOT NULL,                 -- the project that its current revision names
    checkout INTEGER REFERENCES checkouts,
    folder   TEXT
) STRICT, WITHOUT ROWID;

-- Format 1 kept no checkout for a record: it is that of its session, or its project's only one.
INSERT INTO filings (record, filed, said, checkout)
SELECT g.id, r.project, r.project, iif(r.host = (SELECT num FROM hosts WHERE id = (SELECT value FROM meta WHERE key = 'host')), coalesce(
    (SELECT checkout FROM sessions WHERE id = json_extract(r.body, '$.session') AND project = g.project),
    (SELECT max(num) FROM checkouts WHERE identity = r.project HAVING count(*) = 1)), NULL)
FROM (SELECT id, revision, project FROM memories
      UNION ALL SELECT id, revision, project FROM entities
      UNION ALL SELECT id, revision, project FROM relations) g
JOIN revisions r ON r.num = g.revision
WHERE r.project IS NOT NULL;

-- The splits and merges that can be undone, each with the mappings that it replaced, as JSON.
CREATE TABLE project_changes (
    num    INTEGER PRIMARY KEY AUTOINCREMENT,
    label  TEXT NOT NULL,
    before TEXT NOT NULL
) STRICT;

-- Has the next ingest look for what format 1 filed wrongly, or served of an excluded project.
INSERT INTO meta SELECT 'refile', '1' FROM checkouts LIMIT 1;
UPDATE meta SET value = value || char(10) WHERE key = 'exclusions' AND value != '';

-- A tool's turn that was archived before the file that it is about was excluded. Reads mask it.
ALTER TABLE messages ADD COLUMN withheld INTEGER NOT NULL DEFAULT 0;
CREATE INDEX messages_withheld ON messages (session) WHERE withheld;

-- Damage. After this file has run, every table gets a column `checksum`: see `checksums.rs`.

-- How many chunks a source has, so that one which goes missing is missed.
ALTER TABLE sources ADD COLUMN chunks INTEGER NOT NULL DEFAULT 0;
-- Whether a repair had to drop some of them.
ALTER TABLE sources ADD COLUMN lossy INTEGER NOT NULL DEFAULT 0;
UPDATE sources SET chunks = (SELECT count(*) FROM source_chunks WHERE source = sources.num);
CREATE TRIGGER chunk_added AFTER INSERT ON source_chunks BEGIN
    UPDATE sources SET chunks = chunks + 1 WHERE num = new.source;
END;
CREATE TRIGGER chunk_removed AFTER DELETE ON source_chunks BEGIN
    UPDATE sources SET chunks = chunks - 1 WHERE num = old.source;
END;

-- A turn with the digest 0 stands for one that was lost. It primes nothing, and may be filled in.
CREATE INDEX messages_lost ON messages (session) WHERE digest = 0;
DROP TRIGGER primers_stay;
CREATE TRIGGER primers_stay BEFORE UPDATE OF digest ON messages
WHEN new.digest != old.digest AND old.digest != 0 AND EXISTS (
    SELECT 1 FROM sources k JOIN source_chunks c ON c.source = k.num
    WHERE k.session = old.session AND c.primer IS NOT NULL)
BEGIN SELECT raise(ABORT, 'a kept source can be read only with this turn as it is'); END;

-- What sessions show: outcomes, corrections and fixes. They are derived from the turns, and can be
-- deleted together with `derivations`.
CREATE TABLE findings (
    num     INTEGER PRIMARY KEY AUTOINCREMENT,
    session INTEGER NOT NULL REFERENCES derivations ON DELETE CASCADE,
    turn    INTEGER NOT NULL,
    kind    TEXT NOT NULL,
    id      TEXT NOT NULL,                  -- a hash of its words
    at      INTEGER,
    body    TEXT NOT NULL                   -- JSON
) STRICT;
CREATE INDEX findings_by_session ON findings (session, kind, at, id);
CREATE INDEX findings_turned_down ON findings (session) WHERE instr(body, '"turned_down":{');

-- What a prompt is compared with. It is kept apart so that a hook reads no text to choose.
CREATE TABLE finding_keys (
    finding INTEGER PRIMARY KEY REFERENCES findings ON DELETE CASCADE,
    keys    BLOB NOT NULL,
    vector  BLOB
) STRICT;

-- How far each session's findings have been derived.
CREATE TABLE derivations (
    session   INTEGER PRIMARY KEY REFERENCES sessions ON DELETE CASCADE,
    claim     TEXT NOT NULL,                -- of the process that began on it last
    method    TEXT,                         -- its version, and the model of the vectors
    version   INTEGER,                      -- of the session
    epoch     INTEGER,
    resume_at INTEGER NOT NULL DEFAULT 0
) STRICT;

-- No finding outlives a turn that is cut, withheld, rewound or given another role.
CREATE TRIGGER findings_follow_changed_turns AFTER UPDATE ON messages BEGIN
    DELETE FROM derivations WHERE session = old.session;
END;
CREATE TRIGGER findings_follow_deleted_turns AFTER DELETE ON messages BEGIN
    DELETE FROM derivations WHERE session = old.session;
END;

-- The words that a captured memory quotes sharpen the findings of the session that it cites.
CREATE TRIGGER findings_follow_new_quotes AFTER INSERT ON revisions
WHEN json_extract(new.body, '$.origin') = 'captured' BEGIN
    UPDATE derivations SET claim = '', version = NULL, resume_at = 0 WHERE session = (
        SELECT num FROM sessions WHERE id = rtrim(rtrim(json_extract(new.body, '$.evidence'), '0123456789'), '#'));
END;

-- The findings that the user wants no more of in a project, or wherever their session is filed.
CREATE TABLE dismissed_findings (
    id      TEXT NOT NULL,
    session TEXT NOT NULL,
    project TEXT,
    PRIMARY KEY (id, session)
) STRICT, WITHOUT ROWID;

-- Hashes of what each tool call wrote, committed or opened, by which blame finds the call. They are
-- derived from the turns, and can be deleted together with `scans`.
CREATE TABLE clues (
    session INTEGER NOT NULL REFERENCES scans ON DELETE CASCADE,
    turn    INTEGER NOT NULL,
    clue    INTEGER NOT NULL,
    PRIMARY KEY (session, turn, clue)
) STRICT, WITHOUT ROWID;
CREATE INDEX clues_by_clue ON clues (clue);

-- How far each session has been scanned for clues.
CREATE TABLE scans (
    session   INTEGER PRIMARY KEY REFERENCES sessions ON DELETE CASCADE,
    version   INTEGER NOT NULL,             -- of the session
    resume_at INTEGER NOT NULL
) STRICT;

-- No clue outlives a turn that is cut or withheld.
CREATE TRIGGER clues_follow_changed_turns AFTER UPDATE OF digest, withheld ON messages BEGIN
    DELETE FROM scans WHERE session = old.session;
END;
CREATE TRIGGER clues_follow_deleted_turns AFTER DELETE ON messages BEGIN
    DELETE FROM scans WHERE session = old.session;
END;

-- Ids that are not unique by themselves have a tag. See `aliases.rs`.

-- The session that each such id stood for in a file of this machine. It outlives a purge.
CREATE TABLE local_ids (
    id      TEXT NOT NULL,
    place   INTEGER NOT NULL,               -- a hash of the file's path and of when the session began
    session TEXT NOT NULL,
    UNIQUE (id, place)
) STRICT;

-- What sessions were called before they had a tag, and the host that a remote knows that id by.
CREATE TABLE former_ids (
    id      TEXT PRIMARY KEY,
    session TEXT NOT NULL,
    host    TEXT NOT NULL
) STRICT, WITHOUT ROWID;

INSERT INTO meta SELECT 'tag-ids', '1' FROM sessions LIMIT 1;

-- The sessions that went on differently on another machine, and the ids that they are sent under.
CREATE TABLE continuations (
    session TEXT PRIMARY KEY,
    sent_as TEXT NOT NULL UNIQUE
) STRICT, WITHOUT ROWID;

-- Of a session: the hash of the row that was last sent or compared with this store's copy, and the
-- version of that copy if the remote's had more.
ALTER TABLE ledger ADD COLUMN compared INTEGER;
ALTER TABLE ledger ADD COLUMN behind INTEGER;
-- The hash of the row whose body was last fetched.
ALTER TABLE ledger ADD COLUMN fetched INTEGER;

-- A `copy` may also be a `conversation`. For as long as the remote's has this edition, it only grows.
ALTER TABLE sessions ADD COLUMN edition INTEGER;

-- How far a remote has each session that has only grown since it was sent; see `growth.rs`.
CREATE TABLE frontiers (
    session INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    remote  INTEGER NOT NULL REFERENCES remotes ON DELETE CASCADE,
    header  INTEGER NOT NULL,               -- the hash of the row that was sent
    turn    INTEGER NOT NULL,
    request INTEGER,
    call    INTEGER NOT NULL,
    chunk   INTEGER NOT NULL,
    hashes  TEXT NOT NULL,                  -- JSON
    PRIMARY KEY (session, remote)
) STRICT, WITHOUT ROWID;
CREATE TRIGGER frontiers_follow_changed_turns AFTER UPDATE ON messages BEGIN
    DELETE FROM frontiers WHERE session = old.session;
END;
CREATE TRIGGER frontiers_follow_deleted_turns AFTER DELETE ON messages BEGIN
    DELETE FROM frontiers WHERE session = old.session;
END;
CREATE TRIGGER frontiers_follow_changed_chunks AFTER UPDATE ON source_chunks BEGIN
    DELETE FROM frontiers WHERE session = (SELECT session FROM sources WHERE num = old.source);
END;
CREATE TRIGGER frontiers_follow_deleted_chunks AFTER DELETE ON source_chunks BEGIN
    DELETE FROM frontiers WHERE session = (SELECT session FROM sources WHERE num = old.source);
END;
CREATE TRIGGER frontiers_follow_deleted_sources AFTER DELETE ON sources BEGIN
    DELETE FROM frontiers WHERE session = old.session;
END;
CREATE TRIGGER frontiers_follow_new_requests AFTER INSERT ON usage BEGIN
    DELETE FROM frontiers WHERE session = new.session AND (new.at IS NULL OR new.at < request);
END;
CREATE TRIGGER frontiers_follow_changed_requests AFTER UPDATE ON usage BEGIN
    DELETE FROM frontiers WHERE session IN (old.session, new.session)
        AND (new.session != old.session OR new.at IS NOT old.at OR new.at < request);
END;
CREATE TRIGGER frontiers_follow_deleted_requests AFTER DELETE ON usage BEGIN
    DELETE FROM frontiers WHERE session = old.session;
END;

-- What agents would make of standing rules, until the user decides. Each goes with the revision
-- that it would follow, so a purge takes it along.
CREATE TABLE proposals (
    num      INTEGER PRIMARY KEY AUTOINCREMENT,
    revision INTEGER NOT NULL REFERENCES revisions ON DELETE CASCADE,
    state    TEXT NOT NULL,
    body     TEXT NOT NULL,                 -- JSON
    agent    TEXT,
    at       INTEGER NOT NULL,
    decided  INTEGER NOT NULL DEFAULT 0,    -- it is kept, so that the decision can be undone
    UNIQUE (revision, state, body)
) STRICT;

-- What a batch changed besides records, by id; see `effects.rs`. Every save is a batch.
CREATE TABLE batch_effects (
    batch   INTEGER NOT NULL REFERENCES batches ON DELETE CASCADE,
    kind    TEXT NOT NULL,
    subject TEXT NOT NULL,
    project TEXT
) STRICT;
CREATE INDEX batch_effects_by_batch ON batch_effects (batch);
CREATE INDEX batches_by_label ON batches (label);

-- The ids of the memories and findings that agents are not told unasked in a project.
CREATE TABLE muted (
    item    TEXT NOT NULL,
    project TEXT NOT NULL,
    PRIMARY KEY (item, project)
) STRICT, WITHOUT ROWID;

-- The revisions of memories whose files the worker has found changed.
CREATE TABLE stale_revisions (
    revision INTEGER PRIMARY KEY REFERENCES revisions ON DELETE CASCADE
) STRICT;

-- These find what waits in review; see `doubts.rs`.
CREATE INDEX relations_flagged ON relations (revision, project, label, source, target)
WHERE state = 'current' AND label IN ('contradicts', 'duplicates');
CREATE INDEX memories_concurrent ON memories (id) WHERE concurrent;
CREATE INDEX memories_shadowed ON memories (replaced_by) WHERE shadowed;
CREATE INDEX memories_to_revisit ON memories (id) WHERE status = 'revisit';
CREATE INDEX memories_with_files ON memories (change, project)
WHERE state = 'current' AND (files != '[]' OR (origin = 'imported' AND instr(text, '/')));

-- Memories that differ only in age lie together here, so a briefing reads only the newest of each
-- class. It covers their summaries; see `summaries.rs`.
CREATE INDEX memories_by_class ON memories (
    project, kind || pinned || origin || importance || '+' || min(repeats, 3) || coalesce(status, ''),
    updated, kind, pinned, importance, repeats, origin, subsystem, status, expires, scope, agent, state
) WHERE state = 'current';

-- These find the few memories that others override, without a look at the rest.
CREATE INDEX memories_private_keys ON memories (key) WHERE key IS NOT NULL AND audience != 'team';
CREATE INDEX memories_awaiting_answer ON memories (project)
WHERE state = 'current' AND (concurrent OR origin = 'teammate') AND (pinned OR kind IN ('convention', 'preference'));
CREATE INDEX memories_global_keys ON memories (key) WHERE key IS NOT NULL AND project IS NULL;
CREATE INDEX memories_global ON memories (id) WHERE project IS NULL;
CREATE INDEX relations_overriding ON relations (label, source, target, revision, state)
WHERE label IN ('contradicts', 'overrides');

-- Why a turn is no longer current, where it is not that its source was rewritten. `rewound`: the
-- user went back, and the source still has it. `abandoned`: the same, and the source was rewritten
-- since. `reread`: a better parser has given its words again, so it stays only to be cited.
ALTER TABLE messages ADD COLUMN retired TEXT;
CREATE INDEX messages_retired ON messages (session, turn, retired) WHERE retired IS NOT NULL;

-- The turn that a request wrote, the branch that it was made on, and the plan's limits after it as
-- JSON. Those of format 1 have their session's last branch until their source is read again.
DROP TRIGGER usage_changing;
DROP TRIGGER usage_changed;
DROP TRIGGER sum_usage;
DROP TABLE usage_sums;
ALTER TABLE usage ADD COLUMN turn INTEGER;
ALTER TABLE usage ADD COLUMN branch TEXT;
ALTER TABLE usage ADD COLUMN limits TEXT;
UPDATE usage SET branch = (SELECT branch FROM sessions WHERE num = usage.session);
CREATE INDEX usage_limits ON usage (at) WHERE limits IS NOT NULL;

-- The sums of `1.sql`, now by branch as well.
CREATE TABLE usage_sums (
    session        INTEGER NOT NULL,
    hour           INTEGER NOT NULL,
    model          TEXT NOT NULL,
    branch         TEXT NOT NULL,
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
    PRIMARY KEY (session, hour, model, branch, tier, region, summed)
) STRICT, WITHOUT ROWID;

CREATE TRIGGER sum_usage INSTEAD OF INSERT ON usage_changes BEGIN
    INSERT INTO usage_sums
    SELECT session, iif(at >= 0, at / 3600000, -1), coalesce(model, ''), coalesce(branch, ''),
           coalesce(tier, ''), coalesce(region, ''), summed, new.sign, at, at,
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
CREATE TRIGGER usage_changing BEFORE UPDATE OF session, counted, at, model, branch, input, output, cache_read,
    cache_write, cache_write_1h, reasoning, tier, region, web_searches, summed, reported_usd ON usage
BEGIN INSERT INTO usage_changes VALUES (old.rowid, -1); END;
CREATE TRIGGER usage_changed AFTER UPDATE OF session, counted, at, model, branch, input, output, cache_read,
    cache_write, cache_write_1h, reasoning, tier, region, web_searches, summed, reported_usd ON usage
BEGIN INSERT INTO usage_changes VALUES (new.rowid, 1); END;
CREATE TRIGGER usage_sum_emptied AFTER UPDATE ON usage_sums WHEN new.requests = 0 BEGIN
    DELETE FROM usage_sums WHERE session = new.session AND hour = new.hour AND requests = 0;
END;
INSERT INTO usage_changes SELECT rowid, 1 FROM usage;

-- A session's current calls of each tool, added up. Any change drops the session's sums, and without
-- them its calls are read one by one.
CREATE TABLE tool_sums (
    session    INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    name       TEXT NOT NULL,
    calls      INTEGER NOT NULL,
    failed     INTEGER NOT NULL,
    first      INTEGER,                     -- unless a call has no time
    last       INTEGER,
    identities BLOB NOT NULL,               -- eight bytes each, big-endian
    UNIQUE (session, name)
) STRICT;
CREATE VIEW summed_tool_calls AS
SELECT session, name, count(*), sum(failed), iif(count(at) = count(*), min(at), NULL), max(at),
       unhex(group_concat(iif(identity IS NULL, '', printf('%016x', identity)), ''))
FROM tool_calls WHERE NOT replaced GROUP BY session, name;
INSERT INTO tool_sums SELECT * FROM summed_tool_calls;
CREATE TRIGGER tool_call_added AFTER INSERT ON tool_calls BEGIN DELETE FROM tool_sums WHERE session = new.session; END;
CREATE TRIGGER tool_call_changed AFTER UPDATE ON tool_calls BEGIN DELETE FROM tool_sums WHERE session = old.session; END;
CREATE TRIGGER tool_call_removed AFTER DELETE ON tool_calls BEGIN DELETE FROM tool_sums WHERE session = old.session; END;

-- Whether a program started the session, and no person.
ALTER TABLE sessions ADD COLUMN scripted INTEGER NOT NULL DEFAULT 0;

-- Whether a purge in format 1 may have cut words from it, which `meta.cuts` keeps out.
ALTER TABLE sessions ADD COLUMN has_cuts INTEGER NOT NULL DEFAULT 0;
UPDATE sessions SET has_cuts = 1 WHERE censored > 0;

-- Format 1 archived Keepwell's own text as it was. This is the last session that may hold such a
-- copy, and counts down as they are turned into references; see `own_copies.rs`.
INSERT INTO meta SELECT 'own-copies', num FROM sessions ORDER BY num DESC LIMIT 1;

-- It also kept each save of a thread whole; see `folding.rs`.
INSERT INTO meta SELECT 'fold-saves', '1' FROM sources LIMIT 1;

-- The memories that were given a narrower audience, until a sync takes back what it had sent.
CREATE TABLE withdrawals (
    record TEXT PRIMARY KEY
) STRICT, WITHOUT ROWID;

-- Not those that are local now: format 1 made a team's memory so when its key was saved locally.
INSERT INTO withdrawals
SELECT DISTINCT m.id FROM memories m JOIN revisions r ON r.record = m.id
WHERE m.audience = 'personal' AND r.audience = 'team' AND NOT r.teammate;

-- The files with large results that were kept out: of an excluded call, or else of one of Keepwell's.
CREATE TABLE saved_results (
    source   INTEGER NOT NULL REFERENCES sources ON DELETE CASCADE,
    name     TEXT NOT NULL,
    excluded INTEGER NOT NULL,
    PRIMARY KEY (source, name, excluded)
) STRICT, WITHOUT ROWID;

-- Salted hashes of the secrets that were known at a source's end; see `repeats.rs`. They are never
-- synced or exported.
CREATE TABLE seen_secrets (
    source INTEGER PRIMARY KEY REFERENCES sources ON DELETE CASCADE,
    hashes TEXT NOT NULL,
    swept  INTEGER NOT NULL DEFAULT 0       -- whether all of the source has been searched for them
) STRICT;
CREATE INDEX seen_secrets_unswept ON seen_secrets (source) WHERE NOT swept;

-- The sessions from which words were cut on request. No change of the rules brings those back.
CREATE TABLE sealed_sessions (
    session INTEGER PRIMARY KEY REFERENCES sessions ON DELETE CASCADE
) STRICT;
INSERT INTO sealed_sessions SELECT num FROM sessions WHERE censored > 0;

-- The sources that earlier rules cut, and whose files have yet to be read under today's.
CREATE TABLE recoverable_sources (
    source INTEGER PRIMARY KEY REFERENCES sources ON DELETE CASCADE
) STRICT;
