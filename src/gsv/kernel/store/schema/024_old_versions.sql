-- A row whose pid is empty belongs to no run that can be undone: it only keeps `before` as an old version.

ALTER TABLE file_changes ADD COLUMN author TEXT;  -- of such a row: who replaced the version
ALTER TABLE file_changes ADD COLUMN fate TEXT;  -- of such a row: replaced, deleted or moved
ALTER TABLE file_changes ADD COLUMN conversation_id TEXT;  -- of the run

UPDATE file_changes SET conversation_id = (SELECT conversation_id FROM runs WHERE runs.run_id = file_changes.run_id);

CREATE INDEX file_changes_by_path ON file_changes (path);
