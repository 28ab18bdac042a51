-- The conversations in which a person has written. Their titles and models are in the conversations themselves.
CREATE TABLE chats (
    pid TEXT NOT NULL,
    conversation_id TEXT NOT NULL,
    owner_uid BIGINT NOT NULL,
    shelf TEXT NOT NULL,  -- recent, pinned or archived
    opening TEXT NOT NULL,  -- the first words, which name a chat that has no title
    used_at BIGINT NOT NULL,
    PRIMARY KEY (pid, conversation_id),
    FOREIGN KEY (pid, conversation_id) REFERENCES conversations ON DELETE CASCADE
);
CREATE INDEX chats_by_use ON chats (owner_uid, shelf, used_at);

INSERT INTO chats
SELECT pid, conversation_id, owner_uid, 'recent', '', COALESCE(
    (SELECT MAX(finished_at) FROM runs WHERE runs.pid = processes.pid
        AND runs.conversation_id = conversations.conversation_id),
    created_at)
FROM conversations JOIN processes USING (pid) JOIN process_setups USING (pid)
WHERE last_message_id > 0 AND setup LIKE '%"interactive":true%'
    AND EXISTS (SELECT 1 FROM messages WHERE messages.pid = processes.pid AND entry LIKE '%"source":"person"%');

-- What a run did that its chat shows beside the messages, such as starting a helper or setting a reminder.
CREATE TABLE chat_lines (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    pid TEXT NOT NULL REFERENCES processes ON DELETE CASCADE,
    conversation_id TEXT NOT NULL,
    run_id TEXT NOT NULL,
    owner_uid BIGINT NOT NULL,
    kind TEXT NOT NULL,
    text TEXT NOT NULL,
    subject TEXT NOT NULL,  -- the id of what it made
    is_undone INTEGER NOT NULL,
    at BIGINT NOT NULL
);
CREATE INDEX chat_lines_by_process ON chat_lines (pid, at);
CREATE INDEX chat_lines_by_subject ON chat_lines (subject);

-- The conversation that a notice came from.
ALTER TABLE notices ADD COLUMN pid TEXT;
ALTER TABLE notices ADD COLUMN conversation_id TEXT;

CREATE INDEX usage_by_origin ON usage (origin_pid);
