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
    parent_event_id INTEGER,            -- for the event of a called run
    reconciliation_id INTEGER,          -- for a recovered event
    duplicate_of    INTEGER,            -- the recovered event that kept this real one from running
    removed         INTEGER,            -- null while it has its payload; 0 if expired, 1 if erased
    arrived_at      INTEGER             -- for one released from the quarantine, when its delivery came
);
CREATE INDEX events_recovered ON events (resource) WHERE reconciliation_id IS NOT NULL;
CREATE INDEX events_by_resource ON events (resource_id) WHERE resource_id IS NOT NULL;
-- Negated, so that no planner takes it for a look-up that merely mentions the source.
CREATE INDEX events_by_source ON events ((-source_id) /*pg , id */);
CREATE INDEX events_by_parent ON events (parent_event_id) WHERE parent_event_id IS NOT NULL;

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

CREATE TABLE erasures (
    id               INTEGER PRIMARY KEY,
    workspace_id     INTEGER NOT NULL,
    source_id        INTEGER,
    step             INTEGER NOT NULL,  -- raised by each step, so that of two nodes only one takes it
    due_at           INTEGER,           -- when any node may take it up; null once it is done
    awaited_event_id INTEGER,           -- it does not begin until this event's hooks are done with it
    state            TEXT NOT NULL
);
CREATE INDEX erasures_unfinished ON erasures (id) WHERE due_at IS NOT NULL;
CREATE INDEX erasures_awaiting ON erasures (awaited_event_id) WHERE awaited_event_id IS NOT NULL;

-- What has been erased, so that it is not fetched from its provider again.
CREATE TABLE tombstones (
    source_id INTEGER NOT NULL,
    subject   INTEGER NOT NULL,         -- a hash of an account, or of a resource or person in one
    through   INTEGER NOT NULL,
    PRIMARY KEY (source_id, subject)
) WITHOUT ROWID;
