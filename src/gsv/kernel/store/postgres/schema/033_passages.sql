-- `search.py` explains the columns.
CREATE TABLE message_words (
    rowid BIGINT PRIMARY KEY REFERENCES messages ON DELETE CASCADE,
    keys TEXT[] COLLATE "C" NOT NULL,
    length BIGINT NOT NULL,
    words_stems TEXT COLLATE "C" NOT NULL
);
CREATE INDEX message_words_by_key ON message_words USING gin (keys);
INSERT INTO unindexed_messages SELECT serial FROM messages ON CONFLICT DO NOTHING;

CREATE TABLE note_words (
    rowid BIGINT PRIMARY KEY,
    keys TEXT[] COLLATE "C" NOT NULL,
    length BIGINT NOT NULL,
    title_stems TEXT COLLATE "C" NOT NULL,
    body_stems TEXT COLLATE "C" NOT NULL
);
CREATE INDEX note_words_by_key ON note_words USING gin (keys);
