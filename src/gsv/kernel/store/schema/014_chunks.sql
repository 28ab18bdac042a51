-- A file over 1 MiB has an empty row in `blobs`, and its content here.

CREATE TABLE chunks (hash TEXT PRIMARY KEY, stored_at BIGINT NOT NULL, data BLOB NOT NULL);

CREATE TABLE blob_chunks (
    ref TEXT NOT NULL REFERENCES blobs ON DELETE CASCADE,
    number INTEGER NOT NULL,
    hash TEXT NOT NULL REFERENCES chunks,
    PRIMARY KEY (ref, number)
);
CREATE INDEX blob_chunks_by_hash ON blob_chunks (hash);
