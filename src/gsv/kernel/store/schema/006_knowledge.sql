-- The search index of notes. Triggers only list the paths that changed; a search indexes them first.

CREATE TABLE stale_notes (path TEXT PRIMARY KEY) WITHOUT ROWID;

CREATE TABLE notes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,  -- its row in note_words; a changed note gets a new one
    path TEXT NOT NULL UNIQUE
);

CREATE VIRTUAL TABLE note_words USING fts5 (place, title, body, tokenize = 'porter unicode61 remove_diacritics 2');

CREATE TRIGGER note_added AFTER INSERT ON files WHEN new.path LIKE '%/knowledge/%' BEGIN
    INSERT INTO stale_notes VALUES (new.path) ON CONFLICT DO NOTHING;
END;

CREATE TRIGGER note_changed AFTER UPDATE OF path, ref ON files
WHEN (old.path LIKE '%/knowledge/%' OR new.path LIKE '%/knowledge/%') AND (old.path <> new.path OR old.ref <> new.ref)
BEGIN
    INSERT INTO stale_notes VALUES (old.path), (new.path) ON CONFLICT DO NOTHING;
END;

CREATE TRIGGER note_removed AFTER DELETE ON files WHEN old.path LIKE '%/knowledge/%' BEGIN
    INSERT INTO stale_notes VALUES (old.path) ON CONFLICT DO NOTHING;
END;
