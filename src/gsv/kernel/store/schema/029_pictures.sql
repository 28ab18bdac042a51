-- The pictures of messages. Messages stored before this hold theirs as base64.
CREATE TABLE pictures (
    ref TEXT PRIMARY KEY,
    pid TEXT NOT NULL,
    message_id BIGINT,  -- NULL while its message waits in the inbox
    run_id TEXT,
    owner_uid BIGINT NOT NULL,
    size BIGINT NOT NULL
);
CREATE INDEX pictures_by_message ON pictures (pid, message_id);

CREATE TABLE picture_parts (
    ref TEXT NOT NULL REFERENCES pictures ON DELETE CASCADE,
    number BIGINT NOT NULL,
    data BLOB NOT NULL,
    PRIMARY KEY (ref, number)
);
