-- Schedules that new mail starts.

CREATE TABLE mail_cursors (
    schedule_id TEXT NOT NULL REFERENCES schedules ON DELETE CASCADE,
    account_id TEXT NOT NULL REFERENCES remote_accounts ON DELETE CASCADE,
    filter TEXT NOT NULL,
    position TEXT NOT NULL,  -- JSON Cursor
    failures INTEGER NOT NULL,  -- in a row
    retry_at BIGINT NOT NULL,
    PRIMARY KEY (schedule_id, account_id)
);
CREATE INDEX mail_cursors_by_account ON mail_cursors (account_id);

CREATE TABLE job_triggers (
    serial INTEGER PRIMARY KEY AUTOINCREMENT,
    schedule_id TEXT NOT NULL REFERENCES schedules ON DELETE CASCADE,
    job BIGINT REFERENCES job_runs ON DELETE CASCADE,  -- NULL while it waits
    mail_id TEXT NOT NULL,
    text TEXT NOT NULL,
    source TEXT NOT NULL
);
CREATE INDEX job_triggers_by_schedule ON job_triggers (schedule_id, serial);
CREATE INDEX job_triggers_by_job ON job_triggers (job);
