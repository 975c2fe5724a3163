-- The reconcilable types that a source has been sent, or names in its settings.
CREATE TABLE source_types (
    source_id     INTEGER NOT NULL,
    type          TEXT NOT NULL,
    first_seen_at INTEGER NOT NULL,
    delivered     INTEGER NOT NULL,
    looked_at     INTEGER,              -- when the schedule last came to it
    PRIMARY KEY (source_id, type)
) WITHOUT ROWID;

CREATE TABLE watermarks (
    source_id INTEGER NOT NULL,
    account   TEXT NOT NULL,
    type      TEXT NOT NULL,
    through   INTEGER NOT NULL,         -- 0 until a window has been read whole
    error     TEXT,
    PRIMARY KEY (source_id, account, type)
) WITHOUT ROWID;

CREATE TABLE reconciliations (
    id        INTEGER PRIMARY KEY,
    source_id INTEGER NOT NULL,
    scheduled INTEGER NOT NULL,
    running   INTEGER NOT NULL,
    node_id   INTEGER,                  -- who has claimed it
    epoch     INTEGER NOT NULL,
    checked   INTEGER NOT NULL,
    gaps      INTEGER NOT NULL,
    recovered INTEGER NOT NULL,
    request   TEXT,                     -- null once it has ended
    report    TEXT NOT NULL
);
CREATE INDEX reconciliations_by_source ON reconciliations (source_id, id);
CREATE INDEX reconciliations_running ON reconciliations (id) WHERE running = 1;

CREATE TABLE recoveries (
    id           INTEGER PRIMARY KEY,
    workspace_id INTEGER NOT NULL,
    from_at      INTEGER NOT NULL,
    to_at        INTEGER NOT NULL,
    first_id     INTEGER NOT NULL,      -- the same window, as ids
    end_id       INTEGER NOT NULL,
    source_id    INTEGER,
    account      TEXT,
    state        TEXT NOT NULL,
    active       INTEGER NOT NULL,
    node_id      INTEGER,               -- who is carrying it out
    epoch        INTEGER NOT NULL
);
CREATE INDEX recoveries_by_workspace ON recoveries (workspace_id, id);
CREATE INDEX recoveries_active ON recoveries (id) WHERE active = 1;
-- The events that may belong to an earlier window than their ids tell.
CREATE INDEX events_stored_late ON events (id) WHERE arrived_at IS NOT NULL OR reconciliation_id IS NOT NULL;
