-- Wrong passwords since the last right one

CREATE TABLE failed_logins (
    name TEXT PRIMARY KEY,  -- an account's, or a stand-in for a name that has no password
    failures BIGINT NOT NULL,
    last_at BIGINT NOT NULL
);
