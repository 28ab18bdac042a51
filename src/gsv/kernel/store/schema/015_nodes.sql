-- What the nodes of a cluster need to know of each other. On one machine the two tables stay empty.

ALTER TABLE devices ADD COLUMN node_id TEXT;  -- which has its connection
ALTER TABLE devices ADD COLUMN hello TEXT;  -- JSON Hello

-- Stored with the change that wakes a process. A row goes once Temporal has it.
CREATE TABLE wakeups (
    pid TEXT PRIMARY KEY,
    owner_uid BIGINT NOT NULL,
    woken_at BIGINT NOT NULL
);

-- The latest attempt at a process or a duty. An earlier one can no longer commit.
CREATE TABLE attempts (
    name TEXT PRIMARY KEY,
    began_at BIGINT NOT NULL  -- in microseconds, by Temporal's clock
);
