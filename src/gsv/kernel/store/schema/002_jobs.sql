-- Notices, schedules and admission.

CREATE TABLE notices (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL,
    title TEXT NOT NULL,
    text TEXT NOT NULL,
    source TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    read INTEGER NOT NULL,
    owner_uid BIGINT NOT NULL REFERENCES accounts ON DELETE CASCADE,
    streak TEXT,  -- while set, the same trouble makes no second notice
    untold INTEGER NOT NULL  -- the personal agent has yet to see it
);
CREATE INDEX notices_by_owner ON notices (owner_uid, id);
CREATE INDEX notices_by_source ON notices (source, id);
CREATE INDEX notices_unread ON notices (owner_uid, id) WHERE read = 0;
CREATE INDEX notices_untold ON notices (owner_uid, id) WHERE untold = 1;
CREATE UNIQUE INDEX notices_by_streak ON notices (owner_uid, streak) WHERE streak IS NOT NULL;

CREATE TABLE schedules (
    id TEXT PRIMARY KEY,
    owner_uid BIGINT NOT NULL REFERENCES accounts ON DELETE CASCADE,
    uid BIGINT NOT NULL,  -- not a reference: a job whose agent is removed must fail aloud, not vanish
    name TEXT NOT NULL,  -- in lower case
    author_pid TEXT,  -- NULL when a person wrote it
    finished_at BIGINT,  -- of one that was to run once
    schedule TEXT NOT NULL  -- JSON Schedule
);
CREATE INDEX schedules_by_name ON schedules (owner_uid, name);
CREATE INDEX schedules_by_agents ON schedules (owner_uid) WHERE author_pid IS NOT NULL AND finished_at IS NULL;

CREATE TABLE job_runs (
    serial INTEGER PRIMARY KEY AUTOINCREMENT,
    schedule_id TEXT NOT NULL REFERENCES schedules ON DELETE CASCADE,
    owner_uid BIGINT NOT NULL,
    status TEXT NOT NULL,  -- waiting, running, or the outcome
    scheduled_at BIGINT NOT NULL,
    created_at BIGINT NOT NULL,
    started_at BIGINT,
    finished_at BIGINT,
    stage TEXT,  -- check or target
    pid TEXT,  -- where the stage runs
    run_id TEXT,
    own_pid TEXT,  -- the process made for this run, until it is pruned
    memory_bytes BIGINT NOT NULL DEFAULT 0,
    error TEXT,
    summary TEXT NOT NULL DEFAULT ''
);
CREATE INDEX job_runs_by_schedule ON job_runs (schedule_id, serial);
CREATE INDEX job_runs_open ON job_runs (schedule_id) WHERE finished_at IS NULL;
CREATE INDEX job_runs_waiting ON job_runs (serial) WHERE status = 'waiting';
CREATE INDEX job_runs_running ON job_runs (pid) WHERE status = 'running';

CREATE TABLE claims (
    owner_uid BIGINT NOT NULL,
    name TEXT NOT NULL,
    holder BIGINT NOT NULL REFERENCES job_runs ON DELETE CASCADE,
    PRIMARY KEY (owner_uid, name)
);
CREATE INDEX claims_by_holder ON claims (holder);

-- A process that has a place to run, or waits for one.
CREATE TABLE slots (
    pid TEXT PRIMARY KEY REFERENCES processes ON DELETE CASCADE,
    owner_uid BIGINT NOT NULL,
    lane TEXT NOT NULL,
    granted INTEGER NOT NULL,
    since BIGINT NOT NULL
);
CREATE INDEX slots_by_lane ON slots (lane, granted, owner_uid);
