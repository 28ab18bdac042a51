-- JSON Problem: why a run failed, with its remedy apart.
ALTER TABLE job_runs ADD COLUMN problem TEXT;
