-- Repositories and packages.

CREATE TABLE repos (
    id TEXT PRIMARY KEY,
    owner_uid BIGINT NOT NULL REFERENCES accounts ON DELETE CASCADE,
    name TEXT NOT NULL,
    folder TEXT NOT NULL,
    head TEXT,
    tracked TEXT NOT NULL,  -- JSON Index
    UNIQUE (owner_uid, name)
);

CREATE TABLE git_objects (
    repo_id TEXT NOT NULL REFERENCES repos ON DELETE CASCADE,
    sha TEXT NOT NULL,
    data BLOB NOT NULL,  -- as git keeps a loose object
    PRIMARY KEY (repo_id, sha)
);

CREATE TABLE packages (
    repo_id TEXT PRIMARY KEY REFERENCES repos ON DELETE CASCADE,
    package TEXT NOT NULL  -- JSON Package
);

CREATE TABLE package_accounts (
    uid BIGINT PRIMARY KEY REFERENCES accounts ON DELETE CASCADE,
    repo_id TEXT NOT NULL REFERENCES packages ON DELETE CASCADE,
    agent TEXT NOT NULL,  -- empty for the package's own account
    UNIQUE (repo_id, agent)
);
