-- People's accounts on mail and calendar servers.

CREATE TABLE remote_accounts (
    id TEXT PRIMARY KEY,
    owner_uid BIGINT NOT NULL REFERENCES accounts ON DELETE CASCADE,
    kind TEXT NOT NULL,  -- mail or calendar
    name TEXT NOT NULL,
    user_name TEXT NOT NULL,
    password TEXT NOT NULL,
    settings TEXT NOT NULL,  -- JSON, whose form depends on the kind; it has the server's address
    by_admin INTEGER NOT NULL,
    created_at BIGINT NOT NULL,
    UNIQUE (owner_uid, kind, name)
);
