-- Outside channels and their deliveries, inbound hooks, and the processes of the HTTP API.

ALTER TABLE notices ADD COLUMN delivery TEXT;  -- over all of its channels; NULL when it goes to none
ALTER TABLE notices ADD COLUMN delivery_error TEXT;
ALTER TABLE job_runs ADD COLUMN notice_id BIGINT;  -- of its result

CREATE TABLE channels (
    id TEXT PRIMARY KEY,
    owner_uid BIGINT NOT NULL REFERENCES accounts ON DELETE CASCADE,
    kind TEXT NOT NULL,
    name TEXT NOT NULL,
    shown TEXT NOT NULL,  -- the address as it may be listed
    address TEXT NOT NULL,  -- a chat's id, or a URL, which is a secret
    bearer TEXT,
    by_admin INTEGER NOT NULL,
    failures BIGINT NOT NULL,  -- in a row
    retry_at BIGINT,
    error TEXT,
    UNIQUE (owner_uid, name)
);
CREATE UNIQUE INDEX channels_by_chat ON channels (address) WHERE kind = 'telegram';

-- A row goes once its last part has been taken.
CREATE TABLE deliveries (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    channel_id TEXT NOT NULL REFERENCES channels ON DELETE CASCADE,
    notice_id BIGINT REFERENCES notices ON DELETE CASCADE,
    message TEXT NOT NULL,  -- JSON Message
    queued_at BIGINT NOT NULL,
    parts_sent BIGINT NOT NULL,
    given_up INTEGER NOT NULL,
    error TEXT
);
CREATE INDEX deliveries_by_channel ON deliveries (channel_id, given_up, id);
CREATE INDEX deliveries_by_notice ON deliveries (notice_id);

-- At most one row.
CREATE TABLE telegram_bot (
    id BIGINT PRIMARY KEY,
    username TEXT NOT NULL,
    token TEXT NOT NULL,
    endpoint TEXT NOT NULL,
    set_by_uid BIGINT REFERENCES accounts ON DELETE SET NULL,
    next_update_id BIGINT,
    handled_at BIGINT,  -- of the update before that one
    error TEXT
);

CREATE TABLE link_codes (
    owner_uid BIGINT PRIMARY KEY REFERENCES accounts ON DELETE CASCADE,
    code_hash TEXT NOT NULL UNIQUE,
    expires_at BIGINT NOT NULL
);

CREATE TABLE hooks (
    id TEXT PRIMARY KEY,
    owner_uid BIGINT NOT NULL REFERENCES accounts ON DELETE CASCADE,
    name TEXT NOT NULL,
    pid TEXT NOT NULL,  -- not a reference: a hook whose process is gone must fail aloud, not vanish
    conversation_id TEXT NOT NULL,
    instruction TEXT NOT NULL,
    quiet INTEGER NOT NULL,
    per_hour BIGINT NOT NULL,
    hour_began_at BIGINT NOT NULL,
    fired_in_hour BIGINT NOT NULL,
    last_fired_at BIGINT,
    secret_hash TEXT NOT NULL,
    UNIQUE (owner_uid, name)
);

CREATE TABLE one_off_processes (pid TEXT PRIMARY KEY REFERENCES processes ON DELETE CASCADE);
