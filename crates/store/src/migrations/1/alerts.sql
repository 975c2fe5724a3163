CREATE TABLE alerts (
    id           INTEGER PRIMARY KEY,
    workspace_id INTEGER NOT NULL,
    kind         INTEGER NOT NULL,
    subject      TEXT NOT NULL,
    text         TEXT NOT NULL,
    cleared_at   INTEGER,
    url_told     INTEGER,               -- the last state that was told there
    url_error    TEXT,
    email_told   INTEGER,
    email_error  TEXT,
    settled      INTEGER NOT NULL       -- it has cleared, and nothing is left to tell
);
CREATE INDEX alerts_by_workspace ON alerts (workspace_id, id);
CREATE INDEX alerts_unsettled ON alerts (id) WHERE settled = 0;
CREATE UNIQUE INDEX alerts_open ON alerts (workspace_id, kind, subject) WHERE cleared_at IS NULL;

-- How often each source's deliveries come.
CREATE TABLE rhythms (
    source_id INTEGER PRIMARY KEY,
    rhythm    TEXT NOT NULL
);
