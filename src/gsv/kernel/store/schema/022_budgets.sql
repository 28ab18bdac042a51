-- A token limit that was set counts the tokens of priced models too.
ALTER TABLE spending ADD COLUMN priced_tokens BIGINT NOT NULL DEFAULT 0;
ALTER TABLE spending ADD COLUMN held_priced_tokens BIGINT NOT NULL DEFAULT 0;

-- Prices are now looked up by endpoint.
DELETE FROM model_facts;

-- The answer that a process is writing, for history in case it is stopped.
CREATE TABLE drafts (pid TEXT PRIMARY KEY REFERENCES processes ON DELETE CASCADE, text TEXT NOT NULL);

-- Finds the runs that began while the clock was ahead.
CREATE INDEX job_runs_by_time ON job_runs (created_at);
