-- Devices

CREATE TABLE devices (
    device_id TEXT PRIMARY KEY,
    owner_uid BIGINT NOT NULL REFERENCES accounts ON DELETE CASCADE,
    pid TEXT UNIQUE REFERENCES processes ON DELETE CASCADE,  -- the only process that sees it, if it is attached
    label TEXT NOT NULL,
    description TEXT NOT NULL,
    platform TEXT NOT NULL,
    workspace TEXT NOT NULL,
    confinement TEXT,
    connection_id TEXT,  -- NULL while it is offline
    last_seen_at BIGINT NOT NULL
);
CREATE INDEX devices_by_owner ON devices (owner_uid, pid);

CREATE TABLE device_shares (
    device_id TEXT NOT NULL REFERENCES devices ON DELETE CASCADE,
    uid BIGINT NOT NULL REFERENCES accounts ON DELETE CASCADE,
    PRIMARY KEY (device_id, uid)
);
CREATE INDEX device_shares_by_account ON device_shares (uid);

-- A command may run only while its row is here.
CREATE TABLE device_sessions (
    session_id TEXT PRIMARY KEY,
    device_id TEXT NOT NULL REFERENCES devices ON DELETE CASCADE,
    instance TEXT NOT NULL,
    owner_uid BIGINT NOT NULL,
    starter TEXT NOT NULL,  -- a pid, or outside a process a uid
    script TEXT NOT NULL,  -- its beginning
    position BIGINT NOT NULL,  -- of the last output that was stored
    expires_at BIGINT NOT NULL
);
CREATE INDEX device_sessions_by_starter ON device_sessions (starter);

-- The request behind a process's intent, to send again after a restart.
CREATE TABLE device_intents (
    pid TEXT PRIMARY KEY REFERENCES processes ON DELETE CASCADE,
    intent BLOB NOT NULL  -- MessagePack Intent
);
