-- Each workspace's events, failures and latencies, by the minute and by the hour.
CREATE TABLE tallies (
    workspace_id INTEGER NOT NULL,
    length       INTEGER NOT NULL,      -- in milliseconds
    from_at      INTEGER NOT NULL,
    tally        TEXT NOT NULL,
    PRIMARY KEY (workspace_id, length, from_at)
) WITHOUT ROWID;
