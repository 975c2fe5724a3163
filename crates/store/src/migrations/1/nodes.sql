CREATE TABLE meta (
    name  TEXT PRIMARY KEY,
    value INTEGER NOT NULL
) WITHOUT ROWID;

-- A node's row is the lease on all the runs that it has claimed.
CREATE TABLE nodes (
    id         INTEGER PRIMARY KEY,
    term       INTEGER NOT NULL,        -- see nodes::Term
    expires_at INTEGER NOT NULL,
    sessions   TEXT NOT NULL,           -- the application_name of its connections
    follows    INTEGER NOT NULL         -- someone reads the run stream there
);

-- Attempts that have ended, until the node that follows them takes them.
CREATE TABLE relayed_runs (
    node_id      INTEGER NOT NULL,
    run_id       INTEGER NOT NULL,
    workspace_id INTEGER NOT NULL,
    hook_id      INTEGER NOT NULL,
    PRIMARY KEY (node_id, run_id)
) WITHOUT ROWID;
