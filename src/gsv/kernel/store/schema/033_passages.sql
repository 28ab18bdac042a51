-- Both search indexes start again, with folded text. They hold words only, so a note's text is kept beside its index.

DROP TABLE IF EXISTS message_words;
CREATE VIRTUAL TABLE message_words USING fts5 (owner, words, content = '', tokenize = 'porter unicode61 remove_diacritics 2');
UPDATE counters SET value = 0 WHERE name = 'search';

DROP TABLE IF EXISTS note_words;
CREATE VIRTUAL TABLE note_words USING fts5 (place, title, body, content = '', tokenize = 'porter unicode61 remove_diacritics 2');

DROP TABLE notes;
CREATE TABLE note_texts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,  -- its row in note_words; a changed part gets a new one
    path TEXT NOT NULL,
    part INTEGER NOT NULL,
    ref TEXT NOT NULL,  -- of the file, when this part was read
    line_ends INTEGER NOT NULL,
    title TEXT NOT NULL,
    body TEXT NOT NULL,
    UNIQUE (path, part)
);
INSERT INTO stale_notes SELECT path FROM files WHERE path LIKE '%/knowledge/%' ON CONFLICT DO NOTHING;

-- The embeddings of one part of a note, or of one message.
CREATE TABLE vectors (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    note_id BIGINT UNIQUE REFERENCES note_texts ON DELETE CASCADE,
    serial BIGINT UNIQUE REFERENCES messages ON DELETE CASCADE,
    scope TEXT NOT NULL,  -- as in the index of words
    model TEXT NOT NULL,
    data BLOB NOT NULL  -- for each passage, a byte for each dimension
);

-- The indexes whose pages may still hold the words of deleted rows.
CREATE TABLE unscrubbed_indexes (name TEXT PRIMARY KEY);
