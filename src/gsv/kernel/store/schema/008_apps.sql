-- The agent app

CREATE TABLE app_conversations (
    pid TEXT PRIMARY KEY REFERENCES processes ON DELETE CASCADE,
    owner_uid BIGINT NOT NULL,
    is_saved INTEGER NOT NULL,
    slot BIGINT,  -- NULL until a turn has completed
    title TEXT NOT NULL,
    turns BIGINT NOT NULL,
    model TEXT NOT NULL,
    folder TEXT NOT NULL,
    runtimes TEXT NOT NULL,  -- JSON Runtimes
    updated_at BIGINT NOT NULL,
    UNIQUE (owner_uid, slot)
);

CREATE TABLE app_tallies (
    uid BIGINT PRIMARY KEY REFERENCES accounts ON DELETE CASCADE,
    tally TEXT NOT NULL  -- JSON Tally
);
