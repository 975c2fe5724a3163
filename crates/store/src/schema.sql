-- Written for SQLite; db/postgres.rs adapts the types. Times are Unix milliseconds, and enums are
-- the codes in the model. Ids of events, runs, batches and audit entries hold their creation time.

CREATE TABLE meta (
    name  TEXT PRIMARY KEY,
    value INTEGER NOT NULL
) WITHOUT ROWID;

-- A node's row is the lease on all the runs that it has claimed.
CREATE TABLE nodes (
    id         INTEGER PRIMARY KEY,
    expires_at INTEGER NOT NULL
);

CREATE TABLE workspaces (
    id       INTEGER PRIMARY KEY,
    name     TEXT NOT NULL UNIQUE,
    plan     TEXT NOT NULL,
    settings BLOB                       -- encrypted; null until the first deploy
);
INSERT INTO workspaces (id, name, plan) VALUES (1, 'default', '{}');

CREATE TABLE sources (
    id           INTEGER PRIMARY KEY,
    workspace_id INTEGER NOT NULL,
    name         TEXT NOT NULL,
    version      INTEGER NOT NULL,
    config       BLOB NOT NULL,         -- encrypted
    from_files   INTEGER NOT NULL,
    deleted      INTEGER NOT NULL,
    UNIQUE (workspace_id, name)
);

CREATE TABLE accounts (
    source_id     INTEGER NOT NULL,
    name          TEXT NOT NULL,
    first_seen_at INTEGER NOT NULL,
    PRIMARY KEY (source_id, name)
) WITHOUT ROWID;

-- Whatever changes a hook's runs or batches locks its row first.
CREATE TABLE hooks (
    id           INTEGER PRIMARY KEY,
    workspace_id INTEGER NOT NULL,
    name         TEXT NOT NULL,
    version      INTEGER NOT NULL,
    config       BLOB NOT NULL,         -- encrypted
    switched     INTEGER,               -- on or off by a person, which overrides the config
    from_files   INTEGER NOT NULL,
    deleted      INTEGER NOT NULL,
    pace         TEXT NOT NULL,
    UNIQUE (workspace_id, name)
);

CREATE TABLE hook_versions (
    hook_id    INTEGER NOT NULL,
    version    INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    program    BLOB,                    -- null for a forward
    PRIMARY KEY (hook_id, version)
);

CREATE TABLE events (
    id              INTEGER PRIMARY KEY,
    workspace_id    INTEGER NOT NULL,
    source_id       INTEGER,
    origin          INTEGER NOT NULL,
    type            TEXT NOT NULL,
    provider_id     TEXT,
    account         TEXT,
    resource_id     TEXT,
    resource        INTEGER,            -- a hash of the account and the resource's kind and id
    carries         INTEGER NOT NULL,
    occurred_at     INTEGER,
    version_at      INTEGER,
    size            INTEGER NOT NULL,
    parent_event_id INTEGER             -- for the event of a called run
);
CREATE INDEX events_by_resource ON events (resource_id) WHERE resource_id IS NOT NULL;
CREATE INDEX events_by_parent ON events (parent_event_id) WHERE parent_event_id IS NOT NULL;

-- An event with no row here has been erased.
CREATE TABLE payloads (
    event_id INTEGER PRIMARY KEY,
    data     BLOB NOT NULL              -- headers and body, compressed
);

-- Outlives its event. The scope is a source's id, or a hook's id negated for an Idempotency-Key.
CREATE TABLE receipts (
    delivery_id TEXT NOT NULL,
    scope       INTEGER NOT NULL,
    event_id    INTEGER NOT NULL,
    PRIMARY KEY (delivery_id, scope)
) WITHOUT ROWID;

-- Deliveries that were acknowledged, and whose body has yet to be fetched from their provider.
CREATE TABLE stubs (
    event_id   INTEGER PRIMARY KEY,     -- the id that the sender was given
    source_id  INTEGER NOT NULL,
    url        TEXT NOT NULL,
    expires_at INTEGER NOT NULL,
    due_at     INTEGER NOT NULL,
    payload    BLOB NOT NULL
);

CREATE TABLE quarantine (
    id          INTEGER PRIMARY KEY,
    source_id   INTEGER NOT NULL,
    fingerprint INTEGER NOT NULL,       -- the same for a delivery that is sent again
    judged_by   INTEGER NOT NULL,       -- the version of the source that last refused it
    cost        INTEGER NOT NULL,       -- the bytes that it counts for
    unsigned    INTEGER NOT NULL,
    times       INTEGER NOT NULL,
    last_at     INTEGER NOT NULL,
    code        TEXT NOT NULL,
    reason      TEXT NOT NULL,
    type        TEXT NOT NULL,
    provider_id TEXT,
    account     TEXT,
    resource_id TEXT,
    size        INTEGER NOT NULL,
    headers     BLOB NOT NULL,          -- encrypted, as they may hold the sender's credentials
    body        BLOB NOT NULL,
    UNIQUE (source_id, fingerprint)
);
CREATE INDEX quarantine_by_source ON quarantine (source_id, id);
CREATE INDEX quarantine_by_judge ON quarantine (source_id, judged_by, id);

-- Whatever changes a source's quarantine locks its row here first.
CREATE TABLE quarantine_totals (
    source_id INTEGER PRIMARY KEY,
    totals    TEXT NOT NULL
);

CREATE TABLE pollers (
    source_id INTEGER PRIMARY KEY,
    node_id   INTEGER,                  -- who is polling
    epoch     INTEGER NOT NULL,
    state     TEXT NOT NULL
);

CREATE TABLE runs (
    id                 INTEGER PRIMARY KEY,
    hook_id            INTEGER NOT NULL,
    status             INTEGER NOT NULL,
    origin             INTEGER NOT NULL,
    event_id           INTEGER NOT NULL,
    chain_id           INTEGER,         -- the chain's first run; null on that run itself
    next_run_id        INTEGER,
    latest_run_id      INTEGER,         -- null on the latest run itself
    replayed_from      INTEGER,
    parent_run_id      INTEGER,
    batch_id           INTEGER,
    updated_at         INTEGER NOT NULL,
    attempt            INTEGER NOT NULL,
    epoch              INTEGER NOT NULL, -- the last one, kept for when the run has left the queue
    whole_state        INTEGER NOT NULL,
    erased             INTEGER NOT NULL,
    recovered          INTEGER NOT NULL, -- an earlier replay in the chain succeeded
    skip_completed     INTEGER NOT NULL,
    has_failed_actions INTEGER NOT NULL,
    usage              INTEGER NOT NULL,
    depth              INTEGER NOT NULL, -- how many calls lead to it
    key_seed           INTEGER,         -- for a called run, from its parent
    type               TEXT NOT NULL,
    account            TEXT,
    writes             TEXT,            -- the chain's completed writes, counted by target
    error_code         TEXT,
    error_group        TEXT,
    error_message      TEXT
);
CREATE INDEX runs_by_status ON runs (hook_id, status, id);
CREATE INDEX runs_by_event ON runs (event_id);
CREATE INDEX runs_by_type ON runs (hook_id, type, id);
CREATE INDEX runs_by_account ON runs (hook_id, account, id) WHERE account IS NOT NULL;
CREATE INDEX runs_by_origin ON runs (hook_id, origin, id) WHERE origin <> 0;
CREATE INDEX runs_by_batch ON runs (batch_id, id) WHERE batch_id IS NOT NULL;
CREATE INDEX runs_by_parent ON runs (parent_run_id) WHERE parent_run_id IS NOT NULL;
CREATE INDEX runs_with_failed_actions ON runs (hook_id, id) WHERE has_failed_actions = 1;
-- A run has an error group exactly while it is the latest of an unresolved chain.
CREATE INDEX runs_unresolved ON runs (hook_id, id) WHERE error_group IS NOT NULL;
CREATE INDEX runs_by_error_group ON runs (hook_id, error_group, id) WHERE error_group IS NOT NULL;

-- One row for each unfinished run.
CREATE TABLE queue (
    run_id          INTEGER PRIMARY KEY,
    hook_id         INTEGER NOT NULL,
    lane            INTEGER NOT NULL,
    due_at          INTEGER NOT NULL,
    node_id         INTEGER,            -- who has claimed it
    epoch           INTEGER NOT NULL,   -- raised by each claim; only the holder of the latest may write
    consent         INTEGER NOT NULL,
    resource        INTEGER,
    in_line         INTEGER NOT NULL,   -- others for its resource must take turns with it
    rest            INTEGER NOT NULL,   -- see queue::Rest
    cancelled       INTEGER NOT NULL,
    spent           INTEGER NOT NULL,
    ends_at         INTEGER,
    throttled_since INTEGER,
    early           INTEGER NOT NULL,
    waits_for       TEXT,               -- the destination whose return brings it forward
    batch_id        INTEGER,            -- the batch whose tally follows it
    batch_retrying  INTEGER NOT NULL
);
CREATE INDEX queue_due ON queue (hook_id, lane, due_at, run_id) WHERE node_id IS NULL;
CREATE INDEX queue_claimed ON queue (hook_id, lane, node_id) WHERE node_id IS NOT NULL;
CREATE INDEX queue_line ON queue (hook_id, resource, run_id) WHERE in_line = 1;
CREATE INDEX queue_waiting_for ON queue (hook_id, waits_for, lane, run_id) WHERE waits_for IS NOT NULL;

-- Each row holds some records. A chain's journal is its runs' rows, in key order.
CREATE TABLE journal (
    run_id  INTEGER NOT NULL,
    place   INTEGER NOT NULL,           -- the epoch, then a count within it
    records BLOB NOT NULL,
    PRIMARY KEY (run_id, place)
);

CREATE TABLE batches (
    id        INTEGER PRIMARY KEY,
    hook_id   INTEGER NOT NULL,
    request   TEXT NOT NULL,
    course    TEXT NOT NULL,
    active    INTEGER NOT NULL,
    dismissed INTEGER NOT NULL
);
CREATE INDEX batches_by_hook ON batches (hook_id, id);
CREATE UNIQUE INDEX batches_active ON batches (hook_id) WHERE active = 1;

-- The chains that a batch has yet to send.
CREATE TABLE batch_members (
    batch_id INTEGER NOT NULL,
    event_id INTEGER NOT NULL,
    run_id   INTEGER NOT NULL,          -- the chain's latest run when it was listed
    PRIMARY KEY (batch_id, event_id)
) WITHOUT ROWID;

CREATE TABLE usage (
    workspace_id INTEGER NOT NULL,
    month        INTEGER NOT NULL,
    hook_id      INTEGER NOT NULL,
    actions      INTEGER NOT NULL,
    PRIMARY KEY (workspace_id, month, hook_id)
) WITHOUT ROWID;

CREATE TABLE audit (
    id           INTEGER PRIMARY KEY,
    workspace_id INTEGER NOT NULL,
    actor        TEXT NOT NULL,
    action       TEXT NOT NULL,
    target       TEXT NOT NULL,
    details      TEXT NOT NULL
);
CREATE INDEX audit_by_workspace ON audit (workspace_id, id);
