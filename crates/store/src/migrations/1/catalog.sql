CREATE TABLE sources (
    id           INTEGER PRIMARY KEY,
    workspace_id INTEGER NOT NULL,
    name         TEXT NOT NULL,
    version      INTEGER NOT NULL,
    config       BLOB NOT NULL,         -- encrypted
    enabled      INTEGER NOT NULL,
    from_files   INTEGER NOT NULL,
    deleted      INTEGER NOT NULL,
    UNIQUE (workspace_id, name)
);

CREATE TABLE accounts (
    source_id     INTEGER NOT NULL,
    name          TEXT NOT NULL,
    first_seen_at INTEGER NOT NULL,
    enabled       INTEGER NOT NULL DEFAULT 1, -- only a person changes it
    active        INTEGER NOT NULL,
    switched_at   INTEGER NOT NULL,     -- when the app was last uninstalled, or installed again
    config        BLOB,                 -- encrypted; null unless it was given through the API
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
    held         INTEGER NOT NULL DEFAULT 0, -- off since a restore, until a person switches it on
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

-- Each version of each hook and source.
CREATE TABLE catalog_history (
    kind       INTEGER NOT NULL,
    id         INTEGER NOT NULL,
    version    INTEGER NOT NULL,
    created_at INTEGER NOT NULL,
    actor      TEXT NOT NULL,
    from_files INTEGER NOT NULL,
    settings   BLOB NOT NULL,           -- encrypted, and without secrets
    PRIMARY KEY (kind, id, version)
);

-- The rows that recent changes wrote.
CREATE TABLE catalog_changes (
    base INTEGER NOT NULL,              -- the catalog's version before the change
    kind INTEGER NOT NULL,
    id   INTEGER NOT NULL,
    name TEXT NOT NULL,                 -- an account's
    PRIMARY KEY (base, kind, id, name)
) WITHOUT ROWID;
