ALTER TABLE memory_facts ADD COLUMN last_ref TEXT;  -- of a removed fact: the last version of the file that had it
