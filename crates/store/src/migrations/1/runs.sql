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
-- SQLite ends every index with the row's id by itself.
CREATE INDEX runs_by_status ON runs (hook_id, status /*pg , id */);
CREATE INDEX runs_by_event ON runs (event_id);
CREATE INDEX runs_by_type ON runs (hook_id, type /*pg , id */);
CREATE INDEX runs_by_account ON runs (hook_id, account /*pg , id */) WHERE account IS NOT NULL;
CREATE INDEX runs_by_origin ON runs (hook_id, origin /*pg , id */) WHERE origin <> 0;
CREATE INDEX runs_by_batch ON runs (batch_id /*pg , id */) WHERE batch_id IS NOT NULL;
CREATE INDEX runs_by_parent ON runs (parent_run_id) WHERE parent_run_id IS NOT NULL;
CREATE INDEX runs_with_failed_actions ON runs (hook_id /*pg , id */) WHERE has_failed_actions = 1;
-- A run has an error group exactly while it is the latest of an unresolved chain.
CREATE INDEX runs_unresolved ON runs (hook_id /*pg , id */) WHERE error_group IS NOT NULL;
CREATE INDEX runs_by_error_group ON runs (hook_id, error_group /*pg , id */) WHERE error_group IS NOT NULL;
-- For alerts: unresolved chains that nothing more will happen to.
CREATE INDEX runs_given_up ON runs (hook_id, updated_at) WHERE error_group IS NOT NULL AND status = 5;
CREATE INDEX runs_expiring ON runs (hook_id, updated_at) WHERE error_group IS NOT NULL AND status IN (5, 7);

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
CREATE INDEX queue_due ON queue (hook_id, lane, due_at /*pg , run_id */) WHERE node_id IS NULL;
CREATE INDEX queue_claimed ON queue (hook_id, lane, node_id) WHERE node_id IS NOT NULL;
CREATE INDEX queue_line ON queue (hook_id, resource /*pg , run_id */) WHERE in_line = 1;
CREATE INDEX queue_waiting_for ON queue (hook_id, waits_for, lane /*pg , run_id */) WHERE waits_for IS NOT NULL;

-- Each row holds some records. A chain's journal is its runs' rows, in key order.
CREATE TABLE journal (
    run_id  INTEGER NOT NULL,
    place   INTEGER NOT NULL,           -- the epoch, then a count within it; negative if left by an expired run
    sent    INTEGER NOT NULL,           -- the actions cleared under this epoch so far; 0 in its ending's part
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

-- That a hook has run on an event, for when the run has expired and it still matters.
CREATE TABLE expired_runs (
    event_id  INTEGER NOT NULL,
    hook_id   INTEGER NOT NULL,
    succeeded INTEGER NOT NULL,
    PRIMARY KEY (event_id, hook_id)
) WITHOUT ROWID;

-- Events that expiry has come to, and had to leave.
CREATE TABLE kept_events (
    event_id     INTEGER PRIMARY KEY,
    workspace_id INTEGER NOT NULL,
    since        INTEGER NOT NULL       -- it is looked at again one retention period after this
);
CREATE INDEX kept_events_due ON kept_events (workspace_id, since, event_id);

-- How far expiry has come through `events`.
CREATE TABLE expiry_marks (
    workspace_id INTEGER PRIMARY KEY,   -- 0 for those that have no row yet
    payloads     INTEGER NOT NULL,
    records      INTEGER NOT NULL
);

-- Every row of the queue dies young, so it is vacuumed by count rather than by share.
/*pg ALTER TABLE queue SET (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 5000,
                            autovacuum_vacuum_cost_delay = 0); */
