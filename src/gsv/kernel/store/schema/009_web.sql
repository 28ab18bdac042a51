--- One-time links that sign a browser in

CREATE TABLE sign_in_links (
    code_hash TEXT PRIMARY KEY,
    uid BIGINT NOT NULL REFERENCES accounts ON DELETE CASCADE,
    admin INTEGER NOT NULL,
    expires_at BIGINT NOT NULL
);
