-- Secrets that web requests can carry.

CREATE TABLE net_secrets (
    owner_uid BIGINT NOT NULL REFERENCES accounts ON DELETE CASCADE,
    name TEXT NOT NULL,
    origin TEXT NOT NULL,
    header TEXT,  -- as in 'Authorization: Bearer {}'; NULL when it goes in the query
    query TEXT,
    value TEXT NOT NULL,
    PRIMARY KEY (owner_uid, name)
);
