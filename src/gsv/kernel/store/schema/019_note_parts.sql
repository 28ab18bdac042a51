-- A long note has a row of the index for each of its parts.

CREATE TABLE note_parts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,  -- its row in note_words; a changed part gets a new one
    path TEXT NOT NULL,
    part INTEGER NOT NULL,
    ref TEXT NOT NULL,  -- of the file, when this part was read
    line_ends INTEGER NOT NULL,  -- up to the start of the next part
    UNIQUE (path, part)
);
INSERT INTO note_parts SELECT id, path, 0, '', 0 FROM notes;
INSERT INTO stale_notes SELECT path FROM notes JOIN files USING (path) WHERE size > 131072 ON CONFLICT DO NOTHING;
DROP TABLE notes;
ALTER TABLE note_parts RENAME TO notes;
CREATE INDEX long_notes ON notes (part) WHERE part = 1;
