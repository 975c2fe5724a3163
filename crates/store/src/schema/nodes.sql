CREATE TABLE meta (
    name  TEXT PRIMARY KEY,
    value INTEGER NOT NULL
) WITHOUT ROWID;

-- A node's row is the lease on all the runs that it has claimed.
CREATE TABLE nodes (
    id         INTEGER PRIMARY KEY,
    expires_at INTEGER NOT NULL
);
