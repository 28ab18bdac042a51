-- Each file or folder directly in a /tmp, as the hourly upkeep last saw it.
CREATE TABLE tmp_entries (
    path TEXT PRIMARY KEY,
    state TEXT NOT NULL,  -- differs after any change to it, or under it
    unchanged_since BIGINT NOT NULL
);
