-- See jobs.rs.
CREATE TABLE jobs (
    kind             INTEGER NOT NULL,
    key              INTEGER NOT NULL,
    workspace_id     INTEGER NOT NULL,
    source_id        INTEGER,
    awaited_event_id INTEGER,           -- it does not begin until this event's hooks are done with it
    due_at           INTEGER NOT NULL,
    node_id          INTEGER,           -- who has claimed it
    epoch            INTEGER NOT NULL,
    state            TEXT NOT NULL,
    PRIMARY KEY (kind, key)
);
CREATE INDEX jobs_due ON jobs (kind, due_at, key);
CREATE INDEX jobs_awaiting ON jobs (awaited_event_id) WHERE awaited_event_id IS NOT NULL;

-- Only its encrypted settings tell whether a source is a poller. The job of any other source does nothing.
INSERT INTO jobs (kind, key, workspace_id, source_id, due_at, epoch, state)
SELECT 0, s.id, s.workspace_id, s.id, 1, 0, COALESCE(p.state, '{}')
FROM sources s LEFT JOIN pollers p ON p.source_id = s.id;
DROP TABLE pollers;

INSERT INTO jobs (kind, key, workspace_id, source_id, due_at, epoch, state)
SELECT 1, r.id, s.workspace_id, s.id, 1, 0, r.request
FROM reconciliations r JOIN sources s ON s.id = r.source_id WHERE r.running = 1;
ALTER TABLE reconciliations DROP COLUMN node_id;
ALTER TABLE reconciliations DROP COLUMN epoch;
ALTER TABLE reconciliations DROP COLUMN request;

INSERT INTO jobs (kind, key, workspace_id, due_at, epoch, state)
SELECT 2, id, workspace_id, 1, 0, 'null' FROM recoveries WHERE active = 1;
ALTER TABLE recoveries DROP COLUMN node_id;
ALTER TABLE recoveries DROP COLUMN epoch;

-- The audit log is the record of an erasure that is done.
INSERT INTO jobs (kind, key, workspace_id, source_id, awaited_event_id, due_at, epoch, state)
SELECT 3, id, workspace_id, source_id, awaited_event_id, 1, 0, state FROM erasures WHERE due_at IS NOT NULL;
DROP TABLE erasures;

INSERT INTO jobs (kind, key, workspace_id, source_id, due_at, epoch, state)
SELECT 4, b.event_id, s.workspace_id, s.id, 1, 0, 'null' FROM stubs b JOIN sources s ON s.id = b.source_id;
ALTER TABLE stubs DROP COLUMN due_at;

INSERT INTO jobs (kind, key, workspace_id, due_at, epoch, state)
SELECT 5, b.id, h.workspace_id, 1, 0, 'null' FROM batches b JOIN hooks h ON h.id = b.hook_id WHERE b.active = 1;

ALTER TABLE receipts RENAME TO dedup_keys;
ALTER TABLE rhythms RENAME TO baselines;
ALTER TABLE baselines RENAME COLUMN rhythm TO baseline;
ALTER TABLE tallies RENAME TO traffic;
ALTER TABLE traffic RENAME COLUMN tally TO counts;
ALTER TABLE batches RENAME COLUMN course TO progress;
ALTER TABLE queue RENAME COLUMN rest TO wait_reason;

-- A node of format 1 checks the format only when it starts. If one that had stalled wakes up, the new column keeps it
-- from taking a lease, and the renamed ones from loading the catalog, storing a refused delivery or starting a session.
DROP TABLE nodes;
CREATE TABLE nodes (
    id         INTEGER PRIMARY KEY,
    term       INTEGER NOT NULL,        -- see nodes.rs
    expires_at INTEGER NOT NULL,
    sessions   TEXT NOT NULL,           -- the application_name of its connections
    follows    INTEGER NOT NULL,        -- someone reads the run stream there
    format     INTEGER NOT NULL
);
ALTER TABLE hooks RENAME COLUMN switched TO enabled_override;
ALTER TABLE quarantine RENAME COLUMN judged_by TO source_version;
ALTER TABLE sessions RENAME COLUMN token TO token_hash;
UPDATE meta SET value = value + 1 WHERE name = 'catalog';
DELETE FROM catalog_changes;
