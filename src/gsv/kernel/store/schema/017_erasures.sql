-- The messages of a process up to this id are erased, and are being deleted.
CREATE TABLE erasures (pid TEXT PRIMARY KEY, through_id BIGINT NOT NULL);
