CREATE TABLE workspaces (
    id       INTEGER PRIMARY KEY,
    name     TEXT NOT NULL UNIQUE,
    plan     TEXT NOT NULL,
    settings BLOB                       -- encrypted; null until the first deploy
);
INSERT INTO workspaces (id, name, plan) VALUES (1, 'default', '{}');

CREATE TABLE tokens (
    id           INTEGER PRIMARY KEY,
    workspace_id INTEGER NOT NULL,
    name         TEXT NOT NULL,
    role         INTEGER NOT NULL,
    hash         BLOB NOT NULL UNIQUE,
    revoked_at   INTEGER
);
CREATE INDEX tokens_by_workspace ON tokens (workspace_id, id);

-- The dashboard's sessions, and its one-time links.
CREATE TABLE sessions (
    hash    BLOB PRIMARY KEY,
    token   BLOB NOT NULL,              -- the hash of the token that it acts as
    ends_at INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX sessions_by_end ON sessions (ends_at);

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
