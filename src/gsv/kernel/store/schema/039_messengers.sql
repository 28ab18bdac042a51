-- One bot for each messenger, one backlog for all of them, and what their chats need.

CREATE TABLE bots (
    kind TEXT PRIMARY KEY,
    id TEXT NOT NULL,
    username TEXT NOT NULL,
    url TEXT NOT NULL,
    token TEXT NOT NULL,
    app_token TEXT NOT NULL,
    endpoint TEXT NOT NULL,
    set_by_uid BIGINT REFERENCES accounts ON DELETE SET NULL,
    next_update_id BIGINT,
    handled_at BIGINT,  -- of the update before that one
    error TEXT
);
INSERT INTO bots
SELECT 'telegram', CAST(id AS VARCHAR), username, 'https://t.me/' || username, token, '', endpoint, set_by_uid,
    next_update_id, handled_at, error FROM telegram_bot;
DROP TABLE telegram_bot;

-- A row goes in the transaction that acts on it.
CREATE TABLE backlog (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    channel_id TEXT NOT NULL REFERENCES channels ON DELETE CASCADE,
    received TEXT NOT NULL,  -- JSON Incoming
    is_update INTEGER NOT NULL  -- it is a Telegram Update instead, as 0.1.0 stored them
);
CREATE INDEX backlog_by_channel ON backlog (channel_id, id);
INSERT INTO backlog (channel_id, received, is_update) SELECT channel_id, received, 1 FROM telegram_backlog ORDER BY id;
DROP TABLE telegram_backlog;

-- A chat's latest messages, on a platform that may send one twice.
CREATE TABLE chat_positions (
    channel_id TEXT NOT NULL REFERENCES channels ON DELETE CASCADE,
    position BIGINT NOT NULL,
    PRIMARY KEY (channel_id, position)
);

CREATE TABLE undo_offers (
    notice_id BIGINT PRIMARY KEY REFERENCES notices ON DELETE CASCADE,
    syscall TEXT NOT NULL,
    arguments TEXT NOT NULL  -- JSON
);

ALTER TABLE channels ADD COLUMN draft_id TEXT;  -- the message that shows an unfinished answer
ALTER TABLE link_codes ADD COLUMN kind TEXT NOT NULL DEFAULT 'telegram';
DROP INDEX channels_by_chat;
CREATE UNIQUE INDEX channels_by_chat ON channels (kind, address) WHERE kind != 'webhook';
