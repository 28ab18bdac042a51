-- The other people who may read a repository's history, which holds more than its folder does.
CREATE TABLE repo_shares (
    repo_id TEXT NOT NULL REFERENCES repos ON DELETE CASCADE,
    uid BIGINT NOT NULL REFERENCES accounts ON DELETE CASCADE,
    PRIMARY KEY (repo_id, uid)
);
CREATE INDEX repo_shares_by_account ON repo_shares (uid);

-- Whoever could read a history through a folder's share keeps it.
INSERT INTO repo_shares
SELECT DISTINCT repos.id, accounts.owner_uid FROM repos, shares JOIN accounts ON accounts.uid = shares.uid
WHERE accounts.owner_uid != repos.owner_uid
    AND substr(repos.folder || '/', 1, CAST(length(shares.path) + 1 AS INT)) = shares.path || '/';
