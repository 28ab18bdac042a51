-- Times are milliseconds since the epoch. Columns marked JSON hold the msgspec type named beside them.

-- Accounts and credentials

CREATE TABLE counters (name TEXT PRIMARY KEY, value BIGINT NOT NULL);
INSERT INTO counters VALUES ('uid', 999), ('search', 0);

CREATE TABLE accounts (
    uid BIGINT PRIMARY KEY,
    username TEXT NOT NULL UNIQUE,
    kind TEXT NOT NULL,
    owner_uid BIGINT NOT NULL,  -- a person owns themselves
    home TEXT NOT NULL,
    gecos TEXT NOT NULL,
    admin INTEGER NOT NULL,
    personal_agent_uid BIGINT,
    capabilities TEXT,  -- JSON list; NULL means all
    password_hash TEXT
);
CREATE INDEX accounts_by_owner ON accounts (owner_uid);

CREATE TABLE tokens (
    token_id TEXT PRIMARY KEY,
    uid BIGINT NOT NULL REFERENCES accounts ON DELETE CASCADE,
    kind TEXT NOT NULL,
    label TEXT NOT NULL,
    admin INTEGER NOT NULL,
    allowed_device_id TEXT,
    created_at BIGINT NOT NULL,
    expires_at BIGINT,
    revoked_at BIGINT,
    secret_hash TEXT NOT NULL UNIQUE
);

CREATE TABLE invites (
    uid BIGINT PRIMARY KEY REFERENCES accounts ON DELETE CASCADE,
    code_hash TEXT NOT NULL UNIQUE,
    expires_at BIGINT NOT NULL
);

-- Config, grants, budgets and audit

CREATE TABLE config (
    scope BIGINT NOT NULL,  -- a uid, or -1 for the system
    name TEXT NOT NULL,
    value TEXT NOT NULL,
    by_admin INTEGER NOT NULL,
    ceiling TEXT,  -- for a limit: what an administrator last set here
    PRIMARY KEY (scope, name)
);

CREATE TABLE grants (
    grant_id TEXT PRIMARY KEY,
    uid BIGINT NOT NULL REFERENCES accounts ON DELETE CASCADE,
    scope TEXT NOT NULL,  -- JSON GrantScope
    pid TEXT,
    conversation_id TEXT,
    created_at BIGINT NOT NULL,
    expires_at BIGINT
);
CREATE INDEX grants_by_account ON grants (uid);
CREATE INDEX grants_by_place ON grants (pid);

CREATE TABLE model_facts (
    model TEXT PRIMARY KEY,
    facts TEXT NOT NULL,  -- JSON ModelFacts
    looked_up_at BIGINT NOT NULL
);

CREATE TABLE spending (
    day TEXT NOT NULL,
    payer TEXT NOT NULL,
    nano_usd BIGINT NOT NULL,
    tokens BIGINT NOT NULL,  -- of models with no known price
    held_nano_usd BIGINT NOT NULL,
    held_tokens BIGINT NOT NULL,
    PRIMARY KEY (day, payer)
);

CREATE TABLE holds (
    holder TEXT PRIMARY KEY,
    hold TEXT NOT NULL  -- JSON Hold
);

CREATE TABLE usage (
    pid TEXT NOT NULL,
    day TEXT NOT NULL,
    model TEXT NOT NULL,
    origin_pid TEXT NOT NULL,
    owner_uid BIGINT NOT NULL,
    account TEXT NOT NULL,
    calls BIGINT NOT NULL,
    input_tokens BIGINT NOT NULL,
    output_tokens BIGINT NOT NULL,
    cache_read_tokens BIGINT NOT NULL,
    cache_write_tokens BIGINT NOT NULL,
    nano_usd BIGINT NOT NULL,
    unpriced_tokens BIGINT NOT NULL,
    PRIMARY KEY (pid, day, model, origin_pid)
);
CREATE INDEX usage_by_owner ON usage (owner_uid, day);

CREATE TABLE audit (
    id INTEGER PRIMARY KEY,
    at BIGINT NOT NULL,
    actor TEXT NOT NULL,
    as_root INTEGER NOT NULL,
    pid TEXT,
    syscall TEXT NOT NULL,
    target TEXT NOT NULL,
    subject TEXT NOT NULL,
    outcome TEXT NOT NULL,
    rule TEXT NOT NULL,
    owner_uid BIGINT NOT NULL
);
CREATE INDEX audit_by_owner ON audit (owner_uid, id);

CREATE TABLE timers (
    kind TEXT NOT NULL,
    key TEXT NOT NULL,
    due_at BIGINT NOT NULL,
    PRIMARY KEY (kind, key)
);
CREATE INDEX timers_by_time ON timers (due_at);

-- Files

CREATE TABLE blobs (hash TEXT PRIMARY KEY, data BLOB NOT NULL);

CREATE TABLE files (
    path TEXT PRIMARY KEY,
    parent TEXT NOT NULL,
    kind TEXT NOT NULL,
    size BIGINT NOT NULL,
    mode INTEGER NOT NULL,
    uid BIGINT NOT NULL,
    gid BIGINT NOT NULL,
    modified_at BIGINT NOT NULL,
    ref TEXT NOT NULL  -- a file's blob, or a link's target
);
CREATE INDEX files_by_parent ON files (parent, path);
CREATE INDEX files_by_ref ON files (ref);

CREATE TABLE shares (
    path TEXT NOT NULL REFERENCES files ON DELETE CASCADE ON UPDATE CASCADE,
    uid BIGINT NOT NULL REFERENCES accounts ON DELETE CASCADE,
    writable INTEGER NOT NULL,
    PRIMARY KEY (path, uid)
);
CREATE INDEX shares_by_account ON shares (uid);

CREATE TABLE seen_versions (
    pid TEXT NOT NULL,
    path TEXT NOT NULL,
    ref TEXT NOT NULL,
    PRIMARY KEY (pid, path)
);

CREATE TABLE file_changes (
    id INTEGER PRIMARY KEY,
    run_id TEXT NOT NULL,
    path TEXT NOT NULL,
    pid TEXT NOT NULL,
    owner_uid BIGINT NOT NULL,
    before TEXT,  -- JSON Node
    after TEXT,
    before_ref TEXT,
    after_ref TEXT,
    size BIGINT NOT NULL,  -- of both versions
    interleaved INTEGER NOT NULL,  -- someone else changed the file between two of this run's changes
    at BIGINT NOT NULL,
    UNIQUE (run_id, path)
);
CREATE INDEX file_changes_by_process ON file_changes (pid, id);
CREATE INDEX file_changes_by_before ON file_changes (before_ref);
CREATE INDEX file_changes_by_after ON file_changes (after_ref);

-- Processes

CREATE TABLE processes (
    pid TEXT PRIMARY KEY,
    owner_uid BIGINT NOT NULL,
    uid BIGINT NOT NULL,
    parent_pid TEXT,
    root_pid TEXT NOT NULL,  -- the top of its tree
    created_at BIGINT NOT NULL,
    state TEXT NOT NULL,
    epoch BIGINT NOT NULL,  -- a step commits only while this is unchanged
    revision BIGINT NOT NULL,  -- rises when history is rearranged or a message is queued
    last_message_id BIGINT NOT NULL,
    intent TEXT,  -- what the open tool call has done that cannot be repeated
    position BIGINT NOT NULL  -- order of spawning, per owner
);
CREATE UNIQUE INDEX processes_by_owner ON processes (owner_uid, position);
CREATE INDEX processes_by_parent ON processes (parent_pid);
CREATE INDEX processes_by_root ON processes (root_pid);
CREATE INDEX processes_awake ON processes (owner_uid) WHERE state IN ('queued', 'running');

-- Apart from `processes`, whose rows are rewritten at every step.
CREATE TABLE process_setups (
    pid TEXT PRIMARY KEY REFERENCES processes ON DELETE CASCADE,
    setup TEXT NOT NULL,  -- JSON Setup
    assignment TEXT NOT NULL  -- JSON list of ContextFile
);

CREATE TABLE conversations (
    pid TEXT NOT NULL REFERENCES processes ON DELETE CASCADE,
    conversation_id TEXT NOT NULL,
    conversation TEXT NOT NULL,  -- JSON Conversation
    PRIMARY KEY (pid, conversation_id)
);

-- Append-only. Conversations and archives are lists of spans of these logs.
CREATE TABLE messages (
    serial INTEGER PRIMARY KEY AUTOINCREMENT,
    pid TEXT NOT NULL,
    id BIGINT NOT NULL,
    log TEXT NOT NULL,
    owner_uid BIGINT NOT NULL,
    entry TEXT NOT NULL,  -- JSON Entry
    UNIQUE (pid, id)
);
CREATE INDEX messages_by_log ON messages (log, id);

CREATE VIRTUAL TABLE message_words USING fts5 (owner, words, content = '', tokenize = 'porter unicode61');

-- One row for each accepted message. The queued ones are the process's inbox.
CREATE TABLE runs (
    run_id TEXT PRIMARY KEY,
    pid TEXT NOT NULL REFERENCES processes ON DELETE CASCADE,
    position BIGINT NOT NULL,
    conversation_id TEXT NOT NULL,
    status TEXT NOT NULL,  -- queued, leading, joined, or the outcome
    origin TEXT NOT NULL,  -- JSON Origin
    entry TEXT,  -- JSON Entry, until it moves to history
    first_message_id BIGINT,
    text TEXT,
    error TEXT,
    finished_at BIGINT,
    UNIQUE (pid, position)
);
CREATE INDEX runs_open ON runs (pid, position) WHERE finished_at IS NULL;

CREATE TABLE calls (
    call_id TEXT PRIMARY KEY,
    source_pid TEXT NOT NULL REFERENCES processes ON DELETE CASCADE,
    conversation_id TEXT NOT NULL,
    target_pid TEXT NOT NULL,
    run_id TEXT UNIQUE,  -- the run whose outcome answers it; NULL for a child's task, which may take several
    origin TEXT NOT NULL  -- JSON Origin of the calling run
);
CREATE INDEX calls_by_target ON calls (target_pid);
CREATE INDEX calls_by_source ON calls (source_pid);

CREATE TABLE approvals (
    request_id TEXT PRIMARY KEY,
    owner_uid BIGINT NOT NULL,
    pid TEXT NOT NULL,
    after_message_id BIGINT NOT NULL,  -- names the tool call, since providers reuse call ids
    status TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    approval TEXT NOT NULL,  -- JSON Approval
    fingerprints TEXT NOT NULL,  -- JSON list
    report TEXT NOT NULL,  -- what the call did before it asked
    closed_at BIGINT,
    held BLOB  -- what it will do once approved, if it cannot simply run again
);
CREATE INDEX approvals_by_call ON approvals (pid, after_message_id);
CREATE INDEX approvals_pending ON approvals (owner_uid, created_at) WHERE status = 'pending';

CREATE TABLE archives (
    archive_id TEXT PRIMARY KEY,
    owner_uid BIGINT NOT NULL,
    pid TEXT NOT NULL,
    kind TEXT NOT NULL,
    created_at BIGINT NOT NULL,
    archive TEXT NOT NULL  -- JSON Archive
);
CREATE INDEX archives_by_owner ON archives (owner_uid, created_at);
CREATE INDEX archives_by_process ON archives (pid);
