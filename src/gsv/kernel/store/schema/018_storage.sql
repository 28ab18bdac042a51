-- What each account has stored, for its owner's quota

CREATE TABLE storage (
    uid BIGINT NOT NULL,
    kind TEXT NOT NULL,
    owner_uid BIGINT NOT NULL,
    bytes BIGINT NOT NULL,
    PRIMARY KEY (uid, kind)
);
CREATE INDEX storage_by_owner ON storage (owner_uid);

INSERT INTO storage
SELECT stored.uid, stored.kind, COALESCE(MAX(accounts.owner_uid), 0), SUM(stored.bytes) FROM (
    SELECT CASE uid WHEN 1 THEN gid ELSE uid END AS uid, 'files' AS kind, size + 1024 AS bytes FROM files
    UNION ALL SELECT owner_uid, 'versions', size + 1024 FROM file_changes
    UNION ALL SELECT owner_uid, 'history', LENGTH(entry) FROM messages
    UNION ALL SELECT owner_uid, 'history', LENGTH(entry) FROM runs JOIN processes USING (pid) WHERE entry IS NOT NULL
    UNION ALL SELECT owner_uid, 'history', LENGTH(assignment) + 1024 FROM process_setups JOIN processes USING (pid)
    UNION ALL SELECT owner_uid, 'repos', LENGTH(data) FROM git_objects JOIN repos ON id = repo_id
) AS stored LEFT JOIN accounts ON accounts.uid = stored.uid GROUP BY stored.uid, stored.kind;
