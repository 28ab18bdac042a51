-- Memory itself is a file. These rows say when each of its facts came and went.
CREATE TABLE memories (
    owner_uid BIGINT PRIMARY KEY REFERENCES accounts ON DELETE CASCADE,
    ref TEXT,  -- of the file, when it was last compared
    version BIGINT NOT NULL
);

CREATE TABLE memory_facts (
    owner_uid BIGINT NOT NULL REFERENCES accounts ON DELETE CASCADE,
    id TEXT NOT NULL,
    added BIGINT NOT NULL,  -- a version
    removed BIGINT,  -- a version
    removed_at BIGINT,
    words TEXT NOT NULL,  -- JSON list of checksums
    PRIMARY KEY (owner_uid, id)
);

-- A passage that was put before a message. It goes when that message does, or its own source.
CREATE TABLE recalls (
    pid TEXT NOT NULL,
    message_id BIGINT NOT NULL,
    position BIGINT NOT NULL,
    passage TEXT NOT NULL,  -- JSON RecalledPassage
    note_path TEXT REFERENCES files ON DELETE CASCADE ON UPDATE CASCADE,
    note_ref TEXT,
    said_pid TEXT,
    said_id BIGINT,
    PRIMARY KEY (pid, message_id, position),
    FOREIGN KEY (pid, message_id) REFERENCES messages (pid, id) ON DELETE CASCADE,
    FOREIGN KEY (said_pid, said_id) REFERENCES messages (pid, id) ON DELETE CASCADE
);
CREATE INDEX recalls_by_note ON recalls (note_path);
CREATE INDEX recalls_by_chat ON recalls (said_pid, said_id);

CREATE TABLE unrecalled_runs (
    run_id TEXT PRIMARY KEY,
    pid TEXT NOT NULL,
    first_message_id BIGINT NOT NULL,
    answers_only INTEGER NOT NULL,
    FOREIGN KEY (pid, first_message_id) REFERENCES messages (pid, id) ON DELETE CASCADE
);
CREATE INDEX unrecalled_runs_by_message ON unrecalled_runs (pid, first_message_id);

-- The contents of notes that a marked run wrote.
CREATE TABLE marked_notes (ref TEXT PRIMARY KEY REFERENCES blobs ON DELETE CASCADE);
