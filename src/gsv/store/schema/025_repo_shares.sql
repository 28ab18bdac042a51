-- The other people who may read a repository's history, which holds more than its folder does.
CREATE TABLE repo_shares (
    repo_id TEXT NOT NULL REFERENCES repos ON DELETE CASCADE,
    uid BIGINT NOT NULL REFERENCES accounts ON DELETE CASCADE,
    PRIMARY KEY (repo_id, uid)
);
CREATE INDEX repo_shares_by_account ON repo_shares (uid);
