-- `search.py` explains the columns.
CREATE TABLE note_words (
    rowid BIGINT PRIMARY KEY,
    keys TEXT[] COLLATE "C" NOT NULL,
    length BIGINT NOT NULL,
    title_stems TEXT COLLATE "C" NOT NULL,
    body_stems TEXT COLLATE "C" NOT NULL,
    title TEXT NOT NULL,
    body TEXT NOT NULL
);
CREATE INDEX note_words_by_key ON note_words USING gin (keys);

-- A path that is listed already is written again, to conflict with a search that is indexing its old content.
CREATE FUNCTION list_note() RETURNS TRIGGER LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO stale_notes SELECT DISTINCT path FROM (VALUES (old.path), (new.path)) AS paths (path) WHERE path IS NOT NULL
    ON CONFLICT (path) DO UPDATE SET path = excluded.path;
    RETURN NULL;
END $$;

CREATE TRIGGER note_added AFTER INSERT ON files FOR EACH ROW WHEN (new.path ILIKE '%/knowledge/%')
EXECUTE FUNCTION list_note();

CREATE TRIGGER note_changed AFTER UPDATE OF path, ref ON files FOR EACH ROW
WHEN ((old.path ILIKE '%/knowledge/%' OR new.path ILIKE '%/knowledge/%') AND (old.path <> new.path OR old.ref <> new.ref))
EXECUTE FUNCTION list_note();

CREATE TRIGGER note_removed AFTER DELETE ON files FOR EACH ROW WHEN (old.path ILIKE '%/knowledge/%')
EXECUTE FUNCTION list_note();
