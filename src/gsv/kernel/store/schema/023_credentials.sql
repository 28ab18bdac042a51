-- Disabled people, and which token made another

ALTER TABLE accounts ADD COLUMN disabled INTEGER NOT NULL DEFAULT 0;  -- set on a person, and true of their agents too
ALTER TABLE tokens ADD COLUMN made_by TEXT;
ALTER TABLE sign_in_links ADD COLUMN made_by TEXT;
