-- As in SQLite.
CREATE FUNCTION instr(haystack BYTEA, needle BYTEA) RETURNS INTEGER IMMUTABLE RETURN position(needle IN haystack);

-- ON CONFLICT DO NOTHING does not count as a read. Without this one, SERIALIZABLE would let a file come to use a blob
-- while another transaction drops that blob as unused.
CREATE FUNCTION read_blob() RETURNS TRIGGER LANGUAGE plpgsql AS $$ BEGIN
    PERFORM FROM blobs WHERE hash = new.hash;
    RETURN CASE WHEN NOT FOUND THEN new END;
END $$;
CREATE TRIGGER blob_offered BEFORE INSERT ON blobs FOR EACH ROW EXECUTE FUNCTION read_blob();

-- The search index of history; `search.py` explains the columns.
CREATE TABLE message_words (
    rowid BIGINT PRIMARY KEY REFERENCES messages ON DELETE CASCADE,
    keys TEXT[] COLLATE "C" NOT NULL,
    length BIGINT NOT NULL,
    words_stems TEXT COLLATE "C" NOT NULL
);
CREATE INDEX message_words_by_key ON message_words USING gin (keys);

-- Serials are not committed in order here, so no single one can mark how far the index has come.
CREATE TABLE unindexed_messages (serial BIGINT PRIMARY KEY);
CREATE FUNCTION list_message() RETURNS TRIGGER LANGUAGE plpgsql AS $$ BEGIN
    INSERT INTO unindexed_messages VALUES (new.serial);
    RETURN NULL;
END $$;
CREATE TRIGGER message_added AFTER INSERT ON messages FOR EACH ROW EXECUTE FUNCTION list_message();

-- Each writer's last commit, where it can look if the server's answer was lost.
CREATE TABLE receipts (writer TEXT COLLATE "C" PRIMARY KEY, serial BIGINT NOT NULL, at TIMESTAMPTZ NOT NULL);
